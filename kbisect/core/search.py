"""A whole search, on one page.

Every run is asked of the tester, which answers from the journal where it can. So to resume a
search is to call this again.
"""

from dataclasses import replace

from kbisect.core.answer import Answer, Finding, NoDifference
from kbisect.core.comparing import find_difference
from kbisect.core.culprits import find_culprits
from kbisect.core.goal import Goal
from kbisect.core.suspects import trace_of
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit
from kbisect.model.target import Target
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Tester


def search(
    good: Target | None, bad: Target, goal: Goal, catalog: Catalog, tester: Tester, emit: Emit
) -> Answer:
    """Finds where the probe's behaviour changed. Without `good`, it looks for a good release."""
    try:
        difference = find_difference(good, bad, goal, catalog, tester, emit)
    except OutOfTime:
        return Answer()
    if isinstance(difference, NoDifference):
        return Answer(difference)

    trace = trace_of(difference, tester.records())
    try:
        findings = find_culprits(difference, trace, goal, catalog, tester, emit)
    except OutOfTime:
        return Answer(difference)

    if _only_shortcuts_showed_it(findings[0]) and not goal.plain:
        plain_goal = replace(goal, trace=False, plain=True)
        return search(good, bad, plain_goal, catalog, tester, emit)
    return Answer(difference, tuple(findings), trace)


def _only_shortcuts_showed_it(finding: Finding) -> bool:
    """Whether plain runs, once they alone counted, found no culprit for the symptom.

    The symptom came from runs of the ends that took shortcuts, so it may not be real.
    """
    return finding.shortcuts_misled and finding.outcome in ("no-difference", "range")
