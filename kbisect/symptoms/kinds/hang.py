"""`--bad-if hang`."""

from kbisect.model.observation import Limits, Observation, Sign
from kbisect.model.units import duration
from kbisect.symptoms.base import BadIf, Symptom, if_shown


class IfHang(BadIf):
    """Asks for a run that outlasts its time limit."""

    usage = "hang"
    needs_timeout = True

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        description = f"the script does not end within {duration(limits.timeout or 0)}"
        return if_shown(Hang(description=description, limits=limits), bad)


class Hang(Symptom):
    """The probe is still running at its time limit."""

    @property
    def unsteady(self) -> bool:
        return True

    def sign(self, run: Observation) -> Sign | None:
        return Sign("hangs")

    def shown(self, run: Observation) -> str | None:
        stuck = run.stopped == "timeout" and run.covers(self.limits)
        return f"still running after {duration(run.limits.timeout or 0)}" if stuck else None
