"""Numbers that a run yields, and whether two ends can be told apart by one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, variance

from kbisect.model.observation import Limits, Observation
from kbisect.model.options import BadIf
from kbisect.model.units import size

MOST_REPEATS = 6
# The gap between the ends, in standard deviations, that so many runs of each must show.
# Few runs can look steady by luck, so they need a far wider gap.
_NEEDED_GAP = {2: 200, 3: 10, 4: 6, 5: 5, 6: 4}
# Times and sizes drift by this much on an idle machine, however steady a few runs look.
_DRIFT = 0.08


@dataclass(frozen=True)
class Quantity:
    kind: str  # "value", "slower" or "memory"
    name: str

    @classmethod
    def of(cls, bad_if: BadIf) -> "Quantity | None":
        names = {"value": bad_if.argument, "slower": "time", "memory": "peak memory"}
        return cls(bad_if.kind, names[bad_if.kind]) if bad_if.kind in names else None

    @property
    def costly(self) -> bool:
        """Whether it measures the run itself, which then must have the machine to itself."""
        return self.kind != "value"

    @property
    def unit(self) -> str:
        return {"slower": "seconds", "memory": "MB"}.get(self.kind, self.name)

    def read(self, run: Observation) -> float | None:
        if run.build_error:
            return None
        if self.kind == "value":
            return run.values.get(self.name)
        return run.seconds if self.kind == "slower" else run.memory / 1e6

    def show(self, value: float) -> str:
        if self.kind == "value":
            return f"{self.name} = {value:.8g}"
        return f"{value:.2f} s" if self.kind == "slower" else size(value * 1e6)

    def comparable(self, run: Observation, limits: Limits) -> bool:
        """A number compares only with those from equally long runs, made in the same way."""
        same_length = run.limits.steps == limits.steps or (
            run.stopped is None and run.steps < (limits.steps or math.inf)
        )
        undisturbed = not self.costly or (run.fresh and run.timed)
        return same_length and undisturbed and run.stopped != "symptom"

    def apart(self, good: Sequence[float], bad: Sequence[float]) -> bool | None:
        """Whether these measurements separate the ends. None asks for another of each."""
        finite = [[math.isfinite(value) for value in values] for values in (good, bad)]
        repeats = min(len(good), len(bad))
        if not all(finite[0] + finite[1]):
            return set(finite[0]).isdisjoint(finite[1])
        if not self.costly and len({*good, *bad}) == 1:
            return False
        if repeats < 2:
            return None
        gap = median(bad) - median(good)
        if self.costly and gap < _DRIFT * median(good):
            return False if repeats > 2 else None
        noise = math.sqrt((variance(good) + variance(bad)) / 2)
        overlap = max(min(good), min(bad)) <= min(max(good), max(bad))
        if not overlap and abs(gap) > _NEEDED_GAP[min(repeats, MOST_REPEATS)] * noise:
            return True
        return False if repeats >= MOST_REPEATS else None

    def spread(self, values: Sequence[float]) -> str:
        low, high = (self.show(pick(values)) for pick in (min, max))
        return low if low == high else f"{low} to {high.removeprefix(f'{self.name} = ')}"
