"""What the ends' runs say about how the rest of a search can be made cheaper."""

import math
from dataclasses import dataclass, replace

from kbisect.agent.supervise.first_logs import EarlyDifference
from kbisect.core.answer import Difference, Ends
from kbisect.core.goal import Goal
from kbisect.search.steps import Question

_LONG_TRAINING = 200  # steps
_STEPS_TO_FOLLOW = 5  # at which the ends differ, and a run must be like one of them
_CLEARLY_APART = 1e-3  # of a value; a GPU's noise stays far below this in the first steps
_IMPORT_SECONDS = 8.0  # about what the warm start saves, and tracing adds to the ends
# Below a half, so that a likely member of the last pair runs plain, and need not run twice.
_MOST_SAVING = 0.45


@dataclass(frozen=True)
class Guesses:
    """How a long run may be stopped early, once its first steps have followed one of the ends."""

    early_differences: tuple[EarlyDifference, ...] = ()
    seed: int | None = None  # the one that a run must have for that


NO_GUESSES = Guesses()


def guesses_for(difference: Difference, goal: Goal) -> Guesses:
    good = difference.ends.good_run
    symptom = difference.symptom
    if goal.hints.flaky or len(difference.symptoms) > 1 or good.tests or symptom.timed:
        return NO_GUESSES
    is_comparable = symptom.may_be_guessed and good.seed == difference.ends.bad_run.seed
    if not is_comparable or good.steps < _LONG_TRAINING:
        return NO_GUESSES
    early = _early_differences(difference.ends)
    steps = sorted({difference.step for difference in early})[:_STEPS_TO_FOLLOW]
    if len(steps) < _STEPS_TO_FOLLOW:
        return NO_GUESSES
    return Guesses(tuple(difference for difference in early if difference.step in steps), good.seed)


def _early_differences(ends: Ends) -> list[EarlyDifference]:
    good_logs = ends.good_run.first_logs
    bad_logs = ends.bad_run.first_logs
    found = []
    for name in good_logs.keys() & bad_logs.keys():
        for step, (good, bad) in enumerate(zip(good_logs[name], bad_logs[name], strict=False)):
            if math.isfinite(good - bad) and not math.isclose(good, bad, rel_tol=_CLEARLY_APART):
                found.append(EarlyDifference(step, name, good, bad))
    return sorted(found)


def with_run_cost(question: Question, difference: Difference, goal: Goal) -> Question:
    """The question with what a run costs, and what shortcuts save of that."""
    good = difference.ends.good_run
    saving = 0.0
    if good.tests or guesses_for(difference, goal).early_differences:
        saving = 1
    elif good.warm or difference.ends.bad_run.warm:
        saving = _IMPORT_SECONDS / (_IMPORT_SECONDS + good.seconds)
    seconds = difference.ends.seconds + difference.symptom.effort
    return replace(question, seconds=seconds, saving=min(saving, _MOST_SAVING))
