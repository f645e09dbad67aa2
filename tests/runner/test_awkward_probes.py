import sys
import time
import tracemalloc
from contextlib import suppress

import psutil
import pytest

from kbisect.probe import sources
from tests.toys import breaks_at
from tests.user import and_in_full, contents

pytestmark = pytest.mark.slow

SPAWNS = """\
import multiprocessing

def number():
    import keras
    return keras.N

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(number) < 12
"""
AS_PYTHON_WOULD = """\
import importlib.metadata, os, subprocess, sys, keras
assert (__name__, sys.argv) == ("__main__", ["probe.py", "--size", "a b"])
assert os.path.samefile(sys.path[0], os.path.dirname(__file__))
assert importlib.metadata.version("keras") == "3.0.0"
for python in (sys.executable, "python", "python3"):
    assert int(subprocess.check_output([python, "-c", "import keras; print(keras.N)"])) == keras.N
"""


@pytest.mark.parametrize(
    "probe",
    [
        pytest.param("import os\nos.write(1, bytes(range(256)))\n" + breaks_at(12), id="bytes"),
        pytest.param("import sys\nassert not sys.stdin.read()\n" + breaks_at(12), id="stdin"),
        pytest.param(breaks_at(12, "os._exit(3)") + "os._exit(0)", id="os._exit"),
        pytest.param("import os\nos.system('setsid sleep 600 &')\n" + breaks_at(12), id="daemon"),
        pytest.param("import os\nos.chdir('/')\n" + breaks_at(12), id="chdir"),
        pytest.param("import os\nos.closerange(3, 999)\n" + breaks_at(12), id="closes files"),
        pytest.param(SPAWNS, id="spawn", marks=pytest.mark.full),
    ],
)
def test_finds_the_culprit(user, probe):
    done = user.finds(12, probe)
    assert "discarded" not in done.text


def test_runs_as_python_would_and_subprocesses_see_the_build(user):
    user.finds(12, AS_PYTHON_WOULD + breaks_at(12), "--", "--size", "a b")


def test_may_be_named_keras_py(user):
    user.finds(12, breaks_at(12), name="keras.py")


def test_a_keras_folder_beside_it_does_not_stand_in_for_the_build(user):
    user.write("keras/__init__.py", "N = 0")
    user.env["PYTHONPATH"] = str(user.folder.parent / "elsewhere") + ":"
    user.finds(12, breaks_at(12))


def test_the_environments_own_sitecustomize_still_runs(user):
    (user.own_python() / "sitecustomize.py").write_text("import builtins\nbuiltins.LIMIT = 12")
    user.finds(12, breaks_at("LIMIT"))


def test_one_that_never_imports_keras_is_refused(user):
    assert "without importing keras" in user.search("print('hello')", status=2).err


def test_one_that_imports_another_keras_is_refused(user):
    user.write("mine/keras/__init__.py", "N = 0")
    probe = "import sys\nsys.meta_path.pop(0)\nsys.path.insert(0, 'mine')\nimport keras\n1 / 0"
    done = user.search(probe, status=3)
    assert "not from the build under test" in done.err


@pytest.mark.full
def test_its_pip_install_changes_neither_the_environment_nor_the_keras_under_test(user, index):
    index.add_keras("9.0.0", 0)
    index.add("helper", "1.0", {"helper.py": ""})
    packages = user.own_python()
    pip = f"{sys.executable} -m pip --python {user.python} install keras helper"
    install = f"import os\nassert not os.system({pip!r})\n"

    user.finds(12, install + "import helper\n" + breaks_at(12), good=user.history[10])

    assert not contents(packages)


@pytest.mark.parametrize("megabytes", and_in_full(30, 2000))
def test_a_flood_of_output_is_cut_in_the_log_and_never_held_in_memory(user, megabytes):
    flood = f"for _ in range({megabytes}): print(('word ' * 200 + '\\n') * 1000)\n"
    user.write("probe.py", "print('first')\n" + breaks_at(12, flood + "    sys.exit('last')"))
    process, peak = user.start(*user.arguments()), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max([peak, *(each.memory_info().rss for each in user.processes())])
        time.sleep(0.1)

    assert user.finish(process).culprit == user.history[12]
    log = min(user.out.glob(f"logs/*-{user.history[12][:12]}.log")).read_text()
    assert (log[:5], log[-5:], len(log) < 1_100_000) == ("first", "last\n", True)
    assert peak < 200e6


def test_a_syntax_error_is_refused_before_anything_is_built(user):
    cache = user.own_cache()
    done = user.search("import keras\n!pip install x\n", status=2)
    assert "syntax error, line 2" in done.err
    assert not (cache / "builds").exists()


def test_an_oversized_probe_is_refused(user):
    assert "larger than 5 MB" in user.search("#" * 6_000_000, status=2).err


TEXT = "# café\nimport keras\nassert len('é') == 1\nprint('→')\nassert keras.N < 12\n"


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(
            TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
            id="BOM and CRLF",
            marks=pytest.mark.full,
        ),
        pytest.param(
            ("# coding: latin-1\n" + TEXT).encode("latin-1", "replace"),
            id="latin-1",
            marks=pytest.mark.full,
        ),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
    ],
)
def test_takes_files_as_people_save_them_in_a_c_locale(user, saved):
    user.env.update(LC_ALL="C", LANG="C")
    user.folder = user.folder.rename(user.folder.with_name("mes données"))
    user.out = user.folder / "résultat 1"
    user.env["KBISECT_CACHE"] = str(user.folder.parent / "mémoire cache")
    assert "# café" in user.finds(12, saved, name="mon modèle.py").report


def test_an_empty_entry_of_pythonpath_is_the_current_folder(user):
    user.env["PYTHONPATH"] = ":/nowhere"
    user.write("limits.py", "LIMIT = 12")
    probe = "from limits import LIMIT\n" + breaks_at("LIMIT")
    user.finds(12, probe, name="sub/probe.py", good=user.history[11])


def test_the_keras_under_test_says_which_backends_there_are(user):
    probe = """\
import os, keras
if (name := os.environ["KERAS_BACKEND"]) != "mlx":
    raise ValueError(f"Unable to import backend : {name}")
"""
    user.finds(12, probe + breaks_at(12), "--backend", "mlx", good=user.history[11])
    assert "no backend called 'jx'" in user.search(None, "--backend", "jx", status=2).err


def test_a_long_literal_is_read_in_little_memory():
    text = "x = [" + "[1.5, 2, 3],\n" * 370_000 + "')']  # (\nimport keras\n1"
    tracemalloc.start()
    try:
        tree = sources.parse(text)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert [statement.lineno for statement in tree.body] == [1, 370_002, 370_003]


@pytest.mark.full
def test_a_flood_of_lines_is_counted_exactly(user):
    probe = """\
import keras
for step in range(1, 200_001):
    print("loss:", "nan" if keras.N == 12 and step >= 54_321 else 1 / step, "acc:", step)
"""
    done = user.finds(12, probe, good=user.history[11])
    assert "loss is NaN in print 54321" in done.report
    assert "stopped after 162,963 steps" in done.report


def test_a_word_of_the_probe_may_be_the_name_of_kbisects_own_log(user):
    user.write("probe.py", "sampling = 'log'\n" + breaks_at(7))

    with open(user.folder / "log", "w") as log:
        done = user.finish(user.start(*user.arguments(), stderr=log))

    assert done.culprit == user.history[7]
