"""Tests as probes: each one that broke gets its own culprit."""

import random
import sys

import pytest

from tests.toys import breaks_at
from tests.user import and_in_full, contents

pytestmark = pytest.mark.slow

TESTS = """\
import os, warnings, keras, pytest

def test_first(limit):
    assert keras.N < limit
def test_second():
    assert keras.N < 9
def test_also_second():
    if keras.N >= 9:
        warnings.warn("old", DeprecationWarning)
def test_never_worked():
    keras.missing()
def test_fixed():
    assert keras.N > 2
def test_fine():
    os.system("echo >> $SIGNALS/fine")
def test_skipped_now():
    keras.N < 12 or pytest.skip()
@pytest.mark.xfail
def test_known():
    assert False
"""


@pytest.fixture
def user(user):
    user.python = sys.executable
    user.env["KERAS_BACKEND"] = "numpy"
    user.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # those of this environment are slow
    return user


def culprits(user, done):
    return {
        each["description"].partition(": ")[0].rpartition("::")[2]: user.history.commits.index(
            each["culprit"]["id"]
        )
        for each in done.result["symptoms"]
    }


@pytest.mark.parametrize(
    "how", and_in_full(["tests"], ["--command", "pytest -q tests", "--jobs", "2"])
)
@pytest.mark.slow
def test_each_broken_test_gets_its_commit(user, line, how):
    user.write("tests/test_model.py", TESTS)
    user.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef limit():\n    return 5\n")
    user.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    user.install_tool("pytest", "exit 99")

    done = user.search(None, *how, name=None)

    assert culprits(user, done) == {"test_first": 5, "test_second": 9, "test_also_second": 9}
    assert "3 tests broke, by 2 commits. 1 fails at both versions, and 1 passes." in done.out
    second_bug = done.out.partition(f"first bad commit is {line[5][:12]}")[2]
    assert all(name in second_bug for name in ("test_second", "test_also_second", line[9][:12]))
    assert "Fixed: tests/test_model.py::test_fixed." in done.out
    assert "+N = 5" in done.report and "+N = 9" in done.report
    assert line[9][:12] in user.kbisect("report", user.out, "--format", "html").out
    whole = [record for record in user.journal() if not record["run"]["only"]]
    assert len(whole) <= len((user.signals / "fine").read_text()) < len(user.journal())


@pytest.mark.full
def test_explain_takes_each_culprit_apart(user, line):
    tests = "import keras\ndef test_a():\n    assert keras.N < 11\n"
    tests += "def test_b():\n    assert keras.N < 12\n"
    done = user.search(tests, "--explain", name="checks.py", good=line[10])
    assert all(f"About {line[n][:12]}" in done.out for n in (11, 12))
    assert done.out.count("The smallest change") == 2


@pytest.mark.full
def test_one_test_can_be_named(user):
    user.write("test_model.py", TESTS)
    assert culprits(user, user.search(None, name="test_model.py::test_second")) == {
        "test_second": 9
    }


def test_a_test_that_fails_only_after_another_is_found(user):
    tests = "import keras\nran = []\ndef test_a():\n    ran.append(keras.N)\n"
    tests += "def test_b():\n    assert max(ran, default=0) < 7\n"
    assert culprits(user, user.search(tests, name="test_order.py")) == {"test_b": 7}


def test_a_collection_error_and_a_crash_are_symptoms(user):
    user.write("tests/test_a.py", breaks_at(4, "import gone") + "def test_a(): pass\n")
    user.write(
        "tests/test_b.py", "import os, keras\ndef test_b():\n    keras.N < 8 or os.abort()\n"
    )

    done = user.search(None, name="tests")

    assert culprits(user, done) == {"tests/test_a.py": 4, "test_b": 8}
    assert "tests/test_a.py: ModuleNotFoundError: No module named 'gone'" in done.out
    assert "test_b: crashes the whole run with SIGABRT" in done.report


def test_a_conftest_that_breaks_is_a_failure_of_the_whole_run(user):
    user.write("conftest.py", breaks_at(7))
    assert "ValueError: it is broken" in user.finds(7, "def test_a(): pass", name="test_a.py").out


