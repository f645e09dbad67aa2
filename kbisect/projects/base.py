"""What kbisect knows of a package without being told: what its metadata and the standards say."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.history.layout import Layout
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.target import Target
from kbisect.projects import standard_build
from kbisect.projects.workshop import Workshop


@dataclass(frozen=True)
class Rewrite:
    """Two releases between which no commit can be imported."""

    last: Version
    first: Version
    heir: "Project"  # in which the old code lives on

    def lies_between(self, old: str, new: str) -> bool:
        """Takes two releases."""
        return old.startswith(f"{self.last.major}.") and new.startswith(f"{self.first.major}.")


@dataclass(frozen=True)
class Project:
    """Any package. A subclass overrides what differs for its own."""

    name: str
    github: ClassVar[str] = ""  # "owner/name" of its repository, if that is known to be its own
    landmark: ClassVar[tuple[str, str] | None] = None  # a tag of that repository, and its commit
    never_ships: ClassVar[re.Pattern[str]] = Layout.never_ships  # paths in its repository
    env: ClassVar[tuple[tuple[str, str], ...]] = ()  # for every run
    # Each wheel runs on any Python and on the user's other packages.
    stands_alone: ClassVar[bool] = False
    # Its makers publish NAME-nightly. For any other package, anyone may own that name.
    has_nightlies: ClassVar[bool] = False
    has_backends: ClassVar[bool] = False  # it runs on whichever one the user chooses
    imports: ClassVar[tuple[str, ...]] = ()  # the packages that it loads if they are installed
    oldest: ClassVar[Version] = Version("0")  # of the releases whose commits can be built
    builds_with_git: ClassVar[bool] = True  # its version or its list of files may come from there
    rewrite: ClassVar[Rewrite | None] = None

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def title(self) -> str:
        return self.name

    @property
    def url(self) -> str:
        return f"https://github.com/{self.github}.git"

    @property
    def layout(self) -> Layout:
        return Layout(self.name, self.never_ships, self.github, self.landmark)

    def requirement(self, version: str) -> str:
        """What pip needs to install this release or nightly."""
        is_nightly = self.has_nightlies and Version(version).is_devrelease
        return f"{self.name}{'-nightly' if is_nightly else ''}=={version}"

    def check(self, options: Options, users: Interpreter | None = None) -> None:
        """Refuses a search that cannot be made."""

    def build(self, source: Path, site: Path, workshop: Workshop) -> None:
        """Fills `site` with the importable files of the commit that is checked out in `source`."""
        standard_build.build(source, site, self.name, workshop)

    def build_tools(self, read: Callable[[str], str]) -> list[str]:
        """What a build may install, for an offline search. `read` gives a file of the commit."""
        return []

    def may_start_warm(self, python: Interpreter) -> bool:
        """Whether a run can import it after a backend that is already loaded."""
        return False

    def fitting_release(self, python: Interpreter, index: Index) -> str | None:
        """For the heir of a rewrite: its version that runs in this environment."""
        return None

    def companion(self, version: str) -> tuple[str, str] | None:
        """A package that this version runs beside in one minor version only, and that version."""
        return None

    def missing_companion(self, end: Target, run: Observation, python: Interpreter) -> str | None:
        """A requirement, if this end ran beside another version of its companion than it needs."""
        own = run.versions.get(self.module) if run.package in ("", self.module) else None
        companion = self.companion(own or end.name)
        if not companion:
            return None
        name, minor = companion
        used = run.versions.get(name) or python.version_of(name) or ""
        return None if used.startswith(f"{minor}.") else f"{name}=={minor}.*"
