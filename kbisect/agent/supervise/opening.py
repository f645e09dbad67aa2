"""Keeps the first logs of `fit`, and tells when they have clearly followed one of the ends."""

from __future__ import annotations

from typing import Tuple

_STEPS, _NAMES = 20, 8
_CLOSE = 0.1  # of the gap between the ends, which leaves room for a GPU's noise
Fork = Tuple[int, str, float, float]  # an index and a name, and the good and the bad end's value


class Opening:
    """The values that a run logs in its first steps."""

    def __init__(self, forks: list[Fork]) -> None:
        self._forks, self._count = forks, 0
        self.values: dict[str, list[float]] = {}

    def add(self, logs: dict[str, float]) -> str | None:
        """Takes a step's logs. Returns the end that it is like at every fork, after the last."""
        self._count += 1
        for name in sorted(logs)[:_NAMES] if self._count <= _STEPS else ():
            self.values.setdefault(name, []).append(logs[name])
        if not self._forks or self._count != self._forks[-1][0] + 1:
            return None
        sides = {self._side(*fork) for fork in self._forks}
        return sides.pop() if len(sides) == 1 else None

    def _side(self, index: int, name: str, good: float, bad: float) -> str | None:
        for value in self.values.get(name, [])[index : index + 1]:
            for side, like in (("good", good), ("bad", bad)):
                if abs(value - like) < _CLOSE * abs(bad - good):
                    return side
        return None
