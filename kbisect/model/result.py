"""The answer of a search, as `result.json` holds it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from kbisect.model.observation import Judgement, Phase
from kbisect.model.target import Kind

SCHEMA = 1
Outcome = Literal["found", "range", "no-difference", "inconclusive", "paused"]
Direction = Literal["broke", "fixed"]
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
class Culprit:
    """The commit or release at which the symptom came or went."""

    id: str
    subject: str


@dataclass(frozen=True)
class Run:
    """One run and its verdict."""

    id: str
    kind: Kind
    phase: Phase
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
class Divergence:
    """Where two versions first part, given the same weights and the same batch."""

    layer: str | None
    stage: Stage
    detail: str


@dataclass(frozen=True)
class RunNote:
    """How the report shows the run with the same index."""

    name: str
    happened: str
    log: str
    position: float | None = None  # 0 at the old end of the range, 1 at the new end
    value: float | None = None


@dataclass(frozen=True)
class Section:
    """An answer to one of `explain`'s questions."""

    title: str
    text: str
    command: str = ""
    rows: list[list[str]] = field(default_factory=list)  # the first row is the header
    diff: str = ""


@dataclass(frozen=True)
class Change:
    """A commit or release at which a symptom's behaviour changed, and what it has been since."""

    id: str
    subject: str
    behaviour: str


@dataclass(frozen=True)
class Difference:
    """One symptom, and how its search ended."""

    description: str
    outcome: Outcome
    direction: Direction | None = None
    culprit: Culprit | None = None
    suspects: list[str] = field(default_factory=list)
    changes: list[Change] | None = None  # oldest first; None in a result that was stored without


@dataclass(frozen=True)
class Package:
    """A package at fault, and its version in each environment that has it."""

    name: str
    good: str | None
    bad: str | None


@dataclass(frozen=True)
class Blame:
    """How the report shows a further culprit."""

    id: str
    subject: str
    symptoms: list[str]
    pull_request: int | None = None
    diff: str = ""


@dataclass(frozen=True)
class Curve:
    """A quantity over the steps of one run, as long as it was finite."""

    label: str
    verdict: Judgement
    points: list[list[float]]
    ends_in_nan: bool


@dataclass(frozen=True)
class Story:
    """What the reports say beyond the keys that programs may rely on."""

    search_id: str = ""
    headline: str = ""
    warning: str = ""  # stands right under the headline
    overview: list[str] = field(default_factory=list)  # a line for each of several culprits
    others: list[Blame] = field(default_factory=list)
    advice: str = ""
    symptom: str = ""
    own_line: str = ""  # the statement of the user's at which it shows
    evidence: str = ""
    certainty: str = ""
    more_runs: str = ""  # the command that follows `certainty`
    learned: str = ""
    notes: list[str] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)  # the old and the new end of the range
    repository: str = ""  # "owner/name" on GitHub
    unpushed: list[str] = field(default_factory=list)  # culprits that are not there
    pull_request: int | None = None
    suspects: list[str] = field(default_factory=list)
    diff: str = ""
    short_diff: str = ""  # the part of it that ran
    next_step: str = ""
    install: str = ""  # the command that follows `next_step`
    curves: list[Curve] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    probe_name: str = ""
    probe_text: str = ""
    command: str = ""
    unit: str = ""  # of RunNote.value
    runs: list[RunNote] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    is_worth_reporting: bool = True  # to the maintainers
    unfinished: bool = False  # the budget ended `explain` or `shrink`
    parting: str = ""  # where the versions part, or why that is not known
    gaps: dict[str, float] = field(default_factory=dict)  # between the outputs, by layer
    reproducer: str = ""
    reproducer_as_test: str = ""
    about_reproducer: str = ""  # or why there is none
    offer: str = ""  # the command that would write one
    modules: dict[str, str] = field(default_factory=dict)  # the user's, in the traceback
    left_out: list[str] = field(default_factory=list)  # files that the probe read


@dataclass(frozen=True)
class Findings:
    """Everything that a search has to say."""

    outcome: Outcome
    schema: int = SCHEMA
    reason: str | None = None
    direction: Direction | None = None
    confidence: float | None = None
    culprit: Culprit | None = None
    suspects: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    explanation: Explanation | None = None
    symptoms: list[Difference] = field(default_factory=list)
    packages: list[Package] = field(default_factory=list)
    reproducer: Reproducer | None = None
    divergence: Divergence | None = None
    _story: Story = field(default=Story(), repr=False)


def exit_status(findings: Findings) -> int:
    if findings.outcome == "paused" or findings._story.unfinished:
        return 4
    return 0 if findings.outcome == "found" else 1
