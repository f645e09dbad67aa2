"""The phases from the symptoms to their culprits."""

from dataclasses import replace
from functools import cache

from kbisect.core import forms
from kbisect.core.answer import Blocked, Differ, Ending, Paused, Route, Searched, Unfinished
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.narrowing import narrow
from kbisect.core.route import choose_route
from kbisect.core.shortcuts import NO_OPENING, opening_of, priced
from kbisect.core.weights import weigh
from kbisect.history.suspicion import Trace
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit, Notice
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.search.steps import Found, Question
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Pool
from kbisect.symptoms.base import Symptom

_MOST_EARLIER = 3


def find_culprits(
    differ: Differ, trace: Trace, brief: Brief, catalog: Catalog, pool: Pool, emit: Emit
) -> list[Ending]:
    """An ending for each symptom, then one for each earlier change that came to light."""
    endings: list[Ending] = []
    pending, seen = [differ], set()
    try:
        for each in pending:
            found = _search_all(each, trace, brief, catalog, pool, emit)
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
    differ: Differ, trace: Trace, brief: Brief, catalog: Catalog, pool: Pool, emit: Emit
) -> list[Searched | Blocked]:
    ends = differ.ends
    named = {end.id: end for end in (ends.good, ends.bad)}

    @cache
    def ask(route: Route) -> tuple[Question, str]:
        graph, scores, learned = weigh(route, trace, catalog)
        aim = "what broke it" if route.broke else "what fixed it"
        if ends.only_good_fails:
            aim = "what changed it"
        emit(Notice(f"Looking for {aim}, {route.old.name}..{route.new.name}: {learned}."))
        named.update({end.id: end for end in (route.old, route.new)})
        return priced(Question(graph, route.broke, scores), differ, brief), learned

    def stage(symptom: Symptom, route: Route) -> Searched:
        question, learned = ask(route)
        return Searched(ends, symptom, route, question.graph, trace, learned, Unfinished(()))

    # For each symptom, why it cannot be searched, or else its stages so far.
    searches: list[Blocked | list[Searched]] = []
    for symptom in differ.symptoms:
        route = choose_route(replace(differ, symptom=symptom), brief, catalog, pool, emit)
        if isinstance(route, Blocked):
            searches.append(route)
        elif not ask(route)[0].graph.candidates:
            searches.append(Blocked(ends, symptom, route, Reason.SAME_FILES))
        else:
            searches.append([stage(replace(symptom, staged=True), route)])

    target = cache(lambda id: named.get(id) or catalog.target(id))
    opening = opening_of(differ, brief)
    going = [stages for stages in searches if isinstance(stages, list)]
    while going:
        questions = [ask(stages[-1].route)[0] for stages in going]
        symptoms = [stages[-1].symptom for stages in going]
        results = narrow(
            questions, symptoms, brief.hints, target, catalog.noun, pool, emit, opening
        )
        for stages, result in zip(going, results, strict=True):
            stages[-1] = replace(stages[-1], result=result)
            match forms.next_stage(stages, pool):
                case form, None:
                    stages[-1] = stage(form, stages[-1].route)
                case form, Target() as neighbour:
                    emit(Notice(f"{neighbour.name} is not good either: {form.description}"))
                    stages.append(stage(form, stages[-1].route.with_bad(neighbour)))
        if any(isinstance(result, Unfinished) for result in results):
            break
        going = [stages for stages in going if isinstance(stages[-1].result, Unfinished)]
        opening = NO_OPENING
    return [forms.joined(each) if isinstance(each, list) else each for each in searches]


def _earlier_change(
    searched: Searched, found: Found, brief: Brief, catalog: Catalog, pool: Pool, emit: Emit
) -> list[Differ]:
    """A further search, if the culprit's parent lacks the symptom but is unlike the good end."""
    symptom, ends = searched.symptom, searched.ends
    if found.certainty.flaky or not (runs := forms.neighbours(searched, pool.records())):
        return []
    neighbour, run = runs[0]
    if (wanted := symptom.unlike_good(ends.good_run, run)) is None:
        return []
    differ = compare_ends(
        ends.good, neighbour, replace(brief.on_the_way(), wanted=wanted, trace=False), pool
    )
    if not isinstance(differ, Differ):
        return []
    emit(
        Notice(
            f"{neighbour.name} is not like {ends.good.name} either: {differ.symptom.description}"
        )
    )
    return [replace(differ, more=())]
