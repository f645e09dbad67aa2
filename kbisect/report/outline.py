"""What a report says and in which order, whatever its format."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from kbisect.model.result import Findings, Section, Story
from kbisect.model.units import duration, plural


@dataclass(frozen=True)
class Heading:
    """The title of a part."""

    text: str


@dataclass(frozen=True)
class Prose:
    """A paragraph."""

    text: str
    quoted: str = ""  # follows the text, verbatim


@dataclass(frozen=True)
class Link:
    """A labelled link."""

    label: str
    text: str
    url: str


@dataclass(frozen=True)
class Code:
    """Text that keeps its lines and spaces."""

    text: str
    language: str = "text"
    folded: str = ""  # the title under which it is tucked away


@dataclass(frozen=True)
class Table:
    """Rows of cells."""

    rows: list[list[str]]  # the first is the header
    folded: str = ""


Block = Heading | Prose | Link | Code | Table
PHASES = {"end": "compare", "explain": "check"}  # where the name in the JSON would puzzle a reader


def answer(findings: Findings) -> Iterator[Block]:
    """What stands under the headline."""
    story, culprit = findings._story, findings.culprit
    if story.overview:
        yield Code("\n".join(story.overview))
    if culprit and story.diff:
        yield Prose(f"{culprit.id[:12]}:" if story.overview else "", culprit.subject)
    if story.warning:
        yield Prose(story.warning)
    if culprit:
        yield from _links(story, culprit.id, story.pull_request)
    same = [d.description for d in findings.symptoms if culprit and d.culprit == culprit]
    for symptom in same[:3] or filter(None, [story.symptom]):
        yield Prose("Symptom:", symptom)
    if story.own_line:
        yield Prose("In your code:", story.own_line)
    if story.parting:
        yield Prose(story.parting)
    yield from _histories(findings)
    if story.suspects:
        more = len(findings.suspects) - len(story.suspects)
        yield Code("\n".join(story.suspects + ([f"and {more:,} more"] if more > 0 else [])))
    if story.certainty:
        yield Prose(story.certainty)
    if story.more_runs:
        yield Code(story.more_runs, "sh")
    for indented, group in groupby(story.advice.splitlines(), lambda line: line[:2] == "  "):
        lines = list(group)
        yield from [Code("\n".join(line[2:] for line in lines))] if indented else map(Prose, lines)
    yield from map(Prose, filter(None, [*story.notes, story.next_step]))
    if story.install:
        yield Code(story.install, "sh")


def _histories(findings: Findings) -> Iterator[Block]:
    """The changes of each symptom that has had more than one form."""
    histories = {
        tuple(change.id for change in each.changes): each.changes
        for each in reversed(findings.symptoms)
        if each.changes and len(each.changes) > bool(each.culprit)
    }
    for changes in list(reversed(histories.values()))[:3]:
        yield Prose("It has had several forms:")
        yield Code("\n".join(f"from {c.id[:12]}  {c.subject}\n  {c.behaviour}" for c in changes))


def _links(story: Story, commit: str, pull_request: int | None) -> Iterator[Block]:
    repository = story.repository
    site = f"https://github.com/{repository}"
    if repository and pull_request:
        yield Link("Pull request", f"{repository}#{pull_request}", f"{site}/pull/{pull_request}")
    if repository and commit not in story.unpushed:
        yield Link("Commit", commit[:12], f"{site}/commit/{commit}")


def reproducer(findings: Findings) -> Iterator[Block]:
    """What a report leads with."""
    story = findings._story
    if story.about_reproducer:
        yield Prose(story.about_reproducer)
    if story.reproducer:
        yield Code(story.reproducer, "python")
    if story.reproducer_as_test:
        yield Code(story.reproducer_as_test, "python", folded="The same as a test in Keras")


def other_culprits(findings: Findings) -> Iterator[Block]:
    for blame in findings._story.others:
        yield Heading(f"Also {blame.id[:12]}")
        yield Prose("", blame.subject)
        yield from _links(findings._story, blame.id, blame.pull_request)
        yield from (Prose("Symptom:", symptom) for symptom in blame.symptoms[:10])
        if blame.diff:
            yield Code(blame.diff, "diff", folded="Its diff")


def explanation(findings: Findings) -> Iterator[Block]:
    for section in findings._story.sections:
        yield from _section(section)


def _section(section: Section) -> Iterator[Block]:
    yield Heading(section.title)
    yield Prose(section.text)
    if section.command:
        yield Code(section.command, "sh")
    if section.rows:
        yield Table(section.rows)
    if section.diff:
        yield Code(section.diff, "diff")


def details(findings: Findings) -> Iterator[Block]:
    story = findings._story
    if story.evidence:
        yield Code(story.evidence, folded="What the bad version showed")
    yield Heading("Versions and hardware")
    yield Table([list(story.environment), list(story.environment.values())])
    yield Heading("Runs")
    total = duration(sum(run.seconds for run in findings.runs))
    searched = f"{'..'.join(story.ends)}: {story.learned}. " if story.learned else ""
    yield Prose(f"{searched}{plural(len(findings.runs), 'run')} took {total}.")
    rows = [
        [
            note.name,
            PHASES.get(run.phase, run.phase),
            run.verdict,
            duration(run.seconds),
            note.happened,
        ]
        for run, note in zip(findings.runs, story.runs, strict=True)
    ]
    if rows:
        header = ["Version", "Phase", "Verdict", "Time", "What happened"]
        yield Table([header, *rows], folded="Every run" if len(rows) > 14 else "")
    if story.diff:
        yield Heading("Diff" + (f" of {''.join(findings.suspects)[:12]}" if story.others else ""))
        yield Prose("Changes to code that the script ran come first, then the rest of the package.")
        yield Code(story.diff, "diff", folded="The whole commit" if story.sections else "")
    yield from other_culprits(findings)
    yield Heading("To repeat it")
    if story.probe_text and not story.reproducer:
        yield Code(story.probe_text, "python", folded=f"The probe, {story.probe_name}")
    for name, text in story.modules.items():
        yield Code(text, "python", folded=f"Its module {name}")
    if story.left_out:
        yield Prose(
            "It also reads these, which are in neither this report nor its zip:",
            ", ".join(story.left_out),
        )
    yield Code(story.command, "sh")


def cut(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text.rstrip("\n")
    kept = text[:longest].rpartition("\n")[0] or text[:longest]
    return f"{kept}\n[cut here; the result folder has the rest]"
