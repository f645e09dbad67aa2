"""Lays out the commits of a route, and scores them by the code that the ends ran."""

from collections.abc import Sequence
from dataclasses import replace

from kbisect.core.answer import Differ, Route
from kbisect.history.suspicion import Trace
from kbisect.model.units import plural
from kbisect.search.graph import Graph
from kbisect.session.catalog import Catalog
from kbisect.store.journal import Record


def trace_of(differ: Differ, records: Sequence[Record]) -> Trace:
    """Discarded runs still serve here, since scores only order the runs."""
    traced = {record.target.id: record.run for record in records if record.run.executed}
    ends = differ.ends
    good, bad = (traced.get(end.id, ends.bad_run) for end in (ends.good, ends.bad))
    broken = [bad.tests[each.test] for each in differ.symptoms if each.test in bad.tests]
    if not (broken and all(test.executed for test in broken)):
        return Trace.of(good, bad)
    # What only the passing tests ran is beside the point.
    imported = [entry for entry in bad.executed if entry.endswith(":<module>")]
    ran = {entry for test in broken for entry in test.executed}.union(imported)
    beside_the_point = set(bad.executed) - ran
    good = replace(good, executed=tuple(set(good.executed) - beside_the_point))
    return Trace.of(good, replace(bad, executed=tuple(ran), error=broken[0].error))


def weigh(route: Route, trace: Trace, catalog: Catalog) -> tuple[Graph, dict[str, float], str]:
    """The graph, each commit's score, and a sentence on what that showed."""
    span = catalog.span(route.old.id, route.new.id)
    graph = Graph(route.old.id, span.parents, span.same)
    learned = plural(len(span.parents), catalog.noun)
    scores, suspects = catalog.scores(span, trace), graph.names(graph.candidates)
    if catalog.repository is None:
        return graph, scores, learned
    learned += f", {_change(len(suspects))} the package"
    if trace.files:
        learned += f", {_change(len(scores.keys() & set(suspects)))} code that your probe ran"
    return graph, scores, learned


def _change(commits: int) -> str:
    return f"{commits:,} change" + ("s" if commits == 1 else "")
