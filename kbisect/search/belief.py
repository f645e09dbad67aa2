"""One probability for each culprit, jointly with how a bad commit shows the symptom.

It may show it always, under some seeds, or by a race. It may also be that nothing changed.
Every verdict updates all of these, and nothing else in kbisect says how sure an answer is.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

from kbisect.search.likelihood import (
    ANY_RATE,
    MOSTLY,
    NEVER,
    NOW_AND_THEN,
    RACE,
    SELDOM,
    SHIFTS,
    SOMETIMES,
    Tally,
    fit,
)
from kbisect.search.nodes import Nodes, holds, members, without
from kbisect.search.steps import Prior, Question, Trial
from kbisect.search.verdicts import Verdicts

_NOTHING_CHANGED = 0.1
_CAME_AND_WENT = 0.001  # a steady symptom was there earlier in the range too, and went again
# How often the bad side and the good side show a flaky symptom. Most never show on a good commit.
_SIDES = ((SOMETIMES, NEVER, 0.8), (MOSTLY, SELDOM, 0.2))
# A time is judged by which end it is nearer to, so it errs on both sides.
_TIMED_SIDES = ((MOSTLY, NEVER, 0.2), (MOSTLY, SELDOM, 0.4), (MOSTLY, NOW_AND_THEN, 0.4))
_SEED_HOLDS = 0.9  # roughly: a seed that showed the bug at one bad commit does at another


@dataclass
class Stretch:
    """Candidates that the runs so far cannot tell apart. The rates are those of the symptom."""

    nodes: Nodes
    weight: float  # their prior
    mass: float = 0.0  # their posterior
    steady: float = 0.0  # the part of it in which the symptom always shows
    new_rate: float = 0.0  # from such a culprit on, under a new seed
    old_rate: float = 0.0  # before it
    seed_bonus: float = 0.0  # what a seed that has shown the symptom adds to the bad side's rate


class Belief:
    """The posterior after these trials."""

    def __init__(self, question: Question, trials: Sequence[Trial], prior: Prior) -> None:
        self.question = question
        self.graph = question.graph
        self.prior = prior
        self.verdicts = Verdicts(question, [trial for trial in trials if trial.id in self.graph])
        self._lucks = [
            (RACE, prior.race),
            *((shift, prior.seeded / len(SHIFTS)) for shift in SHIFTS),
        ]
        self.stretches = [self._stretch(*part) for part in self._partition()]
        self.unchanged, self.unchanged_rate = self._nothing_changed()
        # How likely these trials were beforehand.
        self.likelihood = self.unchanged + sum(stretch.mass for stretch in self.stretches)
        self.unchanged /= self.likelihood
        for each in self.stretches:
            each.mass /= self.likelihood
            each.steady /= self.likelihood

    def _partition(self) -> list[tuple[Nodes, Nodes]]:
        """Sets of candidates, each with the tested nodes that descend from all of them."""
        parts = [(self.graph.candidates, 0)]
        for node in members(self.verdicts.old | self.verdicts.new):
            before = self.graph.ancestors[node]
            halves = (
                half
                for nodes, after in parts
                for half in ((nodes & before, after | 1 << node), (without(nodes, before), after))
            )
            parts = [half for half in halves if half[0]]
        return parts

    def _stretch(self, nodes: Nodes, after: Nodes) -> Stretch:
        throws = self.verdicts.throws
        broke = self.question.broke
        is_bad = {node: holds(after, node) == broke for node in self.verdicts.runs}
        bad_side = Tally.of([throw for throw in throws if is_bad[throw.node]])
        good_side = Tally.of([throw for throw in throws if not is_bad[throw.node]])

        total = bad_rate = steady = (1 - self.prior.chance) * self._fits_steadily(after)
        good_rate = bonus = 0.0
        for shift, luck_prior in self._lucks:
            for on_bad, on_good, share in _TIMED_SIDES if self.prior.drifts else _SIDES:
                bad = fit(bad_side, on_bad, shift)
                good = fit(good_side, on_good, shift)
                mass = luck_prior * share * bad.likelihood * good.likelihood
                total += mass
                bad_rate += mass * bad.rate
                good_rate += mass * good.rate
                if shift is not RACE:
                    bonus += mass * _SEED_HOLDS * (1 - bad.rate)

        stretch = Stretch(nodes, _weight(self.question, nodes))
        if total:
            scale = (1 - _NOTHING_CHANGED) * stretch.weight
            stretch.mass = scale * total
            stretch.steady = scale * steady
            rates = bad_rate / total, good_rate / total
            stretch.new_rate, stretch.old_rate = rates if broke else rates[::-1]
            stretch.seed_bonus = bonus / total
        return stretch

    def _fits_steadily(self, after: Nodes) -> float:
        verdicts = self.verdicts
        if verdicts.old & (verdicts.new | after):
            return 0.0
        too_early = without(verdicts.new, after)
        if without(too_early, verdicts.undone):
            return 0.0
        in_order = (holds(too_early, node) for node in members(verdicts.old | too_early))
        came = sum(is_early for is_early, _ in groupby(in_order)) if too_early else 0
        return _CAME_AND_WENT**came

    def _nothing_changed(self) -> tuple[float, float]:
        """The mass of "no commit changed it", and the rate at which the symptom then shows."""
        shown = {throw.shown for throw in self.verdicts.throws}
        always, never = ((1 - self.prior.chance) / 2 * (shown <= {flag}) for flag in (True, False))
        total = always + never
        rate = always
        everywhere = Tally.of(self.verdicts.throws)
        for shift, luck_prior in self._lucks:
            alike = fit(everywhere, ANY_RATE, shift)
            total += luck_prior * alike.likelihood
            rate += luck_prior * alike.likelihood * alike.rate
        return _NOTHING_CHANGED * total, rate / total

    @cached_property
    def culprit(self) -> list[float]:
        """The probability of each node."""
        masses = [0.0] * len(self.graph.ids)
        weights = self.question.weights
        for stretch in self.stretches:
            if stretch.mass:
                for node in members(stretch.nodes):
                    masses[node] = stretch.mass * weights[node] / stretch.weight
        return masses

    @cached_property
    def chance(self) -> float:
        """The probability that a bad commit passes some of its runs, given that one is bad."""
        changed = sum(stretch.mass for stretch in self.stretches)
        return 1 - sum(stretch.steady for stretch in self.stretches) / changed if changed else 1.0

    @cached_property
    def rate(self) -> float:
        """How often a bad commit shows the symptom, if not always."""
        broke = self.question.broke
        unsteady = sum(stretch.mass - stretch.steady for stretch in self.stretches)
        shown = sum(
            stretch.mass * (stretch.new_rate if broke else stretch.old_rate) - stretch.steady
            for stretch in self.stretches
        )
        return shown / unsteady if unsteady > 1e-9 else 0.5

    @cached_property
    def skips(self) -> dict[int, str]:
        """The nodes whose runs can tell nothing, and why."""
        undone = members(self.verdicts.undone) if self.chance < 0.5 else ()
        return self.verdicts.skips | dict.fromkeys(undone, "has an older change")

    def suspects(self, share: float = 0.9) -> Nodes:
        """The likeliest stretches, which together hold this share of the belief in a change."""
        nodes = 0
        missing = share * (1 - self.unchanged)
        for stretch in sorted(self.stretches, key=lambda stretch: -stretch.mass):
            nodes |= stretch.nodes
            missing = missing - stretch.mass
            if missing <= 0:
                break
        return nodes

    def gains(self, with_seed: bool) -> list[float]:
        """For each node, how many nats its next verdict is expected to tell about the culprit.

        `with_seed` is for a seed that has shown the symptom. Only new seeds can show no change.
        """
        unchanged = 0 if with_seed else self.unchanged
        total = 1 - self.unchanged + unchanged
        rates = self._sums(unchanged, with_seed, float)
        noise = self._sums(unchanged, with_seed, _entropy)
        return [total * _entropy(r / total) - n for r, n in zip(rates, noise, strict=True)]

    def mass(self, nodes: Nodes) -> float:
        return sum(map(self.culprit.__getitem__, members(nodes)))

    def rates(self) -> list[float]:
        """For each node, the probability that a run under a new seed shows the symptom."""
        return self._sums(self.unchanged, False, float)

    def _sums(self, unchanged: float, with_seed: bool, of: Callable[[float], float]) -> list[float]:
        """For each node, a function of its rate, summed over the culprits by their mass."""
        everywhere = unchanged * of(self.unchanged_rate)
        steps = [0.0] * len(self.graph.ids)
        for stretch in self.stretches:
            new = stretch.new_rate
            old = stretch.old_rate
            if with_seed and self.question.broke:
                new += stretch.seed_bonus
            elif with_seed:
                old += stretch.seed_bonus
            before = of(old)
            step = of(new) - of(old)
            if stretch.mass:
                for node in members(stretch.nodes):
                    everywhere += self.culprit[node] * before
                    steps[node] = self.culprit[node] * step
        return [everywhere + total for total in self.graph.totals(steps)]


def _entropy(rate: float) -> float:
    return -rate * math.log(rate) - (1 - rate) * math.log(1 - rate) if 0 < rate < 1 else 0.0


@lru_cache(maxsize=1000)
def _weight(question: Question, nodes: Nodes) -> float:
    return sum(map(question.weights.__getitem__, members(nodes)))
