"""One question orders all differences: which would this user call the bug?

What the script does comes before what Keras says on the way, and that before what a run costs.
Within each, the larger change comes first. A slight change counts only if there is no other.
"""

from dataclasses import dataclass
from enum import IntEnum

WHOLE = 1.0  # the size of an error, of a line that comes or goes, and of another count or shape
_SLIGHT = 1e-3
REWORDING = 9e-4  # of an error that both versions have
LOST_IN_CHANCE = 8e-4  # it repeats under one seed, and is small beside the spread over seeds
LIKE_NOISE = 5e-4  # a path, a date or a generated name that nevertheless repeats
ROUNDING = 1e-5
_ALONGSIDE = 0.1  # of the main difference; a smaller one is only named


class Source(IntEnum):
    """Who shows the difference."""

    SCRIPT = 0
    LIBRARY = 1
    MACHINE = 2


@dataclass(frozen=True)
class Weight:
    """How much a difference matters."""

    source: Source = Source.SCRIPT
    size: float = WHOLE  # of a number, its change as a share of its value

    @property
    def is_slight(self) -> bool:
        return self.size < _SLIGHT

    @property
    def is_result(self) -> bool:
        """Whether the script itself plainly does something else."""
        return self.source is Source.SCRIPT and not self.is_slight

    @property
    def is_notable(self) -> bool:
        """Whether one run of each version is enough to mention it."""
        return self.size == REWORDING or not (self.is_slight or self.source is Source.MACHINE)

    @property
    def tier(self) -> tuple[bool, float]:
        """Lower ones are tried first."""
        return (True, -self.size) if self.is_slight else (False, self.source)

    @property
    def order(self) -> tuple[tuple[bool, float], float]:
        return self.tier, -self.size

    def is_searched_beside(self, main: "Weight") -> bool:
        return self.size >= _ALONGSIDE * main.size
