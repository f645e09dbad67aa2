"""A change that lies in a project's rewrite has no commit. This finds the ways out of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kbisect.core.answer import Finding
from kbisect.core.claims import AroundRewrite, Judged, Pin
from kbisect.core.evidence import request_like, try_each
from kbisect.history.refs import as_version
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Note
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.projects.base import Project, Rewrite
from kbisect.session.catalog import Catalog
from kbisect.session.opening import Session
from kbisect.session.tester import AS_USUAL, USERS_OWN, Condition


def let_heir_stand_in(ends: Sequence[Target], session: Session) -> None:
    """Across the rewrite, the old versions may not run in the environment of the new ones."""
    catalog = session.catalog
    rewrite = catalog.project.rewrite
    majors = {_major(end, catalog) for end in ends}
    if not rewrite or majors != {rewrite.last.major, rewrite.first.major}:
        return
    version = rewrite.heir.fitting_release(session.here.python, session.builder.index)
    if not version:
        return
    old_major = rewrite.last.major
    session.builder.stand_in = lambda end: version if _major(end, catalog) == old_major else None
    old = f"{catalog.project.title} {old_major}"
    why = f"since it is the {old} that runs on your TensorFlow"
    session.notes(Note(f"{rewrite.heir.name} {version} stands in for {old}, {why}."))


def _major(target: Target, catalog: Catalog) -> int | None:
    version = as_version(target.label or target.id)
    if version:
        return version.major
    if not (target.kind == "commit" and catalog.rewrite and catalog.repository):
        return None
    first = catalog.rewrite.first
    is_after = catalog.repository.contains(target.id, catalog.repository.releases[first])
    return first.major if is_after else None


def lies_in_rewrite(finding: Finding, rewrite: Rewrite) -> bool:
    if not finding.route.broke:
        return False
    if finding.culprit:
        return rewrite.lies_between(finding.culprit.parent.id, finding.culprit.commit.id)
    return finding.reason is Reason.REWRITE


def ways_out(finding: Finding, heir: Project, session: Session) -> AroundRewrite:
    around = AroundRewrite()
    catalog = session.catalog
    with suppress(OutOfTime):
        around = replace(around, heir=_working_heir(finding, heir, session))
        releases = catalog.releases_near(finding.ends.bad)
        usable = [version for version in releases if not catalog.is_yanked(version)]
        if usable:
            at_newest = _tried(finding, releases[max(usable)][-1], AS_USUAL, session)
            around = replace(around, newest=str(max(usable)), at_newest=at_newest)
    return around


def _working_heir(finding: Finding, heir: Project, session: Session) -> Pin | None:
    builder = session.builder
    version = builder.stand_in(finding.ends.good)
    if version:
        return Pin(((heir.name, version),), finding.ends.good_run)
    version = heir.fitting_release(session.here.users, builder.index)
    if not version:
        return None
    legacy = Target(f"{heir.name} {version}", "release")
    builder.stand_in = lambda target: version if target == legacy else None
    judged = _tried(finding, legacy, USERS_OWN, session)
    return Pin(((heir.name, version),), judged.run) if judged.is_good else None


def _tried(finding: Finding, target: Target, condition: Condition, session: Session) -> Judged:
    return try_each([request_like(finding, target, condition)], 1, session.tester)[0]
