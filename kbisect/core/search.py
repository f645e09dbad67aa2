"""From two ends to their culprits: all of a search that needs runs."""

from dataclasses import replace

from kbisect.core.answer import Differ, Ending, Searched
from kbisect.core.culprits import find_culprits
from kbisect.core.ends import Brief
from kbisect.core.symptoms import find_symptom
from kbisect.core.weights import trace_of
from kbisect.model.events import Emit
from kbisect.model.target import Target
from kbisect.search.steps import NoChange, Range
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Pool


def investigate(
    good: Target | None, bad: Target, brief: Brief, catalog: Catalog, pool: Pool, emit: Emit
) -> list[Ending]:
    compared = find_symptom(good, bad, brief, catalog, pool, emit)
    if not isinstance(compared, Differ):
        return [compared]
    trace = trace_of(compared, pool.records())
    endings = find_culprits(compared, trace, brief, catalog, pool, emit)
    if _only_shortcuts_showed_it(endings[0]) and not brief.plain:
        plainly = replace(brief, trace=False, plain=True)
        return investigate(good, bad, plainly, catalog, pool, emit)
    return endings


def _only_shortcuts_showed_it(ending: Ending) -> bool:
    """If so, the symptom was learned from misleading runs, and has to be learned again."""
    if not isinstance(ending, Searched):
        return False
    return ending.certainty.misled and isinstance(ending.result, NoChange | Range)
