"""What a search looks for, and within which limits."""

from dataclasses import dataclass, field, replace

from kbisect.core.answer import Ends
from kbisect.model.observation import Limits
from kbisect.search import policy
from kbisect.symptoms.base import BadIf
from kbisect.symptoms.chance import ChanceHints, SignsOfChance


@dataclass(frozen=True)
class Goal:
    wanted: BadIf  # what the user gave as --bad-if
    limits: Limits
    hints: ChanceHints = field(default=ChanceHints())
    trace: bool = False  # learn which code the ends run, to weigh the commits by it
    plain: bool = False  # the ends take no shortcut
    cost_of_missing: float = policy.MISSED_BUG  # what it costs to overlook a bug, in seconds
    # If the bad end crashes because a package is too new for it, stop, so that the driver can try
    # an older package. Otherwise that crash is the symptom.
    may_downgrade: bool = False
    if_swapped: str = ""  # the command for this search with its ends the other way round

    def with_fewer_repeats(self) -> "Goal":
        """For a version that the user did not name, and so is not worth many runs."""
        return replace(self, cost_of_missing=0, may_downgrade=False)

    def tries(self, ends: Ends, cost_of_missing: float = 0) -> int:
        """How many runs of a version must pass, given the signs of chance at the ends."""
        signs = SignsOfChance(self.hints)
        signs.add(ends.good.id, ends.good_run)
        signs.add(ends.bad.id, ends.bad_run)
        return policy.tries(signs.prior.chance, ends.seconds, cost_of_missing)
