"""Examines the probe's models in two versions, to find where those part."""

from dataclasses import dataclass

from kbisect.core.answer import Ends
from kbisect.followups.models import divergence
from kbisect.followups.models.divergence import Comparison
from kbisect.model.observation import FIRST_SEED, Limits, Observation
from kbisect.model.target import Target
from kbisect.session.tester import Condition, Request, Tester
from kbisect.symptoms import bounds

_EXAMINING = Condition("examined", record="models")


@dataclass(frozen=True)
class Parted:
    """Two versions, and how their models compare. None if a run never used one."""

    good: Target
    bad: Target
    comparison: Comparison | None
    last_run: Observation


def where_they_part(good: Target, bad: Target, ends: Ends, tester: Tester) -> Parted:
    limits = Limits(timeout=bounds.last_resort_timeout(ends.good_run, ends.bad_run))
    runs = []
    for side in (bad, good):
        request = Request(side, "explain", limits, seed=FIRST_SEED, condition=_EXAMINING)
        runs += tester.observe([request])
        if not runs[-1].models:
            return Parted(good, bad, None, runs[-1])
    return Parted(good, bad, divergence.compare(runs[1].models, runs[0].models), runs[-1])
