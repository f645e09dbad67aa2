"""The user's files come back on a disk that is full, and nothing piles up."""

import shlex
import subprocess
import sys

import pytest

from tests.runner.files.searches import kept, short_search
from tests.runner.ways import choose
from tests.user import need_view

pytestmark = pytest.mark.slow


def on_small_disk(user, probe, then, size="3m"):
    """Checks one version with a checkpoint of 1 MB on a disk of its own, which lasts for `then`."""
    need_view()
    user.without_view()
    disk = user.folder / "disk"
    disk.mkdir()
    user.write("probe.py", f"import os, keras\n{probe}\n")
    user.write("best", "t" * 1_000_000)
    kbisect = shlex.join([sys.executable, "-m", "kbisect"])
    where = shlex.join(map(str, ["--repo", user.history.folder, "--python", user.python]))
    line = f"""
        kbisect() {{ {kbisect} "$@"; }}
        mount -t tmpfs -o size={size} none disk && cp best disk || exit
        (until [ -e $SIGNALS/fill ]; do sleep 0.02; done
         cat /dev/zero > disk/theirs 2> /dev/null; touch $SIGNALS/full) &
        kbisect check {where} --out ${{OUT:-out}} probe.py v3.0.0; echo "status $?"
        kill $! 2> /dev/null
        {then}
    """
    command = ["unshare", "-Urm", "sh", "-c", line]
    done = subprocess.run(command, cwd=user.folder, env=user.env, capture_output=True, text=True)
    return done.stdout + done.stderr


COMPARE = "cmp best disk/best && echo same"
OTHERS_FILL = "os.system('touch $SIGNALS/fill; until [ -e $SIGNALS/full ]; do sleep 0.02; done')"


def test_the_probe_fills_the_disk_with_the_room_that_it_freed(user):
    probe = """\
junk = open("disk/junk", "wb", 0)
open("disk/best", "w").close()
junk.write(bytes(4_000_000))
"""
    assert "same" in on_small_disk(user, probe, COMPARE)


@pytest.mark.parametrize("doing", ["os.remove('disk/best')", "open('disk/best', 'w').close()"])
def test_on_the_disk_of_the_results_a_file_comes_back_without_free_space(user, doing):
    user.env["OUT"] = "disk/out"
    assert "same" in on_small_disk(user, f"{doing}\n{OTHERS_FILL}", COMPARE, size="60m")


def test_the_next_command_finishes_a_restore_that_failed(user):
    then = f"kbisect cache 2>&1 | grep -c disk/best:; rm disk/theirs; kbisect cache; {COMPARE}"
    said = on_small_disk(user, f"open('disk/best', 'w').close()\n{OTHERS_FILL}", then)
    assert "status 3\n1\n" in said
    assert "disk/best: No space left on device. Its contents are safe in" in said
    assert "That is put back now" in said and "same\n" in said


@pytest.mark.parametrize("way", ["listener", "hooks"])
def test_what_the_probe_saves_is_thrown_away(user, way):
    choose(way, user)
    best = user.write("best", "trained")
    short_search(user, "import os\nopen('best', 'wb').write(os.urandom(100))\n")
    assert (best.read_text(), kept(user)) == ("trained", [])
    assert not (user.out / "replaced").exists()
