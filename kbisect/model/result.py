"""The answer of a search, as `result.json` holds it."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Literal

from kbisect.model.observation import Judgement, Phase
from kbisect.model.target import Kind

SCHEMA = 1
Outcome = Literal["found", "range", "no-difference", "inconclusive", "paused"]
Direction = Literal["broke", "fixed"]


@dataclass(frozen=True)
class Culprit:
    id: str
    subject: str


@dataclass(frozen=True)
class Run:
    id: str
    kind: Kind
    phase: Phase
    verdict: Judgement
    seconds: float
    hardware: str = ""


@dataclass(frozen=True)
class Hunk:
    path: str
    diff: str


@dataclass(frozen=True)
class Explanation:
    hunks: list[Hunk]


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
class Story:
    """What the reports say beyond the keys that programs may rely on."""

    search_id: str = ""
    headline: str = ""
    advice: str = ""
    symptom: str = ""
    evidence: str = ""
    certainty: str = ""
    learned: str = ""
    notes: list[str] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)  # the old and the new end of the range
    repository: str = ""  # "owner/name" on GitHub
    pull_request: int | None = None
    suspects: list[str] = field(default_factory=list)
    diff: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    probe_name: str = ""
    probe_text: str = ""
    command: str = ""
    unit: str = ""  # of RunNote.value
    runs: list[RunNote] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    unfinished: bool = False  # the budget ended `explain`


@dataclass(frozen=True)
class Findings:
    outcome: Outcome
    schema: int = SCHEMA
    reason: str | None = None
    direction: Direction | None = None
    confidence: float | None = None
    culprit: Culprit | None = None
    suspects: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    explanation: Explanation | None = None
    _story: Story = field(default=Story(), repr=False)

    def _json(self) -> str:
        data = asdict(self)
        keys = ("schema", *(field.name for field in fields(Findings)))
        return json.dumps({key: data[key] for key in keys}, indent=2, allow_nan=False)


def exit_status(findings: Findings) -> int:
    if findings.outcome == "paused" or findings._story.unfinished:
        return 4
    return 0 if findings.outcome == "found" else 1
