"""The `result.json` of format 1 or 2, as the parts of format 3. Its words stood under `_story`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from kbisect.model.records import load
from kbisect.model.report import (
    Block,
    Code,
    Curve,
    CurvesPlot,
    Dot,
    Heading,
    LayersPlot,
    Link,
    Part,
    Position,
    Prose,
    RunsPlot,
    Section,
    Table,
    command,
    paragraphs,
)
from kbisect.model.units import duration

Stored = dict[str, Any]

FILES = {"answer": "culprit.diff", "explain": "suggested.patch", "shrink": "reproducer.py"}
_OWN_KEYS = {
    "runs": "runs",
    "explain": "explanation",
    "shrink": "reproducer",
    "models": "divergence",
}


def parts_of(result: Stored) -> list[Part]:
    story: Stored = defaultdict(str, result["_story"])
    sections = {
        "runs": _runs(result, story),
        "explain": [Section(Position.MORE, list(_explanation(story)))],
        "shrink": _reproducer(story),
        "models": _models(result, story),
    }
    keys = {
        key: value for key, value in result.items() if key not in (*_OWN_KEYS.values(), "_story")
    }
    answer = Part(
        "answer",
        keys,
        report=[Section(Position.ANSWER, list(_answer(result, story))), *_details(story)],
        title=story["headline"],
        repository=story["repository"],
    )
    others = [
        Part(name, {key: result[key]} if key in result else {}, report=sections[name])
        for name, key in _OWN_KEYS.items()
        if name == "runs" or any(section.blocks for section in sections[name])
    ]
    return [answer, *others]


def _answer(result: Stored, story: Stored) -> Iterator[Block]:
    if story["overview"]:
        yield Code("\n".join(story["overview"]))
    culprit = result["culprit"]
    if culprit:
        yield Prose(f"{culprit['id'][:12]}:", culprit["subject"])
        yield from _links(story, culprit["id"], story["pull_request"])
    for label, key in (("Symptom:", "symptom"), ("In the script:", "own_line")):
        if story[key]:
            yield Prose(label, story[key])
    for symptom in result.get("symptoms", ()):
        if len(symptom.get("changes", ())) > bool(symptom["culprit"]):
            yield Prose("It has had several forms:")
            yield Code("\n".join(map(_change, symptom["changes"])))
    if story["suspects"]:
        yield Code("\n".join(story["suspects"]))
    said = [story["warning"], story["advice"], *story["notes"], story["certainty"]]
    yield from paragraphs("\n".join(filter(None, said)))
    if story["more_runs"]:
        yield command(story["more_runs"])
    yield from paragraphs(story["next_step"])
    if story["install"]:
        yield command(story["install"])


def _change(change: Stored) -> str:
    return f"from {change['id'][:12]}  {change['subject']}\n  {change['behaviour']}"


def _links(story: Stored, commit: str, pull_request: int | None) -> Iterator[Block]:
    repository = story["repository"]
    site = f"https://github.com/{repository}"
    if repository and pull_request:
        yield Link("Pull request", f"{repository}#{pull_request}", f"{site}/pull/{pull_request}")
    if repository and commit not in list(story["unpushed"]):
        yield Link("Commit", commit[:12], f"{site}/commit/{commit}")


def _details(story: Stored) -> Iterator[Section]:
    def folded(title: str, text: str, language: str = "text", name: str = "") -> Section:
        return Section(Position.END, [Code(text, language)] if text else [], title, name)

    yield folded(f"The script, {story['probe_name']}", story["probe_text"], "python", "script")
    for name, text in dict(story["modules"]).items():
        yield folded(f"Its module {name}", text, "python")
    yield folded("Files that it reads, which are not attached", "\n".join(story["left_out"]))
    yield folded("What the bad version showed", story["evidence"])
    yield folded("The whole commit", story["diff"], "diff")
    for other in story["others"]:
        blocks: list[Block] = [Heading(f"Also {other['id'][:12]}"), Prose("", other["subject"])]
        blocks += _links(story, other["id"], other["pull_request"])
        blocks += [Prose("Symptom:", symptom) for symptom in other["symptoms"]]
        yield Section(Position.ANSWER, blocks)
        yield folded(f"The whole of {other['id'][:12]}", other["diff"], "diff")
    curves = [load(Curve, curve) for curve in story["curves"]]
    if curves:
        yield Section(Position.MORE, [CurvesPlot(curves)])
    versions = dict(story["environment"])
    yield Section(Position.END, [Table([list(versions), list(versions.values())])])
    yield Section(Position.END, [Heading("To repeat it"), command(story["command"])])


def _runs(result: Stored, story: Stored) -> list[Section]:
    rows = [["Version", "Verdict", "Time", "What happened"]]
    dots = []
    for run, note in zip(result["runs"], story["runs"], strict=True):
        rows.append([note["name"], run["verdict"], duration(run["seconds"]), note["happened"]])
        if note["position"] is not None:
            title = f"{note['name']}: {run['verdict']}, {note['happened']}"
            dots.append(Dot(title, run["verdict"], note["position"], note["value"]))
    table = Section(Position.END, [*paragraphs(story["learned"]), Table(rows)], "Every run")
    if not dots:
        return [table]
    old, new = story["ends"]
    return [Section(Position.MORE, [RunsPlot(old, new, dots, story["unit"])]), table]


def _explanation(story: Stored) -> Iterator[Block]:
    for section in story["sections"]:
        yield Heading(section["title"])
        yield Prose(section["text"])
        if section.get("command"):
            yield command(section["command"])
        if section["rows"]:
            yield Table(section["rows"])
        if section["diff"]:
            yield Code(section["diff"], "diff")


def _reproducer(story: Stored) -> list[Section]:
    about = paragraphs(story["about_reproducer"])
    if not story["reproducer"]:
        return [Section(Position.MORE, about)]
    script = Section(Position.TOP, [*about, Code(story["reproducer"], "python")], name="script")
    as_test: list[Block] = []
    if story["reproducer_as_test"]:
        as_test.append(Code(story["reproducer_as_test"], "python"))
    return [script, Section(Position.END, as_test, "The same as a test")]


def _models(result: Stored, story: Stored) -> list[Section]:
    blocks = paragraphs(story["parting"])
    if story["gaps"]:
        divergence = result.get("divergence") or {}
        blocks.append(LayersPlot(story["gaps"], divergence.get("layer")))
    return [Section(Position.MORE, blocks)]
