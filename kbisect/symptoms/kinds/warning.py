"""`--bad-if warning`, with or without a pattern."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from kbisect.model.observation import Limits, Observation, Sign
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Symptom, if_shown

# A warning's wording drifts more than an error's, and mistaking one for another costs less.
_SIMILARITY = 0.6


class IfWarning(BadIf):
    """Asks for a warning that matches a pattern, or else for one that is new at the bad end."""

    usage = "warning[:REGEX]"
    is_relative = True

    def watching(self, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
        return replace(limits, warning=self.argument or None)

    def derive(self, good: Observation, bad: Observation, limits: Limits) -> Symptom | None:
        like = () if self.argument else new_warnings(bad, good)
        new = failures.shorten(failures.gist("".join(like[:1])), 160)
        what = (
            f"a warning that matches {self.argument!r}"
            if self.argument
            else f"a new warning: {new}"
        )
        symptom = Warns(
            description=what,
            limits=limits,
            tolerated=(good,),
            like=like,
            at_bad=bad.warnings,
        )
        return if_shown(symptom, bad)

    @classmethod
    def hints(cls, good: Observation, bad: Observation) -> list[tuple[str, str]]:
        found = []
        for warning in new_warnings(bad, good)[:5]:
            message = warning.partition(": ")[2] or warning
            phrases = re.findall(r"[A-Za-z]+(?: [A-Za-z]+){0,3}", message)
            phrase = next((phrase for phrase in phrases if not good.warning_matching(phrase)), None)
            what = f"a new warning: {failures.shorten(failures.gist(warning), 120)}"
            found.append((what, f"warning:{phrase}" if phrase else "warning"))
        return found


def new_warnings(bad: Observation, good: Observation) -> tuple[str, ...]:
    return tuple(
        warning
        for warning in bad.warnings
        if not any(failures.alike(warning, old, _SIMILARITY) for old in good.warnings)
    )


@dataclass(frozen=True, kw_only=True)
class Warns(Symptom):
    """The probe gives a certain warning."""

    like: tuple[str, ...] = ()  # used when there is no pattern
    at_bad: tuple[str, ...] = ()

    def unlike_good(self, good: Observation, run: Observation) -> BadIf | None:
        # One that the bad end gives too, word for word, is no earlier form of the symptom.
        others = [warning for warning in new_warnings(run, good) if warning not in self.at_bad]
        return IfWarning() if others else None

    def sign(self, run: Observation) -> Sign | None:
        return Sign("warns", text=self._given(run) or "")

    def shown(self, run: Observation) -> str | None:
        found = self._given(run)
        return found and failures.shorten(failures.gist(found))

    def _given(self, run: Observation) -> str | None:
        found = run.warning_matching(self.limits.warning) if self.limits.warning else None
        for warning in run.warnings:
            if any(failures.alike(warning, known, _SIMILARITY) for known in self.like):
                found = found or warning
        return found
