"""Judges runs by a symptom: those of the journal for the search, and new ones outside it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kbisect.core.answer import Finding
from kbisect.core.claims import Judged
from kbisect.model.observation import Observation, Verdict
from kbisect.model.target import Target
from kbisect.search import policy
from kbisect.search.steps import Evidence, Trial
from kbisect.session.tester import AS_USUAL, Condition, Request, Tester
from kbisect.store.journal import Record
from kbisect.symptoms import failures
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.chance import ChanceHints, SignsOfChance
from kbisect.symptoms.kinds.tests import Tally


def trial_of(record: Record, symptom: Symptom) -> Trial | None:
    """What a run tells the search about this symptom. `Symptom.judge` gives the verdict.

    While looking for where one form of a bug began, a run with another form counts as good.
    """
    run = record.run
    verdict = symptom.judge_or_guess(run) if record.is_evidence else None
    if verdict is None:
        return None
    other_form = bool(verdict.otherwise and symptom.finds_start)
    value = "good" if other_form else verdict.value
    reason = " ".join(failures.words(verdict.detail)) if value == "skip" else ""
    seed = None if symptom.seed else run.seed  # a symptom that needs one seed has no luck to track
    return Trial(record.target.id, value, run.plain, seed, reason, bool(run.guess), other_form)


class EvidenceCache:
    """Gathers the evidence about one symptom. Judging is slow, so each run is judged once."""

    def __init__(self, symptom: Symptom, hints: ChanceHints) -> None:
        self._symptom = symptom
        self._signs = SignsOfChance(hints, symptom.unsteady)
        self._trials: dict[object, Trial | None] = {}

    def evidence(self, records: Iterable[Record]) -> Evidence:
        trials = tuple(filter(None, map(self._trial, records)))
        return Evidence(trials, replace(self._signs.prior, drifts=self._symptom.timed))

    def _trial(self, record: Record) -> Trial | None:
        key = record.number, record.run.answer  # a person may change their answer
        if key not in self._trials:
            trial = trial_of(record, self._symptom)
            if trial and trial.verdict != "skip":
                self._signs.add(trial.id, record.run, trial.verdict == "bad")
            self._trials[key] = trial
        return self._trials[key]


def works(run: Observation, good: Observation) -> bool:
    """Whether the probe gets as far as at the good end. Lacking the symptom is not enough."""
    if run.tests and good.tests:
        return not Tally.of(good, run).broke
    ran_through = not run.untestable and run.stopped in (None, "steps")
    return ran_through and (not run.failed or failures.same_failure(run, good))


def try_each(requests: Sequence[Request], tries: int, tester: Tester) -> list[Judged]:
    """For versions outside a search: each is good only if it passes all of its `tries`."""
    judged: dict[Request, Judged] = {}
    passing = list(dict.fromkeys(requests))
    for done in range(tries):
        repeats = [_under_new_seed(request) for request in passing] * done
        runs = tester.observe(passing + repeats)[-len(passing) :]
        for request, run in zip(passing, runs, strict=True):
            verdict = request.symptom.judge(run) if request.symptom else None
            judged[request] = Judged(verdict or Verdict("skip"), run)
        passing = [request for request in passing if judged[request].is_good]
        if not passing:
            break
    return [judged[request] for request in requests]


def _under_new_seed(request: Request) -> Request:
    return replace(request, seed=request.symptom.seed if request.symptom else None)


def request_like(finding: Finding, target: Target, condition: Condition = AS_USUAL) -> Request:
    """For a run after the search, under a seed that showed the symptom there."""
    request = Request.judged(target, finding.symptom)
    seed = request.seed or finding.certainty.seed
    plain = finding.shortcuts_misled or not finding.ends.bad_run.warm
    return replace(request, is_evidence=False, plain=plain, condition=condition, seed=seed)


def try_like(finding: Finding, requests: Sequence[Request], tester: Tester) -> list[Judged]:
    """Makes these runs as often as that search found necessary to trust a pass."""
    certainty = finding.certainty
    tries = policy.tries(certainty.chance, finding.ends.seconds, rate=certainty.rate)
    judged = dict(zip(requests, try_each(requests, tries, tester), strict=True))
    # The search has shown that the warm start changes no verdict, but not that it spoils no run.
    for request, first in judged.items():
        if first.verdict.value == "skip" and first.run.warm:
            (judged[request],) = try_each([replace(request, plain=True)], tries, tester)
    return [judged[request] for request in requests]
