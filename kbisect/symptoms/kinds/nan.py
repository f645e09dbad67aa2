"""`--bad-if nan`."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from kbisect.model.observation import Limits, Observation, Sign
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Symptom, if_shown


class IfNan(BadIf):
    """Asks for a value that is finite at the good end and not at the bad end."""

    usage = "nan"

    def watching(self, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
        return replace(limits, nan=f"^(?!{_any_of(ignoring)}$)")

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        names = bad.nonfinite.keys() - good.nonfinite.keys()
        # A name that only the bad end has may be an ever-NaN metric that was renamed.
        reported = names & good.values.keys()
        names = reported or (set() if good.nonfinite else names)
        later = names
        first = min((bad.nonfinite[name] for name in names), default=0)
        if bad.fitted:
            names = {name for name in names if bad.nonfinite[name] == first}
        # The bad end may have been stopped just before its NaN reached the loss.
        counted = later | ({"loss"} & good.values.keys() - good.nonfinite.keys())
        symptom = NonFinite(
            description=f"{' or '.join(sorted(names))} becomes NaN or infinite",
            limits=replace(limits, nan=f"^{_any_of(counted)}$"),
            tolerated=(good,),
            names=frozenset(names),
            counted=frozenset(counted),
            always=frozenset(good.nonfinite),
            reported=bool(reported),
        )
        return if_shown(symptom, bad)


def _any_of(names: Collection[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(names)))})"


@dataclass(frozen=True, kw_only=True)
class NonFinite(Symptom):
    """A logged or printed value becomes NaN or infinite."""

    names: frozenset[str]  # as the bad end showed it
    counted: frozenset[str]
    always: frozenset[str] = frozenset()  # not finite at the good end either
    reported: bool = True  # whether good runs print or log these names too

    @property
    def curve(self) -> str:
        return min(self.names)

    def sign(self, run: Observation) -> Sign | None:
        return Sign("nan")

    def can_judge(self, run: Observation) -> bool:
        return run.has_values

    def shown(self, run: Observation) -> str | None:
        names = sorted(self.counted & run.nonfinite.keys())
        if run.fitted and names:  # the later ones follow from the first
            first = min(run.nonfinite[name] for name in names)
            names = [name for name in names if run.nonfinite[name] == first]
        return ", ".join(failures.nonfinite_text(run, name) for name in names) or None

    def blind(self, run: Observation) -> str | None:
        others = sorted(run.nonfinite.keys() - self.always)
        if others:
            return failures.nonfinite_text(run, others[0])
        if self.reported and not self.names & run.values.keys():
            return f"never reported {' or '.join(sorted(self.names))}"
        return None
