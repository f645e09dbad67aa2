import math
from dataclasses import replace

import pytest

from kbisect.core.answer import Difference
from kbisect.core.ends import compare_ends
from kbisect.core.goal import Goal
from kbisect.model.observation import Limits, Observation
from kbisect.symptoms import table
from kbisect.symptoms.chance import ChanceHints
from tests.core.fakes import PASSES, FakeTester, raises, version


def compare(tester, bad_if=None, **more):
    goal = Goal(table.parse(bad_if), Limits(), **more)
    return compare_ends(version("good"), version("bad"), goal, tester)


def with_runs(good, bad):
    return FakeTester(lambda name, _: good if name == "good" else bad)


def test_the_bad_end_runs_first_and_its_failure_is_the_symptom():
    tester = with_runs(PASSES, raises())
    compared = compare(tester)
    assert isinstance(compared, Difference)
    assert compared.symptom.description == "ValueError: it is broken"
    assert compared.symptom.judge(raises("KeyError")).value == "skip"
    assert tester.tested == ["bad", "good"]


@pytest.mark.parametrize(
    ("good", "bad", "bad_if", "outcome", "reason"),
    [
        (PASSES, PASSES, "error", "no-difference", "both-good"),
        (raises(), raises(), None, "no-difference", "both-bad"),
        (raises(), PASSES, "nan", "inconclusive", "swapped"),
        (Observation(build_error="no wheel"), raises(), None, "inconclusive", "skipped"),
        (PASSES, raises(), "nan", "inconclusive", "another-symptom"),
        (PASSES, PASSES, "value:loss", "inconclusive", "no-value"),
    ],
)
def test_says_why_there_is_nothing_to_search(good, bad, bad_if, outcome, reason):
    compared = compare(with_runs(good, bad), bad_if)
    assert (compared.outcome, compared.reason) == (outcome, reason)


def test_the_good_end_goes_three_times_as_far_as_the_nan():
    nan = Observation(
        stopped="symptom", fitted=True, steps=70, values={"loss": math.nan}, nonfinite={"loss": 70}
    )
    tester = with_runs(replace(PASSES, values={"loss": 1.0}), nan)
    assert compare(tester).symptom.limits.steps == tester.requests[1].limits.steps == 210


def test_a_flaky_bad_end_runs_until_it_fails():
    runs = iter([PASSES, PASSES, raises()])
    tester = FakeTester(lambda name, _: PASSES if name == "good" else next(runs))
    assert isinstance(compare(tester, hints=ChanceHints(flaky=True)), Difference)
    assert tester.tested.count("bad") == 3


def test_times_come_only_from_runs_that_had_the_machine_to_themselves():
    def rule(name, request):
        return replace(PASSES, seconds=99 if request.trace else 1 if name == "good" else 5)

    symptom = compare(FakeTester(rule), "slower", trace=True).symptom
    assert (set(symptom.goods), set(symptom.bads), symptom.timed) == ({1}, {5}, True)


@pytest.mark.parametrize("plainly", [PASSES, raises()])
def test_ends_that_agree_are_doubted_until_a_plain_run_agrees_too(plainly):
    tester = FakeTester(lambda _, request: plainly if request.plain else PASSES)
    compared = compare(tester, "error", trace=True)
    assert isinstance(compared, Difference) == plainly.failed


@pytest.mark.parametrize(("seconds", "found"), [(1, True), (3600, False)])
def test_ends_that_look_alike_are_tried_under_other_seeds_if_runs_are_cheap(seconds, found):
    seeds = []

    def rule(name, request):
        seeds.extend([request.seed] if name == "bad" else [])
        run = raises() if name == "bad" and len(set(seeds)) == 4 else PASSES
        return replace(run, seconds=seconds)

    assert isinstance(compare(FakeTester(rule), "error"), Difference) == found
