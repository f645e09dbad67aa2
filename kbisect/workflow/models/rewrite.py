"""A change that lies in the Keras 3 rewrite has no commit. This finds the ways out of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import Version

from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Note
from kbisect.model.result import Reason
from kbisect.model.target import Target
from kbisect.projects.base import Project
from kbisect.search.steps import Found
from kbisect.session.catalog import Catalog
from kbisect.session.parts import Session
from kbisect.session.tester import Condition, Request
from kbisect.workflow.claims import Pin
from kbisect.workflow.endings import Blocked, Ending, Searched
from kbisect.workflow.evidence import Seen, try_each
from kbisect.workflow.phases.pins import USERS_OWN


@dataclass(frozen=True)
class Rewrite:
    """What is known beyond the fact that Keras 3 behaves otherwise."""

    tf_keras: Pin | None  # only if it was seen to work
    newest: tuple[str, Seen] | None  # the newest Keras 3


def stand_in_for_keras_2(ends: Sequence[Target], session: Session, catalog: Catalog) -> None:
    """Across the rewrite, tf-keras takes its place on a TensorFlow newer than any Keras 2."""
    builder, project = session.builder, session.builder.project
    majors = {_major(end, catalog) for end in ends}
    if not project.rewrite or majors != {each.major for each in project.rewrite}:
        return
    if version := _tf_keras_for(session.here.python, builder.index):
        builder.stand_in = lambda target: version if _major(target, catalog) == 2 else None
        session.notes(Note(
            f"tf-keras {version} stands in for Keras 2, since it is the Keras 2 that runs on your "
            "TensorFlow."
        ))  # fmt: skip


def _major(target: Target, catalog: Catalog) -> int | None:
    version = as_version(target.label or target.id)
    if version is None and target.kind == "commit" and catalog.rewrite and catalog.repository:
        first = catalog.repository.releases[catalog.rewrite[1]]
        return catalog.rewrite[1].major if catalog.repository.contains(target.id, first) else None
    return version.major if version else None


def _tf_keras_for(python: Interpreter, index: Index) -> str | None:
    tensorflow = as_version(python.version_of("tensorflow") or "")
    if tensorflow and tensorflow.release[:2] >= (2, 16):
        listed = index.recently_listed("tf-keras")
        fitting = (v for v in listed if v.release[:2] == tensorflow.release[:2] and not listed[v])
        return max((str(v) for v in fitting if not v.is_prerelease), key=Version, default=None)
    return None


def lies_in_rewrite(ending: Ending, project: Project) -> bool:
    if isinstance(ending, Blocked):
        return ending.reason is Reason.REWRITE and ending.route.broke
    if not (project.rewrite and isinstance(ending, Searched) and isinstance(ending.result, Found)):
        return False
    sides = (*ending.graph.parents[ending.result.id], ending.result.id)
    return ending.route.broke and [each.partition(".")[0] for each in sides] == ["2", "3"]


def ways_out(ending: Blocked | Searched, session: Session, catalog: Catalog) -> Rewrite:
    ends, builder, here, pool = ending.ends, session.builder, session.here, session.pool

    def tried(target: Target, condition: Condition) -> Seen:
        request = Request.judged(target, "explain", ending.symptom, plain=True)
        return try_each([replace(request, condition=condition)], 1, pool)[0]

    pin = newest = None
    with suppress(OutOfTime):
        if version := builder.stand_in(ends.good):
            pin = Pin((("tf-keras", version),), ends.good_run)
        elif version := _tf_keras_for(here.users, builder.index):
            legacy = Target(f"tf-keras {version}", "release")
            builder.stand_in = lambda target: version if target == legacy else None
            if (seen := tried(legacy, USERS_OWN)).verdict.value == "good":
                pin = Pin((("tf-keras", version),), seen.run)
        forms = catalog.releases_near(ends.bad)
        if usable := [each for each in forms if not catalog.is_yanked(each)]:
            newest = str(max(usable)), tried(forms[max(usable)][-1], Condition())
    return Rewrite(pin, newest)
