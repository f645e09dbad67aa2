import json

import pytest

from tests.toys import BUG, CHECKS, FIX, INIT, breaks_at
from tests.user import contents


def test_names_the_first_bad_commit_and_writes_the_folder(user, line):
    repository = contents(line.folder)
    done = user.finds(7, breaks_at(7))

    assert (done.result["outcome"], done.result["direction"]) == ("found", "broke")
    assert done.result["culprit"]["subject"] == "Step 7 (#7)"
    assert sorted(run["id"] for run in done.runs("end")) == sorted([line[12], line[0]])
    assert user.ran_plain() >= {line[6], line[7]}
    assert f"The first bad commit is {line[7][:12]}" in done.out
    assert "-N = 6\n+N = 7" in done.out
    assert "+N = 7" in (user.out / "culprit.diff").read_text()
    assert len(list(user.out.glob("logs/*.log"))) == len(done.runs())
    assert "commits left, about" in done.err
    assert "\x1b" not in done.text
    order = [
        "import keras",
        "Expected",
        "Seen with",
        "It is still in",
        "first bad commit",
        "+N = 7",
    ]
    assert sorted(order, key=done.report.index) == order
    times = [run["id"] for run in done.runs()].count(line[7])
    assert f"Checked {times} times at this commit" in done.report
    assert contents(line.folder) == repository


def test_json_alone_goes_to_stdout(user):
    done = user.finds(1, breaks_at(1), "--json")
    assert json.loads(done.out) == done.result


def test_finds_a_fix_without_a_flag(user):
    done = user.finds(12, "import keras\nassert keras.N == 12", good="v3.1.0", bad="v3.0.0")
    assert done.result["direction"] == "fixed"


def test_looks_inside_merges(user, history):
    history.steps(2)
    with history.branch("side", history[1]):
        history.commit("Harmless", {"keras/a.py": "a = 1\n"})
        history.commit("Guilty", BUG)
        history.commit("Harmless", {"keras/b.py": "b = 1\n"})
    history.merge("side")
    history.steps(2, tag="v3.1.0")
    user.finds(4, CHECKS)


def test_blames_a_merge_whose_parents_both_work(user, history):
    history.commit("Left", {"keras/left.py": ""})
    with history.branch("side", history[0]):
        history.commit("Right", {"keras/right.py": ""})
    history.merge("side", tag="v3.1.0")
    probe = (
        "import os, keras\nassert not {'left.py', 'right.py'} <= {*os.listdir(keras.__path__[0])}"
    )

    user.finds(3, probe, "--jobs", "1")

    assert user.ran_plain() == set(history[1:])


@pytest.mark.parametrize("direction", ["broke", "fixed"])
@pytest.mark.slow
def test_ends_on_separate_branches_are_searched_from_their_merge_base(user, history, direction):
    history.commit("Base", BUG if direction == "fixed" else {})
    with history.branch("release"):
        history.commit("Patch", {"keras/patch.py": "a = 1\n"}, tag="v3.0.1")
    history.steps(2)
    history.commit("The change", FIX if direction == "fixed" else BUG)
    history.steps(2, tag="v3.1.0")
    good, bad = ("3.1", "3.0.1") if direction == "fixed" else ("3.0.1", "3.1")

    done = user.finds(5, CHECKS, good=good, bad=bad)

    assert done.result["direction"] == direction
    assert "3.1 means v3.1.0" in done.err


def test_skips_commits_that_fail_in_another_way(user):
    probe = breaks_at(9, "raise ValueError(f'no shape {keras.N, 3} at {object()}')")
    probe += "if keras.N in (5, 6): import missing\nif keras.N == 7: sys.exit(125)\n"
    done = user.finds(9, probe)
    assert {run["id"] for run in done.runs() if run["verdict"] == "skip"} >= {user.history[6]}


