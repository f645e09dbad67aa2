"""Once the culprit is known, nothing that follows can lose it."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from tests.toys import BUG, CHECKS, breaks_at
from tests.user import eventually, have_package

pytestmark = pytest.mark.slow


@pytest.fixture
def later_release(history):
    """Only the pin's runs get to commit 3."""
    history.steps(2, tag="v3.1.0")
    history.steps(1, tag="v3.2.0")


def at_later_release(then):
    return breaks_at(3, then) + "assert keras.N < 1\n"


def test_a_release_that_is_killed_does_not_hold_back_the_culprit(user, later_release):
    done = user.finds(1, at_later_release("os.kill(os.getpid(), 9)"))
    assert "The answer stands, but something went wrong while trying releases" in done.out


def test_the_culprit_is_stored_before_the_pin_is_tried_and_outlives_ctrl_c(user, later_release):
    waits = "open(os.environ['SIGNALS'] + '/there', 'w'); time.sleep(99)"
    user.write("probe.py", at_later_release(waits))
    process = user.start(*user.arguments())
    assert eventually((user.signals / "there").exists)
    assert json.loads((user.out / "result.json").read_text())["culprit"]["id"] == user.history[1]

    process.send_signal(signal.SIGINT)

    done = user.finish(process, status=0)
    assert "You stopped it while trying releases" in done.out
    assert f"The first bad commit is {user.history[1][:12]}" in done.err


def test_a_budget_that_ends_in_a_follow_up_still_ends_with_the_culprit(user):
    user.finds(7, breaks_at(7))
    done = user.finds(7, None, "--explain", "--budget", "0.001")
    assert "The time budget ended before the commit was explained" in done.out


@pytest.fixture
def installed(user, history):
    """The search takes the installed Keras for its bad end."""
    history.commit("Guilty", BUG, tag="v3.1.0")
    packages = user.own_python()
    have_package(packages, "keras", "3.1.0")
    user.finds(1, CHECKS, bad=None)
    return packages


def test_a_follow_up_works_after_the_pin_was_installed(user, installed):
    shutil.rmtree(installed / "keras-3.1.0.dist-info")
    have_package(installed, "keras", "3.0.0")
    done = user.kbisect("shrink", user.out)
    assert (done.culprit, bool(done.result["reproducer"])) == (user.history[1], True)
    assert "Since the search" not in done.text


def test_a_follow_up_says_that_other_packages_have_changed(user, installed):
    before = len(json.loads((user.out / "result.json").read_text())["runs"])
    have_package(installed, "numpy", "9.0")
    done = user.kbisect("explain", user.out)
    assert "there is a change in the installed packages. The bug is still there" in done.out
    assert len(done.runs()) > before
    assert not list(user.out.glob("earlier-*"))


def test_a_follow_up_stops_if_the_bug_went_with_the_change(user, history):
    history.commit("Guilty", BUG, tag="v3.1.0")
    user.finds(1, "import keras, os\nassert keras.works() or os.path.exists('cure')")
    user.write("cure", "")
    done = user.kbisect("shrink", user.out, status=3)
    assert ("the bug no longer shows" in done.err, done.culprit) == (True, history[1])


@pytest.mark.parametrize("name", ["report.md", "reproducer.py", "culprit.diff"])
def test_an_edited_file_is_never_lost(user, installed, name):
    user.kbisect("shrink", user.out)
    with open(user.out / name, "a") as file:
        file.write("# an hour of work\n")
    user.kbisect("explain", user.out)
    user.search("import keras", "--bad-if", "error", status=1)
    assert any("an hour of work" in path.read_text() for path in user.out.rglob(f"*{name}"))


def test_the_parts_of_several_follow_ups_stay_side_by_side(user, installed):
    user.kbisect("shrink", user.out)
    user.kbisect("explain", user.out)
    done = user.finds(1, None, bad=None)
    assert done.result["reproducer"] and done.result["explanation"]
    user.kbisect("report", user.out, "--zip")
    with zipfile.ZipFile(user.out / "report.zip") as archive:
        assert {"reproducer.py", "suggested.patch"} < set(archive.namelist())
        assert "answer.json" not in archive.namelist()
        archive.extractall(user.folder / "unpacked")
    assert user.kbisect("report", "unpacked").out == done.report


def test_its_own_output_is_no_input_of_the_probe(user):
    user.write("probe.py", "name = 'log'\n" + breaks_at(7))
    command = shlex.join([sys.executable, "-m", "kbisect", *map(str, user.arguments())])
    subprocess.run(f"{command} 2>&1 | cat | tee log", shell=True, cwd=user.folder, env=user.env)
    assert f"The first bad commit is {user.history[7][:12]}" in (user.folder / "log").read_text()
