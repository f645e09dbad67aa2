import random
from statistics import fmean

import pytest

from scripts.benchmarks.searches import joint_runs


@pytest.mark.slow
def test_three_culprits_share_their_runs():
    dice = random.Random(0)
    triples = [dice.sample(range(1, 147), 3) for _ in range(200)]
    together = fmean(map(joint_runs, triples))
    apart = fmean(sum(joint_runs([culprit]) for culprit in triple) for triple in triples)
    assert together <= 0.75 * apart


def test_thirty_tests_with_one_culprit_cost_what_one_does():
    assert joint_runs([40] * 30) == joint_runs([40])
