"""Builds a checkout with its own `pip_build.py`. Only the wheel counts, never the exit status."""

import os
import re
import shlex
import sys
import tomllib
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from kbisect.agent import light_build
from kbisect.agent.files.trees import remove
from kbisect.builds import wheels
from kbisect.builds.cache import Cache
from kbisect.model.errors import BuildFailed
from kbisect.projects.workshop import first_error, run_build

# From 70.1 it needs no `wheel`. Later ones are to reject the license table that Keras uses.
SETUPTOOLS = "setuptools>=70.1,<81"
# The scripts edit namex's output by text, and later versions word it differently.
NAMEX = "namex==0.0.7"


def tools_for(script: str, pyproject: str) -> tuple[str, list[str]]:
    """The build backend, and what has to be installed for the script and for it."""
    try:
        system = tomllib.loads(pyproject).get("build-system", {})
    except tomllib.TOMLDecodeError:
        system = {}  # the build itself will say what is wrong
    tools = [t for t in system.get("requires", ()) if not re.match(r"(setuptools|wheel)\b(?!-)", t)]
    tools += [NAMEX] if "import namex" in script else []
    return system.get("build-backend", "setuptools.build_meta").partition(":")[0], tools


def _has_setuptools() -> bool:
    try:
        return metadata.version("setuptools") in Requirement(SETUPTOOLS).specifier
    except metadata.PackageNotFoundError:
        return False


def build(source: Path, site: Path, cache: Cache, install: Callable[[list[str]], Path]) -> None:
    script, pyproject = (
        path.read_text(errors="replace") if path.exists() else ""
        for path in (source / "pip_build.py", source / "pyproject.toml")
    )
    if not script:
        raise BuildFailed("it has no pip_build.py")
    if "bazel" in script:
        raise BuildFailed("its pip_build.py is Keras 2's, which deletes files, so it is never run")
    backend, needed = tools_for(script, pyproject)
    needed += [] if _has_setuptools() else [SETUPTOOLS]
    tools = [install([tool]) for tool in needed]
    remove(source / "dist")

    env = {
        **os.environ,
        "PATH": os.pathsep.join([str(_shims(source.parent)), *os.get_exec_path()]),
        "PYTHONPATH": os.pathsep.join(
            map(str, [Path(light_build.__file__).with_name("buildboot"), *tools])
        ),
        "PIP_CONSTRAINT": os.devnull,
        "PYTHONUTF8": "1",
        "PYTHONWARNINGS": "ignore",
        "KERAS_BACKEND": "tensorflow",
        "KERAS_HOME": str(source.parent),
        "KBISECT_BUILD_BACKEND": backend,
        "GIT_CEILING_DIRECTORIES": str(source.parent),
    }
    env.pop("PYTHONSAFEPATH", None)
    log = run_build([light_build.__file__], source, env, tools, cache)
    built = sorted((source / "dist").glob("*.whl"))
    if not built:
        raise BuildFailed(first_error(log, "pip_build.py left no wheel in dist/"), log)
    wheels.unpack(built[-1], site)


def _shims(scratch: Path) -> Path:
    """The script calls bare `python3` and `pip3`, which could be anybody's."""
    folder = scratch / "bin"
    folder.mkdir()
    for name, arguments in {"python": "", "python3": "", "pip": "-m pip", "pip3": "-m pip"}.items():
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n'
        (folder / name).write_bytes(os.fsencode(script))
        (folder / name).chmod(0o755)
    return folder
