"""Runs commits until each symptom's search is done. `search/policy.py` chooses each commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from kbisect.core.answer import Culprit, Ends, Finding, Route
from kbisect.core.evidence import EvidenceCache
from kbisect.core.forecast import Forecast
from kbisect.core.shortcuts import NO_GUESSES, Guesses
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit, Notice, Step
from kbisect.model.observation import NEW_SEED
from kbisect.model.result import Reason
from kbisect.search import shortcuts, steps
from kbisect.search.graph import Graph
from kbisect.search.joint import next_steps
from kbisect.search.steps import Continue, Found, NoChange, Pick, Question, Range
from kbisect.session.catalog import Targets
from kbisect.session.tester import Request, Tester
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.chance import ChanceHints

_REPEATING = "Double-checking, since a bug that shows only sometimes can pass one run by luck."
_FLAKY = "Two runs of the same version disagree, so this takes more runs than usual."


@dataclass(frozen=True)
class Task:
    """One symptom, and the suspects among which to look for its culprit."""

    ends: Ends
    symptom: Symptom
    route: Route
    question: Question


def narrow(
    tasks: Sequence[Task],
    hints: ChanceHints,
    targets: Targets,
    tester: Tester,
    emit: Emit,
    guesses: Guesses = NO_GUESSES,
) -> list[Finding]:
    """A finding for each task. Every run is judged for all of them."""
    judges = [EvidenceCache(task.symptom, hints) for task in tasks]
    questions = [task.question for task in tasks]
    ahead = 0 if any(task.symptom.timed for task in tasks) else tester.ahead
    runs = _Runs(tasks, targets, tester, guesses)
    forecast = Forecast(targets.noun, tester)
    say_once = cache(emit)
    while True:
        records = tester.records()
        evidence = [judge.evidence(records) for judge in judges]
        distrusted = list(map(cache(shortcuts.disagree_with_plain_runs), questions, evidence))
        for index, is_distrusted in enumerate(distrusted):
            if is_distrusted:
                evidence[index] = evidence[index].without_shortcuts()

        running = runs.under_way()
        latest, lead = next_steps(questions, evidence, running, tester.slots, ahead)
        if lead is None:
            tester.steer([], moot=tester.running)
            break

        going = {index: step for index, step in enumerate(latest) if isinstance(step, Continue)}
        if going[lead].flaky:
            say_once(Notice(_FLAKY))
        elif _is_repeating(going[lead], running):
            say_once(Step(_REPEATING))
        tests = [tasks[index].symptom.test for index in going]
        try:
            likely_next = runs.start(going[lead], tasks[lead].symptom, tests, distrusted[lead])
            emit(forecast.after(list(going.values())))
            tester.wait([request.target for request in likely_next])
        except OutOfTime:
            break

    tested = {record.target.id for record in records}
    return [
        replace(_finding(task, step, targets, tested), shortcuts_misled=is_distrusted)
        for task, step, is_distrusted in zip(tasks, latest, distrusted, strict=True)
    ]


class _Runs:
    """Turns the search's picks into the tester's requests, and back."""

    def __init__(
        self, tasks: Sequence[Task], targets: Targets, tester: Tester, guesses: Guesses
    ) -> None:
        named = [end for task in tasks for end in (task.ends.good, task.ends.bad)]
        named += [end for task in tasks for end in (task.route.old, task.route.new)]
        self._named = {end.id: end for end in named}  # these keep the names that they were given
        self._target = cache(targets.target)
        self._tester = tester
        self._guesses = guesses
        self._picks: dict[Request, Pick] = {}

    def under_way(self) -> list[Pick]:
        """Cancels any run that an earlier step of the search left behind."""
        foreign = [request for request in self._tester.running if request not in self._picks]
        self._tester.steer([], moot=foreign)
        return [self._picks[request] for request in self._tester.running]

    def start(
        self, step: Continue, symptom: Symptom, tests: Sequence[str], plain: bool
    ) -> list[Request]:
        """Returns the requests that are likeliest to follow."""
        running = self._tester.running
        moot = []
        for pick in step.moot:
            request = next(request for request in running if self._picks[request] == pick)
            running.remove(request)
            moot.append(request)
        only = tuple(tests) if any("::" in test for test in tests) else ()
        wanted = [self._request(pick, symptom, only, plain) for pick in step.picks]
        likely_next = [self._request(pick, symptom, only, plain) for pick in step.ahead]
        self._tester.steer(wanted, moot, likely_next)
        return likely_next

    def _request(self, pick: Pick, symptom: Symptom, only: tuple[str, ...], plain: bool) -> Request:
        target = self._named.get(pick.id) or self._target(pick.id)
        request = replace(
            Request.judged(target, symptom, pick.phase),
            plain=plain or pick.plain,
            only=only,
            seed=symptom.seed or pick.seed or NEW_SEED,
        )
        if pick.phase == "search" and pick.seed == self._guesses.seed:
            request = replace(request, early_differences=self._guesses.early_differences)
        self._picks[request] = pick
        return request


def _is_repeating(step: Continue, running: Sequence[Pick]) -> bool:
    is_narrowed = len(step.likely) == 1
    return is_narrowed and any(pick.phase == "confirm" for pick in (*running, *step.picks))


def _finding(task: Task, step: steps.Step, targets: Targets, tested: set[str]) -> Finding:
    graph = task.question.graph
    positions = {id: graph.position(id) for id in tested if id in graph}
    finding = Finding(task.ends, task.symptom, task.route, "paused", positions=positions)
    match step:
        case Continue():
            return replace(finding, reason=Reason.BUDGET, suspects=step.suspects)
        case NoChange():
            reason = Reason.TOO_NOISY if task.symptom.timed else Reason.SAME_RATE
            finding = replace(finding, outcome="no-difference", reason=reason)
        case Range():
            finding = replace(finding, outcome="range", reason=step.reason, suspects=step.ids)
        case Found():
            culprit = _culprit(step.id, graph, targets)
            finding = replace(finding, outcome="found", culprit=culprit, suspects=(step.id,))
    if finding.culprit or finding.reason is Reason.SKIPPED:
        finding = replace(finding, neighbours=_neighbours(finding.suspects, task))
    return replace(finding, certainty=step.certainty)


def _culprit(id: str, graph: Graph, targets: Targets) -> Culprit:
    parents = graph.parents[id]
    before = tuple(commit for parent in parents for commit in graph.alike(parent))
    return Culprit(targets.target(id), targets.target(parents[0]), graph.alike(id), before)


def _neighbours(suspects: Sequence[str], task: Task) -> tuple[tuple[str, ...], ...]:
    """The good end is left out, since it is like itself."""
    graph = task.question.graph
    if task.route.broke:
        commits = [parent for id in suspects for parent in graph.parents.get(id, ())]
        left_out = set(suspects)
    else:
        commits = [suspects[-1]]
        left_out = set()
    left_out |= {task.ends.good.id, task.route.good.id}
    groups = dict.fromkeys(map(graph.alike, commits))
    return tuple(group for group in groups if left_out.isdisjoint(group))
