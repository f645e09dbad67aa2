import random

import pytest

from kbisect.search import flaky
from kbisect.search.steps import Found, NoChange, Range
from scripts import calibrate
from tests.search.test_repeatable import chain, search


@pytest.mark.slow
def test_a_seeded_sample_comes_near_the_calibration_targets():
    def rates(name):
        return calibrate.measure(next(s for s in calibrate.SCENARIOS if s.name == name), 60, seed=1)

    half, noisy = rates("bad fails 50%, --flaky"), rates("bad fails 80%, good 10%, --flaky")
    unflagged, same = rates("bad fails 50%, no flag"), rates("both fail 30%, --flaky")
    steady = rates("deterministic")
    assert half.right >= 0.93
    assert half.runs <= 50
    assert noisy.right >= 0.9
    assert unflagged.wrong <= 0.12
    assert same.wrong <= 0.04
    assert (steady.right, steady.most_confirmations) == (1, 3)


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("broke", [True, False])
def test_finds_a_bug_that_shows_in_half_of_its_runs(broke, slots):
    dice = random.Random(3)

    def verdict(id):
        return "bad" if (int(id) >= 17) == broke and dice.random() < 0.5 else "good"

    outcome, _ = search(chain(40, flaky=True, broke=broke), verdict, slots)

    assert isinstance(outcome, Found)
    assert outcome.id == "17"
    assert outcome.confidence >= flaky.CONFIDENCE


def test_gives_up_when_the_symptom_never_shows():
    outcome, trials = search(chain(40, flaky=True), lambda id: "good")
    assert outcome == NoChange()
    assert len(trials) == flaky.PATIENCE


def test_gives_the_likeliest_range_at_the_run_limit(monkeypatch):
    monkeypatch.setattr(flaky, "RUN_LIMIT", 8)
    outcome, _ = search(chain(146, flaky=True), lambda id: "bad" if int(id) >= 17 else "good")
    assert isinstance(outcome, Range)
    assert outcome.reason == "run-limit"
    assert "17" in outcome.ids


def test_names_no_commit_behind_skips():
    def verdict(id):
        return "skip" if 15 <= int(id) <= 18 else "bad" if int(id) >= 17 else "good"

    outcome, _ = search(chain(40, flaky=True), verdict)
    assert (outcome.reason, "17" in outcome.ids) == ("skipped", True)
