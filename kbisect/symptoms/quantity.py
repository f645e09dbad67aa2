"""Numbers that a run yields, and whether two ends can be told apart by one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, variance
from typing import ClassVar

from kbisect.model.observation import Limits, Observation, Sign, Verdict
from kbisect.symptoms.base import BadIf, Symptom
from kbisect.symptoms.kinds.error import errors_before

MOST_REPEATS = 6
# The gap between the ends, in standard deviations, that so many runs of each must show.
# Few runs can look steady by luck, so they need a far wider gap.
_NEEDED_GAP = {2: 200, 3: 10, 4: 6, 5: 5, 6: 4}
# Times and sizes drift by this much on an idle machine, however steady a few runs look.
_DRIFT = 0.08
# How many pairs of runs may be the wrong way round. Chance does as well in 1 of 250 tries.
_MOST_UPSETS = {5: 0, 6: 2, 7: 4, 8: 7}
_PLAIN_RATIO = 1.2
# Distances from an end, as shares of the gap between the ends.
_CLOSE = 1 / 100
_FAR = 1 / 4
_ROUNDING = 1e-4  # of a value
# Single runs differ by less than this factor without any cause in Keras.
NOTABLE_COST = 1.3


class Quantity(BadIf, ABC):
    """A kind of symptom that is a number, which each end must yield several times."""

    notable: ClassVar[float] = 0  # a smaller rise of a cost is not worth a hint

    @property
    @abstractmethod
    def unit(self) -> str: ...

    @abstractmethod
    def read(self, run: Observation) -> float | None: ...

    @abstractmethod
    def show(self, value: float) -> str: ...

    def change(self, old: Observation, new: Observation) -> str:
        """Describes the change between one run of each of two versions."""
        return f"{self.show(self.read(new) or 0)}, not {self.read(old) or 0:.8g}"

    @property
    def is_whole(self) -> bool:
        """Whether it counts something, and so has no rounding."""
        return False

    def can_read(self, run: Observation) -> bool:
        """False for a run that was stored before kbisect recorded what this needs."""
        return True

    def parts(self, run: Observation) -> Sequence["Quantity"]:
        """The quantities to compare in its place, the most telling one first."""
        return [self]

    def apart(self, good: Sequence[float], bad: Sequence[float]) -> bool | None:
        """Whether these measurements separate the ends. None asks for another of each."""
        finite = [[math.isfinite(value) for value in values] for values in (good, bad)]
        repeats = min(len(good), len(bad))
        if not all(finite[0] + finite[1]):
            return set(finite[0]).isdisjoint(finite[1])
        if self.timed:
            return _costlier(good, bad, self.notable)
        overlap = max(min(good), min(bad)) <= min(max(good), max(bad))
        if not overlap and repeats >= 2 and _stand_clear(good, bad):
            return True
        if _constant(good, bad) is None and overlap:
            return False
        if repeats >= MOST_REPEATS:
            return _constant(good, bad) is not None
        return None

    def symptom(
        self, good: Sequence[Observation], bad: Sequence[Observation], limits: Limits
    ) -> "Number":
        goods = readings(self, good)
        bads = readings(self, bad)
        return Number(
            description=self.describe(goods, bads),
            limits=limits,
            tolerated=(good[0], bad[0]),
            timed=self.timed,
            quantity=self,
            goods=tuple(goods),
            bads=tuple(bads),
        )

    def spread(self, values: Sequence[float]) -> str:
        low, high = (self.show(pick(values)) for pick in (min, max))
        return low if low == high else f"{low} to {high.rpartition(' = ')[2]}"

    def describe(self, good: Sequence[float], bad: Sequence[float]) -> str:
        said = f"{self.spread(bad)} at the bad version, against {self.spread(good)} at the good one"
        share = gap(median(good), median(bad))
        if 0 < share < _ROUNDING and not (self.is_whole or self.timed):
            said += f". That is rounding: they differ by {share:.0e} of their size"
        return said


def gap(old: float, new: float) -> float:
    """The difference, as a share of the larger value."""
    if str(old) == str(new) or old == new:
        return 0.0
    return abs(new - old) / max(abs(old), abs(new)) if math.isfinite(new - old) else 1.0


def is_rounding(share: float) -> bool:
    return share < _ROUNDING


def _constant(good: Sequence[float], bad: Sequence[float]) -> float | None:
    """The value that one end always has and the other never, as when a frozen weight moves."""
    for steady, other in ((good, bad), (bad, good)):
        if len(set(steady)) == 1 and steady[0] not in other:
            return steady[0]
    return None


def _stand_clear(good: Sequence[float], bad: Sequence[float]) -> bool:
    noise = math.sqrt((variance(good) + variance(bad)) / 2)
    repeats = min(len(good), len(bad), MOST_REPEATS)
    return abs(median(bad) - median(good)) > _NEEDED_GAP[repeats] * noise


def _costlier(good: Sequence[float], bad: Sequence[float], notable: float) -> bool | None:
    """Compares ratios and ranks, since a busy machine slows some runs much more than others."""
    repeats = min(len(good), len(bad))
    if repeats < 3:
        return None
    if median(bad) < (1 + _DRIFT) * median(good) + notable / 10:
        return False
    upsets = sum(one >= other for one in good for other in bad)
    if not upsets and _stand_clear(*([math.log(max(v, 1e-6)) for v in end] for end in (good, bad))):
        return True
    if upsets <= _MOST_UPSETS.get(repeats, -1) and median(bad) > _PLAIN_RATIO * median(good):
        return True
    return False if repeats >= max(_MOST_UPSETS) or upsets > max(_MOST_UPSETS.values()) else None


class Cost(Quantity):
    """A quantity that measures the run itself, which then must have the machine to itself."""

    hint: ClassVar[str]  # takes the bad end's cost and the good end's

    @property
    def timed(self) -> bool:
        return True

    @classmethod
    def hints(cls, good: Observation, bad: Observation) -> list[tuple[str, str]]:
        cost = cls().parts(bad)[0]
        before = cost.read(good) or 0
        after = cost.read(bad) or 0
        made_alike = (good.warm, good.traced) == (bad.warm, bad.traced)
        if made_alike and after > NOTABLE_COST * before + cls.notable:
            return [(cls.hint.format(cost.show(after), cost.show(before)), cls.usage)]
        return []


@dataclass(frozen=True, kw_only=True)
class Number(Symptom):
    """A quantity is nearer to the bad end's value than to the good end's."""

    quantity: Quantity
    goods: tuple[float, ...]
    bads: tuple[float, ...]
    is_asked_for: bool = False
    reads_one_value = True

    @property
    def unsteady(self) -> bool:
        return self.timed or any(
            len(set(map(str, values))) > 1 for values in (self.goods, self.bads)
        )

    def sign(self, run: Observation) -> Sign | None:
        return None if self.timed else Sign("differs")

    def can_judge(self, run: Observation) -> bool:
        made_so = run.plain and run.timed if self.timed else run.has_values
        return made_so and run.as_long_as(self.limits) and self.quantity.can_read(run)

    def judge(self, run: Observation) -> Verdict | None:
        verdict = super().judge(run)
        value = self.quantity.read(run)
        if verdict is None or value is None:
            return verdict
        position = self.position(value)
        shown = self.quantity.show(value)
        like_bad = position > 0.5
        if verdict.value == "good":
            if self._is_a_third_value(position):
                return self.third(shown)
            return Verdict("bad" if like_bad else "good", shown)
        # A run that was cut off is at least this slow or large.
        if run.stopped == "timeout" and self.timed and like_bad:
            return Verdict("bad", f"over {self.quantity.show(value)}")
        return verdict

    def _is_a_third_value(self, position: float) -> bool:
        """A measurement belongs to the nearer end. A count or a size may be neither."""
        is_far = min(abs(position), abs(position - 1)) >= _FAR
        return (
            bool(self.place.lines) and is_far and (self.quantity.is_whole or math.isinf(position))
        )

    def repeats_an_end(self, run: Observation) -> bool:
        value = self.quantity.read(run)
        position = math.inf if value is None else self.position(value)
        return min(abs(position), abs(position - 1)) < _CLOSE

    def blind(self, run: Observation) -> str | None:
        value = self.quantity.read(run)
        if value is None:
            missing = f"never reported {self.quantity.unit}"
            return errors_before(self, run) if self.place.lines else missing
        expected = (
            self.place.lines
            or math.isfinite(value)
            or not math.isfinite(sum(self.goods + self.bads))
        )
        return None if expected else self.quantity.show(value)

    def otherwise(self, run: Observation) -> str | None:
        return "prints something else there" if self.quantity.read(run) is None else None

    def form_in(self, run: Observation) -> Symptom | None:
        if self.quantity.read(run) is None or run.failed:
            return None
        return self.quantity.symptom(self.tolerated[:1], [run], self.limits)

    def unlike_good(self, good: Observation, run: Observation) -> BadIf | None:
        if not self.is_asked_for:  # a smaller move is only noted
            return None
        value = self.quantity.read(run)
        usual = value is None or min(self.goods) <= value <= max(self.goods)
        return None if usual or abs(self.position(value or 0)) < self.leeway else self.quantity

    @property
    def leeway(self) -> float:
        """How far from an end, as a share of the gap, a value still counts as that end's.

        Any commit may shift the random draws, and with them a number that depends on those.
        """
        return _FAR if self.unsteady or self.tolerated[0].draws else _CLOSE

    def position(self, value: float) -> float:
        """0 at the good end and 1 at the bad end. Costs are compared by their ratios."""
        good = median(self.goods)
        bad = median(self.bads)
        if not math.isfinite(bad - good):
            return float(math.isfinite(value) == math.isfinite(bad))
        if not math.isfinite(value):
            return math.inf
        constant = None if self.timed or not self.unsteady else _constant(self.goods, self.bads)
        if constant is not None and not _stand_clear(self.goods, self.bads):
            return float((value == constant) == (constant in self.bads))
        if self.timed:  # the floor keeps a tiny cost's noise from counting as a large ratio
            value, good, bad = (math.log(max(cost, 0) + bad / 4) for cost in (value, good, bad))
        return (value - good) / (bad - good)


def readings(quantity: Quantity, runs: Sequence[Observation]) -> list[float]:
    return [value for value in map(quantity.read, runs) if value is not None]
