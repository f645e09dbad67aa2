"""What goes into the search and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from kbisect.model.observation import Judgement, Phase
from kbisect.model.result import Reason
from kbisect.search.graph import Graph
from kbisect.search.nodes import members

# This share of the weight is spread evenly, which bounds the cost of a misleading trace.
EVEN_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Question:
    """Where in this graph did the verdict change, and what does a run cost?"""

    graph: Graph
    broke: bool = True  # False looks for a fix
    scores: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0  # of one run
    saving: float = 0.0  # the share of a plain run that shortcuts save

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

    @property
    def old_verdict(self) -> Judgement:
        return "good" if self.broke else "bad"


@dataclass(frozen=True)
class Prior:
    """How likely it is, whatever the verdicts, that a bad commit passes some of its runs."""

    race: float  # by chance that no seed fixes
    seeded: float  # under some seeds
    drifts: bool = False  # the symptom is a time, so runs that are close in time err alike
    repeats: bool = False  # runs have repeated each other's numbers exactly

    @property
    def chance(self) -> float:
        return self.race + self.seeded


@dataclass(frozen=True)
class Trial:
    """The verdict of one run."""

    id: str
    verdict: Judgement
    plain: bool = True
    seed: int | None = None  # None is a seed that no other run has
    reason: str = ""  # of a skip
    guess: bool = False  # the run was stopped once its first steps were like those of an end
    other_form: bool = False  # it lacks this symptom, and is not like the good end either


@dataclass(frozen=True)
class Evidence:
    """All that the runs so far say about one symptom."""

    trials: tuple[Trial, ...]
    prior: Prior

    def adding(self, trial: Trial) -> "Evidence":
        return replace(self, trials=(*self.trials, trial))

    def without_shortcuts(self) -> "Evidence":
        return replace(self, trials=tuple(trial for trial in self.trials if trial.plain))


@dataclass(frozen=True)
class Pick:
    """A run that the search asks for."""

    id: str
    phase: Phase = "search"
    plain: bool = False  # must take no shortcut
    seed: int | None = None  # None asks for a new one


@dataclass(frozen=True)
class Continue:
    """The search goes on with these runs."""

    picks: tuple[Pick, ...]
    suspects: tuple[str, ...]
    runs_left: int
    likely: tuple[str, ...] = ()  # the suspects that are left unless a run passed by luck
    moot: tuple[Pick, ...] = ()  # running, but unlikely to change the outcome
    ahead: tuple[Pick, ...] = ()  # likeliest to be needed next, for a core that is idle
    flaky: bool = False  # the verdicts are best explained by chance


@dataclass(frozen=True)
class Certainty:
    """What the belief held when the search stopped."""

    confidence: float = 1.0  # in the answer
    chance: float = 0.0  # that a bad commit passes some of its runs
    rate: float = 0.5  # at which it then shows the symptom
    seed: int | None = None  # one under which it showed

    @property
    def flaky(self) -> bool:
        return self.chance > 0.5


@dataclass(frozen=True)
class Found:
    """The change came with this commit."""

    id: str
    certainty: Certainty = field(default=Certainty(), compare=False)


@dataclass(frozen=True)
class Range:
    """The change came with one of these commits."""

    ids: tuple[str, ...]
    reason: Reason  # skipped, or the run limit
    certainty: Certainty = field(default=Certainty(), compare=False)


@dataclass(frozen=True)
class NoChange:
    """The ends turned out to behave alike."""

    certainty: Certainty = field(default=Certainty(), compare=False)


Conclusion = Found | Range | NoChange
Step = Continue | Conclusion
