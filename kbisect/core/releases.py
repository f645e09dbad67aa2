"""Runs a few releases, to say with which a bug came, whether it is fixed, and what to install."""

from collections.abc import Sequence

from packaging.version import Version

from kbisect.core.answer import Finding
from kbisect.core.claims import Came, Contains, Fixed, Lifetime, Releases, StillBroken, Undone
from kbisect.core.pin import choose_pin
from kbisect.core.release_runs import ReleaseRuns
from kbisect.model.observation import Judgement
from kbisect.search.bisection import first_where
from kbisect.session.catalog import Catalog
from kbisect.session.tester import AS_USUAL, USERS_OWN, Tester


def try_releases(
    found: Sequence[Finding],
    allowed_runs: int | None,
    beside: Sequence[str],
    catalog: Catalog,
    tester: Tester,
) -> Releases | None:
    """`beside` holds what the search added to the user's environment, if it did not run there.

    With no limit on the runs, it also finds the very release that fixed each bug.
    """
    main = found[0]
    targets = catalog.releases_near(main.ends.bad)
    if not targets:
        return None
    usable = sorted(version for version in targets if not catalog.is_yanked(version))
    by_culprit = {finding.suspects[0]: finding for finding in reversed(found)}
    having = {id: sorted(catalog.releases_with(id, list(targets))) for id in by_culprit}

    limit = len(targets) if allowed_runs is None else allowed_runs
    runs = ReleaseRuns(found, targets, AS_USUAL, limit, tester)
    if not beside:
        _run_newest_and_firsts(usable, list(having.values()), runs)
    for id, finding in by_culprit.items():
        having[id] = having[id] or _placed_by_its_run(finding, usable[-1:], runs)
    starts = {id: start_of(finding, having[id], runs) for id, finding in by_culprit.items()}

    own = runs
    if beside:
        own = ReleaseRuns(found, targets, USERS_OWN, runs.allowed, tester)
    pin = None
    failing = []
    if main.ends.good_run.tests or not main.ends.good_run.failed:  # else nothing is known to work
        likely = _likely_to_work(usable, list(having.values()), main.route.broke)
        pin = choose_pin(catalog.project.name, usable, likely, own, runs, beside)
        failing = own.failing(usable)

    if allowed_runs is None and main.route.broke:
        _find_fixing_release(main, having[main.suspects[0]], runs)

    lifetimes = {
        id: _lifetime(finding, having[id], starts[id], [runs, own])
        for id, finding in by_culprit.items()
    }
    return Releases(
        versions=tuple(map(str, usable)),
        lifetimes=lifetimes,
        runs={str(version): run for version, run in sorted((own.runs | runs.runs).items())},
        pin=pin,
        failing=tuple(map(str, failing)),
    )


def _run_newest_and_firsts(
    usable: Sequence[Version], having: Sequence[Sequence[Version]], runs: ReleaseRuns
) -> None:
    """These are always needed, so they may run side by side. One run is left for the pin."""
    firsts = [versions[0] for versions in having if versions]
    runs.run(*usable[-1:], *firsts, keeping=0 if runs.those("good") else 1)


def _placed_by_its_run(
    finding: Finding, newest: Sequence[Version], runs: ReleaseRuns
) -> list[Version]:
    """Ancestry cannot say whether a release that is newer than the clone has the commit."""
    alike = runs.those(_like_culprit(finding), finding)
    return [version for version in newest if version in alike and not runs.is_tagged(version)]


def _likely_to_work(
    usable: Sequence[Version], having: Sequence[Sequence[Version]], broke: bool
) -> list[Version]:
    """By their ancestry, and the likeliest first."""
    if not broke:
        return [version for version in usable if all(version in fixed for fixed in having)]
    broken = {version for versions in having for version in versions}
    older = [version for version in usable if not broken or version < max(broken)]
    return [version for version in reversed(older) if version not in broken]


def _like_culprit(finding: Finding) -> Judgement:
    return "bad" if finding.route.broke else "good"


def start_of(
    finding: Finding, having: Sequence[Version], runs: ReleaseRuns
) -> Came | Undone | Contains:
    """A commit may be undone before its first release, or only seem to be in a patch release."""
    if not having:
        return Contains(None)
    like_culprit = _like_culprit(finding)

    def alike() -> list[Version]:
        return [version for version in runs.those(like_culprit, finding) if version in having]

    for version in having[: 3 if alike() else 1]:
        runs.run(version, keeping=1)
        if runs.verdict(version, finding) in (like_culprit, None):
            break

    def has_verdict(version: Version) -> bool:
        return runs.verdict(version, finding) in ("good", "bad")

    if alike():
        first = alike()[0]
        is_first = all(has_verdict(version) for version in having if version < first)
        return Came(str(first), runs.runs[first], is_first)
    if has_verdict(having[0]):
        return Undone(str(having[0]), runs.runs[having[0]])
    return Contains(str(having[0]))


def end_of(
    finding: Finding, having: Sequence[Version], all_runs: Sequence[ReleaseRuns]
) -> Fixed | StillBroken | None:
    """What the runs so far say has become of a bug. `having` are the releases with its commit."""
    bad = {v: runs.runs[v] for runs in all_runs for v in runs.those("bad", finding) if v in having}
    good = {v: runs.runs[v] for runs in all_runs for v in runs.those("good", finding)}
    last_bad = max(bad, default=None)
    later = [version for version in having if last_bad is None or version > last_bad]
    clean = [version for version in later if version in good]
    if clean:
        return Fixed(str(clean[0]), good[clean[0]], is_first=clean[0] == later[0])
    return StillBroken(str(last_bad), bad[last_bad]) if last_bad else None


def _find_fixing_release(finding: Finding, having: Sequence[Version], runs: ReleaseRuns) -> None:
    end = end_of(finding, having, [runs])
    if not isinstance(end, Fixed):
        return

    def is_clean(version: Version) -> bool | None:
        runs.run(version)
        return {"good": True, "bad": False}.get(runs.verdict(version, finding) or "")

    last_bad = max(runs.those("bad", finding), default=Version("0"))
    first_where([v for v in having if last_bad < v < Version(end.release)], is_clean)


def _lifetime(
    finding: Finding,
    having: Sequence[Version],
    start: Came | Undone | Contains,
    all_runs: Sequence[ReleaseRuns],
) -> Lifetime:
    if not finding.route.broke:
        return Lifetime(start)
    end = end_of(finding, having, all_runs)
    if isinstance(end, Fixed):
        having = [version for version in having if version < Version(end.release)]
    affected = (version for version in having if all_runs[0].verdict(version, finding) != "good")
    return Lifetime(start, end, tuple(map(str, affected)))
