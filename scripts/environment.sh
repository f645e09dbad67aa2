# Sourced by the other scripts, in the project's root.

# prepare FOLDER PIP_ARGUMENTS...: makes a virtual environment, or brings it up to date, and enters it.
prepare() {
    local folder=$PWD/$1 wanted
    shift
    wanted="$folder $* $(cksum < pyproject.toml)"
    if [ "$(cat "$folder/installed" 2> /dev/null)" != "$wanted" ]; then
        local python options=(--quiet --disable-pip-version-check --no-compile)
        python=$(find_python)
        echo "Setting up $folder. The first time, this takes a few minutes." >&2
        if "$python" -m venv --clear "$folder" > /dev/null 2>&1; then
            "$folder/bin/python" -m pip install "${options[@]}" "$@"
        elif "$python" -m pip --version > /dev/null 2>&1; then # no ensurepip, as on Kaggle
            "$python" -m venv --clear --without-pip "$folder"
            "$python" -m pip --python "$folder/bin/python" install "${options[@]}" "$@"
        else
            echo "$python has neither venv nor pip, so nothing can be installed." >&2
            echo "On Debian or Ubuntu, run: sudo apt install python3-venv" >&2
            exit 3
        fi
        # pip would compile on one core. Some packages ship files that are not meant to compile.
        "$folder/bin/python" -W ignore -m compileall -qq -j 0 "$folder/lib" || true
        echo "$wanted" > "$folder/installed"
    fi
    export VIRTUAL_ENV=$folder PATH=$folder/bin:$PATH
}

# TensorFlow lags behind Python, so the versions that it is known to have wheels for come first.
find_python() {
    local name
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.14}; do
        if "$name" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2> /dev/null; then
            echo "$name"
            return
        fi
    done
    echo "This needs Python 3.11 to 3.14, and none was found." >&2
    echo "Install one, or name it: PYTHON=/path/to/python3 $0" >&2
    exit 3
}
