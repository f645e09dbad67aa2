"""Files stay safe when a search is killed, or when others write while it runs."""

import time
from contextlib import suppress

import psutil
import pytest

from tests.runner.files.searches import held, kept, outside
from tests.toys import breaks_at
from tests.user import eventually

pytestmark = pytest.mark.slow


def test_what_the_user_writes_meanwhile_is_kept(user, way):
    notes = outside(user, "runs.csv", "old\n")
    process = held(user, f"print('probe', file=open('{notes}', 'a'), flush=True)")
    with notes.open("a") as file:
        file.write("typed\n")
    (user.signals / "go").touch()

    done = user.finish(process)

    if way == "view":
        assert notes.read_text() == "old\ntyped\n"
    else:
        assert (notes.read_text(), kept(user)) == ("old\nprobe\ntyped\n", [b"old\n"])
        assert f"changed {notes} while" in done.out
        assert f"is in {user.out}/replaced/1-runs.csv" in done.out
        assert "runs.csv while" not in done.report


def test_a_file_is_safe_when_kbisect_is_killed(user, way):
    checkpoint = outside(user, "checkpoint", "ten hours")
    process = held(user, f"os.system('echo > {checkpoint}')")
    process.kill()
    user.finish(process, status=-9)
    assert eventually(lambda: checkpoint.read_text() == "ten hours")


def cut_power_after(user, writes):
    user.without_view()
    process = held(user, writes)
    for action in ("suspend", "kill"):
        for each in user.processes():
            with suppress(psutil.NoSuchProcess):
                getattr(each, action)()
    user.finish(process, status=-9)
    assert eventually(lambda: not user.processes())


def test_what_the_user_saves_after_a_power_cut_stays(user):
    checkpoint = outside(user, "checkpoint", "ten hours")
    cut_power_after(user, f"os.system('echo half > {checkpoint}; touch new')")
    time.sleep(0.3)  # a change this soon may still be the run's
    checkpoint.write_text("trained again")

    assert f"changed {checkpoint} while" in user.kbisect("cache").err

    assert checkpoint.read_text() == "trained again"
    assert b"ten hours" in kept(user)
    assert not (user.folder / "new").exists()


def test_the_next_command_finishes_a_restore_after_a_power_cut(user):
    checkpoint = outside(user, "checkpoint", "ten hours")
    cut_power_after(user, f"os.system('echo half > {checkpoint}')")
    assert checkpoint.read_text() == "half\n"

    assert "is put back now" in user.kbisect("cache", "--clear").err

    assert (checkpoint.read_text(), kept(user)) == ("ten hours", [b"half\n"])


def sharing(path):
    return f"""\
import time
assert open("{path}").read() == "mine"
print("more", end="", file=open("{path}", "a"), flush=True)
time.sleep(0.3)
assert open("{path}").read() == "minemore"
"""


def test_jobs_that_share_a_file_give_true_verdicts(user, way):
    shared = outside(user, "checkpoint", "mine")
    done = user.finds(7, sharing(shared) + breaks_at(7), "--jobs", "3")
    assert (user.true_verdicts(done, 7), shared.read_text()) == (True, "mine")
    assert ("take turns" in done.err) == (way == "listener")


@pytest.mark.full
def test_two_searches_that_share_a_file_give_true_verdicts(user, way):
    shared = outside(user, "checkpoint", "mine")
    user.write("probe.py", sharing(shared) + breaks_at(7))
    searches = {out: user.start(*user.arguments("--out", out)) for out in ("one", "other")}
    for out, process in searches.items():
        user.out = user.folder / out
        assert user.true_verdicts(user.finish(process), 7)
    assert shared.read_text() == "mine"


def test_two_searches_with_different_caches_take_turns_in_one_folder(user):
    user.without_view()
    shared = user.write("checkpoint", "mine")
    user.write("probe.py", sharing(shared) + breaks_at(12))
    searches = {}
    for out in ("one", "other"):
        user.env["KBISECT_CACHE"] = str(user.folder.parent / f"cache-{out}")
        searches[out] = user.start(*user.arguments("--out", out, good=user.history[11]))
    for out, process in searches.items():
        user.out = user.folder / out
        assert user.true_verdicts(user.finish(process), 12)
    assert shared.read_text() == "mine"


def test_a_probe_that_outlives_its_supervisor_cannot_write(user):
    user.without_view()
    checkpoint = outside(user, "checkpoint", "ten hours")
    later = "until [ -e $SIGNALS/late ]; do sleep 0.05; done"
    late = f"exec 9> $SIGNALS/tried; {later}; cp /dev/null {checkpoint}; echo $? >&9"
    process = held(
        user, f"import subprocess\nsubprocess.Popen({late!r}, shell=True, start_new_session=True)"
    )
    assert eventually((user.signals / "tried").exists)
    ours = [each for each in user.processes() if "kbisect" in " ".join(each.info["cmdline"])]
    for action in ("suspend", "kill"):
        for each in ours:
            with suppress(psutil.NoSuchProcess):
                getattr(each, action)()
    user.finish(process, status=-9)

    for name in ("late", "go"):
        (user.signals / name).touch()

    assert eventually((user.signals / "tried").read_text) != "0\n"
    assert checkpoint.read_text() == "ten hours"
