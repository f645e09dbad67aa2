"""Answers requests from the journal, and runs the rest side by side within the time budget."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Literal

from kbisect.agent.supervise.client import Reins
from kbisect.model.errors import EnvironmentProblem, OutOfTime
from kbisect.model.events import Emit, Ran
from kbisect.model.observation import Judgement, Observation
from kbisect.model.target import Build, Target
from kbisect.runner.hardware import free_memory
from kbisect.session.attempts import ATTEMPTS, Attempts
from kbisect.session.tester import Request, Seeds, typical_seconds
from kbisect.store.journal import Journal, Record
from kbisect.symptoms import failures

Ask = Callable[[Target, Observation], Judgement | Literal["undo"]]


_ROOM_FOR_TWO, _LEAST_MEMORY = 4e9, 2e9  # bytes; the first is a guess until a run has ended


class Scheduler:
    """The `Pool` of a real search. `deadline` is on the monotonic clock."""

    ahead = 2  # the next commit after either verdict

    def __init__(
        self,
        attempts: Attempts,
        journal: Journal,
        emit: Emit,
        deadline: float | None,
        ask: Ask | None,
    ) -> None:
        self._attempts, self._journal, self._emit = attempts, journal, emit
        self._deadline, self._ask = deadline, ask
        self._running: dict[Future[Record], tuple[Request, Reins]] = {}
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
        return [request for request, _ in self._running.values()]

    def records(self) -> list[Record]:
        return self._journal.current()

    def observe(
        self, requests: Sequence[Request], likely_next: Sequence[Request] = ()
    ) -> list[Observation]:
        self._collect_answers()
        self._drop_guesses(requests)
        tested = {record.target for record in self.records()}
        guesses = [request for request in likely_next if request.target not in tested]
        if missing := self._match(requests)[1]:
            self._build_ahead(r.target for r in (*missing, *guesses) if not r.timed)
        while True:
            found, missing = self._match(requests)
            # A run is in the journal a moment before it is announced.
            if not missing and not set(requests) & set(self.running):
                return [record.run for record in found]
            unstarted = [*(Counter(missing) - Counter(self.running)).elements(), *guesses]
            free = max(0, self.slots - len(self._running))
            self.steer(unstarted[:free], [], unstarted[free:])
            guesses = []
            self._wait()

    def steer(
        self, wanted: Sequence[Request], moot: Sequence[Request], ahead: Sequence[Request] = ()
    ) -> None:
        for request in moot:
            future = next(f for f, (each, _) in reversed(self._running.items()) if each == request)
            self._running.pop(future)[1].set()
        if moot and not self._running:
            self._build_ahead([])
        is_idle = len(self._running) + len(wanted) == self.slots and self._has_spare()
        for request in (*wanted, *[each for each in ahead[:1] if is_idle and not each.timed]):
            if (
                self._deadline
                and time.monotonic() + typical_seconds(self.records()) > self._deadline
            ):
                if self._running:
                    return
                raise OutOfTime
            if request.timed:
                wait(self._building)
            cancel, seeded = Reins(), replace(request, seed=self._seeds.next_for(request, self))
            self._running[self._workers.submit(self._record, seeded, cancel)] = (request, cancel)

    def wait(self, likely_next: Sequence[Target] = ()) -> None:
        self._build_ahead(likely_next)
        self._wait()

    def close(self) -> None:
        for _, cancel in self._running.values():
            cancel.set()
        self._builders.shutdown(cancel_futures=True)
        self._workers.shutdown()

    def _has_spare(self) -> bool:
        needed = max((3 * record.run.memory for record in self.records()), default=_ROOM_FOR_TWO)
        return self._attempts.runner.has_spare and free_memory() > needed + _LEAST_MEMORY

    def _match(self, requests: Sequence[Request]) -> tuple[list[Record], list[Request]]:
        """The stored runs that meet these requests, one each, and the requests that are left."""
        records, found, missing = self._journal.current(of_any_probe=True), [], []
        for request in requests:
            if record := next(filter(request.met_by, records), None):
                records.remove(record)
                found.append(record)
            else:
                missing.append(request)
        return found, missing

    def _drop_guesses(self, requests: Sequence[Request]) -> None:
        """Gives runs that were started ahead their step limit, and cancels wrong guesses."""
        targets = {request.target for request in requests}

        def wrong() -> list[Request]:
            return [
                each for each in self.running if each.target in targets and each not in requests
            ]

        for future, (guess, reins) in list(self._running.items()):
            for request in requests if self._attempts.runner.can_tighten else ():
                bound = {"steps": request.limits.steps, "counter": request.limits.counter}
                tighter = replace(guess, limits=replace(guess.limits, **bound))  # type: ignore[arg-type]
                if guess.limits.steps is None and guess != request == tighter:
                    reins.limits, self._running[future] = bound, (request, reins)
        if wrong():
            self._wait(0.3 + typical_seconds(self.records()) / 4)
            self.steer([], wrong())

    def _build_ahead(self, targets: Iterable[Target]) -> None:
        """Builds these in the background, in place of those asked for earlier."""
        self._building = [
            future for future in self._building if not (future.cancel() or future.done())
        ]
        build = self._attempts.builder.build
        self._building += [self._builders.submit(build, each) for each in dict.fromkeys(targets)]

    def _wait(self, seconds: float | None = None) -> None:
        left = seconds_until(self._deadline)
        timeout = min((t for t in (seconds, left) if t is not None), default=None)
        until = None if timeout is None else time.monotonic() + timeout
        while len(self._running) > self.slots and seconds_until(until) != 0:
            if wait(self._running, 0.1, FIRST_COMPLETED).done:
                break
            if free_memory() < _LEAST_MEMORY:
                self.steer([], self.running[-1:])
        done, _ = wait(self._running, seconds_until(until), FIRST_COMPLETED)
        if self._running and not done and timeout == left:
            raise OutOfTime
        for future in done:
            request, _ = self._running.pop(future)
            record = future.result()
            self._collect_answers()
            self._announce(request, self._journal.records[record.number])

    def _record(self, request: Request, cancel: Reins) -> Record:
        run, log = self._attempts.run(request, cancel)
        with self._recording:
            seen = (r.run for r in self.records() if r.run.devices and not r.condition)
            usual = next(seen, run)
            is_varied = request.condition.env or request.condition.one_device
            # A backend that cannot use the GPU falls back to the CPU, with a warning at most.
            if run.devices and run.accelerators != usual.accelerators and not is_varied:
                run = replace(run, usual_devices=usual.devices)
            condition, probe = request.condition.name, request.probe_key
            record = Record(0, request.target, request.phase, run, condition, probe)
            return self._journal.add(record, log)

    def _collect_answers(self) -> None:
        while self._ask:
            records = [r for r in self.records() if not r.run.build_error]
            record = next((r for r in records if r.run.answer is None), None)
            if record is None:
                return
            answer = self._ask(record.target, record.run)
            if answer != "undo":
                self._journal.answer(record, answer)
            elif earlier := records[: records.index(record)]:
                self._journal.answer(earlier[-1], None)

    def _announce(self, request: Request, record: Record) -> None:
        run = record.run
        verdict = request.symptom.judge_or_guess(run) if request.symptom else None
        happened = verdict.detail if verdict else failures.happened(run)
        named = replace(record.target, label=f"{record.target.name} {record.condition}".strip())
        self._emit(Ran(named, record.phase, verdict, happened, run.seconds))
        if request.symptom and verdict is None:
            self._unjudged[record.target.key] += 1
            if self._unjudged[record.target.key] >= ATTEMPTS:
                raise EnvironmentProblem(
                    f"{ATTEMPTS} runs of {record.target.name} ended in a way that says nothing "
                    f"about the symptom:\n  {happened}\nFinished runs are kept. If another process "
                    "holds the GPU, stop it and run the same command again."
                )


def seconds_until(deadline: float | None) -> float | None:
    return deadline and max(0.0, deadline - time.monotonic())
