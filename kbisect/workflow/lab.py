"""Builds and runs what is asked for, retries what the machine spoils, and journals the rest."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

from kbisect.builds.builder import Builder
from kbisect.model.errors import BadInput, BuildFailed, CutShort, EnvironmentProblem, OutOfTime
from kbisect.model.events import Activity, Emit, Notice, Output, Ran
from kbisect.model.observation import Judgement, Limits, Observation, Phase, Verdict
from kbisect.model.target import Build, Target
from kbisect.runner.jobs import Job, Runner
from kbisect.symptoms import failures
from kbisect.symptoms.kinds import Symptom
from kbisect.workflow.journal import Journal, Record

ATTEMPTS = 3
Ask = Callable[[Target, Observation], Judgement | Literal["undo"]]
# Some commits import these without declaring them.
_UNDECLARED = {"sklearn": "scikit-learn", "tree": "dm-tree", "scipy": "scipy", "pandas": "pandas"}


@dataclass(frozen=True)
class Condition:
    """A change to how the probe runs, for `explain`."""

    name: str = ""
    env: tuple[tuple[str, str], ...] = ()
    eager: bool = False
    one_device: bool = False


@dataclass(frozen=True)
class Request:
    target: Target
    phase: Phase
    limits: Limits
    fresh: bool = False
    trace: bool = False
    timed: bool = False
    condition: Condition = Condition()

    def met_by(self, record: Record) -> bool:
        run = record.run
        return (
            (record.target.key, record.condition) == (self.target.key, self.condition.name)
            and (self.phase == "explain" or record.phase != "explain")
            and ((run.fresh >= self.fresh and run.timed >= self.timed) or bool(run.build_error))
            and run.covers(self.limits)
        )


@dataclass
class Lab:
    builder: Builder
    runner: Runner
    journal: Journal
    job_for: Callable[[Request, Build], Job]
    emit: Emit
    deadline: float | None = None  # on the monotonic clock
    ask: Ask | None = None
    symptom: Symptom | None = None
    notes: dict[str, None] = field(default_factory=dict)  # for the report, each once

    def __post_init__(self) -> None:
        self._running: dict[Future[Record], tuple[Request, threading.Event]] = {}
        self._workers = ThreadPoolExecutor(max_workers=4 * self.runner.slots + 4)
        self._builders = ThreadPoolExecutor(max_workers=1)
        self._ahead: list[Future[Build]] = []
        self._verdicts: dict[object, Verdict | None] = {}
        self._unusable: Counter[str] = Counter()

    @property
    def running(self) -> list[Request]:
        return [request for request, _ in self._running.values()]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes[text] = None
            self.emit(Notice(text))

    def judge_by(self, symptom: Symptom | None) -> None:
        self.symptom, self._verdicts = symptom, {}

    def verdict(self, record: Record) -> Verdict | None:
        key = (record.number, record.run.answer)
        if self.symptom and key not in self._verdicts:
            self._verdicts[key] = self.symptom.judge(record.run)
        return self._verdicts.get(key)

    def typical_seconds(self) -> float:
        recent = [record.run.seconds for record in self.journal.counting()[-6:]]
        return median(recent) if recent else 0.0

    def start(self, request: Request) -> None:
        if self.deadline and time.monotonic() + self.typical_seconds() > self.deadline:
            if self._running:
                return
            raise OutOfTime
        cancel = threading.Event()
        self._running[self._workers.submit(self._attempt, request, cancel)] = (request, cancel)

    def cancel(self, request: Request) -> None:
        future = next(f for f, (wanted, _) in reversed(self._running.items()) if wanted == request)
        self._running.pop(future)[1].set()

    def prepare(self, targets: Iterable[Target]) -> None:
        """Builds these in the background, in place of those asked for earlier."""
        for future in self._ahead:
            future.cancel()
        self._ahead = [self._builders.submit(self.builder.build, target) for target in targets]

    def finish_building(self) -> None:
        wait(self._ahead)

    def wait(self, seconds: float | None = None) -> None:
        """Until a run has ended and is in the journal."""
        left = self._seconds_left()
        timeout = min((t for t in (seconds, left) if t is not None), default=None)
        done, _ = wait(self._running, timeout, FIRST_COMPLETED)
        if self._running and not done and timeout == left:
            raise OutOfTime
        for future in done:
            request, _ = self._running.pop(future)
            record = future.result()
            self.collect_answers()
            self._announce(request, self.journal.records[record.number])

    def gather(
        self, requests: Sequence[Request], usable: Callable[[Record], object] = bool
    ) -> list[Record]:
        """A run of its own for each request, from the journal where possible."""
        while True:
            records = list(filter(usable, self.journal.counting()))
            found, missing = [], []
            for request in requests:
                record = next(filter(request.met_by, records), None)
                if record:
                    records.remove(record)
                    found.append(record)
                else:
                    missing.append(request)
            # A run is in the journal a moment before it is announced.
            if not missing and not set(requests) & set(self.running):
                return found
            unstarted = list((Counter(missing) - Counter(self.running)).elements())
            for request in unstarted[: max(0, self.runner.slots - len(self._running))]:
                self.start(request)
            self.wait()

    def outside_journal(self, runner: Runner, job: Job) -> tuple[Observation, str]:
        """One run that is no observation of the probe, within the budget like any other."""
        cancel = threading.Event()
        future = self._workers.submit(runner.run, job, cancel, self._show)
        try:
            return future.result(self._seconds_left())
        except TimeoutError:
            raise OutOfTime from None
        finally:
            cancel.set()

    def _seconds_left(self) -> float | None:
        return self.deadline and max(0.0, self.deadline - time.monotonic())

    def _show(self, lines: str) -> None:
        self.emit(Output(lines))

    def collect_answers(self) -> None:
        while self.ask:
            records = [r for r in self.journal.counting() if not r.run.build_error]
            record = next((r for r in records if r.run.answer is None), None)
            if record is None:
                return
            answer = self.ask(record.target, record.run)
            if answer != "undo":
                self.journal.answer(record, answer)
            elif earlier := records[: records.index(record)]:
                self.journal.answer(earlier[-1], None)

    def close(self) -> None:
        for _, cancel in self._running.values():
            cancel.set()
        self._builders.shutdown(cancel_futures=True)
        self._workers.shutdown()
        self.runner.close()

    def _announce(self, request: Request, record: Record) -> None:
        run, verdict = record.run, self.verdict(record)
        happened = verdict.detail if verdict else failures.happened(run)
        named = replace(record.target, label=f"{record.target.name} {record.condition}".strip())
        self.emit(Ran(named, record.phase, verdict, happened, run.seconds))
        for path in run.restored[:5]:
            self.note(f"The probe changed {path}. It is put back after each run.")
        if self.symptom and verdict is None and not request.trace:
            self._unusable[record.target.key] += 1
            if self._unusable[record.target.key] >= ATTEMPTS:
                raise EnvironmentProblem(
                    f"{ATTEMPTS} runs of {record.target.name} ended in a way that says nothing "
                    f"about the symptom:\n  {happened}\nFinished runs are kept. If another process "
                    "holds the GPU, stop it and run the same command again."
                )

    def _attempt(self, request: Request, cancel: threading.Event) -> Record:
        name, attempts = request.target.name, 0
        also: tuple[str, ...] = ()
        while True:
            try:
                run, log = self._run(request, also, cancel)
            except CutShort as cause:
                if (attempts := attempts + 1) == ATTEMPTS:
                    raise EnvironmentProblem(
                        f"{name} could not be tested in {ATTEMPTS} tries: {cause}.\n"
                        "That is no verdict on Keras, and finished runs are kept. Free some memory "
                        "or disk space, then run the same command again."
                    ) from None
                self.emit(Notice(f"Trying {name} again: {cause}."))
                continue
            if not also and (also := self._undeclared(run)):
                self.emit(Notice(f"{name} needs {also[0]}; trying again with it on the side."))
                continue
            record = Record(0, request.target, request.phase, run, request.condition.name)
            return self.journal.add(record, log)

    def _run(
        self, request: Request, also: Sequence[str], cancel: threading.Event
    ) -> tuple[Observation, str]:
        self.emit(Activity(f"Building {request.target.name}"))
        try:
            build = self.builder.build(request.target, also)
        except BuildFailed as failure:
            return Observation(request.limits, build_error=str(failure)), failure.log
        self.emit(Activity(f"Running {request.target.name}"))
        job = self.job_for(request, build)
        run, log = self.runner.run(job, cancel, self._show)
        if not self.builder.intact(build):
            raise CutShort("its build was removed from the cache during the run")
        _check_import(run, job)
        return run, log

    def _undeclared(self, run: Observation) -> tuple[str, ...]:
        """A module that Keras failed to import, unless that failure is the very symptom."""
        verdict = self.symptom and self.symptom.judge(run)
        if not (verdict and verdict.value == "skip" and run.error) or run.imported_from:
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
    if run.imported_from is None and run.exit_code == 0:
        raise BadInput(
            f"The probe ended without importing {module}, so no version of it can matter.\n"
            f"Import {module} in {job.probe.name}. If it starts another Python, pass its "
            "environment on and do not use -I or -E."
        )
