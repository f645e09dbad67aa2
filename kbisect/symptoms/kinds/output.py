"""`--bad-if output:REGEX`."""

from collections.abc import Collection
from dataclasses import replace

from kbisect.model.observation import Limits, Observation, Sign
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Symptom, if_shown
from kbisect.symptoms.differences import candidates
from kbisect.symptoms.kinds.differs import IfDiffers


class IfOutput(BadIf):
    """Asks for a line of output that matches a pattern."""

    usage = "output:REGEX"

    def watching(self, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
        return replace(limits, output=self.argument)

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        description = f"output that matches {self.argument!r}"
        return if_shown(Prints(description=description, limits=limits, tolerated=(good,)), bad)


class Prints(Symptom):
    """The probe prints a line that matches `limits.output`."""

    def unlike_good(self, good: Observation, run: Observation) -> BadIf | None:
        differences = candidates(good, run, self.limits)
        return (
            IfDiffers() if any(difference.weight.is_result for difference in differences) else None
        )

    def sign(self, run: Observation) -> Sign | None:
        return Sign("differs")

    def shown(self, run: Observation) -> str | None:
        line = run.line_matching(self.limits.output or "")
        return None if line is None else f"printed: {failures.shorten(line.strip())}"
