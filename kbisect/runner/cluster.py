"""Runs probes on a Ray cluster, which does the scheduling, the retries and the cancelling."""

import io
import os
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kbisect import agent
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput, Cancelled, CutShort, EnvironmentProblem
from kbisect.model.observation import Observation
from kbisect.model.units import size
from kbisect.runner.file_safety import Protection
from kbisect.runner.jobs import Job
from kbisect.runner.ray_connection import connect

LARGEST_SHIPMENT = 2e9
_MUST_MATCH = ("tensorflow", "tensorflow-cpu", "tf-nightly", "jax", "jaxlib", "torch", "numpy")


def _task() -> Callable[..., Any]:
    # A nested function is pickled by value, so workers need no kbisect.
    def run_probe(code: bytes, arguments: tuple[Any, ...], *archives: bytes) -> Any:
        import importlib
        import io
        import os
        import shutil
        import sys
        import tempfile
        import zipfile

        home = os.path.realpath(tempfile.mkdtemp(prefix="kbisect-"))
        try:
            zipfile.ZipFile(io.BytesIO(code)).extractall(f"{home}/agent")
            sys.path.insert(0, f"{home}/agent/boot")
            return importlib.import_module("_kbisect_agent.supervise.remote").run(
                *arguments, home, *archives
            )
        finally:
            if not os.path.exists(f"{home}/events"):  # else the supervisor is still cleaning up
                shutil.rmtree(home, ignore_errors=True)

    return run_probe


class RayRunner:
    """Sends each job to a worker, with the agent, the build and the user's files."""

    has_spare = can_tighten = False

    def __init__(
        self,
        address: str,
        python: Interpreter,
        protection: Protection,
        scratch: Path,
        gpus: int,
        jobs: int | None,
    ) -> None:
        self._python = python
        self._protection = protection
        self._env = {"HOME": str(Path.home())} if address == "local" else {}
        ray, self._owns_connection = connect(address, scratch)
        self._ray = ray
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        places = sum(int(n.get("GPU", 0) // gpus if gpus else n.get("CPU", 0)) for n in nodes)
        if not places:
            self.close()
            raise EnvironmentProblem(
                f"No node of the cluster has {f'{gpus} GPUs' if gpus else 'a CPU'} to offer.\n"
                "Check `ray status`, or ask for fewer with --devices."
            )
        self.slots = jobs or min(places, 8)
        self._whole_node = min(node["CPU"] for node in nodes if node.get("CPU"))
        self._shipped: dict[Path, Any] = {}
        self._lock = threading.Lock()
        # A worker serves one run, so that nothing of a probe lingers in it.
        self._remote = ray.remote(max_calls=1, max_retries=3)(_task())

    def close(self) -> None:
        if self._owns_connection:
            self._ray.shutdown()

    def run(
        self, job: Job, control: threading.Event, show: Callable[[str], None]
    ) -> tuple[Observation, str]:
        ray = self._ray
        packages = self._python.packages
        needs = {name: packages[name] for name in _MUST_MATCH if name in packages}
        protection = self._protection
        files = protection.files(remote=True)
        mix = job.build.mix
        own = mix.added if mix else [job.build.site]
        archives = [
            self._ship(Path("/"), list(map(Path, protection.roots)), protection.ours),
            *(self._ship(path, [path]) for path in (protection.gifts, *own, *job.build.side)),
        ]
        changes = mix and (len(mix.added), mix.left_out, mix.opened)
        # Ray leaves all GPUs visible to a task that asks for none.
        env = self._env | job.env | ({} if job.gpus else {"CUDA_VISIBLE_DEVICES": "-1"})
        code = Path(agent.__file__).parent
        task = self._remote.options(
            num_gpus=job.gpus, num_cpus=self._whole_node if job.timed else 1
        ).remote(self._ship(code, [code]), (job.order, files, env, needs, changes), *archives)
        while not ray.wait([task], timeout=0.05)[0]:
            if control.is_set():
                ray.cancel(task, force=True)
                raise Cancelled
        try:
            reply = ray.get(task)
        except ray.exceptions.RayError as error:
            raise CutShort(f"its Ray worker was lost ({type(error).__name__})") from None
        if reply and "unlike" in reply:
            name, theirs = next(iter(reply["unlike"].items()))
            raise EnvironmentProblem(
                f"The worker on {reply['host']} has {name} {theirs or 'missing'}, and this machine "
                f"has {needs[name]}, so their verdicts would not compare.\n"
                f"Run `pip install {name}=={needs[name]}` on every node, then try again."
            )
        if protection.spoiled(files, reply):
            return self.run(job, control, show)
        run, log = job.observation(reply, alone=True, hardware=(reply or {}).get("hardware", ""))
        show(log)
        return run, log

    def _ship(self, root: Path, folders: list[Path], leave_out: Sequence[str] = ()) -> Any:
        with self._lock:
            if root not in self._shipped:
                self._shipped[root] = self._ray.put(pack(root, folders, leave_out))
            return self._shipped[root]


def pack(root: Path, folders: list[Path], leave_out: Sequence[str]) -> bytes:
    files = sorted({file for folder in folders for file in _files(folder, leave_out)})
    total = sum(file.stat().st_size for file in files)
    if total > LARGEST_SHIPMENT:
        raise BadInput(
            f"The files beside the probe come to {size(total)}, and at most "
            f"{size(LARGEST_SHIPMENT)} can travel to the workers.\n"
            "Start from a smaller folder, and let the probe read its data from shared storage."
        )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as out:
        for file in files:
            out.write(file, file.relative_to(root))
    return archive.getvalue()


def _files(folder: Path, leave_out: Sequence[str]) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not (name.startswith(".") or Path(parent, name, "pyvenv.cfg").exists())
            and os.path.join(parent, name) not in leave_out
            and name != "__pycache__"
            and os.path.realpath(Path(parent, name)) not in seen
        ]
        files = (Path(parent, name) for name in names)
        yield from (file for file in files if file.is_file() and _is_readable(file))


def _is_readable(file: Path) -> bool:
    """Colab's Drive lists documents that cannot be opened."""
    with suppress(OSError), file.open("rb") as opened:
        opened.read(1)
        return True
    return False
