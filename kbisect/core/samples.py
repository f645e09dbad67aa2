"""Repeats the ends until it is clear which of their differences are more than chance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby

from kbisect.core.answer import Compared, Difference, Ends, NoDifference
from kbisect.model.observation import Limits, Observation
from kbisect.model.result import Reason
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import failures
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.candidates import Candidate, Samples
from kbisect.symptoms.differences import MOST_DIFFERENCES, candidates
from kbisect.symptoms.lines import lines_of
from kbisect.symptoms.quantity import Number, Quantity, readings
from kbisect.symptoms.weight import LIKE_NOISE, LOST_IN_CHANCE

# Where the seed changes the output, two runs may agree by luck.
_REPEATS_WITH_CHANCE = 4
_NOTABLE_UNDER_ONE_SEED = 0.05  # of a value


@dataclass(frozen=True)
class _Sampler:
    """Gives like runs of the two ends."""

    ends: Ends
    limits: Limits
    tester: Tester
    timed: bool = False
    lines: bool = True
    seed: int | None = None  # the same for all, if any

    def _requests(self) -> list[Request]:
        like = Request(self.ends.bad, self.limits, "end", timed=self.timed, same_length=True)
        like = replace(like, values=self.lines and not self.timed)
        like = replace(like, seed=self.seed, same_seed=bool(self.seed))
        return [like, replace(like, target=self.ends.good)]

    def take(self, repeats: int) -> Samples:
        """The ends take turns, so that a machine that drifts treats them alike."""
        runs = self.tester.observe(self._requests() * repeats)
        return runs[1::2], runs[0::2]

    def in_turns(self, repeats: int) -> Samples:
        """Adds a run if all of one end came first, or a printed time would tell the ends apart."""
        samples = self.take(repeats)
        records = self.tester.records()
        used = {id(run) for runs in samples for run in runs}
        turns = [end for end, _ in groupby(r.target for r in records if id(r.run) in used)]
        if len(turns) == 2:
            (request,) = (
                request for request in self._requests() if request.target.id == turns[0].id
            )
            last = max(r.number for r in records if id(r.run) in used)
            earlier = sum(request.met_by(r) for r in records if r.number <= last)
            again = self.tester.observe([request] * (earlier + 1))[-1]
            good, bad = samples
            (bad if request.target == self.ends.bad else good).append(again)
        return samples


def measure(ends: Ends, quantity: Quantity, limits: Limits, tester: Tester) -> Compared:
    """Repeats the ends until the quantity tells them apart, or plainly does not."""
    good_run = ends.good_run
    bad_run = ends.bad_run
    if good_run.untestable or bad_run.untestable:
        return NoDifference(ends, Reason.SKIPPED)
    if quantity.timed and (good_run.failed or bad_run.failed or good_run.stopped == "timeout"):
        if failures.same_failure(good_run, bad_run):
            return NoDifference(ends, Reason.BOTH_BAD)
        return NoDifference(ends, Reason.ANOTHER_SYMPTOM)

    sampler = _Sampler(ends, limits, tester, quantity.timed, lines=not good_run.has_values)
    for repeats in count(1):
        good, bad = sampler.take(repeats)
        parts = min((quantity.parts(run) for run in good + bad), key=len)
        if any(parts[0].read(run) is None for run in good + bad):
            return NoDifference(ends, Reason.NO_VALUE)
        verdicts = [part.apart(readings(part, good), readings(part, bad)) for part in parts]
        if True in verdicts:
            number = parts[verdicts.index(True)].symptom(good, bad, limits)
            return Difference(ends, (replace(number, is_asked_for=True),))
        if None not in verdicts:
            break
    values = readings(parts[0], good), readings(parts[0], bad)
    steady = len({*values[0], *values[1]}) == 1
    return NoDifference(
        ends, Reason.BOTH_GOOD if steady else Reason.TOO_NOISY, measured=parts[0].describe(*values)
    )


def find_differences(
    ends: Ends, limits: Limits, tester: Tester, only: Callable[[Candidate], bool] = bool
) -> Difference | None:
    """The weightiest difference that is no chance, with its like. The others are only named."""
    sampler = _Sampler(ends, limits, tester)
    (good,), (bad,) = sampler.take(1)
    ends = replace(ends, good_run=good, bad_run=bad)
    found = list(filter(only, candidates(good, bad, limits)))
    if good.draws and (good.seed, good.draws) == (bad.seed, bad.draws):
        found += [_for_one_seed(candidate) for candidate in found if _may_need_one_seed(candidate)]

    for _, alike in groupby(sorted(found, key=_how_to_prove), _how_to_prove):
        group = list(alike)
        timed = group[0].what.timed
        seed = good.seed if group[0].under_one_seed else None
        proven = _beyond_chance(group, replace(sampler, timed=timed, seed=seed))
        if not proven:
            continue
        main = proven[0][0].weight
        searched = [pair for pair in proven if pair[0].weight.is_searched_beside(main)]
        del searched[MOST_DIFFERENCES:]
        symptoms = tuple(
            _under_one_seed(candidate, symptom, sampler) if seed else symptom
            for candidate, symptom in searched
        )
        lesser = [
            candidate for candidate in found if _how_to_prove(candidate) > _how_to_prove(group[0])
        ]
        rest = [*proven, *_proven(lesser, sampler.take(1 if timed else 2), limits)]
        unsearched = _worth_naming(rest, told={candidate.topic for candidate, _ in searched})
        return Difference(ends, symptoms, unsearched, main)
    return None


def _how_to_prove(candidate: Candidate) -> tuple[tuple[bool, float], bool, bool]:
    """Those with the same answer share their runs, and the lowest are tried first."""
    return candidate.weight.tier, candidate.what.timed, candidate.under_one_seed


def _may_need_one_seed(candidate: Candidate) -> bool:
    return candidate.depends_on_seed and not (candidate.weight.is_slight or candidate.what.timed)


def _for_one_seed(candidate: Candidate) -> Candidate:
    weight = candidate.weight
    if weight.size < _NOTABLE_UNDER_ONE_SEED:
        weight = replace(weight, size=LOST_IN_CHANCE)
    return replace(candidate, weight=weight, under_one_seed=True)


def _worth_naming(rest: Sequence[tuple[Candidate, Symptom]], told: set[object]) -> tuple[str, ...]:
    named = []
    for candidate, symptom in rest:
        if candidate.topic not in told and candidate.weight.size != LIKE_NOISE:
            told.add(candidate.topic)
            named.append(symptom.description)
    return tuple(named)


def _beyond_chance(group: list[Candidate], sampler: _Sampler) -> list[tuple[Candidate, Symptom]]:
    for repeats in count(2):
        samples = sampler.take(repeats)
        holding = [(candidate, candidate.holds(samples)) for candidate in group]
        group = [candidate for candidate, holds in holding if holds is not False]
        certain = [candidate for candidate, holds in holding if holds]
        if not group:
            return []
        lucky = (
            any(candidate.depends_on_seed for candidate in certain)
            and not sampler.timed
            and any(map(_varies, samples))
        )
        doubtful = lucky or group[0].weight.size == LIKE_NOISE
        if certain and repeats >= (_REPEATS_WITH_CHANCE if doubtful else 2):
            break
    return _proven(certain, sampler.in_turns(repeats), sampler.limits)


def _proven(
    group: Sequence[Candidate], samples: Samples, limits: Limits
) -> list[tuple[Candidate, Symptom]]:
    """The candidates that hold, with the first of each topic before the second of any."""
    by_topic: dict[object, list[tuple[Candidate, Symptom]]] = {}
    for candidate in group:
        if candidate.holds(samples):
            symptom = candidate.symptom(samples, limits)
            same = by_topic.setdefault(candidate.topic, [])
            # Numbers that come from training move together, whichever commit moved them.
            is_trained = candidate.is_fraction and samples[1][0].draws
            if not same or (isinstance(symptom, Number) and not (symptom.unsteady or is_trained)):
                same.append((candidate, symptom))
    ordered = ((turn, pair) for same in by_topic.values() for turn, pair in enumerate(same))
    return [pair for _, pair in sorted(ordered, key=lambda pair: pair[0])]


def _under_one_seed(candidate: Candidate, symptom: Symptom, sampler: _Sampler) -> Symptom:
    good = sampler.take(2)[0]
    said = f"{symptom.description}, under one seed"
    stored = (r.run for r in sampler.tester.records() if r.target == sampler.ends.good)
    spread = candidate.spread([run for run in stored if run.as_long_as(sampler.limits)])
    if spread:
        said += f"; other seeds give {spread} at the good version"
    return replace(symptom, description=said, seed=good[0].seed, draws=good[0].draws)


def _varies(runs: Sequence[Observation]) -> bool:
    """Whether the script draws random numbers, and they show in what it prints or logs."""

    def shown(run: Observation) -> str:
        lines = [(line.form, line.numbers) for line in lines_of(run, own=True)]
        return str((lines, [run.values[name] for name in run.logged_values]))

    return len({run.draws for run in runs}) > 1 and len(set(map(shown, runs))) > 1
