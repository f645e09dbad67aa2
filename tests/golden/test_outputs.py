"""Each ending and each command, word for word.

`scripts/test tests/golden --snapshot-update` rewrites the files beside this one.
"""

import sys
import zipfile

import pytest

from tests.toys import BASE, BUG, CHECKS, FIX, breaks_at

pytestmark = pytest.mark.slow

N = "from keras import N\n"
SUITE = """\
import keras
def test_early():
    assert keras.N < 3, "early"
def test_late():
    assert not 7 <= keras.N < 14, "late"
def test_fine():
    pass
"""
FORMS = (
    N
    + """\
def attend():
    if 3 <= N < 9:
        raise TypeError("argument")
    return "scores" if N < 3 else None
print(attend())
"""
)
SEARCHES = {
    "still broken": (breaks_at(7), []),
    "fixed since": (N + "assert not 7 <= N < 14, 'it is broken'\n", []),
    "a printed value": (N + "print('shape', (8, 3 if N < 7 else 1))\n", []),
    "a smaller move": (N + "print('accuracy', 0.91 if N < 3 else 0.9 if N < 11 else 0.1)\n", []),
    "nan": (N + "for n in range(9):\n    print('loss:', 'nan' if N > 6 and n > 4 else 1)\n", []),
    "several forms": (FORMS, []),
    "two bugs": (N + "print('axis', N < 3)\nprint('size', 4 + 4 * (N >= 9))\n", []),
    "an earlier change": (
        N + "print('score:', 1 + (N >= 3) + 4 * (N >= 9))\n",
        ["--bad-if", "value:score"],
    ),
    "flaky": (N + "import random\nassert N < 11 or random.random() < 0.5\n", ["--flaky"]),
    "only the good end fails": (N + "assert N >= 5, 'too old'\n", []),
    "hidden by skips": (N + "import sys\n4 <= N < 8 and sys.exit(125)\nassert N < 6\n", []),
    "both good": (N + "print('size', 3)\n", []),
    "both bad": (breaks_at(0), []),
    "other differences": (N + "print('loss:', 1 + N // 7)\n", ["--bad-if", "error"]),
    "swapped": (N + "assert N >= 5\n", ["--bad-if", "nan"]),
    "another symptom": (breaks_at(7), ["--bad-if", "nan"]),
    "no value": (N + "print('loss:', 1)\n", ["--bad-if", "value:auc"]),
    "too noisy": (
        N + "import random\nprint('auc:', random.random() + N / 99)\n",
        ["--bad-if", "value:auc"],
    ),
    "an end cannot be tested": (N + "import sys\nsys.exit(0 if N else 125)\n", []),
    "a missing module": (N + "import mine\n", []),
    "paused at once": (breaks_at(7), ["--budget", "0.001"]),
}


@pytest.mark.parametrize("ending", SEARCHES)
def test_run(terminal, ending):
    probe, options = SEARCHES[ending]
    terminal.matches(terminal.search(probe, *options))


def test_a_fix(terminal):
    terminal.matches(terminal.search(N + "assert N >= 7, 'it is broken'\n", good="3.3", bad="3.0"))


def test_never_worked(terminal):
    terminal.matches(terminal.search(breaks_at(0), good=None))


def test_paused_while_narrowing(terminal):
    terminal.seconds = iter([2.0, 2.0, 3000.0, 3000.0])
    terminal.matches(terminal.search(breaks_at(7), "--budget", "10m"))


def test_a_suite(terminal, user):
    user.python = sys.executable
    terminal.matches(terminal.search(SUITE, name="test_mine.py"))


def test_a_merge_base_without_a_verdict(terminal, history):
    history.steps(2, tag="v3.3.0")
    with history.branch("patch", "v3.0.0"):
        history.commit("Patch", {"keras/number.py": "N = -1\n"}, tag="v3.0.1")
    probe = N + "import sys\nN or sys.exit(125)\nassert N < 2\n"
    terminal.matches(terminal.search(probe, good="3.0.1"))


def test_the_rewrite(terminal, history):
    def version(number):
        return {"keras/__init__.py": BASE["keras/__init__.py"].replace("3.0.0", number)}

    history.git("tag", "--delete", "v3.0.0")
    history.commit("Two", version("2.15.0"), tag="v2.15.0")
    history.commit("Rewrite", BUG)
    history.commit("Three", version("3.0.0"), tag="v3.0.0")
    history.steps(1, tag="v3.3.0")
    terminal.matches(terminal.search(CHECKS, good="2.15"))


def test_releases(terminal, user, index):
    user.history = None
    for minor in range(5):
        index.add_keras(f"3.{minor}.0", 4 * minor)
    terminal.matches(terminal.search(breaks_at(7), "--releases"))


def test_two_environments(terminal, user, index):
    site = user.own_python()
    for name in "ab":
        wheels = [index.add(name, f"{n}.0", {f"{name}.py": f"V = {n}\n"}) for n in (1, 2, 3)]
        zipfile.ZipFile(wheels[-1]).extractall(site)
    user.write("good.txt", "a==1.0\nb==1.0\n")
    probe = "import a, b\nassert b.V < 2, 'it is broken'\n"
    options = ["--good-env", "good.txt", "--releases"]
    terminal.matches(terminal.search(probe, *options, good=None, bad=None))


@pytest.fixture
def found(terminal, history):
    history.steps(1)
    history.commit("Tidy up (#2)", BUG, tag="v3.1.0")
    history.commit("Mend it (#3)", FIX, tag="v3.2.0")
    terminal.search("import os\nprint('starting')\n" + CHECKS, bad="3.1")


@pytest.mark.parametrize("command", ["explain", "shrink"])
def test_follow_up(terminal, user, found, command):
    terminal.matches(terminal.type(command, user.out, "--jobs", "1"))


def test_report(terminal, user, found):
    terminal.matches(terminal.type("report", user.out, "--zip"))


def test_check(terminal, user):
    user.write("probe.py", N + "print('size', 1 + (N > 2))\n" + breaks_at(7))
    where = ["--repo", user.history.folder, "--python", user.python, "--jobs", "1"]
    terminal.matches(terminal.type("check", *where, "probe.py", "3.0", "3.1", "3.2"))


@pytest.mark.parametrize("command", [[], ["run"]], ids=["kbisect", "run"])
def test_help(terminal, command):
    terminal.user.env["COLUMNS"] = "80"
    terminal.matches((0, terminal.user.kbisect(*command, "--help").out))
