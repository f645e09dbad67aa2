"""From the symptoms to their culprits: chooses each one's suspects, and narrows them together."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from kbisect.core import forms, shortcuts
from kbisect.core.answer import Answer, Difference, Finding, Route
from kbisect.core.ends import compare_ends
from kbisect.core.goal import Goal
from kbisect.core.narrowing import Task, narrow
from kbisect.core.route import choose_route
from kbisect.core.suspects import weigh
from kbisect.history.suspicion import Trace
from kbisect.model.events import Emit, Notice
from kbisect.model.result import Reason
from kbisect.search.steps import Question
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Tester

_MOST_EARLIER = 3


def find_culprits(
    difference: Difference, trace: Trace, goal: Goal, catalog: Catalog, tester: Tester, emit: Emit
) -> list[Finding]:
    """A finding for each symptom, in their order."""
    ends = difference.ends

    @cache
    def question_of(route: Route) -> Question:
        question = weigh(route, trace, ends.only_good_fails, catalog, emit)
        return shortcuts.with_run_cost(question, difference, goal)

    findings: dict[int, Finding] = {}
    tasks: dict[int, Task] = {}
    for index, symptom in enumerate(difference.symptoms):
        route = choose_route(replace(difference, symptoms=(symptom,)), goal, catalog, tester, emit)
        if isinstance(route, Finding):  # there is no stretch of history to search
            findings[index] = route
        elif not question_of(route).graph.candidates:
            findings[index] = Finding(ends, symptom, route, "inconclusive", Reason.SAME_FILES)
        else:
            tasks[index] = Task(ends, replace(symptom, finds_start=True), route, question_of(route))

    guesses = shortcuts.guesses_for(difference, goal)
    of_each_form: dict[int, list[Finding]] = {index: [] for index in tasks}
    while tasks:
        narrowed = narrow(list(tasks.values()), goal.hints, catalog, tester, emit, guesses)
        for index, finding in zip(list(tasks), narrowed, strict=True):
            of_each_form[index].append(finding)
            findings[index] = forms.joined(of_each_form[index])
        if any(finding.outcome == "paused" for finding in narrowed):
            break
        further = {
            index: _further_task(of_each_form[index], question_of, tester, emit) for index in tasks
        }
        tasks = {index: task for index, task in further.items() if task}
        guesses = shortcuts.NO_GUESSES
    return [findings[index] for index in sorted(findings)]


def _further_task(
    so_far: list[Finding], question_of: Callable[[Route], Question], tester: Tester, emit: Emit
) -> Task | None:
    """The search for an older form of the same bug, if the commit before this form shows one."""
    last = so_far[-1]
    form = forms.next_form(last, len(so_far), tester)
    if form is None:
        return None
    route = last.route
    if form.shown_at:
        emit(Notice(f"{form.shown_at.name} is not good either: {form.symptom.description}"))
        route = route.with_bad(form.shown_at)
    else:
        # What that commit did was a one-off. Such runs now count as skips, so this search is void.
        so_far.pop()
    return Task(last.ends, form.symptom, route, question_of(route))


def with_earlier_changes(
    answer: Answer, goal: Goal, catalog: Catalog, tester: Tester, emit: Emit
) -> Answer:
    """Adds a finding where a culprit's parent is already unlike the good end in another way.

    Unlike a form, that does not replace the culprit: the user named their symptom with --bad-if,
    or the script fails further on. But they may well mean it.
    """
    findings = list(answer.findings)
    checked = set()
    searches = 0
    for finding in findings:  # the list grows, since an earlier change may have one of its own
        if not finding.culprit or finding.suspects in checked or searches == _MOST_EARLIER:
            continue
        checked.add(finding.suspects)
        difference = _unlike_good_end(finding, goal, tester)
        if difference:
            searches += 1
            ends = difference.ends
            said = f"{ends.bad.name} is not like {ends.good.name} either"
            emit(Notice(f"{said}: {difference.symptom.description}"))
            (earlier,) = find_culprits(difference, answer.trace, goal, catalog, tester, emit)
            findings.append(replace(earlier, is_earlier=True))
    return replace(answer, findings=tuple(findings))


def _unlike_good_end(finding: Finding, goal: Goal, tester: Tester) -> Difference | None:
    neighbours = forms.neighbours(finding, tester.records())
    if finding.certainty.flaky or not neighbours:
        return None
    neighbour = neighbours[0]
    wanted = finding.symptom.unlike_good(finding.ends.good_run, neighbour.run)
    if wanted is None:
        return None
    goal = replace(goal.with_fewer_repeats(), wanted=wanted, trace=False)
    compared = compare_ends(finding.ends.good, neighbour.target, goal, tester)
    if isinstance(compared, Difference):
        return replace(compared, symptoms=compared.symptoms[:1])
    return None
