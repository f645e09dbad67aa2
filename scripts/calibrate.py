#!/usr/bin/env python3
"""Drives the real search with simulated flaky probes, and checks its rates against targets."""

import argparse
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from kbisect.search import next_step
from kbisect.search.graph import Graph
from kbisect.search.steps import Found, Question, Test, Trial

COMMITS = 146


@dataclass(frozen=True)
class Rates:
    right: float
    wrong: float
    runs: float
    most_confirmations: int
    stated: float | None  # the mean confidence given with a named commit
    measured: float | None  # how often those were right


@dataclass(frozen=True)
class Scenario:
    name: str
    bad_fails: float
    good_fails: float
    flaky: bool
    met: Callable[[Rates], bool]
    samples: int = 1  # more where the rate lies within one sample's error of its target


SCENARIOS = (
    Scenario("bad fails 50%, --flaky", 0.5, 0, True, lambda r: r.right >= 0.97 and r.runs <= 45),
    Scenario("bad fails 80%, good 10%, --flaky", 0.8, 0.1, True, lambda r: r.right >= 0.95),
    Scenario("bad fails 50%, no flag", 0.5, 0, False, lambda r: r.wrong <= 0.06, samples=5),
    Scenario("both fail 20%, --flaky", 0.2, 0.2, True, lambda r: r.wrong <= 0.02),
    Scenario("both fail 30%, --flaky", 0.3, 0.3, True, lambda r: r.wrong <= 0.02),
    Scenario("both fail 50%, --flaky", 0.5, 0.5, True, lambda r: r.wrong <= 0.02),
    Scenario("deterministic", 1, 0, False, lambda r: r.right == 1 and r.most_confirmations <= 3),
)


def measure(scenario: Scenario, searches: int, seed: int) -> Rates:
    dice = random.Random(seed)
    question = Question(Graph.chain([str(n) for n in range(COMMITS + 1)]), flaky=scenario.flaky)
    named: list[tuple[bool, float | None]] = []
    runs, confirmations = [], []
    for _ in range(searches):
        culprit = dice.randint(1, COMMITS)
        trials: list[Trial] = []
        while isinstance(step := next_step(question, trials), Test):
            (pick,) = step.picks
            rate = scenario.bad_fails if int(pick.id) >= culprit else scenario.good_fails
            trials.append(Trial(pick.id, "bad" if dice.random() < rate else "good", pick.phase))
        if isinstance(step, Found):
            changed = scenario.bad_fails != scenario.good_fails
            named.append((changed and int(step.id) == culprit, step.confidence))
        runs.append(len(trials))
        confirmations.append(sum(trial.phase == "confirm" for trial in trials))
    right = sum(is_right for is_right, _ in named)
    stated = [(is_right, confidence) for is_right, confidence in named if confidence and right]
    return Rates(
        right=right / searches,
        wrong=(len(named) - right) / searches,
        runs=fmean(runs),
        most_confirmations=max(confirmations),
        stated=fmean(confidence for _, confidence in stated) if stated else None,
        measured=fmean(is_right for is_right, _ in stated) if stated else None,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=2000, help="in each sample")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Probe | Right | Wrong commit | Mean runs | Stated, measured confidence | Target |")
    print("|---|---|---|---|---|---|")
    missed = False
    for scenario in SCENARIOS:
        rates = measure(scenario, arguments.searches * scenario.samples, arguments.seed)
        confidence, met = "", scenario.met(rates)
        if rates.stated is not None and rates.measured is not None:
            confidence = f"{rates.stated:.1%}, {rates.measured:.1%}"
            met &= abs(rates.stated - rates.measured) <= 0.025
        missed |= not met
        print(
            f"| {scenario.name} | {rates.right:.1%} | {rates.wrong:.1%} | {rates.runs:.1f} "
            f"| {confidence} | {'met' if met else 'MISSED'} |",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
