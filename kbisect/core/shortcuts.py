"""What the ends' runs say about how the rest of a search can be made cheaper."""

import math
from dataclasses import dataclass, replace

from kbisect.agent.supervise.opening import Fork
from kbisect.core.answer import Differ
from kbisect.core.ends import Brief
from kbisect.search.steps import Question

_LONG_TRAINING = 200  # steps
_FORKS = 5  # steps at which the ends part, and a run must follow one of them
_PARTED = 1e-3  # of a value; a GPU's noise stays far below this in the first steps
_IMPORT_SECONDS = 8.0  # about what the warm start saves, and tracing adds to the ends
# Below a half, so that a likely member of the last pair runs plain, and need not run twice.
_MOST_SAVING = 0.45


@dataclass(frozen=True)
class Opening:
    """Where the ends' logs part in their first steps, under which seed."""

    forks: tuple[Fork, ...] = ()
    seed: int | None = None


NO_OPENING = Opening()


def opening_of(differ: Differ, brief: Brief) -> Opening:
    good, bad, symptom = differ.ends.good_run, differ.ends.bad_run, differ.symptom
    if brief.hints.flaky or differ.more or good.tests or symptom.timed:
        return NO_OPENING
    if not symptom.may_be_guessed or good.seed != bad.seed or good.steps < _LONG_TRAINING:
        return NO_OPENING
    forks = sorted(
        (index, name, one, other)
        for name in good.opening.keys() & bad.opening.keys()
        for index, (one, other) in enumerate(
            zip(good.opening[name], bad.opening[name], strict=False)
        )
        if math.isfinite(one - other) and not math.isclose(one, other, rel_tol=_PARTED)
    )
    steps = sorted({fork[0] for fork in forks})[:_FORKS]
    return Opening(tuple(f for f in forks if f[0] in steps and len(steps) == _FORKS), good.seed)


def priced(question: Question, differ: Differ, brief: Brief) -> Question:
    """The question with what a run costs, and what shortcuts save of that."""
    good = differ.ends.good_run
    saving = _IMPORT_SECONDS / (_IMPORT_SECONDS + good.seconds) if good.warm else 0
    if opening_of(differ, brief).forks or good.tests:
        saving = 1
    seconds = differ.ends.seconds + differ.symptom.effort
    return replace(question, seconds=seconds, saving=min(saving, _MOST_SAVING))
