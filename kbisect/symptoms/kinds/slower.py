"""`--bad-if slower`."""

from collections.abc import Sequence

from kbisect.model.observation import Observation
from kbisect.symptoms.quantity import Cost, Quantity


class IfSlower(Cost):
    """Asks for the wall time. `argument` narrows that to "work" or to "imports"."""

    usage = "slower"
    unit = "seconds"
    hint = "it takes {}, not {}"
    notable = 0.3

    def parts(self, run: Observation) -> Sequence[Quantity]:
        """Imports are unsteady, and would drown a slow call."""
        whole = self.argument or run.importing is None
        return [self] if whole else [IfSlower("work"), IfSlower("imports")]

    def can_read(self, run: Observation) -> bool:
        return not self.argument or run.importing is not None

    def read(self, run: Observation) -> float | None:
        importing = min(run.importing or 0, run.seconds)
        parts = {"work": run.seconds - importing, "imports": importing}
        return None if run.build_error else parts.get(self.argument, run.seconds)

    def show(self, value: float) -> str:
        return f"{value:.2f} s"

    def describe(self, good: Sequence[float], bad: Sequence[float]) -> str:
        what = {"work": "the work after the imports takes ", "imports": "the imports take "}
        return what.get(self.argument, "") + super().describe(good, bad)
