"""What kbisect knows of a package without being told: only what its index offers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from kbisect.builds.cache import Cache
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput, BuildFailed
from kbisect.model.options import Options


@dataclass(frozen=True)
class Workshop:
    """What the build of a commit may draw on."""

    cache: Cache
    install_tools: Callable[[list[str]], Path]  # gives the folder that holds these requirements
    release_up_to: Callable[[str], Path]  # gives the newest published wheel up to that, unpacked


@dataclass(frozen=True)
class Project:
    """Any package. A subclass overrides what is otherwise for its own."""

    name: str
    github: ClassVar[str] = ""  # "owner/name" of its repository, if its commits can be built
    env: ClassVar[dict[str, str]] = {}  # for every run
    # Each wheel runs on any Python and on the user's other packages. It has nightlies too.
    stands_alone: ClassVar[bool] = False
    has_backends: ClassVar[bool] = False  # it can be put on one that is already imported
    imports: ClassVar[tuple[str, ...]] = ()  # the packages that it loads if they are installed
    rewrite: ClassVar[tuple[Version, Version] | None] = None  # no commit between these imports

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def url(self) -> str:
        return f"https://github.com/{self.github}.git"

    def check(self, options: Options, users: Interpreter | None = None) -> None:
        """Refuses a search that cannot be made."""
        if not (self.github or options.releases):
            raise BadInput(
                f"Only keras and tf-keras can be searched by commit, not {options.package}.\n"
                "Add --releases."
            )

    def build(self, source: Path, site: Path, workshop: Workshop) -> None:
        """Fills `site` with the importable files of the commit that is checked out in `source`."""
        raise BuildFailed(f"kbisect cannot build {self.name}")

    def companion(self, version: str) -> tuple[str, str] | None:
        """A package that this version runs beside in one minor version only, and that version."""
        return None
