"""Answers requests from the journal, and runs the rest side by side within the time budget."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Literal

from kbisect.agent.supervise.client import RunControl
from kbisect.model.errors import EnvironmentProblem, OutOfTime
from kbisect.model.events import Emit, Ran
from kbisect.model.observation import Judgement, Observation
from kbisect.model.target import Build, Target
from kbisect.runner.hardware import cores, free_memory
from kbisect.session.attempts import ATTEMPTS, Attempts
from kbisect.session.tester import Request, Seeds, typical_seconds
from kbisect.store.journal import Journal, Record
from kbisect.symptoms import failures

Ask = Callable[[Target, Observation], Judgement | Literal["undo"]]

_ROOM_FOR_TWO = 4e9  # bytes; a guess until a run has ended
_LEAST_MEMORY = 2e9


@dataclass
class _UnderWay:
    request: Request
    control: RunControl
    future: Future[Record]


class Scheduler:
    """The `Tester` of a real search. `deadline` is on the monotonic clock."""

    ahead = 2  # the next commit after either verdict

    def __init__(
        self,
        attempts: Attempts,
        journal: Journal,
        emit: Emit,
        deadline: float | None,
        ask: Ask | None,
    ) -> None:
        self._attempts = attempts
        self._journal = journal
        self._emit = emit
        self._deadline = deadline
        self._ask = ask
        self._under_way: list[_UnderWay] = []
        self._workers = ThreadPoolExecutor(max_workers=4 * self.slots + 4)
        self._builders = ThreadPoolExecutor(max_workers=1)
        self._building: list[Future[Build]] = []
        self._seeds = Seeds(journal.records.values())
        self._recording = threading.Lock()
        self._unjudged: Counter[str] = Counter()

    @property
    def slots(self) -> int:
        return self._attempts.runner.slots

    @property
    def running(self) -> list[Request]:
        return [run.request for run in self._under_way]

    def records(self) -> list[Record]:
        return self._journal.current()

    def observe(
        self, requests: Sequence[Request], likely_next: Sequence[Request] = ()
    ) -> list[Observation]:
        self._collect_answers()
        self._adopt_runs_started_ahead(requests)
        tested = {record.target for record in self.records()}
        ahead = [request for request in likely_next if request.target not in tested]
        found, missing = self._match(requests)
        if missing:
            self._build_ahead(request.target for request in missing + ahead if not request.timed)
        # A run is in the journal a moment before it is announced.
        while missing or set(requests) & set(self.running):
            unstarted = [*(Counter(missing) - Counter(self.running)).elements(), *ahead]
            free = max(0, self.slots - len(self._under_way))
            self.steer(unstarted[:free], [], unstarted[free:])
            ahead = []
            self._wait()
            found, missing = self._match(requests)
        return [record.run for record in found]

    def steer(
        self, wanted: Sequence[Request], moot: Sequence[Request], ahead: Sequence[Request] = ()
    ) -> None:
        for request in moot:
            self._cancel(request)
        if moot and not self._under_way:
            self._build_ahead([])
        starting = list(wanted)
        is_full = len(self._under_way) + len(wanted) == self.slots
        if ahead and is_full and not ahead[0].timed and self._has_idle_core():
            starting.append(ahead[0])
        for request in starting:
            if self._has_time_for_a_run():
                self._start(request)
            elif not self._under_way:
                raise OutOfTime

    def wait(self, likely_next: Sequence[Target] = ()) -> None:
        # A build that may never be needed must not take a core from a run.
        are_cores_full = self._attempts.runner.has_spare and len(self._under_way) >= cores()
        self._build_ahead([] if are_cores_full else likely_next)
        self._wait()

    def close(self) -> None:
        for run in self._under_way:
            run.control.set()
        self._builders.shutdown(cancel_futures=True)
        self._workers.shutdown()

    def _start(self, request: Request) -> None:
        if request.timed:
            wait(self._building)
        control = RunControl()
        seeded = replace(request, seed=self._seeds.next_for(request, self))
        future = self._workers.submit(self._record, seeded, control)
        self._under_way.append(_UnderWay(request, control, future))

    def _cancel(self, request: Request) -> None:
        """Of equal requests, the one that was started last."""
        run = next(run for run in reversed(self._under_way) if run.request == request)
        self._under_way.remove(run)
        run.control.set()

    def _has_time_for_a_run(self) -> bool:
        left = seconds_until(self._deadline)
        return left is None or left > typical_seconds(self.records())

    def _has_idle_core(self) -> bool:
        needed = max((3 * record.run.memory for record in self.records()), default=_ROOM_FOR_TWO)
        return self._attempts.runner.has_spare and free_memory() > needed + _LEAST_MEMORY

    def _match(self, requests: Sequence[Request]) -> tuple[list[Record], list[Request]]:
        """The stored runs that meet these requests, one each, and the requests that are left."""
        unused = self._journal.current(of_any_probe=True)
        found = []
        missing = []
        for request in requests:
            record = next(filter(request.met_by, unused), None)
            if record:
                unused.remove(record)
                found.append(record)
            else:
                missing.append(request)
        return found, missing

    def _adopt_runs_started_ahead(self, requests: Sequence[Request]) -> None:
        """Such a run may lack only its step limit. If it is unlike its request, it is cancelled."""
        if self._attempts.runner.can_tighten:
            for run in self._under_way:
                _give_step_limit(run, requests)
        if self._unlike(requests):
            self._wait(0.3 + typical_seconds(self.records()) / 4)  # it may be about to end
            self.steer([], self._unlike(requests))

    def _unlike(self, requests: Sequence[Request]) -> list[Request]:
        targets = {request.target for request in requests}
        return [
            other for other in self.running if other.target in targets and other not in requests
        ]

    def _build_ahead(self, targets: Iterable[Target]) -> None:
        """Builds these in the background, in place of those asked for earlier."""
        for future in self._building:
            future.cancel()
        self._building = [future for future in self._building if not future.done()]
        for target in dict.fromkeys(targets):
            self._building.append(self._builders.submit(self._attempts.builder.build, target))

    def _wait(self, seconds: float | None = None) -> None:
        """Until a run has ended, or for that long."""
        until = None if seconds is None else time.monotonic() + seconds
        while self._under_way and seconds_until(until) != 0:
            wait([run.future for run in self._under_way], 0.1, FIRST_COMPLETED)
            done = [run for run in self._under_way if run.future.done()]
            for run in done:
                self._finish(run)
            if done:
                return
            if seconds_until(self._deadline) == 0:
                raise OutOfTime
            if len(self._under_way) > self.slots and free_memory() < _LEAST_MEMORY:
                self._cancel(self.running[-1])

    def _finish(self, run: _UnderWay) -> None:
        self._under_way.remove(run)
        number = run.future.result().number
        self._collect_answers()
        self._announce(run.request, self._journal.records[number])

    def _record(self, request: Request, control: RunControl) -> Record:
        run, log = self._attempts.run(request, control)
        with self._recording:
            record = Record(
                number=0,
                target=request.target,
                phase=request.phase,
                run=self._with_devices_checked(run, request),
                condition=request.condition.name,
                probe=request.probe_key,
                is_evidence=request.is_evidence,
            )
            return self._journal.add(record, log)

    def _with_devices_checked(self, run: Observation, request: Request) -> Observation:
        """A backend that cannot use the GPU falls back to the CPU, with a warning at most."""
        if not run.devices or request.condition.env or request.condition.one_device:
            return run
        unvaried = (record.run for record in self.records() if not record.condition)
        usual = next((other for other in unvaried if other.devices), run)
        if run.accelerators == usual.accelerators:
            return run
        return replace(run, usual_devices=usual.devices)

    def _collect_answers(self) -> None:
        while self._ask:
            records = [record for record in self.records() if not record.run.build_error]
            unanswered = [record for record in records if record.run.answer is None]
            if not unanswered:
                return
            record = unanswered[0]
            answer = self._ask(record.target, record.run)
            if answer != "undo":
                self._journal.answer(record, answer)
            elif record is not records[0]:
                self._journal.answer(records[records.index(record) - 1], None)

    def _announce(self, request: Request, record: Record) -> None:
        run = record.run
        verdict = request.symptom.judge_or_guess(run) if request.symptom else None
        happened = verdict.detail if verdict else failures.happened(run)
        named = replace(record.target, label=f"{record.target.name} {record.condition}".strip())
        self._emit(Ran(named, verdict, happened, run.seconds))
        if request.symptom and verdict is None:
            self._unjudged[record.target.key] += 1
            if self._unjudged[record.target.key] >= ATTEMPTS:
                raise EnvironmentProblem(
                    f"{ATTEMPTS} runs of {record.target.name} ended in a way that says nothing "
                    f"about the symptom:\n  {happened}\nFinished runs are kept. If another process "
                    "holds the GPU, stop it and run the same command again."
                )


def _give_step_limit(run: _UnderWay, requests: Sequence[Request]) -> None:
    for request in requests:
        steps = request.limits.steps
        counter = request.limits.counter
        limited = replace(run.request.limits, steps=steps, counter=counter)
        if (
            run.request.limits.steps is None
            and steps
            and request == replace(run.request, limits=limited)
        ):
            run.control.limits = {"steps": steps, "counter": counter}
            run.request = request


def seconds_until(deadline: float | None) -> float | None:
    return deadline and max(0.0, deadline - time.monotonic())
