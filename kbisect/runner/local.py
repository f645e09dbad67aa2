"""Runs probes on this machine."""

import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from kbisect.agent.supervise import client
from kbisect.agent.supervise.client import RunControl
from kbisect.agent.wire.job import Files, Placed
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import Cancelled
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Observation
from kbisect.probe.model import Probe
from kbisect.runner.file_safety import Protection
from kbisect.runner.hardware import Gpu
from kbisect.runner.jobs import Job
from kbisect.runner.warm import WarmServer


class LocalRunner:
    """Gives each job a slot, its GPUs and a supervisor, warm where it may be."""

    can_tighten = True

    def __init__(
        self,
        python: Interpreter,
        probe: Probe,
        protection: Protection,
        scratch: Path,
        bytecode: Path,
        gpus: list[Gpu],
        slots: int,
        spare: bool,
        emit: Emit,
    ) -> None:
        self.slots = slots
        self._spare = spare
        self._python = python
        self._probe = probe
        self._protection = protection
        self._scratch = scratch
        self._bytecode = bytecode
        self._emit = emit
        self._gpus = gpus
        self._free_gpus = list(gpus)
        self._server: WarmServer | None = None
        self._turn = threading.Condition()
        self._overlapped: dict[object, bool] = {}  # for each run under way
        self._heed_turns()

    def _heed_turns(self) -> None:
        """Runs that would only wait for each other are better chosen one after the other."""
        if self._protection.takes_turns:
            if self.slots > 1:
                self._emit(Notice("Runs write to the real disk, so they take turns."))
            self.slots = 1
            self._spare = False

    @property
    def has_spare(self) -> bool:
        return self._spare

    def warm_up(self, package: str, job_env: dict[str, str]) -> None:
        # On macOS, system libraries do not survive a fork.
        if sys.platform == "linux" and not self._probe.shell and not self._server:
            env = {**os.environ, **job_env}
            self._server = WarmServer(self._python, self._probe, package, env, self._scratch)

    def close(self) -> None:
        server = self._server
        self._server = None
        if server:
            server.close()

    def run(
        self, job: Job, control: RunControl, show: Callable[[str], None]
    ) -> tuple[Observation, str]:
        with self._place(job.gpus) as (ticket, gpus):
            env = {**os.environ, **job.env}
            env.setdefault("PATH", os.defpath)
            if job.gpus and gpus:
                env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.id for gpu in gpus)
            again = True
            while again and not control.is_set():
                server = None if job.cold else self._server
                spec = self._spec(job, env, files := self._protection.files())
                if server:
                    reply = client.converse(server.connect(), spec, control, show)
                else:
                    reply = client.run_cold(spec, control, show)
                again = self._protection.spoiled(files, reply)
                self._heed_turns()
                why = reply.get("too_late") if reply else "the warm start failed"
                if server and why and not control.is_set():
                    self._emit(Notice(f"Each run starts a new interpreter, because {why}."))
                    self.close()
                    again = True
            alone = not self._overlapped[ticket]
        if control.is_set():
            raise Cancelled
        names = [gpu.name for gpu in ([] if job.order["cpus"] else gpus or self._gpus)]
        hardware = ", ".join([f"{os.cpu_count()} {platform.machine()} cores", *names])
        return job.observation(reply, alone, warm=bool(server), hardware=hardware)

    def _spec(self, job: Job, env: dict[str, str], files: Files) -> Placed:
        return {
            **job.order,
            "env": env,
            "site": str(job.build.site),
            "side": [str(folder) for folder in job.build.side],
            "files": files,
            "scratch": mkdtemp(prefix="run-", dir=self._scratch),
            "bytecode": str(self._bytecode),
            "installs": str(self._scratch / "installs"),
            "pip": replace(self._python, executable=job.order["python"]).pip,
        }

    @contextmanager
    def _place(self, gpu_count: int) -> Iterator[tuple[object, list[Gpu]]]:
        """Waits for a slot and for GPUs, which a cancelled run may still be giving up."""
        ticket = object()
        count = min(gpu_count, len(self._gpus))
        with self._turn:
            self._turn.wait_for(
                lambda: (
                    len(self._overlapped) < self.slots + (1 if self._spare else 0)
                    and len(self._free_gpus) >= count
                )
            )
            gpus = self._free_gpus[:count]
            self._free_gpus = self._free_gpus[count:]
            self._overlapped = dict.fromkeys([*self._overlapped, ticket], bool(self._overlapped))
        try:
            yield ticket, gpus
        finally:
            with self._turn:
                del self._overlapped[ticket]
                self._free_gpus = [g for g in self._gpus if g in (*gpus, *self._free_gpus)]
                self._turn.notify_all()
