"""Runs the probe at each of some versions, with no search."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit
from kbisect.model.observation import Observation, Verdict
from kbisect.model.options import Options
from kbisect.model.target import Target
from kbisect.model.units import duration
from kbisect.symptoms import choosing, failures
from kbisect.symptoms.kinds import at_face_value
from kbisect.symptoms.numbers import Quantity
from kbisect.workflow.bench import Bench, open_bench
from kbisect.workflow.folder import location
from kbisect.workflow.setting_up import set_up

Row = list[str]  # the version, the verdict, the time, what happened


def check(options: Options, refs: Sequence[str], emit: Emit) -> list[Row]:
    """Rows for as many versions as the budget allows."""
    options.check()
    with open_bench(options, location(options, "check"), emit, None) as bench:
        return _check(bench, refs)


def _check(bench: Bench, refs: Sequence[str]) -> list[Row]:
    targets = [bench.pinned(ref) for ref in refs]
    bad_if, lab = bench.options.symptom, bench.lab
    # With no good end to compare with, only a NaN loss is sure to be the symptom.
    limits = choosing.watching(bad_if, bench.limits)
    limits = replace(limits, nan=limits.nan and "^loss$")
    requests = [bench.request(target, "search", limits, fresh=True) for target in targets]
    try:
        set_up(bench, targets[0])
        if not bench.timed:
            lab.prepare(targets)
        if bad_if.kind == "hang" and limits.timeout is None:
            timeout = choosing.hang_timeout(lab.gather(requests[:1])[0].run)
            requests[1:] = [
                replace(r, limits=replace(limits, timeout=timeout)) for r in requests[1:]
            ]
        lab.gather(list(dict.fromkeys(requests)))
    except OutOfTime:
        pass
    records = (next(filter(request.met_by, lab.journal.counting()), None) for request in requests)
    runs = [(t, record.run) for t, record in zip(targets, records, strict=True) if record]
    return [_row(bench, target, run, [run for _, run in runs]) for target, run in runs]


def _row(bench: Bench, target: Target, run: Observation, others: list[Observation]) -> Row:
    bad_if, verdict = bench.options.symptom, at_face_value(run)
    ran = [other for other in others if not other.build_error]
    if quantity := Quantity.of(bad_if):
        value = quantity.read(run)
        shown = failures.happened(run) if value is None or run.failed else quantity.show(value)
        return [target.name, "", duration(run.seconds), shown]
    if verdict.value != "skip":
        # What every version shows is no difference between them.
        names = set.intersection(*(set(other.nonfinite) for other in ran)) - {"loss"}
        calmest = min(ran, key=lambda other: len(other.warnings))
        baseline = Observation(
            nonfinite=dict.fromkeys(names if ran[1:] else (), 0),
            values=run.values,
            warnings=calmest.warnings if ran[1:] else (),
        )
        if symptom := choosing.showing(bad_if, run, baseline, run.limits):
            verdict = Verdict("bad", symptom.shown(run) or "")
        elif verdict.value == "bad":
            verdict = replace(verdict, value="skip")
    return [target.name, verdict.value, duration(run.seconds), verdict.detail]
