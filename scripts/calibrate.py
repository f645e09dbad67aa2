#!/usr/bin/env python3
"""Drives whole searches with simulated probes, and checks their rates against targets."""

import argparse
import math
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from statistics import fmean

from kbisect.model.observation import Observation
from kbisect.search.graph import Graph
from kbisect.search.steps import Found, Question
from kbisect.session.tester import Request
from kbisect.symptoms.chance import ChanceHints

sys.path.append(str(Path(__file__).parent.parent))
fakes = import_module("tests.core.fakes")

COMMITS = 146
SHORT = 2
LONG = 600  # seconds a run
NUMBERS = {f"loss_{n}": 1 / (n + 1.234) for n in range(5)}
Run = Callable[[int, int], Observation]  # takes a commit's number and a seed
Probe = Callable[[int, random.Random], Run]  # takes the culprit


def _ends_so(shown: bool, **facts: object) -> Observation:
    run: Observation = fakes.raises() if shown else fakes.PASSES
    return replace(run, **facts)  # type: ignore[arg-type]


def race(bad: float, good: float = 0, **facts: object) -> Probe:
    """Each run fails at that rate, whatever its seed."""

    def probe(culprit: int, dice: random.Random) -> Run:
        return lambda n, _: _ends_so(dice.random() < (bad if n >= culprit else good), **facts)

    return probe


def by_seed(shifts: int = 0) -> Probe:
    """Half of all seeds fail. Each commit that shifts the draws makes that another half."""

    def probe(culprit: int, dice: random.Random) -> Run:
        shifting = dice.sample(range(1, COMMITS + 1), shifts)
        salt = dice.random()

        def run(commit: int, seed: int) -> Observation:
            draws = f"{salt} {seed} {sum(each <= commit for each in shifting)}"
            unlucky = random.Random(draws).random() < 0.5
            return _ends_so(unlucky and commit >= culprit, draws=draws)

        return run

    return probe


def drifting(slowdown: float) -> Probe:
    """On a machine whose speed wanders from run to run."""

    def probe(culprit: int, dice: random.Random) -> Run:
        load = 0.0

        def run(commit: int, seed: int) -> Observation:
            nonlocal load
            load = 0.8 * load + dice.gauss(0, 0.1)
            seconds = 5 * math.exp(load + dice.gauss(0, 0.05))
            return _ends_so(False, seconds=seconds * (slowdown if commit >= culprit else 1))

        return run

    return probe


@dataclass(frozen=True)
class Rates:
    right: float
    wrong: float
    runs: float
    stated: float | None  # the mean confidence in the named commits
    measured: float | None  # how often those were right


@dataclass(frozen=True)
class Row:
    """A kind of probe, and its targets."""

    name: str
    probe: Probe
    seconds: float | None  # None leaves that to the probe
    wrong: float
    right: float = 0
    runs: float = math.inf
    flaky: bool = False
    guided: bool = False  # the commits have scores, as they do from a trace
    changed: bool = True
    bad_if: str | None = None

    def misses(self, rates: Rates, searches: int) -> bool:
        """Whether a sample of so many searches is worse than chance explains."""
        return (
            _is_unlikely(rates.wrong, self.wrong, searches)
            or _is_unlikely(1 - rates.right, 1 - self.right, searches)
            or rates.runs > self.runs * (1 + 1 / math.sqrt(searches))
        )


def _is_unlikely(seen: float, rate: float, searches: int) -> bool:
    """Whether a share this large comes in under 1 of 20 samples, if it truly has that rate."""
    fewer = range(round(seen * searches))
    chances = (math.comb(searches, n) * rate**n * (1 - rate) ** (searches - n) for n in fewer)
    return sum(chances) > 0.95


