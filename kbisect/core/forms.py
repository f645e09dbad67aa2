"""Follows a bug back through its forms, to where the probe last behaved as at the good end.

Each search finds where one form began. If the commit next to that does something else again, that
is the next form. So a breakage that came and went earlier is never looked at.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbisect.core.answer import Change, Finding
from kbisect.core.samples import find_differences
from kbisect.model.target import Target
from kbisect.session.tester import Tester
from kbisect.store.journal import Record
from kbisect.symptoms.base import Forms, Symptom
from kbisect.symptoms.candidates import Candidate
from kbisect.symptoms.differences import candidates
from kbisect.symptoms.kinds.error import own_failure
from kbisect.symptoms.weight import LIKE_NOISE

# After so many, all that is not like the good end counts as one form.
_MOST_FORMS = 3


@dataclass(frozen=True)
class Form:
    """What to search for next."""

    symptom: Symptom
    shown_at: Target | None = None  # None to search the same commits again


def neighbours(finding: Finding, records: Sequence[Record]) -> list[Record]:
    """For each commit next to the finding on its good side, the run that tells most."""
    best: dict[tuple[str, ...], Record] = {}

    def worth(record: Record) -> tuple[bool, bool]:
        return record.run.plain, finding.symptom.verdict_on(record.run) == "good"

    for record in records:
        commits = next((group for group in finding.neighbours if record.target.id in group), None)
        if not (commits and record.is_evidence):
            continue
        verdict = finding.symptom.judge(record.run)
        if verdict and (verdict.value == "good" or verdict.otherwise):
            best[commits] = max(best.get(commits, record), record, key=worth)
    return list(best.values())


def next_form(finding: Finding, forms_so_far: int, tester: Tester) -> Form | None:
    """None once the good behaviour is reached."""
    symptom = finding.symptom
    if not symptom.finds_start:
        return None
    for neighbour in neighbours(finding, tester.records()):
        form = _form_at(finding, neighbour, tester)
        if form:
            form = replace(
                form,
                place=replace(symptom.place, lines=symptom.place.lines or form.place.lines),
                seed=symptom.seed,
                draws=symptom.draws,
                finds_start=True,
                any_other_is_bad=forms_so_far >= _MOST_FORMS,
            )
            return Form(form, neighbour.target)
        if symptom.verdict_on(neighbour.run) != "good":
            # What it did there does not repeat, so such runs are skips after all.
            return Form(replace(symptom, finds_start=False))
    return None


def _form_at(finding: Finding, neighbour: Record, tester: Tester) -> Symptom | None:
    symptom = finding.symptom
    run = neighbour.run
    ends = replace(finding.ends, bad=neighbour.target, bad_run=run)
    is_like_neither_end = symptom.verdict_on(run) != "good"
    if is_like_neither_end:
        form = symptom.form_in(run)
        if form:
            return form
        if symptom.fails_at_place(run):
            return own_failure(run, ends.good_run, symptom.limits)
    elif symptom.reads_one_value:
        return None

    def is_at_the_place(candidate: Candidate) -> bool:
        """A fraction moves with any change to training, so it is no form of an error or a line."""
        is_notable = candidate.weight.is_notable
        is_notable |= is_like_neither_end and candidate.weight.size == LIKE_NOISE
        return candidate.place.meets(symptom.place) and is_notable and not candidate.is_fraction

    if not any(map(is_at_the_place, candidates(ends.good_run, run, symptom.limits))):
        return None
    difference = find_differences(ends, symptom.limits, tester, only=is_at_the_place)
    return difference.symptom if difference else None


def joined(of_each_form: Sequence[Finding]) -> Finding:
    """One finding for all forms: the last one's culprit, in the first one's whole range."""
    first = of_each_form[0]
    last = of_each_form[-1]
    forms = [finding.symptom for finding in of_each_form]
    behaviours = [form.description for form in forms]
    if not first.route.broke:  # each commit that was found ends one form, and starts the next
        behaviours = [*behaviours[1:], "it behaves as at the good version"]
    changes = [
        Change(finding.culprit.commit, behaviour)
        for finding, behaviour in zip(of_each_form, behaviours, strict=True)
        if finding.culprit
    ]
    if first.route.broke:
        changes.reverse()
    symptom = Forms.of(forms) if len(forms) > 1 else replace(first.symptom, finds_start=False)
    return replace(
        last,
        symptom=symptom,
        route=first.route,
        changes=tuple(changes),
        positions=_positions(of_each_form),
    )


def _positions(of_each_form: Sequence[Finding]) -> dict[str, float]:
    """Each later search covers a part of the first one's range."""
    positions: dict[str, float] = {}
    for finding in of_each_form:
        start = positions.get(finding.route.old.id, 0.0)
        length = positions.get(finding.route.new.id, 1.0) - start
        for commit, position in finding.positions.items():
            positions.setdefault(commit, start + position * length)
    return positions
