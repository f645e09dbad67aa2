"""How each phase can end, with the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from kbisect.history.suspicion import Trace
from kbisect.model.observation import Observation
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.search.graph import Graph
from kbisect.search.steps import Certainty, Settled
from kbisect.store.journal import Record
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.weight import Weight


@dataclass(frozen=True)
class Ends:
    """The two versions that the user named, and a run of each."""

    good: Target
    bad: Target
    good_run: Observation
    bad_run: Observation

    @property
    def only_good_fails(self) -> bool:
        return self.good_run.failed and not self.bad_run.failed

    @property
    def seconds(self) -> float:
        """What a run takes."""
        return (self.good_run.seconds + self.bad_run.seconds) / 2


@dataclass(frozen=True)
class Differ:
    """The bad end shows a symptom and the good end does not."""

    ends: Ends
    symptom: Symptom
    nearer_bad: Target | None = None  # a version between them that is known to show it too
    more: tuple[Symptom, ...] = ()  # further ones, each with a search of its own
    unsearched: tuple[str, ...] = ()  # lesser differences
    weight: Weight = field(default=Weight())

    @property
    def symptoms(self) -> tuple[Symptom, ...]:
        return (self.symptom, *self.more)


@dataclass(frozen=True)
class Alike:
    """The ends do not differ in the way that was looked for."""

    ends: Ends
    reason: Literal[Reason.BOTH_GOOD, Reason.BOTH_BAD, Reason.NEVER_WORKED, Reason.TOO_NOISY]
    symptom: Symptom | None = None  # what the bad end showed
    measured: str = ""  # the numbers that each end gave


@dataclass(frozen=True)
class Unusable:
    """The ends' runs do not answer the question."""

    ends: Ends
    reason: Literal[Reason.SKIPPED, Reason.SWAPPED, Reason.ANOTHER_SYMPTOM, Reason.NO_VALUE]
    symptom: Symptom | None = None


Compared = Differ | Alike | Unusable


@dataclass(frozen=True)
class Route:
    """The stretch of history to search, and whether the symptom came or went in it."""

    old: Target
    new: Target
    broke: bool

    def with_bad(self, bad: Target) -> "Route":
        return Route(self.old, bad, True) if self.broke else Route(bad, self.new, False)


@dataclass(frozen=True)
class Blocked:
    """The ends differ, but what lies between them cannot be searched."""

    ends: Ends
    symptom: Symptom
    route: Route
    reason: Literal[Reason.REWRITE, Reason.SKIPPED, Reason.MERGE_BASE, Reason.SAME_FILES]
    suspects: tuple[str, ...] = ()
    after_rewrite: Observation | None = None  # a run of the first release after it


@dataclass(frozen=True)
class Unfinished:
    """The time budget ended while these suspects were left."""

    suspects: tuple[str, ...]


@dataclass(frozen=True)
class Border:
    """From this commit on, the place behaves like this."""

    id: str
    behaviour: str


@dataclass(frozen=True)
class Searched:
    """The route was searched, to its end or until the budget ran out."""

    ends: Ends
    symptom: Symptom
    route: Route
    graph: Graph
    trace: Trace
    learned: str  # how many commits there were, and how many of them stood out
    result: Settled | Unfinished
    changes: tuple[Border, ...] = ()  # oldest first
    earlier: bool = False  # it explains why another culprit's neighbour is not like the good end

    @property
    def certainty(self) -> Certainty:
        return Certainty() if isinstance(self.result, Unfinished) else self.result.certainty

    def runs_at(self, commit: str, records: Sequence[Record]) -> list[Observation]:
        """The search's own runs of this commit, and of any that ships the same files."""
        graph = self.graph
        inside = (r for r in records if r.phase != "explain" and r.target.id in graph)
        return [r.run for r in inside if commit in graph and graph[r.target.id] == graph[commit]]


@dataclass(frozen=True)
class Paused:
    """The time budget ended before a route was chosen."""

    ends: Ends | None = None
    symptom: Symptom | None = None


Ending = Alike | Unusable | Blocked | Searched | Paused
