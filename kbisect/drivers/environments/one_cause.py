"""Finds the fewest packages that turn the good environment bad, and the pin that mends the bad."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kbisect.core.answer import Differ, Route, Searched
from kbisect.core.ends import Brief
from kbisect.core.evidence import Seen, try_each, try_like
from kbisect.core.narrowing import narrow
from kbisect.core.releases import runs_to_spend, works
from kbisect.core.shortcuts import priced
from kbisect.history.suspicion import Trace
from kbisect.model.events import Emit, Notice
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.search.graph import Graph
from kbisect.search.reduction import reduce
from kbisect.search.steps import Found, Question, Range
from kbisect.session.mixes import Group, Mixes
from kbisect.session.tester import Pool, Request
from kbisect.symptoms.base import Symptom

Versions = Mapping[str, str | None]


@dataclass(frozen=True)
class Sifted:
    """How far the search got. `at_fault` is empty unless its result is `Found` or a `Range`."""

    searched: Searched
    at_fault: tuple[Group, ...] = ()
    releases: tuple[str, ...] = ()  # of one at fault: the last good one, any skipped, the first bad
    last_good: str = ""  # the nearest of its releases on the good side that was not yanked
    bad_mix: Target | None = None  # the nearest to the good environment


def sift(differ: Differ, brief: Brief, mixes: Mixes, pool: Pool, emit: Emit) -> Sifted:
    """Bisects a row of mixes, each with one more change. The change at which it turns bad is kept,
    and the row before it is searched again, until those that are kept are bad by themselves."""
    differ = replace(differ, symptom=differ.symptom.between_mixes())
    needs, rest = mixes.prerequisites(), mixes.groups()
    kept: list[Group] = []
    last, hidden = mixes.bad, False
    while True:
        moved = {name for group in kept for name in needs[group[0]]}
        rest = [group for group in rest if group[0] not in moved]
        alone = _moving(kept, mixes)
        row = {}
        for count, group in enumerate(rest, 1):
            names = [*moved, *(name for each in rest[:count] for name in each)]
            label = _label([group[0], *set(names) - {group[0]}])
            row[mixes.mix(mixes.at_bad(names), label).id] = group
        ids = list(dict.fromkeys([mixes.good.id, alone.id, *row, last.id]))
        question = Question(Graph.chain(ids), scores={alone.id: 1})
        searched = _search_row(question, "package", differ, brief, mixes, pool, emit)
        if not isinstance(result := searched.result, Found | Range):
            return Sifted(searched)
        last = mixes.target(result.id if isinstance(result, Found) else result.ids[-1])
        hidden |= isinstance(result, Range)
        if last.id not in row or last == alone:
            kept = _fewest(kept, differ.symptom, mixes, pool) if hidden else kept
            return _first_release(differ, kept, brief, mixes, pool, emit)
        kept.append(row[last.id])
        rest = rest[: rest.index(row[last.id])]


def _moving(groups: Sequence[Group], mixes: Mixes) -> Target:
    needs, leaders = mixes.prerequisites(), [group[0] for group in groups]
    return mixes.mix(mixes.at_bad(n for each in leaders for n in needs[each]), _label(leaders))


def _fewest(kept: list[Group], symptom: Symptom, mixes: Mixes, pool: Pool) -> list[Group]:
    """Drops the groups that were kept only because a mix without them could not be imported."""

    def suffice(subsets: Sequence[list[Group]]) -> list[bool]:
        requests = [Request.judged(_moving(each, mixes), "search", symptom) for each in subsets]
        return [seen.verdict.value == "bad" for seen in try_each(requests, 1, pool)]

    alone = next(([group] for group in kept if suffice([[group]])[0]), None)
    return alone or reduce(kept, kept, suffice, pool.slots)


def _label(names: Sequence[str]) -> str:
    return "new " + "".join(names[:1]) + (f" +{len(names) - 1}" if len(names) > 1 else "")


def _search_row(
    row: Question, noun: str, differ: Differ, brief: Brief, mixes: Mixes, pool: Pool, emit: Emit
) -> Searched:
    questions = [priced(row, differ, brief)]
    (result,) = narrow(questions, [differ.symptom], brief.hints, mixes.target, noun, pool, emit)
    route = Route(mixes.good, mixes.bad, broke=True)
    learned = f"{plural(len(mixes.suspects()), 'changed package')} that the probe needs"
    return Searched(differ.ends, differ.symptom, route, row.graph, Trace({}), learned, result)


def _first_release(
    differ: Differ, kept: list[Group], brief: Brief, mixes: Mixes, pool: Pool, emit: Emit
) -> Sifted:
    """Searches the releases of the package at fault. With none, it confirms the bad mix."""
    name, worst = kept[0][0], _moving(kept, mixes)
    emit(Notice(f"At fault: {', '.join(each for group in kept for each in group)}."))
    good, bad = mixes.versions(name)
    is_one = len(kept) == 1 and good and bad
    row = {mixes.good.id: good or ""}
    for version in mixes.releases_between(name) if is_one else ():
        row[mixes.mix({name: version}, f"{name} {version}").id] = version
    row[worst.id] = bad or ""
    question = Question(Graph.chain(list(row)))
    searched = _search_row(question, mixes.noun, differ, brief, mixes, pool, emit)
    if not isinstance(result := searched.result, Found | Range):
        return Sifted(searched)
    ids = [result.id] if isinstance(result, Found) else result.ids
    releases = tuple(row[id] for id in (*searched.graph.parents[ids[0]], *ids)) if is_one else ()
    before = list(row.values())[: list(row).index(ids[0])] if is_one else []
    last_good = next((each for each in reversed(before) if not mixes.is_yanked(name, each)), "")
    return Sifted(searched, tuple(kept), releases, last_good, mixes.target(ids[-1]))


def smallest_pin(sifted: Sifted, mixes: Mixes, pool: Pool) -> tuple[Versions, Seen | None]:
    """The least change with which the bad environment works, or else gets furthest."""
    needs, name = mixes.prerequisites(), sifted.at_fault[0][0]

    def back(groups: Sequence[Group]) -> Versions:
        leaders = {group[0] for group in groups}
        return {name: mixes.versions(name)[0] for name in needs if needs[name] & leaders}

    pins = sorted((back([group]) for group in sifted.at_fault), key=len)
    pins += [back(sifted.at_fault)]
    newest: list[Versions] = []
    if sifted.releases and len(pins[0]) == 1:
        pins = [{name: sifted.last_good}, *pins] if sifted.last_good else pins
        if runs_to_spend(sifted.searched) > 1 and (version := mixes.newest(name)):
            newest = [{name: version}]
    pins = [pin for pin in pins if not any(map(mixes.is_yanked, pin, pin.values()))]
    tried: list[tuple[Versions, Seen]] = []
    for pin in (*newest, *pins):
        (seen,) = try_like(sifted.searched, [mixes.mix(pin, "pinned", from_bad=True)], pool)
        is_clean = seen.verdict.value == "good"
        if is_clean and works(seen.run, sifted.searched.ends.good_run):
            return pin, seen
        tried += [(pin, seen)] if pin in pins else []
        if is_clean and tried:  # this cause is gone, and it fails further on
            return tried[-1]
    return tried[-1] if tried else ({}, None)
