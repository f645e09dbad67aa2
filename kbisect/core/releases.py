"""Runs a few releases, to say which has the bug and which is the newest that works."""

from collections.abc import Sequence
from contextlib import suppress

from packaging.version import Version

from kbisect.core.answer import Searched
from kbisect.core.claims import Came, Contains, Pin, Undone, WayOut
from kbisect.core.evidence import Seen, try_like
from kbisect.model.errors import OutOfTime
from kbisect.model.observation import Observation, Verdict
from kbisect.model.target import Target
from kbisect.search.steps import Found
from kbisect.session.catalog import Catalog
from kbisect.session.tester import Condition, Tester
from kbisect.symptoms import failures
from kbisect.symptoms.kinds.tests import Tally

# Runs beyond the search that nobody has to ask for.
_MOST_RUNS, _MOST_SECONDS = 7, 180
USERS_OWN = Condition("in your environment", users_python=True)


def runs_to_spend(searched: Searched) -> int:
    seconds = searched.ends.seconds + searched.symptom.effort
    return min(_MOST_RUNS, int(_MOST_SECONDS / max(seconds, 1)))


def works(run: Observation, good: Observation) -> bool:
    """Whether the probe gets as far as at the good end. Lacking the symptom is not enough."""
    if run.tests and good.tests:
        return not Tally.of(good, run).broke
    ran_through = not run.untestable and run.stopped in (None, "steps")
    return ran_through and (not run.failed or failures.same_failure(run, good))


class _Trials:
    """What releases did, for as many as may be run. A stored run costs nothing."""

    def __init__(
        self,
        searches: Sequence[Searched],
        forms: dict[Version, tuple[Target, ...]],
        condition: Condition,
        runs: int,
        tester: Tester,
    ) -> None:
        self._searches, self._forms, self._condition = searches, forms, condition
        self._tester, self.left = tester, runs
        self.seen: dict[Version, Seen] = {}
        for version in forms:
            if seen := self._stored(version, of_search=True):
                self.seen[version] = seen

    def _stored(self, version: Version, of_search: bool) -> Seen | None:
        first, keys = self._searches[0], {each.key for each in self._forms[version]}
        records = (r for r in self._tester.records() if r.target.key in keys)
        runs = [
            r.run
            for r in records
            if r.condition == self._condition.name and not (of_search and r.phase == "explain")
            if r.run.plain or not (first.certainty.misled or r.run.only or r.run.guess)
        ]
        judged = [seen for seen in map(self._judged, runs) if seen]
        worst = max(judged, key=lambda seen: seen.verdict.value == "bad", default=None)
        by_luck = first.certainty.flaky and worst and worst.verdict.value == "good"
        return None if by_luck and self._forms[version][0].id != first.ends.good.id else worst

    def _judged(self, run: Observation) -> Seen | None:
        """Bad if it shows any symptom, and good only if the script works."""
        verdicts = [each.symptom.judge(run) for each in self._searches]
        if shown := next((v for v in verdicts if v and v.value == "bad"), None):
            return Seen(shown, run)
        if None in verdicts:
            return None
        is_clean = all(verdict and verdict.value == "good" for verdict in verdicts)
        is_good = is_clean and works(run, self._searches[0].ends.good_run)
        return Seen(Verdict("good" if is_good else "skip", failures.happened(run)), run)

    def run(self, *versions: Version, keeping: int = 0) -> None:
        """Runs these side by side, but leaves `keeping` of the allowed runs for later."""
        new = [version for version in dict.fromkeys(versions) if version not in self.seen]
        new = new[: max(0, self.left - keeping)]
        self.left -= len(new)
        known = {version: self._stored(version, of_search=False) for version in new}
        self.seen |= {version: seen for version, seen in known.items() if seen}
        new = [version for version in new if version not in self.seen]
        targets = [self._forms[version][-1] for version in new]
        with suppress(OutOfTime):
            tried = try_like(self._searches[0], targets, self._tester, [self._condition] * len(new))
            for version, seen in zip(new, tried, strict=True):
                self.seen[version] = self._judged(seen.run) or Seen(Verdict("skip"), seen.run)

    def verdict(self, version: Version, keeping: int = 0) -> str | None:
        self.run(version, keeping=keeping)
        return self.seen[version].verdict.value if version in self.seen else None

    def those(self, verdict: str) -> list[Version]:
        return sorted(v for v, seen in self.seen.items() if seen.verdict.value == verdict)