def test_unittest_as_a_command(user):
    tests = "import unittest, keras\nclass Checks(unittest.TestCase):\n"
    tests += "    def test_a(self): self.assertLess(keras.N, 5)\n"
    user.write("test_a.py", tests)
    user.write("test_b.py", breaks_at(9))
    done = user.search(None, "--command", "python -m unittest", name=None)
    assert culprits(user, done) == {"test_a.Checks.test_a": 5, "test_b": 9}


def test_a_script_that_is_only_called_a_test_runs_as_a_script(user):
    probe = "import keras\ndef test_step(limit):\n    assert keras.N < limit\ntest_step(12)\n"
    assert "tests broke" not in user.finds(12, probe, name="test_bug.py", good=user.history[11]).out


@pytest.mark.full
def test_pytest_goes_on_the_side(user):
    packages = user.own_python()
    user.finds(
        12,
        "import keras\ndef test_a():\n    assert keras.N < 12",
        name="test_a.py",
        good=user.history[11],
    )
    assert not contents(packages)


def test_a_test_from_the_history_runs_against_every_build(user, history):
    history.steps(4)
    test = "import keras\ndef test_new(limit):\n    assert keras.N < limit\n"
    conftest = "import pytest\n@pytest.fixture\ndef limit():\n    return 3\n"
    history.commit("Add a test", {"keras/new_test.py": test, "conftest.py": conftest}, tag="v3.1.0")
    user.write("conftest.py", "raise SystemExit")
    user.write("pytest.ini", "[pytest]\naddopts = --deselect keras --no-such-option\n")
    user.finds(3, None, name="v3.1.0:keras/new_test.py::test_new")
    assert "no Python file" in user.search(None, name="v3.0.0:keras/new_test.py", status=2).err


BREAKS = "def test_new():\n    assert keras.N < 12\n"


def finds_the_last(user, tests, *more):
    user.python = sys.executable
    options = {"name": "test_a.py", "good": user.history[11]}
    return user.finds(12, f"import keras, pytest\n{tests}", "--backend", "numpy", *more, **options)


@pytest.mark.full
def test_stopping_at_the_first_failure_hides_no_test(user):
    user.write("pytest.ini", "[pytest]\naddopts = -x\n")
    finds_the_last(user, "def test_old():\n    assert 0\n" + BREAKS)


@pytest.mark.full
def test_a_test_that_passes_on_its_rerun_has_passed(user):
    rerun = "tries = []\n@pytest.mark.flaky(reruns=1)\ndef test_new():\n    tries.append(1)\n"
    done = finds_the_last(
        user, rerun + "    assert tries[1:] and keras.N < 12\n", "--", "-p", "pytest_rerunfailures"
    )
    assert "1 test broke, by 1 commit" in done.out
    assert user.ran_warm()
    assert "test_a.py::test_new passes" in done.err


def test_a_skipped_subtest_is_no_crash(user):
    probe = """\
import keras, unittest
class Checks(unittest.TestCase):
    def test_it(self):
        with self.subTest(n=1):
            self.skipTest("not here")
        self.assertLess(keras.N, 12)
unittest.main()
"""
    assert "1 test broke, by 1 commit" in user.finds(12, probe, good=user.history[11]).out


@pytest.mark.full
def test_the_workers_of_xdist_get_the_runs_seed(user):
    draws = (
        "import random\nDRAWN = random.random()\ndef test_new():\n    assert keras.N < 12, DRAWN"
    )
    finds_the_last(user, draws, "--", "-p", "xdist.plugin", "-n", "1", "--basetemp", "tmp")
    runs = [r["run"] for r in user.journal() if r["target"]["id"] == user.history[12]]
    for run in runs:
        drawn = str(random.Random(run["seed"]).random())
        assert drawn in run["tests"]["test_a.py::test_new"]["error"]["message"]
    assert runs


@pytest.mark.parametrize("cases", ["[object()], ids=str", "['new' if keras.N > 9 else 'old']"])
@pytest.mark.full
def test_a_case_with_another_id_is_the_same_test(user, cases):
    user.python = sys.executable
    tests = f"import keras, pytest\n@pytest.mark.parametrize('x', {cases})\ndef test_a(x):\n"
    options = {"name": "test_a.py", "good": user.history[6]}
    user.finds(8, tests + "    assert keras.N < 8", "--backend", "numpy", **options)
