"""Chooses the version to install: the newest that was seen to work in the user's environment."""

from collections.abc import Sequence

from packaging.version import Version

from kbisect.core.claims import Pin
from kbisect.core.release_runs import ReleaseRuns
from kbisect.model.observation import Observation
from kbisect.search.bisection import first_where


def choose_pin(
    project: str,
    usable: Sequence[Version],
    likely: Sequence[Version],
    own: ReleaseRuns,
    searched: ReleaseRuns,
    beside: Sequence[str],
) -> Pin | None:
    """`own` are runs in the user's environment, and `searched` those with `beside` added to it.

    `likely` are the releases that should work by their ancestry, the likeliest first.
    """

    def pin(version: Version, passed: Observation | None, more: Sequence[str] = ()) -> Pin:
        return Pin(((project, str(version)),), passed, tuple(more))

    best = _newest_working(usable, likely, own)
    if best:
        return pin(best, own.runs[best])

    if beside and own.runs:
        searched.allowed = max(1, own.allowed)
        best = _newest_working([*likely[:1], *searched.those("good")], likely, searched)
    if best:
        # A release that ran through may have drawn other random numbers, and so have no verdict.
        nearest = min((version for version in own.runs if version >= best), default=None)
        if nearest and not own.went_wrong(nearest):
            return pin(best, None)
        return pin(best, searched.runs[best], beside)

    if own.runs.keys().isdisjoint(likely):  # there was no time to try any of them
        untried = [version for version in likely if searched.verdict(version) != "bad"]
        return pin(untried[0], None, beside) if untried else None
    return None


def _newest_working(
    usable: Sequence[Version], likely: Sequence[Version], runs: ReleaseRuns
) -> Version | None:
    def best() -> Version | None:
        return max((version for version in runs.those("good") if version in usable), default=None)

    def cannot_run(version: Version, keeping: int = 1) -> bool | None:
        runs.run(version, keeping=keeping)
        if version not in runs.runs:
            return None
        return runs.verdict(version) == "skip" and runs.went_wrong(version)

    # The newest releases may need a newer backend than the user has, and an older one may be fixed.
    if usable and cannot_run(max(usable), keeping=0 if best() else 1):
        known = filter(None, [best(), *likely[:1], *runs.those("bad")])
        floor = max(known, default=Version("0"))
        between = sorted(version for version in usable if floor < version < max(usable))
        first_where(between, cannot_run)

    for version in likely[:2]:
        so_far = best()
        if so_far and so_far >= version:
            break
        runs.run(version)
    return best()
