"""What there is to say about a culprit."""

import math
import re
from collections.abc import Sequence
from statistics import median

from kbisect.builds import sources
from kbisect.core.answer import Culprit, Finding
from kbisect.core.evidence import trial_of
from kbisect.history.repository import Repository
from kbisect.model.observation import Judgement, Observation
from kbisect.model.report import Block, Code, Link, Prose
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.projects import project_named
from kbisect.report.words.commands import Invocation
from kbisect.store.journal import Record
from kbisect.symptoms.bounds import STEP_MULTIPLE
from kbisect.symptoms.failures import shorten
from kbisect.symptoms.quantity import Number, readings

_WHOLE_GAP = 0.8
_BEYOND_LUCK = 4  # passes in a row


def naming(finding: Finding, culprit: Culprit, noun: str) -> str:
    ends = finding.ends
    if ends.only_good_fails:
        return (
            f"The script fails at {ends.good.name}, which you called good, and passes at "
            f"{ends.bad.name}. That changed at {culprit.commit.name}."
        )
    which = "bad" if finding.route.broke else "fixed"
    return f"The first {which} {noun} is {culprit.commit.name}."


def links(commit: Target, repository: Repository | None) -> list[Link]:
    """To its pull request, and to the commit itself."""
    if not (repository and repository.github):
        return []
    site = f"https://github.com/{repository.github}"
    found = []
    mention = re.search(r"\(#(\d+)\)$|^Merge pull request #(\d+)", commit.subject)
    if mention:
        number = mention[1] or mention[2]
        found.append(Link("Pull request", f"{repository.github}#{number}", f"{site}/pull/{number}"))
    if repository.is_pushed(commit.id):
        found.append(Link("Commit", commit.id[:12], f"{site}/commit/{commit.id[:12]}"))
    return found


def forms(finding: Finding) -> list[Block]:
    if len(finding.changes) <= bool(finding.culprit):
        return []
    lines = [
        f"from {change.commit.name}  {change.commit.subject}\n  {shorten(change.behaviour, 150)}"
        for change in finding.changes
    ]
    return [Prose("It has had several forms:"), Code("\n".join(lines))]


def earlier_change(finding: Finding, noun: str) -> str:
    ends = finding.ends
    said = f"But its neighbour {ends.bad.name} is not like {ends.good.name} either: "
    said += f"{finding.symptom.description}."
    if not finding.culprit:
        return f"{said} Where that changed is not known."
    commit = finding.culprit.commit
    said += f" That changed at {commit.name} ({commit.subject}), "
    return f"{said}which may be the {noun} that you want."


def after_release(
    finding: Finding, culprit: Culprit, user: Invocation, records: Sequence[Record]
) -> str:
    """How to go on from a release to its commit."""
    options = user.options
    before = culprit.parent.id
    found = culprit.commit.id
    project = project_named(options.project)
    if project.rewrite and project.rewrite.lies_between(before, found):
        return "That is the Keras 3 rewrite, in which no single commit can be named."
    installed = sources.installed(options.project, user.python)
    url = None
    if installed and not (project.github or installed.is_compiled):
        url = sources.repository_of(installed)
    if project.github or url:
        good, bad = finding.sides
        command = options.suggestion(
            good=good.id, bad=bad.id, releases=False, repo=options.repo or url
        )
        return f"To find the commit, run:\n  {command}"
    keras = {record.target.id: record.run.versions.get("keras") for record in records}
    if keras[before] != keras[found]:
        return (
            f"Keras moved with it, from {keras[before]} to {keras[found]}, because these releases "
            "each require their own. The change may lie in either."
        )
    return f"Keras stayed at {keras[found]} in both {before} and {found}." if keras[found] else ""


def certainty(finding: Finding, culprit: Culprit, noun: str, records: Sequence[Record]) -> str:
    """What the answer rests on."""
    verdicts = _verdicts(finding, records)
    at = [verdict for id, verdict in verdicts if id in culprit.at]
    before = [verdict for id, verdict in verdicts if id in culprit.before]
    checked = f"Checked {plural(len(at), 'time')} at this {noun} and "
    checked += f"{plural(len(before), 'time')} just before it."
    if isinstance(finding.symptom, Number) and finding.symptom.unsteady:
        return f"The number varies from run to run. {checked}"
    if finding.certainty.flaky or len(set(at)) > 1 or len(set(before)) > 1:
        percent = math.floor(finding.certainty.confidence * 1000) / 10
        runs = plural(len(verdicts), "run")
        return f"The bug shows only sometimes. After {runs} this is {percent:g}% certain."
    if [*at, *before].count("good") >= _BEYOND_LUCK:
        return checked
    return f"{checked} That assumes that the bug shows every time. If it may not, add --flaky."


def _verdicts(finding: Finding, records: Sequence[Record]) -> list[tuple[str, Judgement]]:
    """Those that the finding rests on, each with its commit."""
    verdicts: list[tuple[str, Judgement]] = []
    for record in records:
        counts = record.run.plain or not (record.run.guess or finding.shortcuts_misled)
        trial = trial_of(record, finding.symptom) if counts else None
        if trial and trial.id in finding.positions and trial.verdict != "skip":
            verdicts.append((trial.id, trial.verdict))
    return verdicts


def step_limit(finding: Finding, asked_for: int | None, records: Sequence[Record]) -> str:
    """A warning, if a limit that kbisect chose made any run count as good."""
    symptom = finding.symptom
    stopped = (record.run for record in records if record.run.stopped == "steps")
    if symptom.limits.steps == asked_for or "good" not in map(symptom.verdict_on, stopped):
        return ""
    return (
        f"A run counts as good after {plural(symptom.limits.steps or 0, 'step')}: {STEP_MULTIPLE} "
        "times as far as the bad version got, and at least 100. If the bug may show later than "
        "that, raise --steps."
    )


def other_moves(
    finding: Finding, culprit: Culprit, noun: str, records: Sequence[Record]
) -> list[str]:
    """Notes, if other commits move the symptom's number too."""
    number = finding.symptom
    if not isinstance(number, Number):
        return []
    before = _level(number, culprit.runs_before(records))
    after = _level(number, culprit.runs_at(records))
    show = number.quantity.show
    said = []
    share = abs(number.position(after) - number.position(before))
    if share < _WHOLE_GAP:
        said.append(
            f"This {noun} explains only {share:.0%} of the gap between the two versions "
            f"({show(before)} before it, {show(after)} with it). Others explain the rest."
        )
    on_good_side = before if finding.route.broke else after
    had_moved = abs(number.position(on_good_side)) >= number.leeway
    if had_moved and not (number.is_asked_for or number.unsteady):
        said.append(
            f"Another change moves it a little too, from {show(number.goods[0])} to "
            f"{show(on_good_side)}. That one was not searched."
        )
    return said


def _level(number: Number, runs: Sequence[Observation]) -> float:
    judged = [run for run in runs if number.judge(run)]
    return median(readings(number.quantity, judged) or [math.nan])
