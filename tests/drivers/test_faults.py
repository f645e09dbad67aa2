import os
import random
import resource
import shutil
import subprocess
import time
from collections import Counter

import pytest

from tests.drivers.test_resuming import held_search, let_go
from tests.toys import PIP_BUILD, breaks_at
from tests.user import contents, eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "jobs", [pytest.param(["--jobs", "1"], marks=pytest.mark.full), []], ids=["one job", "default"]
)
def test_sigkill_at_random_moments_loses_nothing(user, line, kills, jobs):
    dice, cache = random.Random(kills), user.own_cache()
    clone = ["--repo", line.folder.as_uri(), *jobs]
    begun = time.monotonic()
    unbroken = Counter(
        (run["id"], run["phase"]) for run in user.finds(7, breaks_at(7), *clone).runs()
    )
    seconds = time.monotonic() - begun

    for _ in range(kills):
        shutil.rmtree(user.out)
        shutil.rmtree(cache)
        process = user.start(*user.arguments(*clone))
        time.sleep(dice.uniform(0.05, 1) * seconds)
        process.kill()
        user.finish(process, status=None)
        assert eventually(lambda: not user.processes())
        finished = user.journal()

        done = user.finds(7, None, *clone)

        assert user.journal()[: len(finished)] == finished
        if jobs:  # with an idle core, which runs are made depends on which end first
            assert Counter((run["id"], run["phase"]) for run in done.runs()) == unbroken
        assert user.true_verdicts(done, 7)


def test_a_torn_last_line_costs_only_that_run(user):
    count = len(user.finds(7, breaks_at(7), "--jobs", "1").runs())
    journal = user.out / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-200])

    done = user.finds(7, None, "--jobs", "1")

    assert f"Resuming: {count - 1} finished runs" in done.err
    assert len(user.journal()) == count


@pytest.mark.parametrize("room", [300, 3000, pytest.param(9000, marks=pytest.mark.full)])
def test_writes_that_fail_stop_the_search_without_a_verdict(user, line, room):
    user.own_cache()
    user.write("probe.py", breaks_at(7))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    user.env["PYTHONDONTWRITEBYTECODE"] = "1"
    user.finish(user.start(*user.arguments(), preexec_fn=limit_files), status=3)

    assert user.true_verdicts(user.finds(7, None), 7)


def test_a_full_disk_under_the_result_folder_is_named(user):
    user.finds(7, breaks_at(7))
    (user.out / ".report.md.partial").symlink_to("/dev/full")
    assert "The disk is full" in user.search(None, status=3).err
    assert "first bad commit" in (user.out / "report.md").read_text()


@pytest.mark.parametrize("where", ["probe", "build"])
def test_a_full_disk_inside_a_run_is_no_verdict(user, history, where):
    fill = "open('/dev/full', 'wb', buffering=0).write(b'x')\n"
    history.commit("Fill", {"pip_build.py": fill + PIP_BUILD} if where == "build" else {})
    history.steps(1, tag="v3.1.0")
    assert "no verdict on Keras" in user.search(breaks_at(1, fill), "--jobs", "1", status=3).err
    assert not user.journal()


@pytest.mark.parametrize(
    "damage", [pytest.param(os.remove, marks=pytest.mark.full), lambda path: os.truncate(path, 2)]
)
def test_a_damaged_cache_entry_is_built_again(user, line, damage):
    cache = user.own_cache()
    user.finds(7, breaks_at(7))
    for path in [*cache.glob("builds/*/keras/number.py"), *cache.glob("bytecode/*")]:
        damage(path)
    assert user.true_verdicts(user.finds(7, None, "--fresh"), 7)


def test_a_build_that_vanishes_during_its_run_is_no_verdict(user, line):
    cache = user.own_cache()
    process = held_search(user)
    for path in cache.glob("builds/*/keras/number.py"):
        path.unlink()
    let_go(user)

    done = user.finish(process)

    assert "removed from the cache during the run" in done.err
    assert user.true_verdicts(done, 9)


def test_two_searches_share_a_cache(user, line):
    user.own_cache()
    processes = {}
    for culprit in (5, 7):
        user.write(f"{culprit}.py", breaks_at(culprit))
        more = ["--out", f"out{culprit}", "--repo", line.folder.as_uri()]
        processes[culprit] = user.start(*user.arguments(*more, name=f"{culprit}.py"))
    for culprit, process in processes.items():
        assert f"commit is {line[culprit][:12]}" in user.finish(process).out


def test_without_git_it_says_how_to_get_it(user):
    user.env["PATH"] = str(user.python.parent)
    assert "git is not installed" in user.search(breaks_at(7), status=3).err


@pytest.mark.parametrize("good", ["v3.0.0", "start"])
def test_a_shallow_clone_is_refused(user, line, good):
    shallow = user.folder.parent / "shallow"
    line.git("clone", "--depth=3", line.folder.as_uri(), str(shallow))
    line.git("-C", str(shallow), "fetch", "--depth=1", "origin", "v3.0.0:refs/heads/start")
    done = user.search(breaks_at(7), "--repo", shallow, good=good, status=3)
    assert "git fetch --unshallow" in done.err


def test_a_read_only_checkout_with_work_in_progress_is_left_as_it_is(user, history):
    history.steps(4, tag="v3.1.0")
    (history.folder / "keras/number.py").write_text("N = 99  # not committed\n")
    os.utime(history.folder / "keras/core.py", (0, 0))  # git would like to refresh its index
    subprocess.run(["chmod", "-R", "a-w", history.folder], check=True)
    before = contents(history.folder)
    user.own_cache()
    user.finds(2, breaks_at(2))
    assert contents(history.folder) == before


@pytest.mark.parametrize("closed", ["pipe", "descriptor"])
def test_closed_output_does_not_end_the_search(user, line, closed):
    user.write("probe.py", breaks_at(7))
    reader, writer = os.pipe()
    os.close(reader)
    close = (lambda: os.closerange(0, 3)) if closed == "descriptor" else None
    process = user.start(*user.arguments(), stdout=writer, stderr=writer, preexec_fn=close)
    os.close(writer)
    assert user.finish(process).culprit == line[7]
