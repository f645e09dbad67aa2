"""Decides which stretch of history to search, and in which direction."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.model.errors import BadInput
from kbisect.model.events import Emit, Notice
from kbisect.model.observation import Judgement
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.projects.base import Rewrite
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import startup
from kbisect.symptoms.candidates import Rank
from kbisect.workflow.endings import Alike, Blocked, Compared, Differ, Route
from kbisect.workflow.evidence import try_each
from kbisect.workflow.phases.ends import Brief, compare_ends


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
        compared = compare_ends(
            catalog.pin(str(minors[index])), bad, replace(brief, stake=0), tester
        )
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


def _works_there(differ: Differ, brief: Brief) -> bool:
    """Nobody has called this release good, so only a clear difference ends the walk."""
    is_plain = differ.rank is Rank.OWN and not all(s.is_absence for s in differ.symptoms)
    return is_plain or not brief.wanted.any_output


def _best(lesser: Sequence[Differ]) -> Differ | None:
    """The best of the lesser differences. A release that fails in other words does not count."""
    working = (each for each in lesser if each.rank is not Rank.REWORDED)
    return min(working, key=lambda each: (each.symptom.is_absence, each.rank), default=None)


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
    (verdict,) = _verdicts([base], differ, brief, tester)
    route = Route(base, good, broke=False) if verdict == "bad" else Route(base, bad, broke=True)
    return Blocked(ends, differ.symptom, route, Reason.MERGE_BASE) if verdict == "skip" else route


def _verdicts(
    targets: Sequence[Target],
    differ: Differ,
    brief: Brief,
    tester: Tester,
    unlike: Judgement = "skip",
) -> list[Judgement]:
    """`unlike` is the verdict on one that gets to the place, and does as neither end does there."""
    requests = [
        replace(Request.judged(target, "end", differ.symptom), seed=differ.ends.bad_run.seed)
        for target in targets
    ]
    verdicts = (seen.verdict for seen in try_each(requests, brief.tries(differ.ends), tester))
    return [unlike if verdict.otherwise else verdict.value for verdict in verdicts]


def _side_of_rewrite(
    differ: Differ, across: Route, rewrite: Rewrite, brief: Brief, catalog: Catalog, tester: Tester
) -> Route | Blocked:
    """Its commits cannot be imported, so only the releases around it are tried."""
    last, first = catalog.pin(str(rewrite.last)), catalog.pin(str(rewrite.first))
    old, new = ("good", "bad") if across.broke else ("bad", "good")
    before, after = _verdicts([last, first], differ, brief, tester, unlike="bad")
    if after == old:
        return replace(across, old=first)
    if before == new:
        return replace(across, new=last)
    blocked = Blocked(differ.ends, differ.symptom, Route(last, first, across.broke), Reason.SKIPPED)
    if (before, after) != (old, new):
        return blocked
    between = catalog.repository.between(last.id, first.id) if catalog.repository else {}
    return replace(blocked, reason=Reason.REWRITE, suspects=tuple(between))
