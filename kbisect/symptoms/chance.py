"""What the probe and its runs show of chance, as the prior of a search."""

from collections import defaultdict
from dataclasses import dataclass

from kbisect.model.observation import Observation
from kbisect.search.steps import Prior
from kbisect.symptoms.lines import lines_of

_FLAKY = Prior(race=0.9, seeded=0.099)
_RACE_WITH_SIGN = 0.6
_RACE = 0.1
# Shares of what the prior of a race leaves.
_SEEDED_WITH_DRAWS = 0.25
_SEEDED = 0.02
_REPEATED_NUMBERS = 0.1  # multiplies the prior of a race
_TELLING_NUMBERS = 5  # fewer, or rounder ones, may be constants that any run would repeat
_SAME_STEP = 1.1


@dataclass(frozen=True)
class ChanceHints:
    """What is known of chance before any run."""

    flaky: bool = False  # the user said so
    possible: bool = False  # there is an accelerator, or threads or clocks in the probe's text


class SignsOfChance:
    """Gathers the signs for and against chance, run by run."""

    def __init__(self, hints: ChanceHints, unsteady: bool = False) -> None:
        """`unsteady` is for a symptom that is a matter of timing or of noise by its nature."""
        self._flaky = hints.flaky
        self._possible = hints.possible
        self._seen = unsteady
        self._repeated = False
        self._numbers: set[tuple[float, ...]] = set()
        self._outputs: dict[object, object] = {}
        self._failing_at: dict[int | None, list[int]] = defaultdict(list)
        self._seeds_of_draws: dict[str, set[int | None]] = defaultdict(set)

    def add(self, version: str, run: Observation, is_bad: bool = False) -> None:
        self._seen |= bool(run.entropy or run.signal)
        self._possible |= bool(run.accelerators)
        if run.draws:
            self._seeds_of_draws[run.draws].add(run.seed)
        if run.exit_code == 0:
            forms = [line.form for line in lines_of(run, own=True)]
            output = forms, [f"{run.values[name]:.4g}" for name in run.logged_values]
            like_runs = version, run.limits.steps, run.only, run.draws
            self._seen |= self._outputs.setdefault(like_runs, output) != output
        if is_bad and (run.failed or run.stopped == "symptom") and not run.only:
            steps = self._failing_at[run.seed]
            steps.append(run.steps)
            self._seen |= max(steps) > _SAME_STEP * min(steps)
        if len(set(numbers := _computed_numbers(run))) >= _TELLING_NUMBERS:
            self._repeated |= numbers in self._numbers
            self._numbers.add(numbers)

    @property
    def prior(self) -> Prior:
        if self._flaky:
            return _FLAKY
        race = _RACE_WITH_SIGN if self._seen or self._possible else _RACE
        if self._repeated and not self._seen:
            race *= _REPEATED_NUMBERS
        seeds_itself = any(len(seeds) > 1 for seeds in self._seeds_of_draws.values())
        draws = self._seeds_of_draws and not seeds_itself
        seeded = (1 - race) * (_SEEDED_WITH_DRAWS if draws else _SEEDED)
        return Prior(race, seeded, repeats=self._repeated and not self._seen)


def _computed_numbers(run: Observation) -> tuple[float, ...]:
    """The first logs of `fit`, or else the named values, as far as they have many digits."""
    logged = [value for values in run.first_logs.values() for value in values]
    return tuple(n for n in logged or run.values.values() if n == n and float(f"{n:.3g}") != n)
