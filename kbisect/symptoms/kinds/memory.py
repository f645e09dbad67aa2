"""`--bad-if memory`."""

from kbisect.model.observation import Observation
from kbisect.model.units import size
from kbisect.symptoms.quantity import Cost


class IfMemory(Cost):
    """Asks for the peak of resident memory."""

    usage = "memory"
    unit = "MB"
    hint = "it needs {}, not {}"
    notable = 20

    def read(self, run: Observation) -> float | None:
        return None if run.build_error else run.memory / 1e6

    def show(self, value: float) -> str:
        return size(value * 1e6)
