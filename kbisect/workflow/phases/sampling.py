"""Repeats the ends until it is clear which of their differences are more than chance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from kbisect.model.observation import Limits, Observation
from kbisect.model.result import Reason
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import failures
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.kinds.differs import Candidate, candidates
from kbisect.symptoms.lines import lines_of
from kbisect.symptoms.printed import OfLines
from kbisect.symptoms.quantity import Number, Quantity, readings
from kbisect.workflow.endings import Alike, Compared, Differ, Ends, Unusable

MOST_DIFFERENCES = 5
# Where the seed changes the output, two runs may agree by luck.
_REPEATS_WITH_CHANCE = 4
Samples = tuple[list[Observation], list[Observation]]  # of the good end, and of the bad end


def _samples(
    ends: Ends, limits: Limits, repeats: int, timed: bool, lines: bool, tester: Tester
) -> Samples:
    """The ends take turns, so that a machine that drifts treats them alike."""
    requests = [
        Request(end, "end", limits, timed=timed, same_length=True, values=lines and not timed)
        for end in (ends.bad, ends.good)
    ]
    runs = tester.observe(requests * repeats)
    return runs[1::2], runs[0::2]


def measure(ends: Ends, quantity: Quantity, limits: Limits, tester: Tester) -> Compared:
    """The ends' first runs have filled the caches of bytecode and of the disk."""
    good_run, bad_run = ends.good_run, ends.bad_run
    if good_run.untestable or bad_run.untestable:
        return Unusable(ends, Reason.SKIPPED)
    if quantity.timed and (good_run.failed or bad_run.failed or good_run.stopped == "timeout"):
        if failures.same_failure(good_run, bad_run):
            return Alike(ends, Reason.BOTH_BAD)
        return Unusable(ends, Reason.ANOTHER_SYMPTOM)

    for repeats in count(1):
        good, bad = _samples(ends, limits, repeats, quantity.timed, not good_run.has_values, tester)
        parts = min((quantity.parts(run) for run in good + bad), key=len)
        if any(parts[0].read(run) is None for run in good + bad):
            return Unusable(ends, Reason.NO_VALUE)
        verdicts = [part.apart(readings(part, good), readings(part, bad)) for part in parts]
        if True in verdicts:
            return Differ(ends, Number.of(parts[verdicts.index(True)], good, bad, limits))
        if None not in verdicts:
            break
    values = readings(parts[0], good), readings(parts[0], bad)
    steady = len({*values[0], *values[1]}) == 1
    return Alike(
        ends, Reason.BOTH_GOOD if steady else Reason.TOO_NOISY, measured=parts[0].describe(*values)
    )


def find_differences(ends: Ends, limits: Limits, tester: Tester) -> Differ | None:
    """The differences of the first rank that has any. The others are only named."""
    (good,), (bad,) = _samples(ends, limits, 1, False, True, tester)
    ends, found = replace(ends, good_run=good, bad_run=bad), candidates(good, bad, limits)
    groups = {(each.rank, each.what.timed) for each in found}
    for rank, timed in sorted(groups):
        group = [each for each in found if (each.rank, each.what.timed) == (rank, timed)]
        if symptoms := _beyond_chance(group, ends, limits, timed, tester):
            lesser = (each for each in found if (each.rank, each.what.timed) > (rank, timed))
            samples = _samples(ends, limits, 1 if timed else 2, False, True, tester)
            named = {each.topic: _seen_in(each, samples, limits) for each in lesser}
            unsearched = [
                s.description for s in (*symptoms[MOST_DIFFERENCES:], *named.values()) if s
            ]
            more = tuple(symptoms[1:MOST_DIFFERENCES])
            return Differ(ends, symptoms[0], more=more, unsearched=tuple(unsearched))
    return None


def _beyond_chance(
    group: list[Candidate], ends: Ends, limits: Limits, timed: bool, tester: Tester
) -> list[Symptom]:
    for repeats in count(2):
        samples = _samples(ends, limits, repeats, timed, True, tester)
        holding = [(each, _holds(each, samples)) for each in group]
        group = [each for each, holds in holding if holds is not False]
        certain = [each for each, holds in holding if holds]
        lucky = any(map(_may_be_luck, certain)) and not timed and any(map(_varies, samples))
        if not group or (certain and repeats >= (_REPEATS_WITH_CHANCE if lucky else 2)):
            break
    symptoms: dict[object, Symptom] = {}
    for each in certain:
        symptoms.setdefault(each.topic, _symptom(each, samples, limits))
    return list(symptoms.values())


def _may_be_luck(candidate: Candidate) -> bool:
    """Lines and numbers often depend on the dice. Errors and warnings seldom do."""
    return isinstance(candidate.what, Quantity | OfLines)


def _varies(runs: Sequence[Observation]) -> bool:
    """Whether the script draws random numbers, and they show in what it prints or logs."""
    shown = {
        str(
            (
                [(n.form, n.numbers) for n in lines_of(r, True)],
                [r.values[n] for n in r.logged_values],
            )
        )
        for r in runs
    }
    return len({run.dice for run in runs}) > 1 and len(shown) > 1


def _holds(candidate: Candidate, samples: Samples) -> bool | None:
    """None if more runs are needed to tell."""
    what, (good, bad) = candidate.what, samples
    if isinstance(what, Quantity):
        values = readings(what, good), readings(what, bad)
        return len(values[0] + values[1]) == len(good + bad) and what.apart(*values)
    verdicts = [verdict and verdict.value for verdict in map(what.judge, good + bad)]
    return verdicts == ["good"] * len(good) + ["bad"] * len(bad)


def _symptom(candidate: Candidate, samples: Samples, limits: Limits) -> Symptom:
    what = candidate.what
    return Number.of(what, *samples, limits) if isinstance(what, Quantity) else what


def _seen_in(candidate: Candidate, samples: Samples, limits: Limits) -> Symptom | None:
    """Without further runs, so a number that varies is left out unless its gap is wide."""
    return _symptom(candidate, samples, limits) if _holds(candidate, samples) else None
