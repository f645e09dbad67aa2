"""From the ends that the user named, to two that differ and the symptoms between them."""

from kbisect.core.answer import Compared, Difference, Ends, NoDifference
from kbisect.core.ends import compare_ends
from kbisect.core.goal import Goal
from kbisect.core.good_end import find_good_end
from kbisect.core.second_tries import came_and_went, runnable_good_end
from kbisect.core.wheel_check import compare_wheels
from kbisect.model.events import Emit, Note, Notice, Step
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.model.units import listing, plural
from kbisect.projects.backends import KNOWN_TO_WORK
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Tester
from kbisect.symptoms import startup

_MOST_SHOWN = 10


def find_difference(
    good: Target | None, bad: Target, goal: Goal, catalog: Catalog, tester: Tester, emit: Emit
) -> Compared:
    if good is None:
        emit(Step(f"Comparing {bad.name} with older releases."))
        compared = find_good_end(bad, goal, catalog, tester)
    else:
        emit(Step(f"Comparing {good.name} and {bad.name}."))
        compared = compare_ends(good, bad, goal, tester)
    if good and isinstance(compared, NoDifference):
        nearer = runnable_good_end(compared, catalog, tester, emit)
        if nearer:
            compared = compare_ends(nearer, bad, goal, tester)
    if isinstance(compared, NoDifference):
        compare_wheels(compared, catalog, tester, emit)
        if good and compared.reason is Reason.BOTH_GOOD:
            compared = came_and_went(compared.ends, goal, catalog, tester, emit) or compared
    if isinstance(compared, Difference):
        announce(compared, emit)
        _warn_of_mistakes(compared.ends, goal, catalog, emit)
    return compared


def announce(difference: Difference, emit: Emit) -> None:
    symptoms = difference.symptoms
    for symptom in symptoms[: _MOST_SHOWN if difference.symptom.test else 1]:
        emit(Notice(f"Symptom: {symptom.description}"))
    if len(symptoms) > 1 and not difference.symptom.test:
        emit(Notice(f"The same runs follow {plural(len(symptoms) - 1, 'more difference')}."))
    if difference.unsearched:
        rest = listing(difference.unsearched, 3, separator="; ")
        emit(Note(f"These differ too, and were not searched: {rest}."))


def _warn_of_mistakes(ends: Ends, goal: Goal, catalog: Catalog, emit: Emit) -> None:
    if ends.only_good_fails and goal.if_swapped:
        said = (
            f"Only {ends.good.name}, which you called good, fails. If you mixed the two up, press "
            f"Ctrl-C and run this, which keeps the finished runs:\n  {goal.if_swapped}"
        )
        emit(Notice(said))
    needed = catalog.missing_companion(ends.bad, ends.bad_run)
    backend = startup.mismatched_backend(ends.bad_run)
    if backend and not needed:
        needed = KNOWN_TO_WORK[backend]
    if ends.bad_run.failed and needed:
        emit(Note(f"This failure may not be the one that you mean. If not, add --with '{needed}'"))
