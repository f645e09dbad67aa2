"""Reproducers for bugs of the tiny keras, which come from slicing the user's own code."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.notebooks import saved
from tests.toys import BUG, CHECKS

pytestmark = pytest.mark.slow

TOKEN = "hf_" + "aB3dE6gH9" * 4
TRAIN = f"""\
import json
from helpers import check, banner

API_TOKEN = "{TOKEN}"
banner()
settings = json.load(open("settings.json"))
print("training on", settings["customer"])
check()
"""
HELPERS = """\
import keras

def banner():
    print("Welcome")

def check():
    assert keras.works(), "it is broken"
"""


@pytest.fixture
def broken(history):
    history.commit("Break it", BUG, tag="v3.1.0")
    return history


@pytest.fixture
def project(user, broken):
    user.write("helpers.py", HELPERS)
    user.write("settings.json", json.dumps({"customer": "Confidential Ltd"}))
    user.write("probe.py", TRAIN)


def reproducer(user):
    return (user.out / "reproducer.py").read_text()


def statuses(user, tmp_path):
    """Of the reproducer in an empty folder and without kbisect, before and after the bug."""
    (empty := tmp_path / "empty").mkdir()
    (empty / "reproducer.py").write_text(reproducer(user))
    found = []
    for commit in user.history.commits:
        user.history.git("worktree", "add", "--detach", str(tmp_path / commit), commit)
        env = {"PYTHONPATH": str(tmp_path / commit)}
        done = subprocess.run([sys.executable, "reproducer.py"], cwd=empty, env=env, timeout=60)
        found.append(done.returncode)
    return found


def test_a_project_becomes_one_script_with_nothing_private(user, project, tmp_path):
    searched = user.finds(1, None)
    assert "kbisect shrink" in searched.out
    assert "def banner" in searched.report
    assert "settings.json" in searched.report.replace(TRAIN.partition("API")[2][60:], "")

    done = user.kbisect("shrink", user.out)

    script = reproducer(user)
    lines = script.count("\n")
    assert done.result["reproducer"] == {
        "path": "reproducer.py",
        "lines": lines,
        "standalone": True,
    }
    assert not [w for w in (TOKEN, "Confidential", "settings", "helpers", "Welcome") if w in script]
    assert statuses(user, tmp_path) == [0, 1]
    assert done.report.index(script.strip()) < done.report.index("```diff")
    user.kbisect("report", user.out, "--zip")
    assert any("reproducer.py" in n for n in zipfile.ZipFile(user.out / "report.zip").namelist())


def test_it_pauses_and_resumes_without_repeating_a_run(user, project):
    user.finds(1, None)
    assert "budget" in user.kbisect("shrink", user.out, "--budget", "0.001", status=4).out
    user.kbisect("shrink", user.out)
    script, runs = reproducer(user), len(user.journal())

    user.kbisect("shrink", user.out)

    assert (reproducer(user), len(user.journal())) == (script, runs)
    assert user.finds(1, None).result["reproducer"]


@pytest.mark.parametrize(
    ("bug", "probe", "options"),
    [
        ("return 0.25", "print('unrelated')\nprint('accuracy', keras.works() * 1.0)", ()),
        ("import warnings; warnings.warn('Old layout')", "keras.works()", ("--bad-if", "warning")),
    ],
    ids=["a number", "a warning"],
)
def test_what_raised_no_error_ends_in_a_check(user, history, tmp_path, bug, probe, options):
    history.commit("Break it", {"keras/core.py": f"def works():\n    {bug}\n"}, tag="v3.1.0")

    user.finds(1, f"import keras\n{probe}\n", "--shrink", *options)

    assert "unrelated" not in reproducer(user)
    assert statuses(user, tmp_path) == [0, 1]


def test_an_error_that_went_missing_is_expected(user, history, tmp_path):
    history.git("tag", "--delete", "v3.0.0")
    strict = {"keras/core.py": "def works():\n    raise ValueError('too large')\n"}
    history.commit("Check", strict, tag="v3.0.0")
    history.commit("Check no more", BUG, tag="v3.1.0")

    user.finds(2, "import keras\nkeras.works()\n", "--shrink")

    assert statuses(user, tmp_path)[1:] == [0, 1]


@pytest.mark.full
def test_a_notebook(user, broken, tmp_path):
    cells = ["!echo hello\nimport keras", "title = 'Mine'\nprint(title)", "assert keras.works()"]

    user.finds(1, saved(*cells), "--shrink", name="probe.ipynb")

    assert "Mine" not in reproducer(user)
    assert statuses(user, tmp_path) == [0, 1]


@pytest.mark.full
def test_a_failing_test(user, broken, tmp_path):
    user.python = sys.executable
    tests = "import keras\ndef test_sum():\n    assert 1 + 1\n"
    tests += "def test_it():\n    assert keras.works()\n"

    user.finds(1, tests, "--shrink", name="test_probe.py")

    assert "1 + 1" not in reproducer(user)
    assert statuses(user, tmp_path) == [0, 1]


def test_a_bug_that_needs_the_data_says_so_and_holds_none(user, history):
    picky = "def works(text=''):\n    return 'Confidential' not in text\n"
    history.git("tag", "--delete", "v3.0.0")
    history.commit("Read", {"keras/core.py": "def works(text):\n    return True\n"}, tag="v3.0.0")
    history.commit("Break it", {"keras/core.py": picky}, tag="v3.1.0")
    user.write("names.txt", "Confidential Ltd")

    done = user.finds(2, "import keras\nassert keras.works(open('names.txt').read())\n", "--shrink")

    assert done.result["reproducer"]["standalone"] is False
    assert "The bug needs your data" in done.out
    assert "Confidential" not in reproducer(user)


def test_a_flaky_symptom_is_refused_with_the_reason(user, broken):
    assert "kbisect shrink" not in user.finds(1, CHECKS, "--flaky").out

    done = user.kbisect("shrink", user.out, status=1)

    assert "shows only sometimes" in done.out
    assert (done.culprit, done.result["reproducer"]) == (broken[1], None)
