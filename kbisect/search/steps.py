"""What goes into the search and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from kbisect.model.observation import Judgement, Phase
from kbisect.search.graph import Graph, members

# This share of the weight is spread evenly, which bounds the cost of a misleading trace.
EVEN_SHARE = 0.15


@dataclass(frozen=True)
class Question:
    graph: Graph
    broke: bool = True  # False looks for a fix
    scores: Mapping[str, float] = field(default_factory=dict)
    flaky: bool = False
    wary: bool = False  # runs have disagreed before, so confirm twice as often

    @cached_property
    def weights(self) -> list[float]:
        """The prior of each node. No candidate's is zero."""
        nodes = list(members(self.graph.candidates))
        scores = {node: self.scores.get(self.graph.ids[node], 0.0) for node in nodes}
        total = sum(scores.values())
        weights = [0.0] * len(self.graph.ids)
        for node, score in scores.items():
            suspicion = score / total if total else 1 / len(nodes)
            weights[node] = EVEN_SHARE / len(nodes) + (1 - EVEN_SHARE) * suspicion
        return weights

    @property
    def new_verdict(self) -> Judgement:
        return "bad" if self.broke else "good"


@dataclass(frozen=True)
class Trial:
    id: str
    verdict: Judgement
    phase: Phase = "search"
    fresh: bool = True
    reason: str = ""  # of a skip


@dataclass(frozen=True)
class Pick:
    id: str
    phase: Phase = "search"
    fresh: bool = False  # must run in a new interpreter


@dataclass(frozen=True)
class Test:
    picks: tuple[Pick, ...]
    suspects: tuple[str, ...]
    runs_left: int
    moot: tuple[Pick, ...] = ()  # running, but unable to change the outcome
    noisy: bool = False


@dataclass(frozen=True)
class Found:
    id: str
    confidence: float | None = None


@dataclass(frozen=True)
class Range:
    ids: tuple[str, ...]
    reason: str
    confidence: float | None = None


@dataclass(frozen=True)
class NoChange:
    confidence: float | None = None


@dataclass(frozen=True)
class Contradiction:
    """A run with shortcuts disagrees with another run of the same files."""

    id: str


Outcome = Found | Range | NoChange
Step = Test | Outcome | Contradiction
