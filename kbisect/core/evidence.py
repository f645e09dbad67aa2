"""The journal's records in, the evidence about one symptom out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kbisect.core.answer import Searched
from kbisect.model.observation import Observation, Verdict
from kbisect.model.target import Target
from kbisect.search import policy
from kbisect.search.steps import Evidence, Found, Trial
from kbisect.session.catalog import Targets
from kbisect.session.tester import Condition, Request, Tester
from kbisect.store.journal import Record
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.chance import Hints, Signs
from kbisect.symptoms.failures import words


def trial_of(record: Record, symptom: Symptom) -> Trial | None:
    run = record.run
    if record.phase == "explain" or not (verdict := symptom.judge_or_guess(run)):
        return None
    value = "good" if verdict.otherwise and symptom.staged else verdict.value
    reason = " ".join(words(verdict.detail)) if value == "skip" else ""
    seed = None if symptom.seed else run.seed  # a symptom that needs one seed has no luck to track
    return Trial(record.target.id, value, run.plain, seed, reason, bool(run.guess))


class Jury:
    """Judges each record once, since judging is slow."""

    def __init__(self, symptom: Symptom, hints: Hints) -> None:
        self._symptom, self._signs = symptom, Signs(hints, symptom.unsteady)
        self._trials: dict[object, Trial | None] = {}

    def evidence(self, records: Iterable[Record]) -> Evidence:
        trials = []
        for record in records:
            if (key := (record.number, record.run.answer)) not in self._trials:
                trial = self._trials[key] = trial_of(record, self._symptom)
                if trial and trial.verdict != "skip":
                    self._signs.add(trial.id, record.run, trial.verdict == "bad")
            trials.append(self._trials[key])
        prior = replace(self._signs.prior, drifts=self._symptom.timed)
        return Evidence(tuple(filter(None, trials)), prior)


@dataclass(frozen=True)
class Seen:
    """A run and its verdict."""

    verdict: Verdict
    run: Observation


def try_each(requests: Sequence[Request], tries: int, tester: Tester) -> list[Seen]:
    """For versions outside a search: each is good only if it passes all of its `tries`."""
    seen: dict[Request, Seen] = {}
    passing = list(dict.fromkeys(requests))
    for done in range(tries):
        repeats = [
            replace(each, seed=each.symptom.seed if each.symptom else None) for each in passing
        ] * done
        runs = tester.observe([*passing, *repeats])[-len(passing) :]
        for request, run in zip(passing, runs, strict=True):
            verdict = request.symptom.judge(run) if request.symptom else None
            seen[request] = Seen(verdict or Verdict("skip"), run)
        if not (passing := [each for each in passing if seen[each].verdict.value == "good"]):
            break
    return [seen[request] for request in requests]


def try_like(
    searched: Searched,
    targets: Sequence[Target],
    tester: Tester,
    conditions: Sequence[Condition] = (),
) -> list[Seen]:
    """Runs further versions, as often as that search found necessary to trust a pass."""
    sure = searched.certainty
    requests = []
    for target, how in zip(targets, conditions or [Condition()] * len(targets), strict=True):
        request = Request.judged(target, "explain", searched.symptom, plain=True)
        requests.append(replace(request, condition=how, seed=request.seed or sure.seed))
    tries = policy.tries(sure.chance, searched.ends.seconds, rate=sure.rate)
    return try_each(requests, tries, tester)


def sides_of(searched: Searched, catalog: Targets) -> tuple[Target, Target]:
    """Of a culprit and its parent, the one without the symptom and the one with it."""
    assert isinstance(searched.result, Found)
    id, repository = searched.result.id, catalog.repository
    parent = repository.parents(id)[0] if repository else searched.graph.parents[id][0]
    before, culprit = catalog.target(parent), catalog.target(id)
    return (before, culprit) if searched.route.broke else (culprit, before)
