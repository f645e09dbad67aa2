"""Tells the user how much of a search is left."""

import math
import time
from collections.abc import Sequence

from kbisect.model.events import Progress
from kbisect.search.steps import Continue
from kbisect.session.tester import Tester, typical_seconds

_RUNS_TO_KNOW_THE_PACE = 2
_FEWEST_COUNTED_DOWN = 2


class Forecast:
    """Its count of runs falls with each run, unless runs turn out to disagree."""

    def __init__(self, noun: str, tester: Tester) -> None:
        self._noun = noun
        self._tester = tester
        self._begun = time.monotonic()
        self._runs_before = len(tester.records())
        self._total = math.inf  # the runs that are finished, and those that were expected

    def after(self, going: Sequence[Continue]) -> Progress:
        """Searches with the same suspects share their runs."""
        runs = sum({step.suspects: step.runs_left for step in going}.values())
        finished = len(self._tester.records()) - self._runs_before
        if not any(step.flaky for step in going):
            # The search's own count is cautious, and would stand still for several runs.
            counted_down = max(_FEWEST_COUNTED_DOWN, self._total - finished)
            runs = int(min(runs, counted_down))
        self._total = finished + runs
        suspects = {suspect for step in going for suspect in step.likely}
        return Progress(len(suspects), self._noun, runs, runs * self._seconds_per_run())

    def _seconds_per_run(self) -> float:
        """The pace so far includes the builds, and whatever ran side by side."""
        records = self._tester.records()
        finished = len(records) - self._runs_before
        if finished < _RUNS_TO_KNOW_THE_PACE:
            return typical_seconds(records) / self._tester.slots
        return (time.monotonic() - self._begun) / finished