def test_gives_the_range_when_skips_hide_the_boundary_and_reuses_its_runs(user, line):
    probe = breaks_at(7) + "if keras.N >= 5:\n    raise KeyError('other')\n"
    done = user.search(probe, status=1)

    assert (done.result["outcome"], done.result["reason"]) == ("range", "skipped")
    assert (done.culprit, done.result["suspects"]) == (None, line[5:8])
    assert "2 skipped: KeyError: 'other'" in done.out
    assert "--bad-if error" in done.out

    again = user.finds(5, probe, "--bad-if", "error")
    assert {run["phase"] for run in again.runs()[len(done.runs()) :]} <= {"confirm"}
    assert [run["id"] for run in again.runs()[: len(done.runs())]] == [r["id"] for r in done.runs()]


@pytest.mark.parametrize(
    ("probe", "reason", "hint"),
    [
        ("import keras\nprint('all is well')", "both-good", "last printed: all is well"),
        ("import keras\n1 / 0", "both-bad", "Try an older --good"),
        ("import keras\nprint('loss:', keras.N or 'nan')", "swapped", "--good v3.1.0 --bad v3.0.0"),
        ("import keras, sys\nsys.exit(125)", "skipped", "asked to skip"),
    ],
)
@pytest.mark.slow
def test_says_why_the_ends_give_nothing_to_search(user, probe, reason, hint):
    done = user.search(probe, status=1)
    assert (done.result["reason"], done.culprit, done.runs("search")) == (reason, None, [])
    assert hint in done.out


@pytest.mark.slow
def test_runs_a_command_with_its_arguments(user):
    user.write("check.py", "import sys, keras\nsys.exit(keras.N >= int(sys.argv[1]))")
    user.finds(4, None, "--command", "echo start && python check.py", "--", "4", name=None)


def test_the_set_up_runs_once_on_the_good_version(user):
    counts = "import os, keras\nos.system('echo >> $SIGNALS/count')\n"
    user.write("save.py", counts + "open('saved', 'w').write(str(keras.N))")
    probe = "import keras\nassert keras.N < int(open('saved').read()) + 5"

    user.finds(5, probe, "--setup", "save.py")
    user.finds(5, probe, "--setup", "save.py")

    assert (user.signals / "count").read_text() == "\n"
    assert not (user.folder / "saved").exists()


def test_tries_commits_whose_code_ran_first_and_leads_with_their_hunks(user, history):
    history.steps(14)
    history.commit("Docs", {"README.md": "words\n"})
    history.commit("Guilty", {**BUG, "keras/a.py": "a = 1\n", "keras/a_test.py": "test = 1\n"})
    history.steps(14, tag="v3.1.0")

    done = user.finds(16, CHECKS)

    assert "30 commits, 29 change the package, 1 changes code that your script ran" in done.err
    assert len(done.runs("search")) == 2
    order = ["keras/core.py", "keras/a.py", "keras/a_test.py"]
    assert sorted(order, key=done.report.index) == order


def test_a_culprit_that_only_changes_an_import_is_still_found(user, history):
    for number in range(1, 9):
        history.commit("Decoy", {"keras/core.py": f"def works():\n    return {number}\n"})
        if number == 3:
            history.commit(
                "Guilty", {"keras/__init__.py": INIT.replace("import N", "import N as M")}
            )
    history.git("tag", "v3.1.0")
    user.finds(4, CHECKS + "keras.N")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--bad-if", "weird"], "is not a symptom"),
        (["--bad-if", "output:("], "not a regular expression"),
        (["--timeout", "soon"], "not a length of time"),
        (["--devices", "two"], "--devices gpu:2"),
        (["--backend", "jax torch"], "no backend called"),
        (["--package", "jax"], "Add --releases"),
        (["--jobs", "0"], "count from 1"),
        (["--good", "3.1"], "the same commit"),
        (["--good", "3.0.9"], "The nearest names are v3.0.0, v3.1.0"),
        (["--good=--help"], "starts with a dash"),
        (["--python", "/no/such/python"], "not a working Python"),
        (["--repo", "/no/such/folder"], "not a git repository"),
        (["--epochs", "3"], "after --"),
    ],
)
@pytest.mark.slow
def test_bad_input_gets_one_message(user, options, message):
    done = user.search(CHECKS, *options, status=2)
    assert message in done.err
    assert not user.journal()
