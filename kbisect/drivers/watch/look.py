"""One look at a head: which known breakages are gone, and what is new."""

from dataclasses import dataclass, replace

from kbisect.core.answer import Answer, Difference, Ends, Finding, NoDifference
from kbisect.core.comparing import announce
from kbisect.core.culprits import find_culprits
from kbisect.core.ends import compare_ends
from kbisect.core.evidence import request_like, try_like
from kbisect.core.goal import Goal
from kbisect.core.preparation import goal_of
from kbisect.core.suspects import trace_of
from kbisect.drivers.watch.memory import Breakage, Memory
from kbisect.model.errors import OutOfTime
from kbisect.model.observation import Observation
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.session.opening import Session
from kbisect.session.tester import Request
from kbisect.symptoms.base import Symptom


@dataclass(frozen=True)
class Look:
    head: Target
    run: Observation
    gone: list[tuple[Breakage, Answer | None]]  # each with the answer that names its fix
    new: Answer | None  # its findings have suspects, or the time budget ended first
    both_fail: Ends | None  # the last good commit fails too


def run_head(head: Target, session: Session) -> Observation:
    """It is the run that comparing the ends asks for first, so that none is made twice."""
    goal = _goal(session)
    limits = goal.wanted.watching(goal.limits)
    return session.tester.observe([Request(head, limits, "end", trace=True)])[0]


def look_at(head: Target, run: Observation, memory: Memory, session: Session) -> Look:
    assert memory.last_good
    gone = [breakage for breakage in memory.open if _is_gone(breakage, head, run, session)]
    fixes = [(breakage, _find_fix(breakage, head, run, session)) for breakage in gone]
    left = [breakage for breakage in memory.open if breakage not in gone]
    known = [finding.symptom for breakage in left for finding in breakage.findings]
    if _holds_nothing_new(run, known):
        return Look(head, run, fixes, None, None)

    compared = compare_ends(memory.last_good, head, _goal(session), session.tester)
    if isinstance(compared, NoDifference):
        works = compared.reason in (Reason.BOTH_GOOD, Reason.TOO_NOISY, Reason.SWAPPED)
        return Look(head, run, fixes, None, None if works else compared.ends)
    return Look(head, run, fixes, _search(compared, known, session), None)


def _goal(session: Session) -> Goal:
    return replace(goal_of(session).with_fewer_repeats(), trace=True)


def _is_gone(breakage: Breakage, head: Target, run: Observation, session: Session) -> bool:
    for finding in breakage.findings:
        symptom = finding.symptom
        if symptom.test and run.tests and not run.failed and symptom.test not in run.tests:
            continue  # the user has removed that test
        verdict = symptom.verdict_on(run)
        if verdict is None or (verdict == "good" and finding.certainty.flaky):
            request = request_like(finding, head)
            verdict = try_like(finding, [request], session.tester)[0].verdict.value
        if verdict != "good":
            return False
    return True


def _holds_nothing_new(run: Observation, known: list[Symptom]) -> bool:
    """Whether this one run says so, with no need for the last good commit."""
    if not run.tests:
        return bool(known) and all(symptom.verdict_on(run) == "bad" for symptom in known)
    failing = {id for id, test in run.tests.items() if test.outcome in ("failed", "crashed")}
    is_explained = bool(failing) or not run.failed
    return is_explained and failing <= {symptom.test for symptom in known}


def _search(difference: Difference, known: list[Symptom], session: Session) -> Answer | None:
    """Nobody wants to be woken for a reworded warning, unless they asked for that."""
    if session.wanted.any_failure and not difference.weight.is_result:
        return None
    known_tests = {symptom.test for symptom in known if symptom.test}
    symptoms = tuple(symptom for symptom in difference.symptoms if symptom.test not in known_tests)
    if not symptoms:
        return None
    difference = replace(difference, symptoms=symptoms)
    announce(difference, session.notes)
    answer = _narrowed(difference, session)
    # A test that fails now and then at every commit has no culprit.
    real = tuple(finding for finding in answer.findings if finding.suspects)
    return replace(answer, findings=real) if real else None


def _find_fix(
    breakage: Breakage, head: Target, run: Observation, session: Session
) -> Answer | None:
    """None if no commit did it: the user has changed something, or the branch was rewritten."""
    finding: Finding = breakage.findings[0]
    last_seen = breakage.last_seen
    repository = session.catalog.repository
    assert repository
    if last_seen.id == head.id or not repository.has(last_seen.id):
        return None
    if not session.catalog.precedes(last_seen, head):
        return None
    (before,) = session.tester.observe([Request.judged(last_seen, finding.symptom, "end")])
    if finding.symptom.verdict_on(before) != "bad" and not finding.certainty.flaky:
        return None
    answer = _narrowed(Difference(Ends(head, last_seen, run, before), (finding.symptom,)), session)
    if answer.is_paused:
        raise OutOfTime
    return answer if answer.found else None


def _narrowed(difference: Difference, session: Session) -> Answer:
    trace = trace_of(difference, session.tester.records())
    goal = _goal(session)
    findings = find_culprits(
        difference, trace, goal, session.catalog, session.tester, session.notes
    )
    return Answer(difference, tuple(findings), trace)
