"""Builds a target and runs the probe on it, again if the machine spoils the run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from kbisect.agent.supervise.client import RunControl
from kbisect.model.errors import BadInput, BuildFailed, CutShort, EnvironmentProblem
from kbisect.model.events import Activity, Emit, Note, Notice, Output
from kbisect.model.observation import Observation
from kbisect.model.target import Build
from kbisect.probe.model import Probe
from kbisect.runner.jobs import Job, Runner
from kbisect.session.builder import Builder
from kbisect.session.published import YANKED
from kbisect.session.tester import Request

ATTEMPTS = 3
# Some commits import these without declaring them.
_UNDECLARED = {"sklearn": "scikit-learn", "tree": "dm-tree", "scipy": "scipy", "pandas": "pandas"}


@dataclass(frozen=True)
class Attempts:
    """Turns one request into an observation and a log."""

    builder: Builder
    runner: Runner
    job_for: Callable[[Request, Build], Job]
    inputs: Callable[[Mapping[str, str], Probe], dict[str, str]]  # digests of what a run read
    emit: Emit

    def run(self, request: Request, control: RunControl) -> tuple[Observation, str]:
        name = request.target.name
        attempts = 0
        if request.target.subject.endswith(YANKED):
            self.emit(
                Note(f"{name} was yanked from the index. It is tested, but do not install it.")
            )
        also: tuple[str, ...] = ()
        while True:
            try:
                run, log = self._once(request, also, control)
            except CutShort as cause:
                attempts = attempts + 1
                if attempts == ATTEMPTS:
                    raise EnvironmentProblem(
                        f"{name} could not be tested in {ATTEMPTS} tries: {cause}.\n"
                        f"That is no verdict on {self.builder.project.title}, and finished runs "
                        "are kept. Free some memory or disk space, then run the same command again."
                    ) from None
                self.emit(Notice(f"Trying {name} again: {cause}."))
                continue
            if also or not (also := _undeclared(request, run)):
                return run, log
            self.emit(Notice(f"{name} needs {also[0]}; trying again with it on the side."))

    def _once(
        self, request: Request, also: Sequence[str], control: RunControl
    ) -> tuple[Observation, str]:
        self.emit(Activity(f"Building {request.target.name}"))
        try:
            build = self.builder.build(request.target, also)
        except BuildFailed as failure:
            return Observation(request.limits, build_error=str(failure)), failure.log
        self.emit(Activity(f"Running {request.target.name}"))
        job = self.job_for(request, build)
        run, log = self.runner.run(job, control, lambda lines: self.emit(Output(lines)))
        if not self.builder.intact(build):
            raise CutShort("its build was removed from the cache during the run")
        if self.builder.outdated_by(run, request.target, build):
            self.emit(
                Notice(f"{request.target.name} imports more packages, so it runs again with them.")
            )
            return self._once(request, also, control)
        if not (build.python or request.probe):
            _check_import(run, job)
        _check_devices(run, job)
        guessed_for = request.symptom.description if run.guess and request.symptom else ""
        return replace(run, inputs=self.inputs(run.inputs, job.probe), guessed_for=guessed_for), log


def _undeclared(request: Request, run: Observation) -> tuple[str, ...]:
    """A module that Keras failed to import, unless that failure is the very symptom."""
    verdict = request.symptom and request.symptom.judge(run)
    wanted = verdict.value == "skip" if verdict else request.supply
    if not (wanted and run.error) or run.imported_from or request.target.kind == "environment":
        return ()
    message = run.error.message
    return tuple(p for name, p in _UNDECLARED.items() if f"No module named '{name}'" == message)


def _check_import(run: Observation, job: Job) -> None:
    module = job.build.module
    if run.imported_from not in (None, "build"):
        raise EnvironmentProblem(
            f"The probe imported {module} from {run.imported_from}, not from the build under "
            "test, so its runs say nothing.\n"
            f"Remove the lines that choose where {module} comes from."
        )
    if (
        run.imported_from is None
        and run.exit_code == 0
        and not (run.ignored or run.caught or run.tests)
    ):
        raise BadInput(
            f"The probe ended without importing {module}, so no version of it can matter.\n"
            f"Import {module} in {job.probe.name}. If it starts another Python, pass its "
            "environment on and do not use -I or -E."
        )


def _check_devices(run: Observation, job: Job) -> None:
    """A backend that cannot use the accelerator falls back to the CPU, with a warning at most."""
    wanted = job.required
    if not wanted:
        return
    kind = wanted.kind.upper()
    if run.devices and sum(kind in name for name in run.devices) < wanted.count:
        raise EnvironmentProblem(
            f"--devices asks for {wanted.count} {kind}s, but {run.backend} saw only "
            f"{', '.join(run.devices)}, so that run is no verdict.\n"
            f"Install the {kind} build of {run.backend}, and check that the probe hides no device. "
            f"Or simulate them with --devices cpu:{wanted.count}. Finished runs are kept."
        )
