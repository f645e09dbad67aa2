"""What kbisect looks for without `--bad-if`."""

import math
from collections.abc import Collection
from dataclasses import replace

from kbisect.model.observation import Limits, Observation
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Symptom
from kbisect.symptoms.kinds.error import own_failure, with_cause
from kbisect.symptoms.kinds.hang import IfHang
from kbisect.symptoms.kinds.nan import IfNan

# With no output for this long, the bad end may be stuck, and the good end is asked for a limit.
STALL_SECONDS = 60.0


class IfAnything(BadIf):
    """Asks for what ends the script: an error, a hang, or a NaN that stops its training.

    Broken tests come before these, and differences in the output after them.
    """

    any_failure = any_output = is_relative = True

    def watching(self, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
        stall = None if limits.timeout else STALL_SECONDS
        return replace(IfNan().watching(limits, ignoring), stall=stall, unless_tests=True)

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        asked = replace(limits, unless_tests=False)
        failure = own_failure(bad, good, limits)
        nan = IfNan().derive(good, bad, asked) if _is_a_result(good, bad) else None
        # A script that checks for NaN itself may end with a bare exit status.
        is_bare = not (with_cause(bad, good.caught).error or bad.signal)
        if failure and not (nan and (is_bare or failures.same_failure(good, bad))):
            return failure
        symptom = IfHang().derive(good, bad, asked) or nan
        return symptom and replace(symptom, tolerated=())


def _is_a_result(good: Observation, bad: Observation) -> bool:
    """An `inf` where the good end has no number at all is only another text."""
    new = bad.nonfinite.keys() - good.nonfinite.keys()
    is_nan = any(math.isnan(bad.values.get(name, math.nan)) for name in new)
    return is_nan or bad.stopped == "symptom" or bool(new & good.values.keys())
