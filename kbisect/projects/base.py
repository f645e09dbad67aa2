"""What kbisect knows of a package without being told: what its metadata and the standards say."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from kbisect.builds.interpreter import Interpreter
from kbisect.history import shipped_files
from kbisect.model.options import Options
from kbisect.projects import standard_build
from kbisect.projects.workshop import Workshop


@dataclass(frozen=True)
class Project:
    """Any package. A subclass overrides what is otherwise for its own."""

    name: str
    github: ClassVar[str] = ""  # "owner/name" of its repository, if that is known to be its own
    env: ClassVar[dict[str, str]] = {}  # for every run
    # Each wheel runs on any Python and on the user's other packages. It has nightlies too.
    stands_alone: ClassVar[bool] = False
    has_backends: ClassVar[bool] = False  # it can be put on one that is already imported
    imports: ClassVar[tuple[str, ...]] = ()  # the packages that it loads if they are installed
    oldest: ClassVar[Version] = Version("0")  # of the releases whose commits can be built
    builds_with_git: ClassVar[bool] = True  # its version or its list of files may come from there
    never_ships: ClassVar[re.Pattern[str]] = shipped_files.NEVER_SHIPS  # paths in its repository
    rewrite: ClassVar[tuple[Version, Version] | None] = None  # no commit between these imports

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def title(self) -> str:
        return self.name

    @property
    def url(self) -> str:
        return f"https://github.com/{self.github}.git"

    def check(self, options: Options, users: Interpreter | None = None) -> None:
        """Refuses a search that cannot be made."""

    def build(self, source: Path, site: Path, workshop: Workshop) -> None:
        """Fills `site` with the importable files of the commit that is checked out in `source`."""
        standard_build.build(source, site, self.name, workshop)

    def companion(self, version: str) -> tuple[str, str] | None:
        """A package that this version runs beside in one minor version only, and that version."""
        return None
