"""What a search finds. It is stored as soon as it is known, and `report/` words it later."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kbisect.core.claims import AroundRewrite, Releases
from kbisect.history.suspicion import Trace
from kbisect.model.observation import Observation
from kbisect.model.result import Outcome, Reason
from kbisect.model.target import Target
from kbisect.search.steps import Certainty
from kbisect.store.journal import Record
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.weight import Weight

_ALIKE = (Reason.BOTH_GOOD, Reason.BOTH_BAD, Reason.NEVER_WORKED, Reason.TOO_NOISY)


@dataclass(frozen=True)
class Ends:
    """The good and the bad version that a search starts from, and a run of each."""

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
class Difference:
    """The bad end shows symptoms that the good end does not. Each gets a search of its own."""

    ends: Ends
    symptoms: tuple[Symptom, ...]  # the main one first
    unsearched: tuple[str, ...] = ()  # descriptions of lesser differences
    weight: Weight = field(default=Weight())  # how much the main one would matter to the user
    nearer_bad: Target | None = None  # a version between the ends that is known to be bad too

    @property
    def symptom(self) -> Symptom:
        return self.symptoms[0]


@dataclass(frozen=True)
class NoDifference:
    """The ends behave alike, or their runs do not answer the question."""

    ends: Ends
    reason: Reason
    symptom: Symptom | None = None  # what the bad end showed
    measured: str = ""  # the numbers that each end gave

    @property
    def outcome(self) -> Outcome:
        return "no-difference" if self.reason in _ALIKE else "inconclusive"


Compared = Difference | NoDifference


@dataclass(frozen=True)
class Route:
    """The stretch of history to search, and whether the symptom came or went in it."""

    old: Target
    new: Target
    broke: bool

    @property
    def good(self) -> Target:
        return self.old if self.broke else self.new

    @property
    def bad(self) -> Target:
        return self.new if self.broke else self.old

    def with_bad(self, bad: Target) -> "Route":
        return replace(self, new=bad) if self.broke else replace(self, old=bad)


@dataclass(frozen=True)
class Culprit:
    """The commit or release at which a symptom came or went."""

    commit: Target
    parent: Target
    # Commits that ship the same files count as one, so these lists may be longer than one.
    at: tuple[str, ...]
    before: tuple[str, ...]

    def runs_at(self, records: Iterable[Record]) -> list[Observation]:
        return _runs_of(self.at, records)

    def runs_before(self, records: Iterable[Record]) -> list[Observation]:
        return _runs_of(self.before, records)


def _runs_of(commits: tuple[str, ...], records: Iterable[Record]) -> list[Observation]:
    return [record.run for record in records if record.is_evidence and record.target.id in commits]


@dataclass(frozen=True)
class Change:
    """From this commit on, the probe behaves like this."""

    commit: Target
    behaviour: str


@dataclass(frozen=True)
class Finding:
    """How the search for one symptom ended."""

    ends: Ends
    symptom: Symptom
    route: Route
    outcome: Outcome
    reason: Reason | None = None  # why there is no culprit
    culprit: Culprit | None = None
    suspects: tuple[str, ...] = ()
    certainty: Certainty = field(default=Certainty())
    changes: tuple[Change, ...] = ()  # one for each form of the symptom, oldest first
    neighbours: tuple[tuple[str, ...], ...] = ()  # next to the suspects, on their good side
    positions: dict[str, float] = field(default_factory=dict)  # of the tested commits, 0 to 1
    shortcuts_misled: bool = False  # plain runs disagreed with the others, so only they count
    is_earlier: bool = False  # found because the commit before another culprit was not good either
    after_rewrite: Observation | None = None  # a run of the first release of a rewrite, as 3.0.0

    @property
    def sides(self) -> tuple[Target, Target]:
        """Of the culprit and its parent, the one without the symptom and the one with it."""
        assert self.culprit
        if self.route.broke:
            return self.culprit.parent, self.culprit.commit
        return self.culprit.commit, self.culprit.parent


@dataclass(frozen=True)
class Answer:
    """Without findings, either the ends did not differ or the time budget ended early."""

    compared: Compared | None = None
    findings: tuple[Finding, ...] = ()  # the main one first
    trace: Trace = field(default=Trace({}))
    releases: Releases | None = None  # these two are added once the rest is stored
    rewrite: AroundRewrite | None = None

    @property
    def ends(self) -> Ends | None:
        return self.compared.ends if self.compared else None

    @property
    def found(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.culprit]

    @property
    def is_paused(self) -> bool:
        if not self.findings:
            return not isinstance(self.compared, NoDifference)
        return any(finding.outcome == "paused" for finding in self.findings)
