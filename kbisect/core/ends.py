"""Runs the two ends, and learns from them what the symptom is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Compared, Difference, Ends, NoDifference
from kbisect.core.goal import Goal
from kbisect.core.samples import find_differences, measure
from kbisect.history.refs import as_version
from kbisect.model.observation import Limits, Observation
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import bounds, startup, table
from kbisect.symptoms.base import Lacks, Symptom
from kbisect.symptoms.kinds.error import own_failure
from kbisect.symptoms.kinds.tests import broken_tests
from kbisect.symptoms.quantity import Quantity

MOST_TESTS = 50


def compare_ends(good: Target, bad: Target, goal: Goal, tester: Tester) -> Compared:
    """An end that did not do as the user said is tried again, as often as the policy asks."""
    runs = _EndRuns(good, bad, goal, tester)
    while True:
        compared = _compare_once(runs, goal, tester)
        if goal.may_downgrade and may_be_mismatched(compared.ends):
            return NoDifference(compared.ends, Reason.SKIPPED)
        doubted = good if _doubts_good_end(compared) else bad
        if runs.repeats[doubted] + 1 >= _runs_needed(compared, goal):
            break
        runs.repeats[doubted] += 1
    if isinstance(compared, NoDifference):
        return compared
    timeout = bounds.last_resort_timeout(compared.ends.good_run, compared.ends.bad_run)
    symptoms = tuple(_with_timeout(symptom, timeout) for symptom in compared.symptoms)
    return replace(compared, symptoms=symptoms)


def may_be_mismatched(ends: Ends) -> bool:
    """Whether the bad end may fail only because a package of the user's is newer than it."""
    if not startup.mismatched_module(ends.bad_run) or _both_complain_alike(
        ends.bad_run, ends.good_run
    ):
        return False
    good_version = as_version(ends.good_run.version)
    bad_version = as_version(ends.bad_run.version)
    is_newer = good_version and bad_version and bad_version > good_version
    return bool(startup.mismatched_backend(ends.bad_run)) or not is_newer


class _EndRuns:
    """Gives the latest attempt at each end. The second is plain, and each has a new seed."""

    def __init__(self, good: Target, bad: Target, goal: Goal, tester: Tester) -> None:
        self.good = good
        self.bad = bad
        self.repeats: Counter[Target] = Counter()
        self._goal = goal
        self._tester = tester

    def requests(self, end: Target, limits: Limits, supply: bool = False) -> list[Request]:
        """One for each attempt so far."""
        goal = self._goal
        timed = goal.wanted.timed and not goal.trace
        usual = Request(end, limits, "end", plain=goal.plain, timed=timed, supply=supply)
        attempts = [replace(usual, trace=goal.trace), replace(usual, plain=True)]
        attempts += [usual] * self.repeats[end]
        return attempts[: 1 + self.repeats[end]]

    def latest(self, requests: list[Request], likely_next: Sequence[Request] = ()) -> Observation:
        return self._tester.observe(requests, likely_next)[-1]

    def of_both(self) -> Ends:
        at_bad = self.requests(self.bad, self._goal.limits)
        at_good = self.requests(self.good, self._goal.limits)
        runs = self._tester.observe(at_bad + at_good)
        return Ends(self.good, self.bad, good_run=runs[-1], bad_run=runs[len(at_bad) - 1])


def _with_timeout(symptom: Symptom, timeout: float) -> Symptom:
    if symptom.limits.timeout:
        return symptom
    return replace(symptom, limits=replace(symptom.limits, timeout=timeout))


def _doubts_good_end(compared: Compared) -> bool:
    if isinstance(compared, Difference):
        return False
    return compared.reason is Reason.BOTH_BAD and not compared.ends.bad_run.tests


def _runs_needed(compared: Compared, goal: Goal) -> int:
    """Of the end whose run may have been luck, or a shortcut's doing."""
    ends = compared.ends
    wanted = goal.wanted
    if isinstance(compared, Difference):
        return goal.tries(ends) if ends.only_good_fails else 1
    if wanted.by_person or isinstance(wanted, Quantity) or compared.reason is Reason.SKIPPED:
        return 1
    if startup.mismatched_module(ends.good_run) or startup.missing_module(ends.good_run):
        return 1  # luck has no part in that
    both_pass = compared.reason is Reason.BOTH_GOOD
    if both_pass and not wanted.any_output and table.hints(ends.good_run, ends.bad_run):
        return goal.tries(ends)  # the user probably means one of the other differences

    if _doubts_good_end(compared):
        run = ends.good_run
        tries = goal.tries(ends)
    else:
        run = ends.bad_run
        tries = goal.tries(ends, goal.cost_of_missing)
    needs_plain_run = goal.cost_of_missing and not run.plain
    return max(tries, 2 if needs_plain_run else 1)


def _compare_once(runs: _EndRuns, goal: Goal, tester: Tester) -> Compared:
    wanted = goal.wanted
    if wanted.by_person:
        return _as_answered(runs.of_both(), goal)
    if isinstance(wanted, Quantity):
        return measure(runs.of_both(), wanted, goal.limits, tester)
    if wanted.any_failure:
        return _with_whatever_differs(_watch_for_symptom(runs, goal), goal, tester)
    if not wanted.any_output:
        return _watch_for_symptom(runs, goal)
    compared = _judged(runs.of_both(), None)
    if isinstance(compared, NoDifference) and compared.outcome == "no-difference":
        return find_differences(compared.ends, goal.limits, tester) or compared
    return compared


