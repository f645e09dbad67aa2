"""The phases from the symptoms to their culprits."""

from dataclasses import replace
from functools import cache

from kbisect.history.suspicion import Trace
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit, Notice
from kbisect.model.result import Reason
from kbisect.search.steps import Found, Question
from kbisect.session.catalog import Catalog, Pin
from kbisect.session.tester import Pool
from kbisect.workflow.endings import (
    Blocked,
    Differ,
    Ending,
    Paused,
    Route,
    Searched,
    Unfinished,
)
from kbisect.workflow.phases.ends import Brief, compare_ends
from kbisect.workflow.phases.narrowing import narrow
from kbisect.workflow.phases.routing import choose_route
from kbisect.workflow.phases.shortcuts import opening_of, priced
from kbisect.workflow.phases.weighing import weigh

_MOST_EARLIER = 3


def find_culprits(
    differ: Differ, trace: Trace, brief: Brief, catalog: Catalog, pin: Pin, pool: Pool, emit: Emit
) -> list[Ending]:
    """An ending for each symptom, then one for each earlier change that came to light."""
    endings: list[Ending] = []
    pending, seen = [differ], set()
    try:
        for each in pending:
            found = _search_all(each, trace, brief, catalog, pin, pool, emit)
            endings += [
                replace(e, earlier=True) if isinstance(e, Searched) and each is not differ else e
                for e in found
            ]
            for searched in found:
                if isinstance(searched, Searched) and isinstance(searched.result, Found):
                    if searched.result.id in seen or len(pending) > _MOST_EARLIER:
                        continue
                    seen.add(searched.result.id)
                    pending += _earlier_change(
                        searched, searched.result, brief, catalog, pool, emit
                    )
    except OutOfTime:
        return [*endings, Paused(differ.ends, differ.symptom)]
    return endings


def _search_all(
    differ: Differ, trace: Trace, brief: Brief, catalog: Catalog, pin: Pin, pool: Pool, emit: Emit
) -> list[Searched | Blocked]:
    ends = differ.ends
    named = {end.id: end for end in (ends.good, ends.bad)}

    @cache
    def ask(route: Route) -> tuple[Question, str]:
        graph, scores, learned = weigh(route, trace, catalog)
        aim = "what broke it" if route.broke else "what fixed it"
        emit(Notice(f"Looking for {aim}, {route.old.name}..{route.new.name}: {learned}."))
        named.update({end.id: end for end in (route.old, route.new)})
        return priced(Question(graph, route.broke, scores), differ, brief), learned

    endings: list[Searched | Blocked] = []
    for symptom in differ.symptoms:
        route = choose_route(replace(differ, symptom=symptom), brief, catalog, pin, pool, emit)
        if isinstance(route, Blocked):
            endings.append(route)
        elif not (graph := ask(route)[0].graph).candidates:
            endings.append(Blocked(ends, symptom, route, Reason.SAME_FILES))
        else:
            endings.append(
                Searched(ends, symptom, route, graph, trace, ask(route)[1], Unfinished(()))
            )

    going = [ending for ending in endings if isinstance(ending, Searched)]
    questions = [ask(each.route)[0] for each in going]
    target = cache(lambda id: named.get(id) or catalog.target(id))
    symptoms, opening = [each.symptom for each in going], opening_of(differ, brief)
    results = narrow(questions, symptoms, brief.hints, target, catalog.noun, pool, emit, opening)
    return [
        replace(each, result=results.pop(0)) if isinstance(each, Searched) else each
        for each in endings
    ]


def _earlier_change(
    searched: Searched, found: Found, brief: Brief, catalog: Catalog, pool: Pool, emit: Emit
) -> list[Differ]:
    """Lacking the symptom is not the same as being like the good end."""
    graph, symptom, ends = searched.graph, searched.symptom, searched.ends
    id = graph.parents[found.id][0] if searched.route.broke else found.id
    if found.certainty.flaky or (ends.good.id in graph and graph[id] == graph[ends.good.id]):
        return []
    records = (r for r in pool.records() if r.target.id in graph and r.phase != "explain")
    own = [r for r in records if graph[r.target.id] == graph[id] and symptom.judge(r.run)]
    wanted = symptom.unlike_good(ends.good_run, own[-1].run) if own else None
    if wanted is None:
        return []
    neighbour = own[-1].target
    differ = compare_ends(
        ends.good, neighbour, replace(brief, wanted=wanted, trace=False, stake=0), pool
    )
    if not isinstance(differ, Differ):
        return []
    emit(
        Notice(
            f"{neighbour.name} is not like {ends.good.name} either: {differ.symptom.description}"
        )
    )
    return [replace(differ, more=())]
