"""The commands that kbisect suggests. Each must run as it is printed."""

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from kbisect.builds.interpreter import Interpreter, users_python
from kbisect.core.claims import Pin
from kbisect.history.refs import as_version
from kbisect.model.options import Options
from kbisect.projects import project_named
from kbisect.session.catalog import Catalog
from kbisect.session.opening import Session
from kbisect.store.results import COMMIT


@dataclass(frozen=True)
class Invocation:
    """How the user started the search."""

    options: Options
    python: Interpreter  # their own
    folder: Path = Path()
    fitted: tuple[str, ...] = ()  # requirements that kbisect put on the side

    @classmethod
    def of(cls, session: Session) -> "Invocation":
        return cls(session.options, session.here.users, session.folder, session.journal.fitted)

    @property
    def users_folder(self) -> Path:
        """The search for a commit may be only a part of the user's."""
        return self.folder.parent if self.folder.name == COMMIT else self.folder

    def follow_up(self, name: str) -> str:
        return shlex.join(["kbisect", name, str(as_typed(self.users_folder))])


def as_typed(path: Path) -> Path:
    return Path(os.path.relpath(path)) if path.is_relative_to(os.getcwd()) else path


def install(pin: Pin, pip: str) -> str:
    requirements = [
        project_named(name).requirement(version)
        for name, version in pin.versions
        if version and as_version(version)
    ]
    requirements += pin.beside
    removed = [name for name, version in pin.versions if not version]
    commands = []
    if requirements:
        commands.append(f"{pip} install {' '.join(map(_quoted, requirements))}")
    if removed:
        commands.append(f"{pip} uninstall -y {' '.join(removed)}")
    return " && ".join(commands)


def _quoted(requirement: str) -> str:
    return shlex.quote(requirement) if "'" in requirement else f"'{requirement}'"


def pip_of(options: Options) -> str:
    """The pip of the Python that the probe ran in."""
    active = users_python(replace(options, bad_env=None))
    if not options.python and users_python(options) == active:
        return "pip"
    return f"{shlex.quote(users_python(options))} -m pip"


def find_the_fix(clean: str, affected: str, options: Options, catalog: Catalog) -> str:
    """The index may have a release that the user's clone lacks, and kbisect cannot fetch there."""
    version = as_version(clean)
    repository = catalog.repository
    lacks_tag = version and repository and version not in repository.releases
    if lacks_tag and options.repo and as_version(affected):
        return options.suggestion(good=clean, bad=affected, budget=None, releases=True, repo=None)
    return options.suggestion(good=clean, bad=affected, budget=None)