def _with_whatever_differs(compared: Compared, goal: Goal, tester: Tester) -> Compared:
    """What counts without `--bad-if`, beside a NaN, a hang and the bad end's failure."""
    ends = compared.ends
    good = ends.good_run
    bad = ends.bad_run
    ran_tests = bool(good.tests and bad.tests)
    # A script that catches the error, or a run of tests, goes on although a package does not fit.
    went_on = ran_tests or not good.failed
    if went_on and startup.mismatched_module(good) and not _both_complain_alike(good, bad):
        return NoDifference(ends, Reason.SKIPPED)
    if ran_tests:
        return _by_tests(ends, goal.limits) or compared
    if isinstance(compared, Difference):
        return compared
    if compared.reason is Reason.BOTH_GOOD:
        return find_differences(ends, goal.limits, tester) or compared
    if compared.reason is Reason.SWAPPED and not startup.could_not_start(good):
        return _by_missing_failure(ends, goal.limits) or compared
    return compared


def _by_tests(ends: Ends, limits: Limits) -> Compared | None:
    limits = replace(limits, timeout=ends.bad_run.limits.timeout)
    broken = broken_tests(ends.good_run, ends.bad_run, limits)
    if broken:
        unsearched = tuple(symptom.description for symptom in broken[MOST_TESTS:])
        return Difference(ends, tuple(broken[:MOST_TESTS]), unsearched)
    if ends.good_run.failed and ends.bad_run.failed:
        return NoDifference(ends, Reason.BOTH_BAD)
    return None


def _by_missing_failure(ends: Ends, limits: Limits) -> Difference | None:
    failure = own_failure(ends.good_run, ends.bad_run, limits)
    if failure is None:
        return None
    description = f"only the good version fails, with {failure.description}"
    return Difference(ends, (Lacks.of(failure, description),))


def _both_complain_alike(run: Observation, other: Observation) -> bool:
    """A script may go on after the same complaint about a package at both ends."""
    return not startup.mismatched_backend(run) and startup.mismatched_module(
        run
    ) == startup.mismatched_module(other)


def _as_answered(ends: Ends, goal: Goal) -> Compared:
    symptom = goal.wanted.derive(ends.good_run, ends.bad_run, goal.limits)
    match ends.good_run.answer, ends.bad_run.answer:
        case "good", "bad" if symptom:
            return Difference(ends, (symptom,))
        case "good", "good":
            return NoDifference(ends, Reason.BOTH_GOOD, symptom)
        case "bad", "bad":
            return NoDifference(ends, Reason.BOTH_BAD, symptom)
        case "bad", "good":
            return NoDifference(ends, Reason.SWAPPED, symptom)
    return NoDifference(ends, Reason.SKIPPED, symptom)


def _watch_for_symptom(runs: _EndRuns, goal: Goal) -> Compared:
    """The bad end runs until it shows the symptom, and the good end some way past that point."""
    wanted = goal.wanted
    limits = goal.limits
    always_nan: set[str] = set()
    needs_timeout = wanted.needs_timeout
    while True:
        if needs_timeout and not limits.timeout:
            good_run = runs.latest(runs.requests(runs.good, limits)[:1])
            limits = replace(limits, timeout=bounds.hang_timeout(good_run))

        watching = wanted.watching(limits, always_nan)
        for_good_end = replace(watching, nan=None, stall=None)
        likely_next = runs.requests(runs.good, for_good_end, supply=True)[:1]
        bad_run = runs.latest(runs.requests(runs.bad, watching), likely_next)
        needs_timeout = bad_run.stopped == "stall"
        if needs_timeout:
            continue

        for_good_end = bounds.step_limit(for_good_end, bad_run)
        good_run = runs.latest(runs.requests(runs.good, for_good_end, supply=True))
        symptom = wanted.derive(good_run, bad_run, for_good_end)

        # If the bad end was stopped at a NaN that the good end has too, it must run on past that.
        stopped_in_vain = watching.nan and bad_run.stopped == "symptom" and not symptom
        nan_at_both = bad_run.nonfinite.keys() & good_run.nonfinite.keys()
        if not (stopped_in_vain and nan_at_both - always_nan and "loss" not in nan_at_both):
            return _judged(Ends(runs.good, runs.bad, good_run, bad_run), symptom)
        always_nan |= good_run.nonfinite.keys() - {"loss"}


def _judged(ends: Ends, symptom: Symptom | None) -> Compared:
    if ends.good_run.untestable or ends.bad_run.untestable:
        return NoDifference(ends, Reason.SKIPPED, symptom)
    if symptom and symptom.verdict_on(ends.good_run) == "good":
        return Difference(ends, (symptom,))
    if symptom:
        return NoDifference(ends, Reason.BOTH_BAD, symptom)
    reasons = {
        (False, False): Reason.BOTH_GOOD,
        (True, True): Reason.BOTH_BAD,
        (True, False): Reason.SWAPPED,
        (False, True): Reason.ANOTHER_SYMPTOM,
    }
    return NoDifference(ends, reasons[_went_wrong(ends.good_run), _went_wrong(ends.bad_run)])


def _went_wrong(run: Observation) -> bool:
    return run.failed or run.stopped in ("timeout", "symptom") or "loss" in run.nonfinite
