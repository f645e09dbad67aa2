"""Makes an end run, where a package that it relies on has moved on since."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from kbisect.builds.index import Unavailable
from kbisect.builds.interpreter import project_of
from kbisect.core.answer import Ends
from kbisect.core.ends import may_be_unfit
from kbisect.history.refs import as_version
from kbisect.model.options import Options
from kbisect.projects import backends, project_named
from kbisect.session.machine import Machine
from kbisect.symptoms import startup

_MOST_FITTED = 3
_STRIDES = (1, 2, 4, 8)  # minor releases to go back


def refitted(ends: Ends, options: Options, here: Machine) -> Options | None:
    """The same search with another version of that package on the side, if there is one to try."""
    end, run = ends.good, ends.good_run
    if not startup.moved_on(run) and may_be_unfit(ends):
        end, run = ends.bad, ends.bad_run
    module = startup.moved_on(run)
    project = project_named(options.project)
    has_companion = project.companion(run.version or end.name)
    if not (module and project.has_backends) or has_companion or options.with_ or options.ray:
        return None
    name = project_of(module)
    if name in [canonicalize_name(Requirement(line).name) for line in options.override]:
        return None
    if name in backends.FITTING:
        is_known = not options.refit and backends.requirements(name, here.python)
        return replace(options, refit=name) if is_known else None

    others = tuple(line for line in options.fitted if not line.startswith(f"{name}=="))
    users, tried = (as_version(each.version_of(name) or "") for each in (here.users, here.python))
    if not (users and tried) or len(others) >= _MOST_FITTED:
        return None
    with suppress(Unavailable):
        usable = [v for v in here.index.versions(name) if (name, v) not in here.index.yanked]
        older = list(dict.fromkeys(_older(users, usable)))
        for version in older[older.index(tried) + 1 :] if tried in older else older:
            with suppress(Unavailable), TemporaryDirectory() as scratch:
                here.index.download(f"{name}=={version}", Path(scratch))  # so it has a wheel
                return replace(options, fitted=(*others, f"{name}=={version}"))
    return None


def _older(users: Version, listed: list[Version]) -> Iterator[Version]:
    """Not every index has dates, so runs decide. Names are mostly removed at a major release."""
    earlier = [v for v in listed if v.release[:2] < users.release[:2] and not v.is_prerelease]
    minors = sorted({version.release[:2]: version for version in earlier}.values(), reverse=True)
    before_major = [version for version in minors if 0 < version.major < users.major]
    yield from before_major[:1]
    yield from (minors[stride - 1] for stride in _STRIDES if stride <= len(minors))
    yield from minors[-1:] if len(minors) < _STRIDES[-1] else ()
