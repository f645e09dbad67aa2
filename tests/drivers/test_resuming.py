import shutil
import signal

import pytest

from tests.toys import breaks_at
from tests.user import contents, eventually, have_package

pytestmark = pytest.mark.slow

# The commits between the ends wait until the test lets them go.
HELD = """\
import os, time, keras
home = os.environ["SIGNALS"]
while 0 < keras.N < 12 and not os.path.exists(home + "/go"):
    os.system("touch $SIGNALS/waiting")
    time.sleep(0.05)
assert keras.N < 9
"""


def held_search(user, *options):
    user.write("probe.py", HELD)
    process = user.start(*user.arguments(*options))
    assert eventually((user.signals / "waiting").exists)
    return process


def let_go(user):
    (user.signals / "go").touch()


def test_the_same_command_again_runs_nothing(user):
    first = user.finds(7, breaks_at(7))
    runs = first.runs()
    assert user.finds(7, None, "--jobs", "2", "--budget", "1h").runs() == runs


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)]
)
def test_a_signal_ends_the_probe_and_keeps_the_finished_runs(user, number, status):
    process = held_search(user)
    process.send_signal(number)
    user.finish(process, status)
    assert eventually(lambda: not user.processes())
    let_go(user)

    done = user.finds(9, None)

    assert "Resuming: 2 finished runs" in done.err
    assert len(done.runs("end")) == 2


def test_a_paused_search_goes_on_from_a_read_only_copy_elsewhere(user, line):
    done = user.finish(held_search(user, "--budget", "10s"), status=4)
    assert (done.result["outcome"], done.result["suspects"]) == ("paused", line[1:])
    assert "12 commits left" in done.report

    earlier = shutil.move(user.out, user.folder.parent / "input")
    for path in (earlier, *earlier.rglob("*")):
        path.chmod(0o555)
    before = contents(earlier)
    user.folder = user.folder.rename(user.folder.with_name("another machine"))
    user.out = user.folder / "out"
    user.own_cache()
    let_go(user)

    assert len(user.finds(9, None, "--resume-from", earlier).runs("end")) == 2
    assert contents(earlier) == before


@pytest.mark.parametrize(
    "change",
    [
        "probe",
        "import",
        "arguments",
        pytest.param("packages", marks=pytest.mark.full),
        pytest.param("--fresh", marks=pytest.mark.full),
    ],
)
def test_outdated_runs_are_put_aside_and_never_deleted(user, change):
    packages = user.own_python()
    user.write("helper.py", "LIMIT = 12")
    probe = "import keras, helper\nassert keras.N < helper.LIMIT\n"
    user.finds(12, probe)
    journal = (user.out / "journal.jsonl").read_bytes()
    if change == "import":
        user.write("helper.py", "LIMIT = 12.0")
    if change == "packages":
        have_package(packages, "new", "1")
    more = {"arguments": ["--", "x"], "--fresh": ["--fresh"]}.get(change, [])

    done = user.finds(12, probe + "pass" * (change == "probe"), *more)

    assert "Starting over" in done.err
    assert (user.out / "earlier-1/journal.jsonl").read_bytes() == journal


def test_refs_stay_as_they_were_when_the_search_started(user, history):
    history.steps(3)
    user.finds(3, breaks_at(3), bad="master")
    history.steps(2)
    ends = user.finds(3, None, bad="master").runs("end")
    assert {run["id"] for run in ends} == {history[0], history[3]}
    assert len(user.journal()) == len(user.finds(3, None, bad="master").runs())


def test_a_probe_that_is_edited_during_the_search_runs_as_it_was(user, line):
    process = held_search(user)
    user.write("probe.py", breaks_at(2))
    let_go(user)
    assert user.finish(process).culprit == line[9]


def test_a_second_search_in_the_same_folder_is_refused(user, line):
    process = held_search(user)
    assert "Another search is running" in user.search(None, status=3).err
    let_go(user)
    assert user.finish(process).culprit == line[9]


def test_the_cache_is_not_cleared_under_a_running_search(user, line):
    user.own_cache()
    process = held_search(user)
    assert "nothing was cleared" in user.kbisect("cache", "--clear", status=3).err
    let_go(user)
    assert user.finish(process).culprit == line[9]


def test_a_folder_with_other_work_in_it_is_not_overwritten(user):
    thesis = user.write("out/report.md", "my thesis")
    assert "does not overwrite" in user.search(breaks_at(3), status=2).err
    assert thesis.read_text() == "my thesis"
