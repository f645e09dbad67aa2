"""Runs the script that `--setup` names, on this machine and outside the journal."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from kbisect.agent.supervise.client import RunControl
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Output
from kbisect.model.observation import Limits, Observation
from kbisect.model.target import Target
from kbisect.probe.model import Probe
from kbisect.runner.file_safety import Protection
from kbisect.session.attempts import Attempts
from kbisect.session.scheduler import seconds_until
from kbisect.session.tester import Request
from kbisect.store.journal import Journal


@dataclass(frozen=True)
class SetUpScript:
    """It runs once, and every later run gets the files that it wrote."""

    script: Probe
    local: Attempts
    protection: Protection
    journal: Journal
    deadline: float | None

    @property
    def name(self) -> str:
        return self.script.name

    def run(self, target: Target, limits: Limits, keep: Path) -> Observation:
        local = self.local
        control = RunControl()
        request = Request(target, limits, plain=True, probe=self.script)
        job = local.job_for(request, local.builder.build(target))
        job.order["keep"] = str(keep)
        with ThreadPoolExecutor(max_workers=1) as worker:
            future = worker.submit(local.runner.run, job, control, lambda s: local.emit(Output(s)))
            try:
                run = future.result(seconds_until(self.deadline))[0]
            except TimeoutError:
                raise OutOfTime from None
            finally:
                control.set()
        if run.exit_code == 0:
            self.journal.note_setup(local.inputs(run.inputs, self.script))
        return run

    def hand_out(self, outputs: Path) -> None:
        self.protection.hand_out(outputs)
