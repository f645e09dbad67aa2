"""How well some verdicts fit each rate at which a symptom may show, and each kind of luck."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from operator import mul
from typing import NamedTuple


class Throw(NamedTuple):
    """One verdict. Sorted, those of one seed stand together, oldest commit first."""

    seed: int
    node: int
    shown: bool


class Fit(NamedTuple):
    """The likelihood of some verdicts, and the mean rate that follows from them."""

    likelihood: float
    rate: float


class Tally(NamedTuple):
    """All that matters of some verdicts."""

    shown: int
    hidden: int
    # For two runs in a row with one seed: the commits between them, and whether each showed it.
    links: tuple[tuple[int, bool, bool], ...]

    @classmethod
    def of(cls, throws: Sequence[Throw]) -> "Tally":
        """Takes the throws in sorted order."""
        links = [
            (node - earlier, before, now)
            for (last_seed, earlier, before), (seed, node, now) in pairwise(throws)
            if seed == last_seed
        ]
        shown = sum([throw.shown for throw in throws])
        return cls(shown, len(throws) - shown, tuple(links))


Rates = tuple[float, ...]
# How often the commits on one side of a culprit show the symptom. Each rate counts equally.
NEVER: Rates = (0.0,)
SELDOM: Rates = (0.06, 0.15)
NOW_AND_THEN: Rates = (0.2, 0.3)
SOMETIMES: Rates = (0.2, 0.35, 0.45, 0.5, 0.55, 0.65, 0.8, 0.95)
MOSTLY: Rates = (0.7, 0.8, 0.95)
ANY_RATE: Rates = (0.03, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)

# The chance that one commit gives each seed new luck, by shifting the random draws.
SHIFTS = (0.002, 0.03)
RACE = None  # in place of a shift: every run has new luck


@lru_cache(maxsize=50_000)
def fit(tally: Tally, rates: Rates, shift: float | None) -> Fit:
    shown, hidden, links = tally
    if shift is RACE or not links:
        each = _independent(shown, hidden, rates)
    else:
        linked = sum([now for _, _, now in links])
        first = _independent(shown - linked, hidden - len(links) + linked, rates)
        each = tuple(map(mul, first, _linked(links, rates, shift)))
    total = sum(each)
    return Fit(total / len(rates), sum(map(mul, each, rates)) / total if total else 0.0)


@lru_cache(maxsize=50_000)
def _independent(shown: int, hidden: int, rates: Rates) -> tuple[float, ...]:
    return tuple([rate**shown * (1 - rate) ** hidden for rate in rates])


@lru_cache(maxsize=50_000)
def _linked(
    links: tuple[tuple[int, bool, bool], ...], rates: Rates, shift: float
) -> tuple[float, ...]:
    """A seed repeats its last verdict, unless a commit in between has shifted the draws."""
    likelihoods = [1.0] * len(rates)
    for distance, before, now in links:
        kept = (1 - shift) ** distance
        repeated = kept if before == now else 0.0
        likelihoods = [
            so_far * (repeated + (1 - kept) * (rate if now else 1 - rate))
            for so_far, rate in zip(likelihoods, rates, strict=True)
        ]
    return tuple(likelihoods)
