"""What a report and the last screen are made of, whatever their format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby
from typing import Any

from kbisect.model.observation import Judgement


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Prose:
    """A paragraph."""

    text: str
    quoted: str = ""  # follows the text, verbatim


@dataclass(frozen=True)
class Link:
    label: str
    text: str
    url: str


@dataclass(frozen=True)
class Code:
    """Text that keeps its lines and spaces."""

    text: str
    language: str = "text"


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]  # the first is the header


@dataclass(frozen=True)
class Dot:
    """One run in a plot."""

    title: str
    verdict: Judgement
    position: float  # 0 at the old end of the range, 1 at the new end
    value: float | None = None


@dataclass(frozen=True)
class RunsPlot:
    """Where in the range each run was made, and the number that it gave."""

    old: str
    new: str
    dots: list[Dot]
    unit: str = ""
    culprit_at: float | None = None


@dataclass(frozen=True)
class Curve:
    """A quantity over the steps of one run, as long as it was finite."""

    label: str
    verdict: Judgement
    points: list[list[float]]
    ends_in_nan: bool


@dataclass(frozen=True)
class CurvesPlot:
    curves: list[Curve]


@dataclass(frozen=True)
class LayersPlot:
    """How far each layer's output differs between two versions."""

    gaps: dict[str, float]
    first_to_differ: str | None


Plot = RunsPlot | CurvesPlot | LayersPlot  # only HTML shows these
Block = Heading | Prose | Link | Code | Table | Plot


class Position(IntEnum):
    """Where a section stands. On the screen, what is at the top may scroll away."""

    TOP = 0
    ANSWER = 1
    MORE = 2
    END = 3


@dataclass(frozen=True)
class Section:
    position: Position
    blocks: list[Block]
    folded: str = ""  # the title under which it is tucked away
    name: str = ""  # a later section of this name takes its place


@dataclass(frozen=True)
class Part:
    """What the search, or one follow-up, adds to a result."""

    name: str
    keys: dict[str, Any] = field(default_factory=dict)  # of result.json
    screen: list[Section] = field(default_factory=list)  # for the user
    report: list[Section] = field(default_factory=list)  # for the maintainers
    files: dict[str, str] = field(default_factory=dict)  # by their names in the result folder
    title: str = ""  # of the report
    repository: str = ""  # "owner/name" on GitHub, where the report belongs
    is_paused: bool = False  # the time budget ended before it was done


@dataclass(frozen=True)
class Report:
    title: str = ""
    sections: list[Section] = field(default_factory=list)
    repository: str = ""
    search_id: str = ""  # by which a posted report is found again


def arranged(sections: Iterable[Section]) -> list[Section]:
    """In their order, and without those that are empty or have been replaced."""
    latest = {section.name or number: section for number, section in enumerate(sections)}
    kept = [section for section in latest.values() if section.blocks]
    return sorted(kept, key=lambda section: section.position)


def command(line: str) -> Code:
    return Code(line, "sh")


def paragraphs(text: str) -> list[Block]:
    """Each line is a paragraph, but lines that are indented by two spaces are code."""
    blocks: list[Block] = []
    for is_code, lines in groupby(text.splitlines(), lambda line: line.startswith("  ")):
        if is_code:
            blocks.append(Code("\n".join(line[2:] for line in lines)))
        else:
            blocks += map(Prose, lines)
    return blocks
