"""How far and how long a run may go, judging by the ends."""

from dataclasses import replace

from kbisect.model.observation import Limits, Observation

STEP_MULTIPLE = 3
_FEWEST_STEPS = 100


def step_limit(limits: Limits, bad: Observation) -> Limits:
    """A run that gets well past the step at which the bad end failed need not go on."""
    if limits.steps or bad.tests or not (bad.failed or bad.stopped == "symptom"):
        return limits
    steps = bad.steps
    counter = None if bad.fitted else limits.counter
    if bad.stopped == "symptom" and bad.nonfinite and bad.fitted:
        steps = max(bad.nonfinite.values())
    elif bad.stopped == "symptom" and bad.nonfinite:
        counter, steps = max(bad.nonfinite.items(), key=lambda item: item[1])
    return replace(limits, steps=max(STEP_MULTIPLE * steps, _FEWEST_STEPS), counter=counter)


def hang_timeout(good: Observation) -> float:
    return round(max(3 * good.seconds, good.seconds + 20))


def last_resort_timeout(*ends: Observation) -> float:
    """Without any limit, one commit that hangs would hold the search for ever."""
    return round(10 * max(run.seconds for run in ends) + 300)
