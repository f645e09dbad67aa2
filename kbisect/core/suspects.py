"""Lays out the commits of a route, and scores them by the code that the ends ran."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Difference, Route
from kbisect.history.suspicion import Trace
from kbisect.model.events import Emit, Step
from kbisect.model.units import plural
from kbisect.search.graph import Graph
from kbisect.search.steps import Question
from kbisect.session.catalog import Catalog
from kbisect.store.journal import Record


def trace_of(difference: Difference, records: Sequence[Record]) -> Trace:
    """The functions that the probe ran at the ends. It only decides which commits run first."""
    traced = {record.target.id: record.run for record in records if record.run.executed}
    ends = difference.ends
    # An end without a traced run borrows the bad end's, which at least has the traceback.
    good = traced.get(ends.good.id, ends.bad_run)
    bad = traced.get(ends.bad.id, ends.bad_run)
    tests = (symptom.test for symptom in difference.symptoms)
    broken = [bad.tests[test] for test in tests if test in bad.tests]
    if not (broken and all(test.executed for test in broken)):
        return Trace.of(good, bad)
    # What only the passing tests ran is beside the point.
    imported = [entry for entry in bad.executed if entry.endswith(":<module>")]
    ran = {entry for test in broken for entry in test.executed}.union(imported)
    beside_the_point = set(bad.executed) - ran
    good = replace(good, executed=tuple(set(good.executed) - beside_the_point))
    return Trace.of(good, replace(bad, executed=tuple(ran), error=broken[0].error))


def weigh(
    route: Route, trace: Trace, may_be_swapped: bool, catalog: Catalog, emit: Emit
) -> Question:
    span = catalog.span(route.old.id, route.new.id)
    graph = Graph(route.old.id, span.parents, span.same)
    scores = catalog.scores(span, trace)

    verb = "broke" if route.broke else "fixed"
    if may_be_swapped:
        verb = "changed"
    said = f"Looking for what {verb} it, {route.old.name}..{route.new.name}: "
    said += plural(len(span.parents), catalog.noun)
    suspects = set(graph.names(graph.candidates))
    if catalog.repository:
        said += f", {_commits_that_change(len(suspects))} the package"
    if catalog.repository and trace.files:
        said += f", {_commits_that_change(len(scores.keys() & suspects))} code that your script ran"
    emit(Step(f"{said}."))
    return Question(graph, route.broke, scores)


def _commits_that_change(commits: int) -> str:
    return "1 changes" if commits == 1 else f"{commits:,} change"
