"""What is left to try, or to refuse, when the ends give nothing to search."""

from itertools import chain

from packaging.version import Version

from kbisect.core.answer import Compared, Differ, Ends
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.evidence import try_each
from kbisect.history.refs import as_version
from kbisect.model.events import Emit, Note, Notice
from kbisect.model.target import Target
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
    ends: Ends, brief: Brief, catalog: Catalog, tester: Tester, emit: Emit
) -> Differ | None:
    """Tries a few releases between two ends that both pass."""
    between = _releases_between(ends, catalog)
    count = min(len(between), _MOST_BETWEEN)
    spread = [between[(2 * n + 1) * len(between) // (2 * count)] for n in range(count)]
    for version in spread:
        emit(Notice(f"Both versions pass. Trying {version} between them."))
        differ = compare_ends(ends.good, catalog.pin(str(version)), brief.on_the_way(), tester)
        if isinstance(differ, Differ):
            emit(Note(
                f"The script behaves alike at {ends.good.name} and {ends.bad.name}, but not at "
                f"{version} between them. So this is about a change that came and went again."
            ))  # fmt: skip
            return differ
    return None


def runnable_good_end(
    compared: Compared, catalog: Catalog, tester: Tester, emit: Emit
) -> Target | None:
    """A good commit nearer to the bad end, if the good end needs another version of a companion."""
    ends, symptom, repository = compared.ends, compared.symptom, catalog.repository
    verdict = symptom and symptom.judge(ends.good_run)
    if not (repository and symptom and verdict and verdict.value == "skip"):
        return None
    good_unfit = catalog.missing_companion(ends.good, ends.good_run)
    if not good_unfit or catalog.missing_companion(ends.bad, ends.bad_run):
        return None
    if ends.bad_run.version and not catalog.project.companion(ends.bad_run.version):
        return None  # the rewrite lies between them
    path = repository.mainline(ends.bad.id, ends.good.id)[:-1]
    while path:
        middle = repository.target(path[len(path) // 2])
        (seen,) = try_each([Request.judged(middle, "end", symptom)], 1, tester)
        match seen.verdict.value:
            case "good":
                emit(Note(
                    f"{ends.good.name} does not run on this TensorFlow, so {middle.name} stands in "
                    "as the good version."
                ))  # fmt: skip
                return middle
            case "bad":
                path = path[len(path) // 2 + 1 :]
            case _:
                path = path[: len(path) // 2]
    return None
