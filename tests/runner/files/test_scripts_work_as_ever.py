"""The protection does not change what a script can do."""

import ctypes
import os

import pytest

from tests.runner.files.searches import outside, short_search

pytestmark = pytest.mark.slow
_DROP_FROM_BOUNDING_SET, _CAP_SYS_PTRACE = 24, 19


def test_a_write_into_a_new_folder_behind_an_absolute_link(user, way):
    drive = outside(user, "old", "").parent
    (user.folder / "runs").symlink_to(drive)
    short_search(user, "import os\nos.mkdir('runs/1')\nopen('runs/1/../1/log', 'w').close()\n")
    assert os.listdir(drive) == ["old"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a child of another user")
@pytest.mark.parametrize("view", ["0", "1"])
def test_a_child_of_another_user_as_in_docker(user, view):
    def as_in_docker():
        ctypes.CDLL(None).prctl(_DROP_FROM_BOUNDING_SET, _CAP_SYS_PTRACE, 0, 0, 0)

    user.start = lambda *words, start=user.start: start(*words, preexec_fn=as_in_docker)
    user.start_afresh()
    user.env["KBISECT_PRIVATE_VIEW"] = view
    user.folder.chmod(0o777)
    probe = """\
import os, subprocess
subprocess.run(["touch", "made"], user=65534, check=True)
if not (child := os.fork()):  # as apt does; such a process can be read by nobody
    os.setuid(65534)
    open(os.devnull, "w").close()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
"""
    short_search(user, probe)
    assert not (user.folder / "made").exists()


def test_a_timer_fails_no_call_and_an_alarm_still_ends_a_wait(user, way):
    probe = """\
import os, pathlib, shutil, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
for _ in range(300):
    pathlib.Path("step/deep").mkdir(parents=True)
    os.rename("step/deep", "step/other")
    os.chmod("step", 0o755)
    shutil.rmtree("step")
signal.alarm(0)
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    os.read(os.pipe()[0], 1)
except KeyboardInterrupt:
    pass
"""
    assert user.true_verdicts(short_search(user, probe), 12)
    assert not [log for log in user.out.glob("logs/*") if "Errno 4" in log.read_text()]
