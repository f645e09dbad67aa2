"""Finds the fewest packages that turn the good environment bad, and the pin that mends the bad."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kbisect.core.answer import Difference, Finding, Route
from kbisect.core.claims import Judged
from kbisect.core.evidence import request_like, try_each, try_like, works
from kbisect.core.goal import Goal
from kbisect.core.narrowing import Task, narrow
from kbisect.core.release_runs import runs_to_spend
from kbisect.core.shortcuts import with_run_cost
from kbisect.model.events import Emit, Notice
from kbisect.model.target import Target
from kbisect.search.graph import Graph
from kbisect.search.reduction import reduce
from kbisect.search.steps import Question
from kbisect.session.mixes import Group, Mixes
from kbisect.session.tester import Request, Tester
from kbisect.symptoms.base import Symptom

Versions = Mapping[str, str | None]


@dataclass(frozen=True)
class Cause:
    """`at_fault` is empty if the search did not get that far."""

    finding: Finding
    at_fault: tuple[Group, ...] = ()
    releases: tuple[str, ...] = ()  # of one at fault: the last good one, any skipped, the first bad
    last_good: str = ""  # the nearest of its releases on the good side that was not yanked
    bad_mix: Target | None = None  # the nearest to the good environment

    @property
    def package(self) -> str:
        return self.at_fault[0][0]


@dataclass(frozen=True)
class TriedPin:
    versions: Versions
    judged: Judged


def find_cause(
    difference: Difference, goal: Goal, mixes: Mixes, tester: Tester, emit: Emit
) -> Cause:
    """Bisects a row of mixes, each with one more package moved than the last.

    The package at which the row turns bad is kept, and the row before it is searched again, until
    those that are kept are bad by themselves.
    """
    difference = replace(difference, symptoms=(difference.symptom.between_mixes(),))
    needs = mixes.prerequisites()
    rest = mixes.groups()
    kept: list[Group] = []
    first_bad = mixes.bad
    skips_hid_it = False
    while True:
        moved = {name for group in kept for name in needs[group[0]]}
        rest = [group for group in rest if group[0] not in moved]
        only_kept = _moving(kept, mixes)
        row = _row(moved, rest, mixes)
        ids = list(dict.fromkeys([mixes.good.id, only_kept.id, *row, first_bad.id]))
        question = Question(Graph.chain(ids), scores={only_kept.id: 1})
        finding = _narrowed(question, difference, goal, mixes, tester, emit)
        if finding.outcome not in ("found", "range"):
            return Cause(finding)
        first_bad = mixes.target(finding.suspects[-1])
        skips_hid_it |= finding.outcome == "range"
        if first_bad.id not in row or first_bad == only_kept:
            break
        kept.append(row[first_bad.id])
        rest = rest[: rest.index(kept[-1])]
    if skips_hid_it:
        kept = _fewest(kept, difference.symptom, mixes, tester)
    return _first_release(difference, kept, goal, mixes, tester, emit)


def _row(moved: set[str], rest: Sequence[Group], mixes: Mixes) -> dict[str, Group]:
    """The id of each mix, and the group that it moves beyond the one before it."""
    row = {}
    names = list(moved)
    for group in rest:
        names += group
        label = _label([group[0], *set(names) - {group[0]}])
        row[mixes.mix(mixes.at_bad(names), label).id] = group
    return row


def _moving(groups: Sequence[Group], mixes: Mixes) -> Target:
    needs = mixes.prerequisites()
    leaders = [group[0] for group in groups]
    names = (name for leader in leaders for name in needs[leader])
    return mixes.mix(mixes.at_bad(names), _label(leaders))


def _fewest(kept: list[Group], symptom: Symptom, mixes: Mixes, tester: Tester) -> list[Group]:
    """Drops the groups that were kept only because a mix without them could not be imported."""

    def suffice(subsets: Sequence[list[Group]]) -> list[bool]:
        requests = [Request.judged(_moving(subset, mixes), symptom) for subset in subsets]
        return [judged.is_bad for judged in try_each(requests, 1, tester)]

    for group in kept:
        if suffice([[group]])[0]:
            return [group]
    return reduce(kept, kept, suffice, tester.slots)


def _label(names: Sequence[str]) -> str:
    more = f" +{len(names) - 1}" if len(names) > 1 else ""
    return "new " + "".join(names[:1]) + more


def _narrowed(
    row: Question, difference: Difference, goal: Goal, mixes: Mixes, tester: Tester, emit: Emit
) -> Finding:
    route = Route(mixes.good, mixes.bad, broke=True)
    task = Task(difference.ends, difference.symptom, route, with_run_cost(row, difference, goal))
    return narrow([task], goal.hints, mixes, tester, emit)[0]


def _first_release(
    difference: Difference, kept: list[Group], goal: Goal, mixes: Mixes, tester: Tester, emit: Emit
) -> Cause:
    """Searches the releases of the package at fault. With none, it confirms the bad mix."""
    name = kept[0][0]
    emit(Notice(f"At fault: {', '.join(package for group in kept for package in group)}."))
    good, bad = mixes.versions(name)
    has_releases = len(kept) == 1 and good and bad
    versions = {mixes.good.id: good or ""}  # by the id of their mix
    if has_releases:
        for version in mixes.releases_between(name):
            versions[mixes.mix({name: version}, f"{name} {version}").id] = version
    versions[_moving(kept, mixes).id] = bad or ""
    finding = _narrowed(
        Question(Graph.chain(list(versions))), difference, goal, mixes, tester, emit
    )
    if finding.outcome not in ("found", "range"):
        return Cause(finding)

    cause = Cause(finding, tuple(kept), bad_mix=mixes.target(finding.suspects[-1]))
    if not has_releases:
        return cause
    before = list(versions.values())[: list(versions).index(finding.suspects[0])]
    releases = (before[-1], *(versions[id] for id in finding.suspects))
    installable = (version for version in reversed(before) if not mixes.is_yanked(name, version))
    return replace(cause, releases=releases, last_good=next(installable, ""))


def smallest_pin(cause: Cause, mixes: Mixes, tester: Tester) -> TriedPin | None:
    """The least change with which the bad environment works, or else gets furthest."""
    finding = cause.finding

    def tried(versions: Versions) -> TriedPin:
        request = request_like(finding, mixes.mix(versions, "pinned", from_bad=True))
        return TriedPin(versions, try_like(finding, [request], tester)[0])

    pins = sorted((_going_back([group], mixes) for group in cause.at_fault), key=len)
    pins.append(_going_back(cause.at_fault, mixes))
    moves_alone = cause.releases and len(pins[0]) == 1
    if moves_alone and cause.last_good:
        pins.insert(0, {cause.package: cause.last_good})

    newest = mixes.newest(cause.package) if moves_alone and runs_to_spend(finding) > 1 else None
    if newest:
        upgrade = tried({cause.package: newest})
        if upgrade.judged.is_good and works(upgrade.judged.run, finding.ends.good_run):
            return upgrade

    last = None
    for versions in pins:
        if not any(map(mixes.is_yanked, versions, versions.values())):
            last = tried(versions)
            if last.judged.is_good:  # this cause is gone, though it may fail further on
                break
    return last


def _going_back(groups: Sequence[Group], mixes: Mixes) -> Versions:
    """The good versions of these groups, and of all that needs them."""
    needs = mixes.prerequisites()
    leaders = {group[0] for group in groups}
    return {name: mixes.versions(name)[0] for name in needs if needs[name] & leaders}
