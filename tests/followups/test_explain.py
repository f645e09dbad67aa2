import pytest

from tests.toys import BUG, CHECKS, FIX, breaks_at

pytestmark = pytest.mark.slow

GAP = "\n" * 8
BEFORE = GAP.join(
    ["def a():\n    return 1\n", "# helper\n", "def works():\n    return a()\n", "B = 1\n"]
)
AFTER = (
    BEFORE.replace("return 1", "return 2")
    .replace("# helper", "def helper():\n    return False")
    .replace("return a()", "return a() and helper()")
    .replace("B = 1", "B = 2")
)


def explain(user, *options, status=0):
    return user.kbisect("explain", user.out, *options, status=status)


@pytest.mark.parametrize("jobs", ["1", "3"])
def test_finds_the_hunks_the_patch_and_the_releases(user, history, jobs):
    history.commit("Before", {"keras/core.py": BEFORE}, tag="v3.0.1")
    history.commit("Guilty", {"keras/core.py": AFTER, "keras/c.py": "C = 1\n", "docs/a.md": "a\n"})
    history.steps(1, tag="v3.1.0")
    history.steps(1, tag="v3.2.0")
    history.commit("Fix", {"keras/core.py": BEFORE}, tag="v3.3.0")
    history.steps(1, tag="v3.4.0")
    user.finds(2, CHECKS, good="3.0.1")

    done = explain(user, "--jobs", jobs)

    first, second = (hunk["diff"] for hunk in done.result["explanation"]["hunks"])
    assert "+def helper" in first
    assert "+    return a() and helper()" in second
    assert "2 of the commit's 5 changes to the package" in done.out
    assert "Yes. Undoing that change makes v3.1.0 pass" in done.out
    history.git("switch", "--detach", "v3.1.0")
    history.git("apply", str(user.out / "suggested.patch"))
    assert "helper()" not in (history.folder / "keras/core.py").read_text()
    assert "It came with keras 3.1.0. It was fixed in 3.3.0" in done.out
    assert "--good 3.3.0 --bad 3.2.0" in done.out
    assert {run["kind"] for run in done.runs("explain")} == {"patch", "commit"}

    assert explain(user).runs() == done.runs()
    assert user.finds(2, None, good="3.0.1").result["explanation"] == done.result["explanation"]


@pytest.mark.parametrize(
    ("later", "answer"),
    [
        ({"keras/number.py": "N = 99\n"}, "No. Undoing the commit leaves"),
        ({"keras/core.py": "def works():\n    return None\n"}, "conflicts with other changes"),
    ],
)
def test_says_when_there_may_be_a_second_cause(user, history, later, answer):
    history.commit("Guilty", BUG)
    history.commit("Later", later, tag="v3.1.0")
    done = user.finds(1, "import keras\nassert keras.works() and keras.N < 99", "--explain")
    assert answer in done.out
    assert "The default branch still shows it" in done.out
    assert not (user.out / "suggested.patch").exists()


def test_a_fix_that_is_released_is_not_said_to_be_on_its_way(user, history):
    history.commit("Guilty", BUG)
    history.commit("Fix", {"keras/core.py": BEFORE}, tag="v3.1.0")

    done = user.finds(1, CHECKS, "--explain", bad=history[1])

    assert "3.1.0, the first with this commit, is clean" in done.out
    assert f"--good 3.1.0 --bad {history[1][:12]}" in done.out


def test_undoes_the_whole_commit_if_its_other_hunks_need_the_smallest_change(user, history):
    history.commit("Before", {"keras/core.py": BEFORE}, tag="v3.0.1")
    history.commit("Guilty", {"keras/core.py": AFTER.replace("B = 2", "B = helper")}, tag="v3.1.0")
    done = user.finds(2, CHECKS, "--explain", good="3.0.1")
    assert "Yes. Undoing the whole commit makes v3.1.0 pass" in done.out
    assert "-B = helper" in (user.out / "suggested.patch").read_text()


def test_applies_a_fix_to_the_bad_end_and_notices_its_cherry_pick(user, history):
    history.commit("Bug", BUG, tag="v3.1.0")
    history.steps(1)
    history.commit("Fix", FIX)
    history.steps(1, tag="v3.2.0")
    with history.branch("release", "v3.1.0"):
        history.commit("Picks for the patch release", {**FIX, "keras/p.py": "P = 1\n"}, "v3.1.1")

    done = user.finds(3, CHECKS, "--explain", good="3.2", bad="3.1")

    assert "Yes. Applying that change makes v3.1.0 pass" in done.out
    assert "The fix came with keras 3.1.1" in done.out
    assert "has a cherry-pick of it" in done.report


def test_a_budget_pauses_it(user):
    user.finds(12, breaks_at(12))
    assert "To go on, run" in explain(user, "--budget", "0.001", status=4).out
    assert explain(user).result["explanation"]


def test_refuses_a_search_without_a_culprit_or_with_a_changed_probe(user):
    user.search("import keras", status=1)
    assert "`explain` has nothing to start from" in explain(user, status=2).err
    user.finds(12, breaks_at(12))
    user.write("probe.py", breaks_at(3))
    assert "a change in the probe" in explain(user, status=2).err
