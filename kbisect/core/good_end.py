"""Looks for a release that works, where the user has named none."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from kbisect.core.answer import Compared, Difference, NoDifference
from kbisect.core.ends import compare_ends
from kbisect.core.goal import Goal
from kbisect.model.errors import BadInput
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Tester
from kbisect.symptoms import startup
from kbisect.symptoms.weight import REWORDING


def find_good_end(bad: Target, goal: Goal, catalog: Catalog, tester: Tester) -> Compared:
    compared = _walk_back(bad, goal, catalog, tester)
    if isinstance(compared, Difference):
        return compared
    # The walk gave each release the fewest runs, which a rare bug may have slipped through.
    again = _compare_with_older(compared.ends.good, bad, goal, tester)
    if isinstance(again, Difference) and again.weight.size != REWORDING:
        return again
    return compared


def _walk_back(bad: Target, goal: Goal, catalog: Catalog, tester: Tester) -> Compared:
    """Only a clear difference ends the walk. A lesser one serves if there is no other."""
    oldest_bad = bad
    lesser: list[Difference] = []
    for version in _in_growing_strides(bad, catalog):
        release = catalog.named(str(version))
        compared = _compare_with_older(release, bad, goal.with_fewer_repeats(), tester)
        if isinstance(compared, Difference):
            difference = replace(compared, nearer_bad=oldest_bad)
            if difference.weight.is_result or not goal.wanted.any_output:
                return difference
            lesser.append(difference)
            continue
        alike = compared
        if not _is_worth_going_further(alike, goal):
            return _best(lesser) or alike
        if _shows_the_bug_too(alike):
            oldest_bad = release

    if lesser:
        last = lesser[-1]
        return _best(lesser) or NoDifference(last.ends, Reason.NEVER_WORKED, last.symptom)
    if oldest_bad == bad:
        return alike
    return NoDifference(replace(alike.ends, good=oldest_bad), Reason.NEVER_WORKED, alike.symptom)


def _in_growing_strides(bad: Target, catalog: Catalog) -> list[Version]:
    """The first release of the minor version before it, then of the third, the seventh..."""
    older = catalog.releases_before(bad)
    first_of_minor = {version.release[:2]: version for version in reversed(older)}
    minors = [version for version in first_of_minor.values() if version.major == older[-1].major]
    if not minors:
        raise BadInput(
            f"There is no earlier release of the same major version as {bad.name} to go back to.\n"
            "Name a version that worked with --good."
        )
    indices = (min(2**power - 2, len(minors) - 1) for power in range(1, 12))
    return [minors[index] for index in dict.fromkeys(indices)]


def _is_worth_going_further(alike: NoDifference, goal: Goal) -> bool:
    old_run = alike.ends.good_run
    if startup.could_not_start(old_run) or startup.missing_file(old_run):
        return False  # that shows neither that this release worked, nor that none ever did
    if alike.symptom or alike.measured or alike.reason is Reason.BOTH_BAD:
        return True
    # A line or a new warning shows only beside a release that lacks it.
    return alike.reason is Reason.BOTH_GOOD and goal.wanted.is_relative


def _shows_the_bug_too(alike: NoDifference) -> bool:
    if alike.measured:
        return True
    if alike.symptom:
        return bool(alike.symptom.shown(alike.ends.good_run))
    return bool(alike.ends.bad_run.nonfinite)


def _compare_with_older(release: Target, bad: Target, goal: Goal, tester: Tester) -> Compared:
    """Nobody has called this release good, so what goes wrong only there is no symptom."""
    compared = compare_ends(release, bad, goal, tester)
    if isinstance(compared, Difference):
        shown = tuple(symptom for symptom in compared.symptoms if not symptom.is_absence)
        if shown:
            return replace(compared, symptoms=shown)
    elif compared.reason is not Reason.SWAPPED:
        return compared
    return NoDifference(compared.ends, Reason.BOTH_GOOD)


def _best(lesser: Sequence[Difference]) -> Difference | None:
    """A release that only fails in other words does not work."""
    working = (difference for difference in lesser if difference.weight.size != REWORDING)
    return min(working, key=lambda difference: difference.weight.tier, default=None)