def way_out(
    searches: Sequence[Searched],
    project: str,
    beside: Sequence[str] | None,
    unhurried: bool,
    catalog: Catalog,
    tester: Tester,
) -> WayOut:
    """`beside` holds what the search added to the user's environment, or None if it ran there."""
    found = [each for each in searches if isinstance(each.result, Found)]
    if not found:
        return WayOut()
    first, broke = found[0], found[0].route.broke
    forms = catalog.releases_near(first.ends.bad)
    having = [
        catalog.releases_with(each.result.id, list(forms))
        for each in found
        if isinstance(each.result, Found)
    ]
    with_it = sorted(set.union(*having) if broke else set.intersection(*having))
    if not forms:
        return WayOut()

    runs = _MOST_RUNS if unhurried else runs_to_spend(first)
    trials = _Trials(found, forms, Condition(), runs, tester)
    usable = [version for version in forms if not catalog.is_yanked(version)]
    # By ancestry these should work, the likeliest first.
    safe = [v for v in usable if (v not in with_it if broke else v in with_it)]
    if broke:
        safe = [v for v in reversed(safe) if not with_it or v < with_it[-1]]
    if beside is None:
        trials.run(*usable[-1:], *with_it[:1], keeping=int(not trials.those("good")))
    release = _first_with(with_it, "bad" if broke else "good", trials)
    if first.ends.good_run.failed and not first.ends.good_run.tests:
        return WayOut(release)  # no version was seen to work

    own = trials if beside is None else _Trials(found, forms, USERS_OWN, trials.left, tester)
    if best := _newest_working(usable, safe, own):
        return WayOut(release, Pin(((project, str(best)),), own.seen[best].run))
    if beside and own.seen:
        trials.left = max(1, own.left)
        if best := _newest_working(safe[:1] + trials.those("good"), safe, trials):
            if best in own.seen and not _went_wrong(own.seen[best]):
                return WayOut(release, Pin(((project, str(best)),), None))
            return WayOut(release, Pin(((project, str(best)),), trials.seen[best].run, (*beside,)))
    untried = [v for v in safe if v not in own.seen and v not in trials.those("bad")]
    if untried and not own.seen.keys() & set(safe):
        return WayOut(release, Pin(((project, str(untried[0])),), None, (*(beside or ()),)))
    failed = [v for v in sorted(own.seen) if v in usable and _went_wrong(own.seen[v])]
    return WayOut(release, tried=tuple(map(str, failed)))


def _went_wrong(seen: Seen) -> bool:
    """A run that merely could not be compared says nothing against its release."""
    run = seen.run
    is_cut_off = run.stopped not in (None, "steps")
    return seen.verdict.value == "bad" or run.failed or is_cut_off or bool(run.build_error)


def _first_with(
    with_it: Sequence[Version], like_culprit: str, trials: _Trials
) -> Came | Undone | Contains:
    """A commit may be undone before its first release, or only seem to be in a patch release."""
    alike = [version for version in trials.those(like_culprit) if version in with_it]
    for version in with_it[:3] if alike else with_it[:1]:
        if trials.verdict(version, keeping=1) in (like_culprit, None):
            break
    if not (alike := [version for version in trials.those(like_culprit) if version in with_it]):
        first = trials.seen.get(with_it[0]) if with_it else None
        if first and first.verdict.value != "skip":
            return Undone(str(with_it[0]), first.run)
        return Contains(str(with_it[0]) if with_it else None)
    earlier = (trials.seen.get(version) for version in with_it if version < alike[0])
    is_first = all(seen and seen.verdict.value != "skip" for seen in earlier)
    return Came(str(alike[0]), trials.seen[alike[0]].run, is_first)


def _newest_working(
    usable: Sequence[Version], safe: Sequence[Version], trials: _Trials
) -> Version | None:
    def best() -> Version | None:
        return max((v for v in trials.those("good") if v in usable), default=None)

    # The newest releases may need a newer backend than the user has, and an older one may be fixed.
    if usable and trials.verdict(max(usable), keeping=int(not best())) == "skip":
        floor = max(filter(None, [best(), *safe[:1], *trials.those("bad")]), default=Version("0"))
        newer = sorted(version for version in usable if version > floor)[:-1]
        while newer and (verdict := trials.verdict(middle := newer[len(newer) // 2], keeping=1)):
            newer = [v for v in newer if (v < middle if verdict == "skip" else v > middle)]
    for version in safe[:2]:
        if (so_far := best()) and so_far >= version:
            break
        trials.run(version)
    return best()
