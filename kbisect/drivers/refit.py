"""Makes an end run, with an older version of a package that is too new for it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from kbisect.builds.index import Unavailable
from kbisect.builds.interpreter import project_of
from kbisect.core.answer import Answer, Ends, NoDifference
from kbisect.core.ends import may_be_mismatched
from kbisect.history.refs import as_version
from kbisect.model.options import Options
from kbisect.projects import backends, project_named
from kbisect.session.machine import Machine
from kbisect.symptoms import startup

_MOST_FITTED = 3
_STRIDES = (1, 2, 4, 8)  # minor releases to go back


@dataclass(frozen=True)
class Fitting:
    """What a search puts on the side, in place of the user's own packages."""

    requirements: tuple[str, ...]
    may_downgrade: bool = True
    before_bad_end: tuple[str, ...] | None = None  # the requirements before that was fitted too


def after(answer: Answer, fitting: Fitting, options: Options, here: Machine) -> Fitting | None:
    """What to search with next. None if this answer stands."""
    if not (fitting.may_downgrade and isinstance(answer.compared, NoDifference)):
        return None
    ends = answer.compared.ends
    is_bad_ends_turn = may_be_mismatched(ends) and not startup.mismatched_module(ends.good_run)
    before = fitting.before_bad_end
    if is_bad_ends_turn and before is None:
        before = fitting.requirements

    name = _unfit_package(ends, is_bad_ends_turn, options)
    requirement = _version_to_try(name, fitting, here) if name else None
    if requirement:
        others = tuple(line for line in fitting.requirements if not line.startswith(f"{name}=="))
        return Fitting((*others, requirement), before_bad_end=before)
    if before is not None:  # there is no other bug, so the bad end's crash is what the user means
        return Fitting(before, may_downgrade=False)
    return None


def _unfit_package(ends: Ends, at_bad_end: bool, options: Options) -> str | None:
    end = ends.bad if at_bad_end else ends.good
    run = ends.bad_run if at_bad_end else ends.good_run
    module = startup.mismatched_module(run)
    project = project_named(options.project)
    if not (module and project.has_backends) or options.with_ or options.ray:
        return None
    if project.companion(run.version or end.name):
        return None
    chosen_by_user = [canonicalize_name(Requirement(line).name) for line in options.override]
    return None if project_of(module) in chosen_by_user else project_of(module)


def _version_to_try(name: str, fitting: Fitting, here: Machine) -> str | None:
    if name in backends.KNOWN_TO_WORK:
        requirement = backends.KNOWN_TO_WORK[name]
        is_new = requirement not in fitting.requirements
        return requirement if is_new and backends.is_too_far_off(name, here.python) else None

    users = as_version(here.users.version_of(name) or "")
    tried = as_version(here.python.version_of(name) or "")
    others = [line for line in fitting.requirements if not line.startswith(f"{name}==")]
    if not (users and tried) or len(others) >= _MOST_FITTED:
        return None
    with suppress(Unavailable):
        usable = [v for v in here.index.versions(name) if (name, v) not in here.index.yanked]
        older = list(dict.fromkeys(_older(users, usable)))
        if tried in older:
            older = older[older.index(tried) + 1 :]
        for version in older:
            with suppress(Unavailable), TemporaryDirectory() as scratch:
                here.index.download(f"{name}=={version}", Path(scratch))  # so it has a wheel
                return f"{name}=={version}"
    return None


def _older(users: Version, listed: list[Version]) -> Iterator[Version]:
    """Not every index has dates, so runs decide. Names are mostly removed at a major release."""
    earlier = [v for v in listed if v.release[:2] < users.release[:2] and not v.is_prerelease]
    minors = sorted({version.release[:2]: version for version in earlier}.values(), reverse=True)
    before_major = [version for version in minors if 0 < version.major < users.major]
    yield from before_major[:1]
    yield from (minors[stride - 1] for stride in _STRIDES if stride <= len(minors))
    if len(minors) < _STRIDES[-1]:
        yield from minors[-1:]
