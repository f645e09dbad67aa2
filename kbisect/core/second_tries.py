"""What is left to try, or to refuse, when the ends give nothing to search."""

from itertools import chain

from packaging.version import Version

from kbisect.core.answer import Difference, Ends, NoDifference
from kbisect.core.ends import compare_ends
from kbisect.core.evidence import try_each
from kbisect.core.goal import Goal
from kbisect.history.refs import as_version
from kbisect.model.events import Emit, Note, Notice
from kbisect.model.target import Target
from kbisect.search.bisection import first_where
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Request, Tester
from kbisect.symptoms import failures, startup

_MOST_BETWEEN = 3


def is_users_fault(ends: Ends) -> bool:
    """Whether both ends lack the same thing, which only the user can supply."""
    lacks = (
        startup.missing_module,
        startup.missing_file,
        startup.unknown_backend,
        startup.needs_colab,
    )
    return any(lack(ends.bad_run) for lack in lacks) and failures.same_failure(
        ends.good_run, ends.bad_run
    )


def _releases_between(ends: Ends, catalog: Catalog) -> list[Version]:
    """An end that is no release counts as just after the newest one that it descends from."""
    earlier = [catalog.releases_before(end) for end in (ends.good, ends.bad)]
    own = [as_version(end.name) for end in (ends.good, ends.bad)]
    low, high = sorted(
        version or max(before, default=Version("0"))
        for version, before in zip(own, earlier, strict=True)
    )
    between = sorted({v for v in chain(*earlier) if low < v <= high and v not in own})
    if all(own):
        return between
    # A patch release may have been cut from a branch that neither commit has to do with.
    old, new = (
        (ends.good, ends.bad) if catalog.precedes(ends.good, ends.bad) else (ends.bad, ends.good)
    )
    releases = {version: catalog.resolve(str(version)) for version in between}
    return [
        v
        for v, each in releases.items()
        if catalog.precedes(old, each) and catalog.precedes(each, new)
    ]


def came_and_went(
    ends: Ends, goal: Goal, catalog: Catalog, tester: Tester, emit: Emit
) -> Difference | None:
    """Tries a few releases between two ends that both pass."""
    between = _releases_between(ends, catalog)
    count = min(len(between), _MOST_BETWEEN)
    spread = [between[(2 * n + 1) * len(between) // (2 * count)] for n in range(count)]
    for version in spread:
        emit(Notice(f"Both versions pass. Trying {version} between them."))
        difference = compare_ends(
            ends.good, catalog.named(str(version)), goal.with_fewer_repeats(), tester
        )
        if isinstance(difference, Difference):
            emit(Note(
                f"The script behaves alike at {ends.good.name} and {ends.bad.name}, but not at "
                f"{version} between them. So this is about a change that came and went again."
            ))  # fmt: skip
            return difference
    return None


def runnable_good_end(
    compared: NoDifference, catalog: Catalog, tester: Tester, emit: Emit
) -> Target | None:
    """A good commit nearer to the bad end, if the good end needs another version of a companion."""
    ends = compared.ends
    symptom = compared.symptom
    repository = catalog.repository
    if not (repository and symptom and symptom.verdict_on(ends.good_run) == "skip"):
        return None
    good_unfit = catalog.missing_companion(ends.good, ends.good_run)
    if not good_unfit or catalog.missing_companion(ends.bad, ends.bad_run):
        return None
    if ends.bad_run.version and not catalog.project.companion(ends.bad_run.version):
        return None  # the rewrite lies between them

    # On the way from the bad end, commits are first bad, then good, and then cannot run.
    good: list[Target] = []

    def is_past_the_bad_ones(commit: str) -> bool | None:
        if good:
            return None
        target = repository.target(commit)
        (judged,) = try_each([Request.judged(target, symptom, "end")], 1, tester)
        if judged.is_good:
            good.append(target)
        return not judged.is_bad

    first_where(repository.mainline(ends.bad.id, ends.good.id)[:-1], is_past_the_bad_ones)
    if not good:
        return None
    said = f"{ends.good.name} does not run on this TensorFlow"
    emit(Note(f"{said}, so {good[0].name} stands in as the good version."))
    return good[0]
