"""Finds one cause after another, until the pinned environment behaves as the good one."""

from dataclasses import dataclass, field, replace

from kbisect.core.answer import Difference
from kbisect.core.claims import Judged, Pin
from kbisect.core.ends import compare_ends
from kbisect.core.evidence import works
from kbisect.core.goal import Goal
from kbisect.drivers.environments.one_cause import Cause, find_cause, smallest_pin
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit, Notice
from kbisect.session.mixes import Mixes
from kbisect.session.tester import Tester
from kbisect.symptoms import startup
from kbisect.symptoms.kinds.automatic import IfAnything

_MOST_CAUSES = 8


@dataclass
class Mended:
    """The causes so far. The first may be unfinished."""

    causes: list[Cause] = field(default_factory=list)
    pin: Pin | None = None
    unmended: Judged | None = None  # what the last pin did, if it was not enough
    is_paused: bool = False


def mend(difference: Difference, goal: Goal, mixes: Mixes, tester: Tester, emit: Emit) -> Mended:
    mended = Mended()
    try:
        _add_causes(mended, difference, goal, mixes, tester, emit)
    except OutOfTime:
        if not mended.causes:
            raise
        mended.is_paused = True
    return mended


def _add_causes(
    mended: Mended, difference: Difference, goal: Goal, mixes: Mixes, tester: Tester, emit: Emit
) -> None:
    good_run = difference.ends.good_run
    while len(mended.causes) < _MOST_CAUSES:
        cause = find_cause(difference, goal, mixes, tester, emit)
        mended.is_paused = cause.finding.outcome == "paused"
        if cause.at_fault or not mended.causes:
            mended.causes.append(cause)
        tried = smallest_pin(cause, mixes, tester) if cause.at_fault else None
        if tried is None:
            return
        mended.unmended = tried.judged
        mixes = mixes.pinning(tried.versions)
        passed = tried.judged.is_good and works(tried.judged.run, good_run)
        further = _next_difference(tried.judged, passed, goal, mixes, tester)
        if further is None:
            if passed:
                mended.pin = Pin(tuple(sorted(mixes.pinned.items())), tried.judged.run)
            return
        emit(Notice(f"With that pinned, it still differs: {further.symptom.description}"))
        difference = further


def _next_difference(
    pinned: Judged, passed: bool, goal: Goal, mixes: Mixes, tester: Tester
) -> Difference | None:
    """A mix that cannot be put together, or lacks a module, shows no cause."""
    run = pinned.run
    if run.untestable or startup.missing_module(run) or not mixes.suspects():
        return None
    if passed and not goal.wanted.any_failure:
        return None
    wanted = IfAnything() if run.failed and not pinned.is_bad else goal.wanted
    compared = compare_ends(
        mixes.good, mixes.bad, replace(goal.with_fewer_repeats(), wanted=wanted), tester
    )
    if isinstance(compared, Difference) and (compared.weight.is_result or not passed):
        return compared
    return None
