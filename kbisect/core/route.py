"""Decides which stretch of history to search, and in which direction."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Alike, Blocked, Compared, Differ, Route, Unusable
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.evidence import Seen, try_each
from kbisect.model.errors import BadInput
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Judgement
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.projects.base import Rewrite
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import startup
from kbisect.symptoms.weight import REWORDING


def walk_back(bad: Target, catalog: Catalog, brief: Brief, tester: Tester) -> Compared:
    """Looks for a release that works, in growing strides."""
    older = catalog.releases_before(bad)
    firsts = {version.release[:2]: version for version in reversed(older)}
    minors = [v for v in firsts.values() if v.major == older[-1].major]
    if not minors:
        raise BadInput(
            f"There is no earlier release of the same major version as {bad.name} to go back to.\n"
            "Name a version that worked with --good."
        )
    oldest_bad = bad
    lesser: list[Differ] = []
    for index in dict.fromkeys(min(2**n - 2, len(minors) - 1) for n in range(1, 12)):
        release = catalog.pin(str(minors[index]))
        compared = compare_with_older(release, bad, brief.on_the_way(), tester)
        if isinstance(compared, Differ):
            if _works_there(compared, brief):
                return replace(compared, nearer_bad=oldest_bad)
            lesser.append(replace(compared, nearer_bad=oldest_bad))
            continue
        ends, symptom = compared.ends, compared.symptom
        measured = isinstance(compared, Alike) and compared.measured
        # A number, a line or a new warning shows only beside a release that lacks it.
        relative = measured or (compared.reason is Reason.BOTH_GOOD and brief.wanted.is_relative)
        if startup.could_not_start(ends.good_run) or startup.missing_file(ends.good_run):
            # That shows neither that this release worked, nor that none ever did.
            return _best(lesser) or compared
        if not (symptom or relative or compared.reason is Reason.BOTH_BAD):
            return _best(lesser) or compared
        if measured or (symptom.shown(ends.good_run) if symptom else ends.bad_run.nonfinite):
            oldest_bad = ends.good
    if best := _best(lesser):
        return best
    if lesser:
        return Alike(lesser[-1].ends, Reason.NEVER_WORKED, lesser[-1].symptom)
    if oldest_bad == bad:
        return compared
    return Alike(replace(ends, good=oldest_bad), Reason.NEVER_WORKED, symptom)


def compare_with_older(release: Target, bad: Target, brief: Brief, tester: Tester) -> Compared:
    """Nobody has called this release good, so what goes wrong only there is no symptom."""
    compared = compare_ends(release, bad, brief, tester)
    if isinstance(compared, Unusable) and compared.reason is Reason.SWAPPED:
        return Alike(compared.ends, Reason.BOTH_GOOD)
    if not isinstance(compared, Differ):
        return compared
    shown = [symptom for symptom in compared.symptoms if not symptom.is_absence]
    if not shown:
        return Alike(compared.ends, Reason.BOTH_GOOD)
    return replace(compared, symptom=shown[0], more=tuple(shown[1:]))


def _works_there(differ: Differ, brief: Brief) -> bool:
    """Only a clear difference ends the walk."""
    return differ.weight.is_result or not brief.wanted.any_output


def _best(lesser: Sequence[Differ]) -> Differ | None:
    """The best of the lesser differences. A release that fails in other words does not count."""
    working = (each for each in lesser if each.weight.size != REWORDING)
    return min(working, key=lambda each: each.weight.tier, default=None)


def choose_route(
    differ: Differ, brief: Brief, catalog: Catalog, tester: Tester, emit: Emit
) -> Route | Blocked:
    ends = differ.ends
    good, bad = ends.good, differ.nearer_bad or ends.bad
    majors = [run.version[:1] for run in (ends.good_run, ends.bad_run)]
    rewrite = catalog.rewrite
    if rewrite and sorted(majors) == [str(rewrite.last.major), str(rewrite.first.major)]:
        across = Route(good, bad, True) if majors[0] < majors[1] else Route(bad, good, False)
        side = _side_of_rewrite(differ, across, rewrite, brief, catalog, tester)
        if isinstance(side, Blocked):
            return side
        good, bad = (side.old, side.new) if side.broke else (side.new, side.old)
    if catalog.precedes(good, bad):
        return Route(good, bad, broke=True)
    if catalog.precedes(bad, good):
        return Route(bad, good, broke=False)

    base = catalog.merge_base(good, bad)
    emit(Notice(f"Neither version descends from the other. Testing {base.name}, where they part."))
    verdict = _tried([base], differ, brief, tester)[0].verdict.value
    route = Route(base, good, broke=False) if verdict == "bad" else Route(base, bad, broke=True)
    return Blocked(ends, differ.symptom, route, Reason.MERGE_BASE) if verdict == "skip" else route


def _tried(targets: Sequence[Target], differ: Differ, brief: Brief, tester: Tester) -> list[Seen]:
    requests = [
        replace(Request.judged(target, "end", differ.symptom), seed=differ.ends.bad_run.seed)
        for target in targets
    ]
    return try_each(requests, brief.tries(differ.ends), tester)


def _beside_rewrite(seen: Seen) -> Judgement:
    """A script with several habits of the old version may fail at another one first."""
    fails = seen.run.failed and not startup.could_not_start(seen.run)
    if seen.verdict.otherwise or (fails and seen.verdict.value == "skip"):
        return "bad"
    return seen.verdict.value


def _side_of_rewrite(
    differ: Differ, across: Route, rewrite: Rewrite, brief: Brief, catalog: Catalog, tester: Tester
) -> Route | Blocked:
    """Its commits cannot be imported, so only the releases around it are tried."""
    last, first = catalog.pin(str(rewrite.last)), catalog.pin(str(rewrite.first))
    old, new = ("good", "bad") if across.broke else ("bad", "good")
    at_last, at_first = _tried([last, first], differ, brief, tester)
    before = "bad" if at_last.verdict.otherwise else at_last.verdict.value
    after = _beside_rewrite(at_first)
    if after == old:
        return replace(across, old=first)
    if before == new:
        return replace(across, new=last)
    blocked = Blocked(differ.ends, differ.symptom, Route(last, first, across.broke), Reason.SKIPPED)
    if (before, after) != (old, new):
        return blocked
    between = catalog.repository.between(last.id, first.id) if catalog.repository else {}
    return replace(
        blocked, reason=Reason.REWRITE, suspects=tuple(between), after_rewrite=at_first.run
    )
