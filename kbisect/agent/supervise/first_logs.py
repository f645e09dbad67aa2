"""Keeps the first logs of `fit`, and tells when they have clearly followed one of the ends."""

from __future__ import annotations

from typing import NamedTuple

_STEPS = 20
_NAMES = 8
_CLOSE = 0.1  # of the gap between the ends, which leaves room for a GPU's noise


class EarlyDifference(NamedTuple):
    """A value that the two ends log differently in one of their first steps."""

    step: int  # from 0
    name: str
    good: float
    bad: float


class FirstLogs:
    """The values that a run logs in its first steps."""

    def __init__(self, differences: list[EarlyDifference]) -> None:
        self._differences = [EarlyDifference(*fields) for fields in differences]  # JSON made lists
        self._count = 0
        self.values: dict[str, list[float]] = {}

    def add(self, logs: dict[str, float]) -> str | None:
        """Takes a step's logs. After the last difference, returns the end that it followed."""
        self._count += 1
        if self._count <= _STEPS:
            for name in sorted(logs)[:_NAMES]:
                self.values.setdefault(name, []).append(logs[name])
        if not self._differences or self._count != self._differences[-1].step + 1:
            return None
        ends = {self._end_followed(difference) for difference in self._differences}
        return ends.pop() if len(ends) == 1 else None

    def _end_followed(self, difference: EarlyDifference) -> str | None:
        values = self.values.get(difference.name, [])
        if len(values) <= difference.step:
            return None
        leeway = _CLOSE * abs(difference.bad - difference.good)
        if abs(values[difference.step] - difference.good) < leeway:
            return "good"
        if abs(values[difference.step] - difference.bad) < leeway:
            return "bad"
        return None
