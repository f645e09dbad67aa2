"""Decides which stretch of history to search, and in which direction."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Difference, Ends, Finding, Route
from kbisect.core.claims import Judged
from kbisect.core.evidence import try_each
from kbisect.core.goal import Goal
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Judgement
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.projects.base import Rewrite
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import startup
from kbisect.symptoms.base import Symptom


def choose_route(
    difference: Difference, goal: Goal, catalog: Catalog, tester: Tester, emit: Emit
) -> Route | Finding:
    """For its main symptom. A finding says why there is nothing to search."""
    ends = difference.ends
    good = ends.good
    bad = difference.nearer_bad or ends.bad
    if catalog.rewrite and _lie_across(catalog.rewrite, ends):
        side = _side_of_rewrite(difference, catalog.rewrite, goal, catalog, tester)
        if isinstance(side, Finding):
            return side
        good = side.good
        bad = side.bad
    if catalog.precedes(good, bad):
        return Route(good, bad, broke=True)
    if catalog.precedes(bad, good):
        return Route(bad, good, broke=False)

    base = catalog.merge_base(good, bad)
    said = "The two versions are on different branches of the history."
    emit(Notice(f"{said} Testing {base.name}, the last commit that they share."))
    (at_base,) = _tried([base], ends, difference.symptom, goal, tester)
    if at_base.is_bad:
        return Route(base, good, broke=False)
    route = Route(base, bad, broke=True)
    if at_base.is_good:
        return route
    return Finding(ends, difference.symptom, route, "inconclusive", Reason.MERGE_BASE)


def _tried(
    targets: Sequence[Target], ends: Ends, symptom: Symptom, goal: Goal, tester: Tester
) -> list[Judged]:
    requests = [Request.judged(target, symptom, "end") for target in targets]
    seeded = [replace(request, seed=ends.bad_run.seed) for request in requests]
    return try_each(seeded, goal.tries(ends), tester)


def _lie_across(rewrite: Rewrite, ends: Ends) -> bool:
    older, newer = sorted([ends.good_run.version, ends.bad_run.version])
    return rewrite.lies_between(older, newer)


def _side_of_rewrite(
    difference: Difference, rewrite: Rewrite, goal: Goal, catalog: Catalog, tester: Tester
) -> Route | Finding:
    """Its commits cannot be imported, so only the releases around it are tried."""
    ends = difference.ends
    bad = difference.nearer_bad or ends.bad
    broke = ends.good_run.version < ends.bad_run.version
    whole = Route(ends.good, bad, broke) if broke else Route(bad, ends.good, broke)
    old_verdict, new_verdict = ("good", "bad") if broke else ("bad", "good")

    last = catalog.named(str(rewrite.last))
    first = catalog.named(str(rewrite.first))
    at_last, at_first = _tried([last, first], ends, difference.symptom, goal, tester)
    before = "bad" if at_last.verdict.otherwise else at_last.verdict.value
    after = _verdict_after_rewrite(at_first)
    if after == old_verdict:
        return replace(whole, old=first)
    if before == new_verdict:
        return replace(whole, new=last)

    route = Route(last, first, broke)
    if (before, after) != (old_verdict, new_verdict):
        return Finding(ends, difference.symptom, route, "inconclusive", Reason.SKIPPED)
    commits = catalog.repository.between(last.id, first.id) if catalog.repository else {}
    finding = Finding(ends, difference.symptom, route, "range", Reason.REWRITE)
    return replace(finding, suspects=tuple(commits), after_rewrite=at_first.run)


def _verdict_after_rewrite(judged: Judged) -> Judgement:
    """A script with several habits of the old version may fail at another one first."""
    fails = judged.run.failed and not startup.could_not_start(judged.run)
    if judged.verdict.otherwise or (fails and judged.verdict.value == "skip"):
        return "bad"
    return judged.verdict.value
