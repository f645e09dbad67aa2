"""The answer of a search, as `result.json` holds it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from kbisect.model.observation import Judgement
from kbisect.model.report import Report
from kbisect.model.target import Kind

SCHEMA = 1
Outcome = Literal["found", "range", "no-difference", "inconclusive", "paused"]
Direction = Literal["broke", "fixed"]
Status = Literal["works", "broke", "still-broken", "fixed"]
Stage = Literal["config", "weights", "output", "loss", "update", "metric"]


class Reason(StrEnum):
    """Why a search named no culprit."""

    BOTH_GOOD = "both-good"
    BOTH_BAD = "both-bad"
    NEVER_WORKED = "never-worked"
    TOO_NOISY = "too-noisy"
    SAME_RATE = "same-rate"
    SKIPPED = "skipped"
    SWAPPED = "swapped"
    ANOTHER_SYMPTOM = "another-symptom"
    NO_VALUE = "no-value"
    MERGE_BASE = "merge-base"
    SAME_FILES = "same-files"
    RUN_LIMIT = "run-limit"
    REWRITE = "keras-3-rewrite"
    PACKAGES = "packages"
    BUDGET = "budget"


@dataclass(frozen=True)
class Blamed:
    """The commit or release at which a symptom came or went."""

    id: str
    subject: str


@dataclass(frozen=True)
class Run:
    """One run and its verdict."""

    id: str
    kind: Kind
    phase: Literal["end", "search", "confirm", "explain"]
    verdict: Judgement
    seconds: float
    hardware: str = ""


@dataclass(frozen=True)
class Hunk:
    """One contiguous change to a file."""

    path: str
    diff: str


@dataclass(frozen=True)
class Explanation:
    """The smallest part of the culprit that has its effect."""

    hunks: list[Hunk]


@dataclass(frozen=True)
class Reproducer:
    """A short script that shows the symptom."""

    path: str  # within the result folder
    lines: int
    standalone: bool


@dataclass(frozen=True)
class Workaround:
    """A file whose import takes the bug out of the user's version."""

    path: str  # within the result folder
    method: Literal["revert", "backport"]
    versions: list[str]  # on which it was seen to work


@dataclass(frozen=True)
class Watch:
    """How things stand after a look at upstream."""

    status: Status | None  # None until the first look is finished
    head: str | None
    last_good: str | None
    fixed_by: Blamed | None


@dataclass(frozen=True)
class Divergence:
    """Where two versions first part, given the same weights and the same batch."""

    layer: str | None
    stage: Stage
    detail: str


@dataclass(frozen=True)
class Change:
    """A commit or release at which a symptom's behaviour changed, and what it has been since."""

    id: str
    subject: str
    behaviour: str


@dataclass(frozen=True)
class SymptomResult:
    """One symptom, and how its search ended."""

    description: str
    outcome: Outcome
    direction: Direction | None = None
    culprit: Blamed | None = None
    suspects: list[str] = field(default_factory=list)
    changes: list[Change] | None = None  # oldest first; None in a result that was stored without


@dataclass(frozen=True)
class Package:
    """A package at fault, and its version in each environment that has it."""

    name: str
    good: str | None
    bad: str | None


@dataclass(frozen=True)
class SearchResult:
    """The keys of `result.json`."""

    schema: int = SCHEMA
    outcome: Outcome = "paused"
    reason: str | None = None
    direction: Direction | None = None
    confidence: float | None = None
    culprit: Blamed | None = None
    suspects: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    explanation: Explanation | None = None
    symptoms: list[SymptomResult] = field(default_factory=list)
    packages: list[Package] = field(default_factory=list)
    reproducer: Reproducer | None = None
    divergence: Divergence | None = None
    workaround: Workaround | None = None
    watch: Watch | None = None
    _report: Report = field(default=Report(), repr=False)
