"""This machine may have no GPU, so a script answers for nvidia-smi."""

import sys

import pytest

from tests.toys import BASE, History, breaks_at
from tests.user import have_package

pytestmark = pytest.mark.slow


def have_gpus(user, count, used=0):
    rows = "".join(f"{n}, GPU-{n}abc, Tesla T4, {used}, 15000\n" for n in range(count))
    user.install_tool("nvidia-smi", f"printf '{rows}'")


@pytest.mark.parametrize(
    ("devices", "visible", "shown"), [("gpu:3", "0,1", 2), ("gpu:2", "1", 1), ("tpu:8", "", 0)]
)
def test_too_few_devices_are_refused_at_once(user, devices, visible, shown):
    have_gpus(user, 2)
    user.env["CUDA_VISIBLE_DEVICES"] = visible
    done = user.search(breaks_at(7), "--devices", devices, status=3)
    assert f"this machine shows {shown}" in done.err
    assert not user.out.exists()


def test_says_beforehand_that_another_process_holds_the_gpu(user):
    have_gpus(user, 1, used=14000)
    done = user.finds(12, breaks_at(12))
    assert done.err.startswith("Another process holds 93% of the memory of GPU 0")
    assert "Tesla T4" in done.report


def test_each_job_has_a_gpu_and_a_folder_to_itself(user):
    have_gpus(user, 4)
    user.env["CUDA_VISIBLE_DEVICES"] = "3,1"
    probe = """\
import fcntl, os, time, keras
gpu = os.environ["CUDA_VISIBLE_DEVICES"]
print("gpu:", gpu)
lock = os.open(f"{os.environ['SIGNALS']}/gpu{gpu}", os.O_CREAT)
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
open("output", "x").write(gpu)
time.sleep(0.3)
assert open("output").read() == gpu
"""
    done = user.finds(7, probe + breaks_at(7), "--devices", "gpu:1", "--jobs", "3")

    assert "Running 2 at a time, not 3" in done.err
    assert {record["run"]["values"]["gpu"] for record in user.journal()} == {1, 3}
    assert "skip" not in [run["verdict"] for run in done.runs()]


def test_jobs_run_at_once_and_moot_ones_are_cancelled(user, line):
    # Commit 6 ends only once 3 and 9 have started, and 3 would never end.
    probe = """\
import os, time, keras
os.system(f"touch $SIGNALS/started{keras.N}")
while keras.N == 3 or (keras.N == 6 and os.system("ls $SIGNALS/started3 $SIGNALS/started9")):
    time.sleep(0.05)
"""
    done = user.finds(8, probe + breaks_at(8), "--jobs", "3")
    assert line[3] not in [run["id"] for run in done.runs()]


@pytest.mark.parametrize("culprit", [1, 5, 12])
def test_many_jobs_give_the_one_at_a_time_answer(user, culprit):
    user.finds(culprit, breaks_at(culprit), "--jobs", "8")


def test_a_run_that_fell_back_to_the_cpu_is_no_verdict(user):
    have_gpus(user, 2)
    user.python = sys.executable
    probe = "import jax, keras.src.backend.config\njax.devices()"
    config = {"keras/src/backend/config.py": "def backend():\n    return 'jax'"}
    user.history = History(user.folder.parent / "history", BASE | config)
    user.history.steps(1, tag="v3.1.0")

    done = user.search(probe, "--devices", "gpu:2", "--backend", "jax", status=3)

    assert "jax saw only CPU:0" in done.err
    assert not user.journal()


def test_a_managed_environment_keeps_the_gpu(user, index):
    have_gpus(user, 1)
    index.add("jax", "0.4.35", {"old_jax.py": ""}, ["cuda; extra == 'cuda12'"], extra="cuda12")
    index.add("cuda", "1.0", {"cuda.py": ""})
    index.add("tensorflow-cpu", "2.18.0", {"old_tensorflow.py": ""})
    wanted = ["--with", "jax==0.4.35", "--with", "tensorflow-cpu"]
    done = user.finds(12, "import cuda\n" + breaks_at(12), *wanted, good=user.history[11])
    assert "tensorflow-cpu brings no CUDA" in done.err


@pytest.mark.full
def test_says_that_a_managed_environment_loses_the_tpu(user, index):
    have_package(user.own_python(), "libtpu", "1.0")
    index.add("jax", "0.4.35", {"old_jax.py": ""})
    done = user.finds(12, breaks_at(12), "--with", "jax", good=user.history[11])
    assert "cannot add TPU support" in done.err


def test_a_run_that_fell_back_to_the_cpu_gives_no_verdict(user, line):
    torch = "import keras\nclass cuda:\n    is_available = lambda: keras.N != 7\n"
    (user.own_python() / "torch.py").write_text(torch + "    device_count = lambda: 1\n")
    config = "sys.modules['keras.src.backend.config'] = type('', (), {'backend': lambda: 'torch'})"
    probe = f"import sys, torch, keras\n{config}\nassert keras.N <= 7"
    done = user.search(probe, "--cold", status=1)
    assert done.result["suspects"] == line[7:9]
    assert "ran on CPU:0, and other runs on GPU:0" in done.out
