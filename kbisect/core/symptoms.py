"""The phases from two ends to their symptoms."""

from kbisect.core.answer import Alike, Compared, Differ
from kbisect.core.dead_ends import came_and_went, runnable_good_end
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.route import compare_with_older, walk_back
from kbisect.core.wheel_check import compare_wheels
from kbisect.model.events import Emit, Note, Notice
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.model.units import listing, plural
from kbisect.projects.backends import FITTING
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Tester
from kbisect.symptoms import startup
from kbisect.symptoms.weight import REWORDING

_MOST_SHOWN = 10


def find_symptom(
    good: Target | None, bad: Target, brief: Brief, catalog: Catalog, tester: Tester, emit: Emit
) -> Compared:
    if good is None:
        compared = walk_back(bad, catalog, brief, tester)
        if not isinstance(compared, Differ):  # the walk gave each release the fewest runs
            again = compare_with_older(compared.ends.good, bad, brief, tester)
            is_new = isinstance(again, Differ) and again.weight.size != REWORDING
            compared = again if is_new else compared
    else:
        compared = compare_ends(good, bad, brief, tester)
        if nearer := runnable_good_end(compared, catalog, tester, emit):
            compared = compare_ends(nearer, bad, brief, tester)
    if not isinstance(compared, Differ):
        if isinstance(compared, Alike):
            compare_wheels(compared, catalog, tester, emit)
        if good and compared.reason is Reason.BOTH_GOOD:
            compared = came_and_went(compared.ends, brief, catalog, tester, emit) or compared
    if not isinstance(compared, Differ):
        return compared

    ends = compared.ends
    announce(compared, emit)
    if ends.only_good_fails and brief.exchanged:
        emit(Notice(
            f"Only {ends.good.name}, which you called good, fails. If you mixed the two up, press "
            f"Ctrl-C and run this, which keeps the finished runs:\n  {brief.exchanged}"
        ))  # fmt: skip
    needed = catalog.missing_companion(ends.bad, ends.bad_run)
    if backend := startup.unfit_backend(ends.bad_run):
        needed = needed or FITTING[backend]
    if ends.bad_run.failed and needed:
        emit(Note(f"This failure may not be the one that you mean. If not, add --with '{needed}'"))
    return compared


def announce(compared: Differ, emit: Emit) -> None:
    others = [symptom.description for symptom in compared.more]
    if compared.symptom.test:
        for symptom in compared.symptoms[:_MOST_SHOWN]:
            emit(Notice(f"Symptom: {symptom.description}"))
    else:
        emit(Notice(f"Symptom: {compared.symptom.description}"))
        if others:
            emit(Notice(f"The same runs follow {plural(len(others), 'more difference')}."))
    if compared.unsearched:
        rest = listing(compared.unsearched, 3, separator="; ")
        emit(Note(f"These differ too, and were not searched: {rest}."))
