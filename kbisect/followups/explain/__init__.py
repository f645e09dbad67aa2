"""Answers a maintainer's next questions about a culprit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from kbisect.core.answer import Ending
from kbisect.followups.explain import conditions, patches, releases
from kbisect.followups.explain.case import Case, cases_of
from kbisect.model.errors import OutOfTime
from kbisect.session.catalog import Catalog
from kbisect.session.parts import Session


@dataclass
class Explained:
    """What `explain` found out about one culprit, until the budget ended."""

    case: Case
    smallest: patches.Smallest | None = None
    undoing: patches.Undoing | None = None
    reach: releases.Reach | None = None
    variations: conditions.Variations | None = None  # a probe without a backend has none
    is_finished: bool = False


def explain_all(endings: Sequence[Ending], session: Session, catalog: Catalog) -> list[Explained]:
    """Each culprit is explained by its first symptom."""
    explained: list[Explained] = []
    with suppress(OutOfTime):
        for case in cases_of(endings, catalog, session.pool):
            explained.append(each := Explained(case))
            each.smallest = patches.smallest_change(case)
            each.undoing = patches.mend_bad_end(case, each.smallest.pieces)
            each.reach = releases.which_releases(case, catalog)
            if case.ends.bad_run.backend:
                each.variations = conditions.when_it_happens(case, catalog.project, session.here)
            each.is_finished = True
    return explained
