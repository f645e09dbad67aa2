"""Runs the two ends, and learns from them what the symptom is."""

from dataclasses import dataclass, replace
from statistics import median

from kbisect.model.observation import SKIP_STATUS, Limits, Observation
from kbisect.model.target import Target
from kbisect.search.flaky import PATIENCE
from kbisect.symptoms import choosing, failures
from kbisect.symptoms.kinds import Asked, Hang, Number, Symptom
from kbisect.symptoms.numbers import Quantity
from kbisect.workflow.bench import Bench
from kbisect.workflow.lab import Request

# With no output for this long, the bad end may be stuck, and the good end is asked for a limit.
STALL_SECONDS = 60.0
# After shortcuts were discarded, the bad end has failed before, so one pass proves little.
_PATIENCE_ONCE_COLD = 5


@dataclass(frozen=True)
class Ends:
    good: Target
    bad: Target
    good_run: Observation
    bad_run: Observation
    symptom: Symptom | None = None  # as the bad end shows it
    reason: str | None = None  # why there is nothing to search
    measured: str = ""


def compare(bench: Bench, good: Target, bad: Target) -> Ends:
    bench.lab.judge_by(None)
    bench.lab.prepare([bad, good])
    if bench.options.ask:
        ends = _asked(bench, good, bad)
    elif quantity := Quantity.of(bench.options.symptom):
        ends = _measured(bench, good, bad, quantity)
    else:
        ends = _observed(bench, good, bad)
    if ends.symptom and not ends.reason and ends.symptom.limits.timeout is None:
        # Without any limit, one commit that hangs would hold the search for ever.
        timeout = round(10 * max(ends.good_run.seconds, ends.bad_run.seconds) + 300)
        limits = replace(ends.symptom.limits, timeout=timeout)
        ends = replace(ends, symptom=replace(ends.symptom, limits=limits))
    bench.lab.judge_by(ends.symptom)
    return ends


def _request(bench: Bench, target: Target, limits: Limits) -> Request:
    """The ends are traced, to learn which commits changed code that runs."""
    if bench.lab.journal.cold or bench.repository is None:
        return bench.request(target, "end", limits)
    return Request(target, "end", limits, trace=True)


def _run(bench: Bench, request: Request, nth: int = 1) -> Observation:
    return bench.lab.gather([request] * nth)[-1].run


def _unusable(run: Observation) -> bool:
    return bool(run.build_error) or run.exit_code == SKIP_STATUS


def _asked(bench: Bench, good: Target, bad: Target) -> Ends:
    bench.lab.collect_answers()
    requests = [_request(bench, end, bench.limits) for end in (bad, good)]
    bad_run, good_run = (record.run for record in bench.lab.gather(requests))
    symptom = Asked(description="whatever you judged to be bad", limits=bench.limits)
    reasons = {("good", "bad"): None, ("good", "good"): "both-good", ("bad", "bad"): "both-bad"}
    reasons["bad", "good"] = "swapped"
    reason = reasons.get((good_run.answer or "", bad_run.answer or ""), "skipped")
    return Ends(good, bad, good_run, bad_run, symptom, reason)


def _observed(bench: Bench, good: Target, bad: Target) -> Ends:
    bad_if, flaky, cold = bench.options.symptom, bench.options.flaky, bench.lab.journal.cold
    patience = PATIENCE if flaky else _PATIENCE_ONCE_COLD if cold else 1
    always_nan: set[str] = set()
    limits, attempt = bench.limits, 1
    if bad_if.kind == "hang":
        limits = _with_time_limit(bench, good, limits)
    while True:
        watching = choosing.watching(bad_if, limits, always_nan)
        if bad_if.kind == "auto" and limits.timeout is None:
            watching = replace(watching, stall=STALL_SECONDS)
        bad_run, good_run, bounded = _pair(bench, good, bad, watching, limits, attempt)
        if good_run is None:
            limits = _with_time_limit(bench, good, limits)
            continue
        symptom = choosing.showing(bad_if, bad_run, good_run, bounded)
        shared = bad_run.nonfinite.keys() & good_run.nonfinite.keys()
        stopped_in_vain = watching.nan and bad_run.stopped == "symptom" and not symptom
        if stopped_in_vain and shared - always_nan and "loss" not in shared:
            always_nan |= good_run.nonfinite.keys() - {"loss"}
        elif symptom or attempt >= patience or _unusable(bad_run) or stopped_in_vain:
            break
        else:
            attempt += 1
    if flaky and stopped_in_vain:  # the good end may have been unlucky too
        symptom = choosing.showing(bad_if, bad_run, Observation(), bounded)
    return Ends(good, bad, good_run, bad_run, symptom, _reason(symptom, good_run, bad_run, flaky))


