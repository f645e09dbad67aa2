import random

import pytest

from kbisect.search import policy
from kbisect.search.steps import Found, NoChange, Prior, Range
from scripts import calibrate
from tests.search.test_steady import chain, from_on, search

FLAKY = Prior(race=0.9, seeded=0.099)
COSTLY = (
    "times drift, 1.3 times slower, None s",
    "both fail 20%, 600 s",
    "bad fails 50%, 2 s",
    "both fail 30%, 600 s",
    "bad fails 80%, good 10%, 600 s",
    "bad fails 50%, guided, 600 s",
)


def _case(row):
    name = f"{row.name}, {row.seconds} s"
    return pytest.param(row, id=name, marks=[pytest.mark.full] if name in COSTLY else [])


@pytest.mark.slow
@pytest.mark.parametrize("row", [_case(row) for row in calibrate.ROWS])
def test_a_seeded_sample_agrees_with_the_calibration_target(row):
    searches = 20 if row.runs > 50 else 30
    rates = calibrate.measure(row, searches, seed=1)
    assert not row.misses(rates, searches), rates


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("broke", [True, False])
def test_finds_a_bug_that_shows_in_half_of_its_runs(broke, slots):
    dice = random.Random(3)

    def verdict(id):
        return "bad" if (int(id) >= 17) == broke and dice.random() < 0.5 else "good"

    outcome, _ = search(chain(40, broke=broke), verdict, slots, prior=FLAKY)

    assert outcome == Found("17")
    assert outcome.certainty.flaky
    assert outcome.certainty.confidence >= 0.97


def test_blames_nothing_when_every_commit_fails_now_and_then():
    dice = random.Random(3)
    outcome, _ = search(chain(40), lambda _: dice.choice(["good", "bad"]), prior=FLAKY)
    assert outcome == NoChange()


def test_gives_the_likeliest_range_at_the_run_limit(monkeypatch):
    monkeypatch.setattr(policy, "RUN_LIMIT", 8)
    outcome, _ = search(chain(146), from_on(17), prior=FLAKY)
    assert isinstance(outcome, Range)
    assert outcome.reason == "run-limit"
    assert "17" in outcome.ids


def test_names_no_commit_behind_skips():
    def verdict(id):
        return "skip" if 15 <= int(id) <= 18 else from_on(17)(id)

    outcome, _ = search(chain(40), verdict, prior=FLAKY)
    assert (outcome.reason, "17" in outcome.ids) == ("skipped", True)


def test_the_cost_of_a_run_decides_how_often_a_pass_is_tried_again():
    tries = [policy.tries(0.12, seconds, policy.MISSED_BUG) for seconds in (1, 60, 3600)]
    assert tries[0] > tries[1] > tries[2] == 1
