"""Runs the two ends, and learns from them what the symptom is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kbisect.core.answer import Alike, Compared, Differ, Ends, Unusable
from kbisect.core.samples import find_differences, measure
from kbisect.history.refs import as_version
from kbisect.model.observation import Limits, Observation
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.search import policy
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import bounds, startup, table
from kbisect.symptoms.base import BadIf, Lacks, Symptom
from kbisect.symptoms.chance import Hints, Signs
from kbisect.symptoms.kinds.error import own_failure
from kbisect.symptoms.kinds.tests import broken_tests

MOST_TESTS = 50


@dataclass(frozen=True)
class Brief:
    """What to look for, and within which limits."""

    wanted: BadIf
    limits: Limits
    hints: Hints = field(default=Hints())
    trace: bool = False  # learn which code the ends run, to weigh the commits by it
    plain: bool = False  # the ends take no shortcut
    stake: float = policy.MISSED_BUG  # none for a version that is only tried on the way
    exchanged: str = ""  # the command for this search with its ends the other way round
    fits_bad_end: bool = False  # its crash on a package that has moved on is no symptom yet

    def on_the_way(self) -> "Brief":
        """For a version that the user did not name."""
        return replace(self, stake=0, fits_bad_end=False)

    def tries(self, ends: Ends, stake: float = 0) -> int:
        """How many runs of a version must pass, by what is known after these."""
        signs = Signs(self.hints)
        signs.add(ends.good.id, ends.good_run)
        signs.add(ends.bad.id, ends.bad_run)
        return policy.tries(signs.prior.chance, ends.seconds, stake)


class _Attempts:
    """Gives the latest attempt at each end. The second is plain, and each has a new seed."""

    def __init__(self, brief: Brief, tester: Tester) -> None:
        self._brief, self._tester = brief, tester
        self.repeats: Counter[Target] = Counter()

    def requests(self, end: Target, limits: Limits, supply: bool = False) -> list[Request]:
        brief = self._brief
        timed = brief.wanted.timed and not brief.trace
        usual = Request(end, "end", limits, plain=brief.plain, timed=timed, supply=supply)
        first, second = replace(usual, trace=brief.trace), replace(usual, plain=True)
        return [first, second, *[usual] * self.repeats[end]][: 1 + self.repeats[end]]

    def latest(self, requests: list[Request], likely_next: Sequence[Request] = ()) -> Observation:
        return self._tester.observe(requests, likely_next)[-1]

    def both(self, good: Target, bad: Target) -> Ends:
        at_bad, at_good = (self.requests(end, self._brief.limits) for end in (bad, good))
        runs = self._tester.observe(at_bad + at_good)
        return Ends(good, bad, runs[-1], runs[len(at_bad) - 1])


def compare_ends(good: Target, bad: Target, brief: Brief, tester: Tester) -> Compared:
    """An end that did not do as the user said is tried again, as often as the policy asks."""
    attempts = _Attempts(brief, tester)
    while True:
        compared = _compare_once(good, bad, brief, attempts, tester)
        if brief.fits_bad_end and may_be_unfit(compared.ends):
            return Unusable(compared.ends, Reason.SKIPPED)
        end, tries = _in_doubt(compared, brief)
        if attempts.repeats[end] + 1 >= tries:
            break
        attempts.repeats[end] += 1
    if not isinstance(compared, Differ):
        return compared
    timeout = bounds.last_resort_timeout(compared.ends.good_run, compared.ends.bad_run)
    first, *more = (
        replace(each, limits=replace(each.limits, timeout=each.limits.timeout or timeout))
        for each in compared.symptoms
    )
    return replace(compared, symptom=first, more=tuple(more))


def may_be_unfit(ends: Ends) -> bool:
    """Whether the bad end may fail only because a package of the user's is newer than it."""
    good, bad = ends.good_run, ends.bad_run
    if not startup.moved_on(bad) or _is_beside_the_point(bad, good):
        return False
    good_version, bad_version = as_version(good.version), as_version(bad.version)
    is_newer = good_version and bad_version and bad_version > good_version
    return bool(startup.unfit_backend(bad)) or not is_newer


def _in_doubt(compared: Compared, brief: Brief) -> tuple[Target, int]:
    """The end whose run may have been luck or a shortcut's doing, and how many it should have."""
    ends, wanted = compared.ends, brief.wanted
    if isinstance(compared, Differ):
        return ends.bad, brief.tries(ends) if ends.only_good_fails else 1
    if wanted.by_person or wanted.quantity or compared.reason is Reason.SKIPPED:
        return ends.bad, 1
    if startup.moved_on(ends.good_run) or startup.missing_module(ends.good_run):
        return ends.bad, 1  # luck has no part in that
    if compared.reason is Reason.BOTH_BAD and not ends.bad_run.tests:
        end, run, stake = ends.good, ends.good_run, 0.0
    else:
        end, run, stake = ends.bad, ends.bad_run, brief.stake
    differ_otherwise = compared.reason is Reason.BOTH_GOOD and table.hints(ends.good_run, run)
    if differ_otherwise and not wanted.any_output:
        return end, brief.tries(ends)
    return end, max(brief.tries(ends, stake), 2 if brief.stake and not run.plain else 1)


