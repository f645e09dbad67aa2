"""How the core and the follow-ups ask for runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Protocol

from kbisect.agent.supervise.first_logs import EarlyDifference
from kbisect.model.observation import FIRST_SEED, NEW_SEED, Limits, Observation, Phase
from kbisect.model.target import Target
from kbisect.probe.model import Probe
from kbisect.store.journal import Record
from kbisect.symptoms.base import Symptom


@dataclass(frozen=True)
class Condition:
    """A change to how the probe runs."""

    name: str = ""
    env: tuple[tuple[str, str], ...] = ()
    one_device: bool = False
    hooks: tuple[str, ...] = ()  # of `agent/hooks/optional.py`
    users_python: bool = False  # and not the one that the search has set up


AS_USUAL = Condition()
USERS_OWN = Condition("in your environment", users_python=True)


@dataclass(frozen=True)
class Request:
    """A run that is wanted. A stored run may do in its place."""

    target: Target
    limits: Limits
    phase: Phase = "search"
    is_evidence: bool = True  # for the search, and not only for what follows it
    plain: bool = False  # in a new interpreter, and untraced
    trace: bool = False
    timed: bool = False  # plain, and with the machine to itself
    same_length: bool = False  # a run that trained further will not do
    values: bool = False  # its logged values and its lines are needed
    supply: bool = False  # add a module that Keras imports without declaring it
    seed: int | None = None  # for a new run; by default the first seed, or a new one for a repeat
    same_seed: bool = False  # a stored run with another will not do
    condition: Condition = AS_USUAL
    probe: Probe | None = None  # in place of the search's own
    only: tuple[str, ...] = field(default=(), compare=False)  # running only these tests will do
    early_differences: tuple[EarlyDifference, ...] = field(default=(), compare=False)
    symptom: Symptom | None = field(default=None, compare=False)  # it has to be judged by this

    @classmethod
    def judged(cls, target: Target, by: Symptom, phase: Phase = "search") -> "Request":
        return cls(target, by.limits, phase, timed=by.timed, seed=by.seed, symptom=by)

    @property
    def probe_key(self) -> str:
        return self.probe.key if self.probe else ""

    def met_by(self, record: Record) -> bool:
        is_same_job = (
            record.target.key == self.target.key
            and record.condition == self.condition.name
            and record.probe == self.probe_key
        )
        if not is_same_job or (self.is_evidence and not record.is_evidence):
            return False
        return bool(record.run.build_error) or self._is_answered_by(record.run)

    def _is_answered_by(self, run: Observation) -> bool:
        if (self.plain or self.timed) and not run.plain:
            return False
        if self.timed and not run.timed:
            return False
        if self.same_length and not run.as_long_as(self.limits):
            return False
        if self.values and not (run.has_values and run.lines is not None):
            return False
        if self.same_seed and run.seed != self.seed:
            return False
        can_be_judged = self.symptom is None or self.symptom.judge(run) is not None
        return run.covers(self.limits) and can_be_judged


class Seeds:
    """Gives each new run its seed. First runs share one, so that they compare."""

    def __init__(self, stored: Iterable[Record] = ()) -> None:
        self._last = max([FIRST_SEED, *(record.run.seed or 0 for record in stored)])

    def next_for(self, request: Request, tester: "Tester") -> int:
        made = [r.target.key for r in tester.records()] + [r.target.key for r in tester.running]
        if request.seed == NEW_SEED or (not request.seed and request.target.key in made):
            self._last += 1
            return self._last
        return request.seed or FIRST_SEED


class Tester(Protocol):
    """Gives runs of the probe, and lets them be steered while they are under way."""

    def observe(
        self, requests: Sequence[Request], likely_next: Sequence[Request] = ()
    ) -> list[Observation]:
        """A run of its own for each request. Idle slots may start on `likely_next`."""

    def records(self) -> list[Record]:
        """The finished runs of the search's own probe that count, oldest first."""

    @property
    def slots(self) -> int: ...

    @property
    def ahead(self) -> int:
        """How many runs beyond its slots it wants to know of, to build or to start them early."""

    @property
    def running(self) -> list[Request]: ...

    def steer(
        self, wanted: Sequence[Request], moot: Sequence[Request], ahead: Sequence[Request] = ()
    ) -> None:
        """Starts the wanted runs, and cancels the moot ones. An idle core may start on `ahead`."""

    def wait(self, likely_next: Sequence[Target] = ()) -> None:
        """Returns once a run has ended. `likely_next` is built meanwhile."""


def typical_seconds(records: Sequence[Record]) -> float:
    return median([record.run.seconds for record in records[-6:]] or [0.0])
