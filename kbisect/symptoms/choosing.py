"""Derives the symptom from what the two ends did."""

import re
import shlex
from collections.abc import Collection
from dataclasses import replace

from kbisect.model.observation import Limits, Observation
from kbisect.model.options import BadIf
from kbisect.model.units import duration, size
from kbisect.symptoms import failures
from kbisect.symptoms.kinds import (
    WARNING_SIMILARITY,
    Failure,
    Hang,
    NonFinite,
    Prints,
    Symptom,
    Warns,
)

STEP_MULTIPLE = 3
_FEWEST_STEPS = 100
# Single runs differ by less than this without any cause in Keras.
_NOTABLE_COST = 1.3


def watching(bad_if: BadIf, limits: Limits, ignoring: Collection[str] = ()) -> Limits:
    """The limits that end a run as soon as it shows what the user is looking for."""
    if bad_if.kind in ("auto", "nan"):
        return replace(limits, nan=f"^(?!{_any_of(ignoring)}$)")
    if bad_if.kind == "warning":
        return replace(limits, warning=bad_if.argument or None)
    return replace(limits, output=bad_if.argument) if bad_if.kind == "output" else limits


def _any_of(names: Collection[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(names)))})"


def step_limit(limits: Limits, bad: Observation) -> Limits:
    """A run that gets well past the step at which the bad end failed need not go on."""
    if limits.steps or not (bad.failed or bad.stopped == "symptom"):
        return limits
    steps, counter = bad.steps, None if bad.fitted else limits.counter
    if bad.stopped == "symptom" and bad.nonfinite and not bad.fitted:
        counter, steps = max(bad.nonfinite.items(), key=lambda item: item[1])
    return replace(limits, steps=max(STEP_MULTIPLE * steps, _FEWEST_STEPS), counter=counter)


def hang_timeout(good: Observation) -> float:
    return round(max(3 * good.seconds, good.seconds + 20))


def showing(bad_if: BadIf, bad: Observation, good: Observation, limits: Limits) -> Symptom | None:
    """The symptom that the bad end shows, whether or not the good end is free of it."""
    limits = replace(limits, nan=None, stall=None)
    tolerated = () if bad_if.kind in ("auto", "error") else (good,)
    kinds = ("nan", "hang", "error") if bad_if.kind == "auto" else (bad_if.kind,)
    symptom: Symptom
    for kind in kinds:
        if kind == "nan":
            names = bad.nonfinite.keys() - good.nonfinite.keys()
            # A name that only the bad end has may be an ever-NaN metric that was renamed.
            reported = names & good.values.keys()
            names = reported or (set() if good.nonfinite else names)
            # The bad end was stopped at its first NaN, perhaps just before that reached the loss.
            counted = names | ({"loss"} & good.values.keys() - good.nonfinite.keys())
            symptom = NonFinite(
                description=f"{' or '.join(sorted(names))} becomes NaN or infinite",
                limits=replace(limits, nan=f"^{_any_of(counted)}$"),
                tolerated=tolerated,
                names=frozenset(names),
                counted=frozenset(counted),
                always=frozenset(good.nonfinite),
                reported=bool(reported),
            )
        elif kind == "hang":
            description = f"the probe does not end within {duration(limits.timeout or 0)}"
            symptom = Hang(description=description, limits=limits, tolerated=tolerated)
        elif kind == "error" and bad_if.kind == "auto":
            symptom = Failure(description=failures.happened(bad), limits=limits, like=bad)
        elif kind == "error":
            symptom = Failure(description="any failure", limits=limits, tolerated=(bad,))
        elif kind == "warning":
            like = () if bad_if.argument else new_warnings(bad, good)
            what = f"that matches {bad_if.argument!r}" if bad_if.argument else "new at the bad end"
            symptom = Warns(
                description=f"a warning {what}", limits=limits, tolerated=tolerated, like=like
            )
        else:
            description = f"output that matches {bad_if.argument!r}"
            symptom = Prints(description=description, limits=limits, tolerated=tolerated)
        if symptom.shown(bad):
            return symptom
    return None


def new_warnings(bad: Observation, good: Observation) -> tuple[str, ...]:
    return tuple(
        warning
        for warning in bad.warnings
        if not any(failures.alike(warning, old, WARNING_SIMILARITY) for old in good.warnings)
    )


def differences(good: Observation, bad: Observation) -> list[tuple[str, str]]:
    """Each other way in which the ends differ, with the option that would search for it."""
    found = []
    for warning in new_warnings(bad, good)[:5]:
        message = warning.partition(": ")[2] or warning
        phrases = re.findall(r"[A-Za-z]+(?: [A-Za-z]+){0,3}", message)
        telling = (phrase for phrase in phrases if not good.warning_matching(phrase))
        phrase = next(telling, None)
        what = f"a new warning: {failures.shorten(failures.gist(warning), 120)}"
        found.append((what, f"warning:{phrase}" if phrase else "warning"))
    changed = [
        (f"{name} is {value:.8g}, not {good.values[name]:.8g}", f"value:{name}")
        for name, value in bad.values.items()
        if repr(good.values.get(name, value)) != repr(value)
    ]
    found += changed[:8]
    if good.warm == bad.warm and good.traced == bad.traced:
        if bad.seconds > _NOTABLE_COST * good.seconds + 0.3:
            what = f"it takes {duration(bad.seconds)}, not {duration(good.seconds)}"
            found.append((what, "slower"))
        if bad.memory > _NOTABLE_COST * good.memory + 20e6:
            found.append((f"it needs {size(bad.memory)}, not {size(good.memory)}", "memory"))
    return [(what, f"--bad-if {shlex.quote(option)}") for what, option in found]
