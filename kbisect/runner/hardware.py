"""What the machine offers, and whether that meets `--devices`."""

import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from kbisect.agent import tether
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.options import Devices

_QUERY = "--query-gpu=index,uuid,name,memory.used,memory.total"
_COUNT_DEVICES = {
    "jax": "import jax; print(sum(d.platform == '{kind}' for d in jax.devices()))",
    "tensorflow": "import tensorflow as t; print(len(t.config.list_physical_devices('{KIND}')))",
    "torch": "import torch; print(torch.cuda.device_count() if '{kind}' == 'gpu' else 0)",
}


@dataclass(frozen=True)
class Gpu:
    """One of this machine's NVIDIA GPUs."""

    id: str  # as CUDA_VISIBLE_DEVICES takes it
    name: str
    used: float  # the share of its memory


def visible_gpus() -> list[Gpu]:
    """NVIDIA's GPUs within the user's CUDA_VISIBLE_DEVICES, in that order."""
    if not shutil.which("nvidia-smi"):
        return []
    status, output = tether.run(["nvidia-smi", _QUERY, "--format=csv,noheader,nounits"])
    rows = [
        line.split(", ") for line in output.splitlines() if not status and line.count(", ") == 4
    ]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = []
    for id in [row[0] for row in rows] if chosen is None else map(str.strip, chosen.split(",")):
        row = next(
            (r for r in rows if id and (id == r[0] or (id[:4] == "GPU-" and r[1].startswith(id)))),
            None,
        )
        if row is None:  # CUDA stops at the first entry that it does not know
            break
        known = row[3].isdigit() and row[4].isdigit()
        gpus.append(Gpu(id, row[2], int(row[3]) / int(row[4]) if known else 0.0))
    return gpus


def require(wanted: Devices | None, gpus: list[Gpu], python: Interpreter) -> None:
    if wanted is None or wanted.kind == "cpu":
        return
    count = len(gpus) if wanted.kind == "gpu" else 0
    if not count and _may_have(wanted.kind, python):
        for backend in python.backends:
            code = _COUNT_DEVICES[backend].format(kind=wanted.kind, KIND=wanted.kind.upper())
            lines = tether.run([python.executable, "-c", code], cwd="/")[1].split("\n")
            count = max(count, *(int(line) if line.isdigit() else 0 for line in lines))
    if count < wanted.count:
        kind = wanted.kind.upper()
        raise EnvironmentProblem(
            f"--devices {wanted.kind}:{wanted.count} needs {wanted.count} {kind}s, and this "
            f"machine shows {count}.\nRun it where they are (`kbisect kaggle` writes a notebook "
            f"for that), or simulate them with --devices cpu:{wanted.count}."
        )


def _may_have(kind: str, python: Interpreter) -> bool:
    """Whether it is worth the seconds that it takes to ask a backend."""
    marks = ("tpu",) if kind == "tpu" else ("rocm", "metal")
    in_packages = any(m in f"{n} {v}" for n, v in python.packages.items() for m in marks)
    return in_packages or (kind == "gpu" and os.path.exists("/dev/nvidiactl"))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def free_memory() -> float:
    """The bytes that are free, within the container's limit if there is one."""
    free = [psutil.virtual_memory().available]
    for names in (
        ("memory.max", "memory.current"),
        ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
    ):
        with suppress(OSError, ValueError):
            limit, used = (int(Path("/sys/fs/cgroup", name).read_text()) for name in names)
            free.append(limit - used)
    return float(min(free))