def _compare_once(
    good: Target, bad: Target, brief: Brief, attempts: _Attempts, tester: Tester
) -> Compared:
    wanted, limits = brief.wanted, brief.limits
    if wanted.by_person:
        return _asked(attempts.both(good, bad), brief)
    if wanted.quantity:
        return measure(attempts.both(good, bad), wanted.quantity, limits, tester)
    if wanted.any_output and not wanted.any_failure:
        compared = _judged(attempts.both(good, bad), None)
        if isinstance(compared, Alike):
            return find_differences(compared.ends, limits, tester) or compared
        return compared
    compared = _watched(good, bad, brief, attempts)
    return _anything_else(compared, brief, tester) if wanted.any_failure else compared


def _anything_else(compared: Compared, brief: Brief, tester: Tester) -> Compared:
    """What counts without `--bad-if`, beside a NaN, a hang and the bad end's failure."""
    ends = compared.ends
    good, bad = ends.good_run, ends.bad_run
    # A script that catches the error, or a run of tests, goes on although a package does not fit.
    went_on = not good.failed or (good.tests and bad.tests)
    if went_on and startup.moved_on(good) and not _is_beside_the_point(good, bad):
        return Unusable(ends, Reason.SKIPPED)
    if good.tests and bad.tests:
        limits = replace(brief.limits, timeout=bad.limits.timeout)
        if broken := broken_tests(good, bad, limits):
            unsearched = tuple(symptom.description for symptom in broken[MOST_TESTS:])
            return Differ(ends, broken[0], more=tuple(broken[1:MOST_TESTS]), unsearched=unsearched)
        if good.failed and bad.failed:
            return Alike(ends, Reason.BOTH_BAD)
        return compared
    if isinstance(compared, Differ):
        return compared
    if compared.reason is Reason.BOTH_GOOD:
        return find_differences(ends, brief.limits, tester) or compared
    raised = own_failure(good, bad, brief.limits) if compared.reason is Reason.SWAPPED else None
    if raised and not startup.could_not_start(good):
        description = f"only the good version fails, with {raised.description}"
        return Differ(ends, Lacks.of(raised, description))
    return compared


def _is_beside_the_point(good: Observation, bad: Observation) -> bool:
    """A script may go on after the same complaint about a package at both ends."""
    return not startup.unfit_backend(good) and startup.moved_on(good) == startup.moved_on(bad)


def _asked(ends: Ends, brief: Brief) -> Compared:
    symptom = brief.wanted.derive(ends.good_run, ends.bad_run, brief.limits)
    match ends.good_run.answer, ends.bad_run.answer:
        case "good", "bad" if symptom:
            return Differ(ends, symptom)
        case "good", "good":
            return Alike(ends, Reason.BOTH_GOOD, symptom)
        case "bad", "bad":
            return Alike(ends, Reason.BOTH_BAD, symptom)
        case "bad", "good":
            return Unusable(ends, Reason.SWAPPED, symptom)
    return Unusable(ends, Reason.SKIPPED, symptom)


def _watched(good: Target, bad: Target, brief: Brief, attempts: _Attempts) -> Compared:
    """The bad end runs until it shows the symptom, and the good end some way past that point."""
    wanted, limits = brief.wanted, brief.limits
    always_nan: set[str] = set()
    needs_timeout = wanted.needs_timeout
    while True:
        if needs_timeout and not limits.timeout:
            good_run = attempts.latest(attempts.requests(good, limits)[:1])
            limits = replace(limits, timeout=bounds.hang_timeout(good_run))
        watching = wanted.watching(limits, always_nan)
        unstopped = replace(watching, nan=None, stall=None)
        likely_next = attempts.requests(good, unstopped, supply=True)[:1]
        bad_run = attempts.latest(attempts.requests(bad, watching), likely_next)
        if needs_timeout := bad_run.stopped == "stall":
            continue
        bounded = bounds.step_limit(unstopped, bad_run)
        good_run = attempts.latest(attempts.requests(good, bounded, supply=True))
        symptom = wanted.derive(good_run, bad_run, bounded)
        shared = bad_run.nonfinite.keys() & good_run.nonfinite.keys()
        # The bad end was stopped at a NaN that the good end has too.
        stopped_in_vain = watching.nan and bad_run.stopped == "symptom" and not symptom
        if not (stopped_in_vain and shared - always_nan and "loss" not in shared):
            return _judged(Ends(good, bad, good_run, bad_run), symptom)
        always_nan |= good_run.nonfinite.keys() - {"loss"}


def _judged(ends: Ends, symptom: Symptom | None) -> Compared:
    def troubled(run: Observation) -> bool:
        return run.failed or run.stopped in ("timeout", "symptom") or "loss" in run.nonfinite

    if ends.good_run.untestable or ends.bad_run.untestable:
        return Unusable(ends, Reason.SKIPPED, symptom)
    if symptom is None:
        good, bad = troubled(ends.good_run), troubled(ends.bad_run)
        if good == bad:
            return Alike(ends, Reason.BOTH_BAD if bad else Reason.BOTH_GOOD)
        return Unusable(ends, Reason.SWAPPED if good else Reason.ANOTHER_SYMPTOM)
    verdict = symptom.judge(ends.good_run)
    if verdict and verdict.value == "good":
        return Differ(ends, symptom)
    return Alike(ends, Reason.BOTH_BAD, symptom)
