"""A change that lies in a project's rewrite has no commit. This finds the ways out of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kbisect.core.answer import Blocked, Ending, Searched
from kbisect.core.claims import Pin
from kbisect.core.evidence import Seen, try_each
from kbisect.core.releases import USERS_OWN
from kbisect.history.refs import as_version
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Note
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.projects.base import Project, Rewrite
from kbisect.search.steps import Found
from kbisect.session.catalog import Catalog
from kbisect.session.parts import Session
from kbisect.session.tester import Condition, Request


@dataclass(frozen=True)
class AroundRewrite:
    """What is known beyond the fact that the rewrite behaves otherwise."""

    heir: Pin | None  # only if it was seen to work
    newest: tuple[str, Seen] | None  # the newest release after the rewrite


def let_heir_stand_in(ends: Sequence[Target], session: Session, catalog: Catalog) -> None:
    """Across the rewrite, the old versions may not run in the environment of the new ones."""
    builder, rewrite = session.builder, catalog.project.rewrite
    majors = {_major(end, catalog) for end in ends}
    if not rewrite or majors != {rewrite.last.major, rewrite.first.major}:
        return
    if version := rewrite.heir.fitting_release(session.here.python, builder.index):
        major = rewrite.last.major
        builder.stand_in = lambda target: version if _major(target, catalog) == major else None
        old = f"{catalog.project.title} {major}"
        session.notes(Note(
            f"{rewrite.heir.name} {version} stands in for {old}, since it is the {old} that runs "
            "on your TensorFlow."
        ))  # fmt: skip


def _major(target: Target, catalog: Catalog) -> int | None:
    version = as_version(target.label or target.id)
    if version is None and target.kind == "commit" and catalog.rewrite and catalog.repository:
        first, repository = catalog.rewrite.first, catalog.repository
        return first.major if repository.contains(target.id, repository.releases[first]) else None
    return version.major if version else None


def lies_in_rewrite(ending: Ending, rewrite: Rewrite) -> bool:
    if isinstance(ending, Blocked):
        return ending.reason is Reason.REWRITE and ending.route.broke
    if not (isinstance(ending, Searched) and isinstance(ending.result, Found)):
        return False
    (before, *_), found = ending.graph.parents[ending.result.id], ending.result.id
    return ending.route.broke and rewrite.lies_between(before, found)


def ways_out(
    ending: Blocked | Searched, heir: Project, session: Session, catalog: Catalog
) -> AroundRewrite:
    ends, builder, here, pool = ending.ends, session.builder, session.here, session.pool

    def tried(target: Target, condition: Condition) -> Seen:
        request = Request.judged(target, "explain", ending.symptom, plain=True)
        return try_each([replace(request, condition=condition)], 1, pool)[0]

    pin = newest = None
    with suppress(OutOfTime):
        if version := builder.stand_in(ends.good):
            pin = Pin(((heir.name, version),), ends.good_run)
        elif version := heir.fitting_release(here.users, builder.index):
            legacy = Target(f"{heir.name} {version}", "release")
            builder.stand_in = lambda target: version if target == legacy else None
            if (seen := tried(legacy, USERS_OWN)).verdict.value == "good":
                pin = Pin(((heir.name, version),), seen.run)
        forms = catalog.releases_near(ends.bad)
        if usable := [each for each in forms if not catalog.is_yanked(each)]:
            newest = str(max(usable)), tried(forms[max(usable)][-1], Condition())
    return AroundRewrite(pin, newest)
