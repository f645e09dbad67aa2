"""What kbisect looks for without `--bad-if`."""

from collections.abc import Collection
from dataclasses import replace

from kbisect.model.observation import Limits, Observation
from kbisect.symptoms.base import BadIf, Symptom
from kbisect.symptoms.kinds.error import own_failure
from kbisect.symptoms.kinds.hang import IfHang
from kbisect.symptoms.kinds.nan import IfNan

# With no output for this long, the bad end may be stuck, and the good end is asked for a limit.
STALL_SECONDS = 60.0


class IfAnything(BadIf):
    """Asks for a NaN, a hang or the bad end's own failure, in that order.

    Broken tests come before these, and differences in the output after them.
    """

    any_failure = any_output = is_relative = True

    def watching(self, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
        stall = None if limits.timeout else STALL_SECONDS
        return replace(IfNan().watching(limits, ignoring), stall=stall, unless_tests=True)

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        for kind in (IfNan(), IfHang()):
            if symptom := kind.derive(good, bad, replace(limits, unless_tests=False)):
                return replace(symptom, tolerated=())
        return own_failure(bad, limits)
