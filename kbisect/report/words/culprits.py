"""What there is to say about a culprit beyond its name."""

import math
from collections.abc import Sequence
from statistics import median

from kbisect.builds import sources
from kbisect.builds.interpreter import Interpreter
from kbisect.core.answer import Searched
from kbisect.core.evidence import trial_of
from kbisect.model.options import Options
from kbisect.model.units import plural
from kbisect.projects import project_named
from kbisect.search.steps import Found
from kbisect.store.journal import Record
from kbisect.symptoms.bounds import STEP_MULTIPLE
from kbisect.symptoms.quantity import Number, readings

_WHOLE_GAP = 0.8
_BEYOND_LUCK = 4  # passes in a row


def after_release(
    searched: Searched, found: str, options: Options, users: Interpreter, records: Sequence[Record]
) -> str:
    (before,) = searched.graph.parents[found]
    project, own = project_named(options.project), sources.installed(options.project, users)
    if project.rewrite and project.rewrite.lies_between(before, found):
        return "That is the Keras 3 rewrite, in which no single commit can be named."
    url = None if project.github or not own or own.is_compiled else sources.repository_of(own)
    if project.github or url:
        good, bad = (before, found) if searched.route.broke else (found, before)
        search = options.suggestion(good=good, bad=bad, releases=False, repo=options.repo or url)
        return f"To find the commit, run:\n  {search}"
    keras = {r.target.id: r.run.versions.get("keras") for r in records}
    if keras[before] == keras[found]:
        return (
            f"Keras stayed at {keras[found]} in both {before} and {found}." if keras[found] else ""
        )
    return (
        f"Keras moved with it, from {keras[before]} to {keras[found]}, because these releases "
        "each require their own. The change may lie in either."
    )


def certainty(
    searched: Searched, found: Found, noun: str, records: Sequence[Record]
) -> tuple[str, bool]:
    """What the answer rests on, and whether that ends by asking for a command with more runs."""
    graph, culprit, sure = searched.graph, found.id, found.certainty
    counting = (r for r in records if r.run.plain or not (r.run.guess or sure.misled))
    trials = (trial_of(record, searched.symptom) for record in counting)
    judged = [trial for trial in trials if trial and trial.id in graph and trial.verdict != "skip"]
    parents = {graph[parent] for parent in graph.parents[culprit]}
    own = [trial.verdict for trial in judged if graph[trial.id] == graph[culprit]]
    before = [trial.verdict for trial in judged if graph[trial.id] in parents]
    checked = f"Checked {plural(len(own), 'time')} at this {noun} and "
    checked += f"{plural(len(before), 'time')} just before it"
    if searched.symptom.number and searched.symptom.unsteady:
        return f"The number varies from run to run. {checked}.", False
    if sure.flaky or len(set(own)) > 1 or len(set(before)) > 1:
        percent = math.floor(sure.confidence * 1000) / 10
        runs = plural(len(judged), "run")
        return f"The probe is flaky. After {runs} this is {percent:g}% certain.", False
    said = f"{checked}, always with the same result."
    if [*own, *before].count("good") >= _BEYOND_LUCK:
        return said, False
    return f"{said} To save runs, this assumes that the bug shows every time. If it may not:", True


def step_limit(searched: Searched, options: Options, records: Sequence[Record]) -> str:
    """A warning, if a limit that kbisect chose made any run count as good."""
    symptom = searched.symptom
    verdicts = (symptom.judge(r.run) for r in records if r.run.stopped == "steps")
    if symptom.limits.steps == options.steps or not any(v and v.value == "good" for v in verdicts):
        return ""
    return (
        f"A run counts as good after {plural(symptom.limits.steps or 0, 'step')}: {STEP_MULTIPLE} "
        "times as far as the bad version got, and at least 100. If the bug may show later than "
        "that, raise --steps."
    )


def _level(searched: Searched, number: Number, commit: str, records: Sequence[Record]) -> float:
    own = [run for run in searched.runs_at(commit, records) if number.judge(run)]
    return median(readings(number.quantity, own) or [math.nan])


def smaller_move(searched: Searched, culprit: str, records: Sequence[Record]) -> str:
    """A note, if a steady number had moved a little on the culprit's good side already."""
    number = searched.symptom.number
    if number is None or number.is_asked_for or number.unsteady:
        return ""
    neighbour = searched.graph.parents[culprit][0] if searched.route.broke else culprit
    level = _level(searched, number, neighbour, records)
    if not abs(number.position(level)) >= number.leeway:
        return ""
    show = number.quantity.show
    return (
        f"Another change moves it a little too, from {show(number.goods[0])} to {show(level)}. "
        "That one was not searched."
    )


def partial_gap(searched: Searched, culprit: str, noun: str, records: Sequence[Record]) -> str:
    """A warning, if a number moves much less at the culprit than between the ends."""
    symptom = searched.symptom.number
    if symptom is None:
        return ""
    before = _level(searched, symptom, searched.graph.parents[culprit][0], records)
    after = _level(searched, symptom, culprit, records)
    share, show = abs(symptom.position(after) - symptom.position(before)), symptom.quantity.show
    if not share < _WHOLE_GAP:
        return ""
    return (
        f"This {noun} explains only {share:.0%} of the gap between the two versions "
        f"({show(before)} before it, {show(after)} with it). Others explain the rest."
    )