ROWS = (
    Row("steady, guided, its numbers repeat", race(1, values=NUMBERS), LONG, 0, 1, 8, guided=True),
    Row("steady, guided", race(1), LONG, wrong=0, right=1, runs=10.5, guided=True),
    Row("steady, guided", race(1), SHORT, wrong=0, right=1, runs=13, guided=True),
    Row("half of all seeds", by_seed(), SHORT, wrong=0, right=0.99),
    Row("half of all seeds, 5 commits shift the draws", by_seed(5), SHORT, wrong=0.002, right=0.99),
    Row("a race in half of the runs, no sign", race(0.5), SHORT, wrong=0.01, right=0.98),
    Row("that race, on a GPU", race(0.5, devices=("GPU:0",)), LONG, wrong=0.02, right=0.87),
    Row("that race, random bytes as a sign", race(0.5, entropy=True), LONG, wrong=0.02, right=0.87),
    Row("that race, no sign", race(0.5), LONG, wrong=0.025, right=0.7),
    Row("bad fails 50%", race(0.5), LONG, 0.002, 0.998, 43.2, flaky=True),
    Row("bad fails 50%, guided", race(0.5), LONG, 0.001, 0.999, 32.9, flaky=True, guided=True),
    Row("bad fails 80%, good 10%", race(0.8, 0.1), LONG, 0.017, 0.979, 44.9, flaky=True),
    Row("both fail 20%", race(0.2, 0.2), LONG, 0.016, runs=60, flaky=True, changed=False),
    Row("both fail 30%", race(0.3, 0.3), LONG, 0.015, runs=48, flaky=True, changed=False),
    Row("both fail 50%", race(0.5, 0.5), LONG, 0.001, runs=28, flaky=True, changed=False),
    Row("bad fails 50%", race(0.5), SHORT, 0.002, 0.998, flaky=True),
    Row(
        "times drift, nothing changed", drifting(1), None, 0, 0, 6.5, changed=False, bad_if="slower"
    ),
    Row("times drift, 1.3 times slower", drifting(1.3), None, 0.01, bad_if="slower"),
    Row("times drift, 2 times slower", drifting(2), None, 0.01, 0.98, bad_if="slower"),
)


def _scores(dice: random.Random) -> dict[str, float]:
    """As uneven as real ones: a steady search needs as many runs with these."""
    return {str(n): dice.lognormvariate(0, 2) for n in dice.sample(range(1, COMMITS + 1), 30)}


def _search(row: Row, dice: random.Random) -> tuple[int, Found | None, int]:
    """The culprit, what the search named, and its runs."""
    scores = _scores(dice) if row.guided else {}
    graph = Graph.chain([str(n) for n in range(COMMITS + 1)])
    (culprit,) = dice.choices(range(COMMITS + 1), Question(graph, scores=scores).weights)
    probe = row.probe(culprit, dice)

    def run(name: str, request: Request) -> Observation:
        made = probe(int(name), request.seed or 0)
        return replace(made, seconds=row.seconds or made.seconds)

    tester = fakes.FakeTester(run, warm=not row.flaky)
    hints = ChanceHints(row.flaky)
    trace = not row.bad_if
    first = fakes.search_with(tester, COMMITS, row.bad_if, hints, scores, trace)[0]
    found = None if first.reason else Found(first.suspects[0], first.certainty)
    return culprit, found, len(tester.requests)


def measure(row: Row, searches: int, seed: int) -> Rates:
    dice = random.Random(seed)
    done = [_search(row, dice) for _ in range(searches)]
    named = [(row.changed and int(found.id) == n, found.certainty) for n, found, _ in done if found]
    right = sum(is_right for is_right, _ in named)
    stated = [
        (ok, sure.confidence) for ok, sure in named if sure.flaky and right and not row.bad_if
    ]
    return Rates(
        right=right / searches,
        wrong=(len(named) - right) / searches,
        runs=fmean(runs for *_, runs in done),
        stated=fmean(confidence for _, confidence in stated) if stated else None,
        measured=fmean(is_right for is_right, _ in stated) if stated else None,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, help="their numbers, from 0; default: all")
    parser.add_argument("--searches", type=int, default=500, help="in each row")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Probe | A run | Right | Wrong commit | Mean runs | Stated, measured | Target |")
    print("|---|---|---|---|---|---|---|")
    missed = False
    for row in [ROWS[number] for number in arguments.rows] or ROWS:
        rates = measure(row, arguments.searches, arguments.seed)
        misses = row.misses(rates, arguments.searches)
        missed |= misses
        cells = (
            f"{row.name}, `--flaky`" if row.flaky else row.name,
            {SHORT: "2 s", LONG: "10 min"}.get(int(row.seconds or 0), "5 s"),
            f"{rates.right:.1%}" if row.changed else "",
            f"{rates.wrong:.1%}",
            f"{rates.runs:.1f}",
            f"{rates.stated:.1%}, {rates.measured:.1%}" if rates.stated else "",
            "MISSED" if misses else "met",
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
