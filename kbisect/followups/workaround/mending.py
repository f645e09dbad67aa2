"""Finds the fewest edits with which one bug is gone, from its fix or else from its culprit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from kbisect.core.answer import Answer, Difference, Ends, Finding
from kbisect.core.claims import Came, Fixed, Judged, Lifetime
from kbisect.core.culprits import find_culprits
from kbisect.core.preparation import goal_of
from kbisect.followups.workaround import trials
from kbisect.followups.workaround.changes import Carried, Edit, carry
from kbisect.followups.workaround.script import Mending
from kbisect.history.suspicion import Trace
from kbisect.model.errors import BuildFailed
from kbisect.model.events import Step
from kbisect.model.target import Target
from kbisect.search.reduction import reduce
from kbisect.session.opening import Session


class NoWorkaround(Exception):
    """Its message says why."""


@dataclass(frozen=True)
class Base:
    """A version with the bug, on which the workaround has to work."""

    target: Target
    version: str  # as the package itself gives it


def mending_for(
    finding: Finding,
    answer: Answer,
    bases: Sequence[Base],
    earlier: list[Mending],
    session: Session,
) -> Mending:
    """It works on the first of the bases, and on as many others as it can."""
    assert finding.culprit
    lifetime = answer.releases.lifetimes.get(finding.suspects[0]) if answer.releases else None
    reasons = []
    for source in _sources(finding, lifetime, answer.trace, session):
        assert source.culprit
        mending = Mending(
            symptom=trials.without_secrets(finding.symptom.description, session),
            culprit=finding.culprit.commit,
            method="revert" if source.route.broke else "backport",
            source=source.culprit.commit,
            came_with=_first_release(lifetime) if finding.route.broke else None,
            fixed_in=_fixing_release(finding, source, lifetime, session),
        )
        search = _Search(finding, answer, mending, earlier, session)
        for base in bases:
            try:
                mending.ways[base.version] = search.fewest_edits(source, base)
            except (NoWorkaround, BuildFailed) as reason:
                if not mending.ways:
                    doing = "Undoing" if source.route.broke else "Bringing back"
                    reasons.append(f"{doing} {mending.source.name} fails, since {reason}.")
                    break
        if mending.ways:
            return mending
    raise NoWorkaround(" ".join(reasons))


def _first_release(lifetime: Lifetime | None) -> str | None:
    if lifetime and not (isinstance(lifetime.start, Came) and not lifetime.start.is_first):
        return lifetime.start.release
    return None


def _fixing_release(
    finding: Finding, source: Finding, lifetime: Lifetime | None, session: Session
) -> str | None:
    if not source.route.broke:
        releases = list(session.catalog.releases_near(finding.ends.bad))
        having = session.catalog.releases_with(source.suspects[0], releases)
        return str(min(having)) if having else None
    return lifetime.end.release if lifetime and isinstance(lifetime.end, Fixed) else None


def _sources(
    finding: Finding, lifetime: Lifetime | None, trace: Trace, session: Session
) -> Iterator[Finding]:
    """The fix comes first, since with that the user gives up nothing."""
    if finding.route.broke:
        fix = _find_fix(finding, lifetime, trace, session)
        if fix and fix.culprit and not fix.route.broke:
            yield fix
    yield finding


def _find_fix(
    finding: Finding, lifetime: Lifetime | None, trace: Trace, session: Session
) -> Finding | None:
    catalog = session.catalog
    repository = catalog.repository
    assert repository
    ref = repository.default_branch  # it may have a fix that no release has yet
    if lifetime and isinstance(lifetime.end, Fixed):
        is_tagged = Version(lifetime.end.release) in repository.releases
        ref = lifetime.end.release if is_tagged else ref
    newer = catalog.named(ref)
    bad = finding.ends.bad
    if catalog.precedes(newer, bad):
        return None
    judged = trials.tried(finding, newer, "", session)
    if not judged.is_good:
        return None
    difference = Difference(Ends(newer, bad, judged.run, finding.ends.bad_run), (finding.symptom,))
    goal = goal_of(session)
    return find_culprits(difference, trace, goal, catalog, session.tester, session.notes)[0]


@dataclass(frozen=True)
class _Search:
    finding: Finding
    answer: Answer
    mending: Mending
    earlier: list[Mending]  # of other bugs
    session: Session

    def fewest_edits(self, source: Finding, base: Base) -> list[Edit]:
        self.session.notes(Step(f"Looking for a workaround on {base.target.name}."))
        desired, undesired = map(self.session.builder.site, source.sides)
        made = [edit for other in self.earlier for edit in other.ways.get(base.version, ())]
        users = self.session.builder.site(base.target)
        narrow = carry(undesired, desired, users, made)
        for carried in (narrow, carry(undesired, desired, users, made, wider=True)):
            choices = self._choices(carried)
            for start in (self._likely(choices), choices):
                if self._mends(start, carried, base):
                    edits = self._reduced(start, carried, base)
                    self.mending.takes_more |= any(edit not in narrow.edits for edit in edits)
                    return edits
        raise NoWorkaround(self._why_not(self._choices(narrow), narrow, base))

    def _choices(self, carried: Carried) -> list[Edit]:
        """A file that was never imported is another backend's, or beside the point."""
        trace = self.answer.trace
        return [
            edit
            for edit in carried.choices
            if not trace.imported or trace.name_of(edit.path) in trace.imported
        ]

    def _reduced(self, start: list[Edit], carried: Carried, base: Base) -> list[Edit]:
        def suffice(subsets: Sequence[list[Edit]]) -> list[bool]:
            return [self._mends(subset, carried, base) for subset in subsets]

        return carried.completed(reduce(start, start, suffice))

    def _likely(self, choices: list[Edit]) -> list[Edit]:
        """Those that served on another base, or else those that ran."""
        served = {(edit.path, edit.name) for way in self.mending.ways.values() for edit in way}
        if served:
            return [edit for edit in choices if (edit.path, edit.name) in served]
        trace = self.answer.trace
        return [edit for edit in choices if not edit.old or trace.score(edit.path, [edit.name])]

    def _tried(self, edits: list[Edit], carried: Carried, base: Base) -> Judged:
        draft = replace(self.mending, ways={base.version: carried.completed(edits)})
        text = trials.text_of([*self.earlier, draft], self.finding, self.session)
        return trials.tried(self.finding, base.target, text, self.session)

    def _mends(self, edits: list[Edit], carried: Carried, base: Base) -> bool:
        if not edits:
            return False
        has_other_bugs = len({finding.suspects for finding in self.answer.found}) > 1
        return trials.is_mended(self.finding, self._tried(edits, carried, base), has_other_bugs)

    def _why_not(self, choices: list[Edit], carried: Carried, base: Base) -> str:
        if carried.obstacles:
            return f"{carried.obstacles[0]}, and that cannot be changed in a running program"
        if not choices:
            return f"{base.target.name} no longer has the functions that it changed"
        judged = self._tried(choices, carried, base)
        if judged.is_bad:
            return f"{base.target.name} still shows the bug then"
        return f"{base.target.name} then fails in another way ({judged.verdict.detail})"
