"""Real Ray nodes on the loopback interface, with logical GPUs."""

import subprocess
import sys

import pytest

from kbisect.runner.ray_connection import private_cluster
from tests.toys import breaks_at
from tests.user import eventually, have_package

pytestmark = pytest.mark.slow

# It removes the second node when it reads a line, and ends when its input does.
CLUSTER = """\
import os, sys
from ray.cluster_utils import Cluster

cluster = Cluster()
try:
    for name in ("head", "second"):
        os.environ["NODE"] = name
        node = cluster.add_node(num_cpus=1, num_gpus=1, include_dashboard=False)
    print("address", cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(node, allow_graceful=False)
finally:
    cluster.shutdown()
"""
ON_A_WORKER = """\
import os, time, keras
assert os.environ["CUDA_VISIBLE_DEVICES"] == "0" and open("data/beside").read() == "here"
assert not keras.__file__.startswith(os.environ["KBISECT_CACHE"])
if os.environ["NODE"] == "second":
    os.system("touch $SIGNALS/on-second; sleep 600")
"""


@pytest.fixture
def cluster(user):
    user.python = sys.executable
    user.env.update(private_cluster(user.folder.parent / "ray"), RAY_AUTH_MODE="token")
    no_kbisect = user.write("../workers/kbisect.py", "raise ImportError").parent
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER],
        cwd=no_kbisect,
        env={**user.env, "PYTHONPATH": str(no_kbisect)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        process.address = next(s.split()[1] for s in process.stdout if s.startswith("address"))
        yield process


@pytest.mark.full
def test_a_node_that_is_lost_during_a_search_is_a_retry(user, line, cluster):
    user.write("data/beside", "here")
    user.write("probe.py", ON_A_WORKER + breaks_at(7))
    search = user.start(*user.arguments("--ray", cluster.address, "--devices", "gpu:1"))
    assert eventually((user.signals / "on-second").exists, 120)

    print(file=cluster.stdin, flush=True)
    done = user.finish(search)

    assert done.culprit == line[7]
    assert all(run["verdict"] != "skip" and "GPU 0" in run["hardware"] for run in done.runs())
    ours = {"probe.py", "sleep", "_kbisect_agent.supervise.supervisor"}
    assert eventually(lambda: not any(ours & set(p.info["cmdline"]) for p in user.processes()))
    assert user.finds(7, None, "--ray", cluster.address, "--devices", "gpu:1").runs() == done.runs()


@pytest.mark.full
def test_a_worker_leaves_the_files_of_its_machine_as_they_were(user, cluster):
    best = user.write("../drive/best", "mine").resolve()
    probe = f"import os\nassert open('{best}').read() == 'mine'\nos.system('echo > {best}')\n"
    probe += "assert os.environ['CUDA_VISIBLE_DEVICES'] == '-1'\n"  # it has asked for no GPU
    user.finds(12, probe + breaks_at(12), "--ray", cluster.address, good=user.history[11])
    assert best.read_text() == "mine"


@pytest.mark.full
def test_workers_with_another_backend_version_are_refused(user, cluster):
    have_package(user.own_python(), "jax", "0.0.1")
    done = user.search(breaks_at(7), "--ray", cluster.address, status=3)
    assert "pip install jax==0.0.1" in done.err
    assert not user.journal()


@pytest.mark.full
def test_starts_a_cluster_of_its_own(user):
    user.env["HOME"] = user.env["SIGNALS"]
    probe = "import os\nassert os.environ['RAY_USAGE_STATS_ENABLED'] == '0'\n"
    probe += "assert os.environ['HOME'] == os.environ['SIGNALS']\n"
    user.finds(12, probe + breaks_at(12), "--ray", "local", good=user.history[10])
