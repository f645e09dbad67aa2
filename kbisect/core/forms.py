"""Follows a place back through its behaviours, to where it last behaved as at the good end.

Each stage finds where one behaviour began. If the commit next to that does something else again,
that is the next stage's symptom. So a breakage that came and went earlier is never looked at.
"""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Border, Searched
from kbisect.core.samples import find_differences
from kbisect.model.observation import Observation
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.search.steps import Found, Range
from kbisect.session.tester import Tester
from kbisect.store.journal import Record
from kbisect.symptoms.base import Forms, Symptom
from kbisect.symptoms.candidates import Candidate
from kbisect.symptoms.differences import candidates
from kbisect.symptoms.kinds.error import own_failure
from kbisect.symptoms.weight import LIKE_NOISE

# After so many, the next stage takes all that is not like the good end for one behaviour.
_MOST_FORMS = 3


def neighbours(searched: Searched, records: Sequence[Record]) -> list[tuple[Target, Observation]]:
    """The commits next to the culprit on its good side, each with its most telling run."""
    graph, found, good = searched.graph, searched.result, searched.ends.good
    if isinstance(found, Found):
        ids: Sequence[str] = [found.id]
    elif isinstance(found, Range) and found.reason is Reason.SKIPPED:
        ids = found.ids
    else:
        return []
    before = {graph[parent] for id in ids for parent in graph.parents.get(id, ())}
    nodes = before - {graph[id] for id in ids} if searched.route.broke else {graph[ids[-1]]}
    good_side = searched.route.old if searched.route.broke else searched.route.new
    nodes -= {graph[end.id] for end in (good, good_side) if end.id in graph}
    best: dict[int, tuple[tuple[bool, bool], Record]] = {}
    for record in records:
        if record.phase != "explain" and record.target.id in graph:
            node, verdict = graph[record.target.id], searched.symptom.judge(record.run)
            if node in nodes and verdict and (verdict.value == "good" or verdict.otherwise):
                worth = record.run.plain, verdict.value == "good"
                if node not in best or worth > best[node][0]:
                    best[node] = worth, record
    return [(record.target, record.run) for _, record in best.values()]


def next_stage(stages: Sequence[Searched], tester: Tester) -> tuple[Symptom, Target | None] | None:
    """What to search for next, and from which commit. None once the good behaviour is reached."""
    stage = stages[-1]
    symptom = stage.symptom
    for neighbour, run in neighbours(stage, tester.records()) if symptom.staged else ():
        if form := _form_at(stage, neighbour, run, tester):
            place = replace(symptom.place, lines=symptom.place.lines or form.place.lines)
            form = replace(form, place=place, seed=symptom.seed, dice=symptom.dice)
            return replace(form, staged=True, loose=len(stages) >= _MOST_FORMS), neighbour
        if (verdict := symptom.judge(run)) and verdict.otherwise:
            # What it did there does not repeat, so such runs are skips after all.
            return replace(symptom, staged=False), None
    return None


def _form_at(
    stage: Searched, neighbour: Target, run: Observation, tester: Tester
) -> Symptom | None:
    symptom, ends = stage.symptom, replace(stage.ends, bad=neighbour, bad_run=run)
    verdict = symptom.judge(run)
    is_otherwise = bool(verdict and verdict.otherwise)
    if is_otherwise and (form := symptom.form_in(run)):
        return form
    if is_otherwise and symptom.fails_at_place(run):
        return own_failure(run, ends.good_run, symptom.limits)
    if not is_otherwise and symptom.reads_one_value:
        return None

    def is_there(each: Candidate) -> bool:
        """A changed fraction does not count as an earlier form of an error or of a line."""
        is_notable = each.weight.is_notable or (is_otherwise and each.weight.size == LIKE_NOISE)
        return each.place.meets(symptom.place) and is_notable and not each.is_fraction

    if not any(map(is_there, candidates(ends.good_run, run, symptom.limits))):
        return None
    differ = find_differences(ends, symptom.limits, tester, only=is_there)
    return differ.symptom if differ else None


def joined(stages: Sequence[Searched]) -> Searched:
    """One ending for all stages: the last one's answer, over the first one's whole range."""
    first, last = stages[0], stages[-1]
    forms = tuple(stage.symptom for stage in stages)
    behaviours = [form.description for form in forms]
    if not first.route.broke:  # each commit that was found ends one behaviour, and starts the next
        behaviours = [*behaviours[1:], "it behaves as at the good version"]
    changes = [
        Border(stage.result.id, behaviour)
        for stage, behaviour in zip(stages, behaviours, strict=True)
        if isinstance(stage.result, Found)
    ]
    return replace(
        first,
        symptom=Forms.of(forms) if forms[1:] else replace(first.symptom, staged=False),
        result=last.result,
        changes=tuple(reversed(changes) if first.route.broke else changes),
    )
