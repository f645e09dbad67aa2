"""How the phases ask for runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Protocol

from kbisect.agent.supervise.opening import Fork
from kbisect.model.observation import FIRST_SEED, NEW_SEED, Limits, Observation, Phase
from kbisect.model.target import Target
from kbisect.probe.model import Probe
from kbisect.store.journal import Record
from kbisect.symptoms.base import Symptom


@dataclass(frozen=True)
class Condition:
    """A change to how the probe runs, for `explain` and `shrink`."""

    name: str = ""
    env: tuple[tuple[str, str], ...] = ()
    eager: bool = False
    one_device: bool = False
    record: str = ""  # as `Order` has it
    users_python: bool = False  # and not the one that the search has set up


@dataclass(frozen=True)
class Request:
    """A run that is wanted. A stored run may do in its place."""

    target: Target
    phase: Phase
    limits: Limits
    plain: bool = False  # in a new interpreter, and untraced
    trace: bool = False
    timed: bool = False  # plain, and with the machine to itself
    same_length: bool = False  # a run that trained further will not do
    values: bool = False  # its logged values and its lines are needed
    supply: bool = False  # add a module that Keras imports without declaring it
    seed: int | None = None  # for a new run; by default the first seed, or a new one for a repeat
    same_seed: bool = False  # a stored run with another will not do
    condition: Condition = Condition()
    probe: Probe | None = None  # in place of the search's own
    only: tuple[str, ...] = field(default=(), compare=False)  # tests that a shortcut may keep to
    forks: tuple[Fork, ...] = field(
        default=(), compare=False
    )  # where a shortcut may stop and guess
    symptom: Symptom | None = field(default=None, compare=False)  # must be able to judge it

    @classmethod
    def judged(cls, target: Target, phase: Phase, by: Symptom, plain: bool = False) -> "Request":
        return cls(target, phase, by.limits, plain=plain, timed=by.timed, seed=by.seed, symptom=by)

    @property
    def probe_key(self) -> str:
        return self.probe.key if self.probe else ""

    def met_by(self, record: Record) -> bool:
        run = record.run
        if (record.target.key, record.condition) != (self.target.key, self.condition.name):
            return False
        if record.probe != self.probe_key:
            return False
        if record.phase == "explain" and self.phase != "explain":
            return False
        return bool(run.build_error) or (
            (run.plain or not (self.plain or self.timed))
            and (run.timed or not self.timed)
            and (run.as_long_as(self.limits) or not self.same_length)
            and ((run.has_values and run.lines is not None) or not self.values)
            and (run.seed == self.seed or not self.same_seed)
            and run.covers(self.limits)
            and (self.symptom is None or self.symptom.judge(run) is not None)
        )


class Seeds:
    """Gives each new run its seed. First runs share one, so that they compare."""

    def __init__(self, stored: Iterable[Record] = ()) -> None:
        self._last = max([FIRST_SEED, *(record.run.seed or 0 for record in stored)])

    def next_for(self, request: Request, pool: "Pool") -> int:
        made = [r.target.key for r in pool.records()] + [r.target.key for r in pool.running]
        if request.seed == NEW_SEED or (not request.seed and request.target.key in made):
            self._last += 1
            return self._last
        return request.seed or FIRST_SEED


class Tester(Protocol):
    """Gives runs of the probe."""

    def observe(
        self, requests: Sequence[Request], likely_next: Sequence[Request] = ()
    ) -> list[Observation]:
        """A run of its own for each request. Idle slots may start on `likely_next`."""

    def records(self) -> list[Record]:
        """The finished runs of the search's own probe that count, oldest first."""


class Pool(Tester, Protocol):
    """A tester whose runs can be steered while they are under way."""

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