def _pair(
    bench: Bench, good: Target, bad: Target, watching: Limits, limits: Limits, attempt: int
) -> tuple[Observation, Observation | None, Limits]:
    """The bad end, then the good end within the step limit that follows. None after a stall."""
    lab, limits = bench.lab, replace(watching, nan=None, stall=None, timeout=limits.timeout)
    early = _request(bench, good, limits)
    if lab.runner.slots > 1 and not any(early.target == r.target for r in lab.journal.counting()):
        lab.start(early)
    bad_run = _run(bench, _request(bench, bad, watching), attempt)
    bounded = choosing.step_limit(limits, bad_run)
    if early in lab.running and (bounded != limits or bad_run.stopped == "stall"):
        lab.wait(0.3 + bad_run.seconds / 4)
        if early in lab.running:
            lab.cancel(early)
    if bad_run.stopped == "stall":
        return bad_run, None, bounded
    return bad_run, _run(bench, _request(bench, good, bounded)), bounded


def _with_time_limit(bench: Bench, good: Target, limits: Limits) -> Limits:
    if limits.timeout:
        return limits
    good_run = _run(bench, _request(bench, good, limits))
    return replace(limits, timeout=choosing.hang_timeout(good_run))


def _reason(
    symptom: Symptom | None, good: Observation, bad: Observation, flaky: bool
) -> str | None:
    def troubled(run: Observation) -> bool:
        return run.failed or run.stopped in ("timeout", "symptom") or "loss" in run.nonfinite

    if _unusable(good) or _unusable(bad):
        return "skipped"
    if symptom is None:
        if troubled(good):
            return "both-bad" if troubled(bad) else "swapped"
        return "another-symptom" if troubled(bad) else "both-good"
    verdict = symptom.judge(good)
    if verdict and (verdict.value == "good" or (flaky and verdict.value == "bad")):
        return "both-bad" if isinstance(symptom, Hang) and good.failed else None
    return "both-bad"


def _measured(bench: Bench, good: Target, bad: Target, quantity: Quantity) -> Ends:
    lab, limits = bench.lab, bench.limits
    # These also fill the caches of bytecode and of the disk before anything is timed.
    first = [_request(bench, end, limits) for end in (bad, good)]
    bad_run, good_run = (record.run for record in lab.gather(first))
    lab.finish_building()
    ends = Ends(good, bad, good_run, bad_run)
    if _unusable(good_run) or _unusable(bad_run):
        return replace(ends, reason="skipped")
    if quantity.costly and (good_run.failed or bad_run.failed or good_run.stopped == "timeout"):
        return replace(
            ends,
            reason="both-bad" if failures.same_failure(good_run, bad_run) else "another-symptom",
        )

    values: dict[Target, list[float]] = {}
    apart, repeats = None, 0
    while apart is None:
        repeats += 1
        for end in (bad, good):
            records = lab.gather(
                [bench.request(end, "end", limits)] * repeats,
                usable=lambda record: quantity.comparable(record.run, limits),
            )
            readings = [quantity.read(record.run) for record in records]
            values[end] = [reading for reading in readings if reading is not None]
            if None in readings:
                return replace(ends, reason="no-value")
        apart = quantity.apart(values[good], values[bad])
    measured = (
        f"{quantity.spread(values[bad])} at {bad.name}, against "
        f"{quantity.spread(values[good])} at {good.name}"
    )
    if not apart:
        steady = len({*values[good], *values[bad]}) == 1
        return replace(ends, reason="both-good" if steady else "too-noisy", measured=measured)
    symptom = Number(
        description=measured,
        limits=limits,
        tolerated=(good_run, bad_run),
        quantity=quantity,
        good=median(values[good]),
        bad=median(values[bad]),
    )
    return replace(ends, symptom=symptom, measured=measured)


def shortcut_misled(bench: Bench, ends: Ends) -> bool:
    """Before saying that there is nothing to search, run the doubtful end without shortcuts."""
    doubtful = ends.good if ends.reason in ("both-bad", "swapped") else ends.bad
    run = ends.good_run if doubtful == ends.good else ends.bad_run
    if run.fresh or bench.options.flaky or bench.options.ask or ends.measured:
        return False
    if ends.reason == "both-good" and choosing.differences(ends.good_run, ends.bad_run):
        return False
    again = _run(bench, bench.request(doubtful, "end", run.limits, fresh=True))
    if run.failed and again.failed:
        return not failures.same_failure(run, again)
    news = bench.options.symptom.kind == "warning" and choosing.new_warnings(again, ends.good_run)
    return (run.failed, run.stopped) != (again.failed, again.stopped) or bool(news)
