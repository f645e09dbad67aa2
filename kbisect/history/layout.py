"""What a search must know of a repository beyond what git tells."""

import re
from dataclasses import dataclass

REQUIREMENTS = r"requirements[^/ ]*\.txt"


@dataclass(frozen=True)
class Layout:
    """How one package lies in its repository."""

    package: str = ""  # whose releases its tags are read for
    # A list of what never ships, so that an unknown file in a fork counts as shipped.
    never_ships: re.Pattern[str] = re.compile(r"(\.[^/]+|docs?|tests)/|[^/]+\.(md|rst|cff)$")
    github: str = ""  # "owner/name" of its own repository
    landmark: tuple[str, str] | None = None  # a tag and its commit, which any copy of that has

    def ships(self, path: str, requirements: bool = False) -> bool:
        """`requirements` says that the build reads its list of them from a requirements file."""
        if re.fullmatch(REQUIREMENTS, path):
            return requirements
        return not self.never_ships.match(path)


def module_path(path: str) -> str:
    """The same name for a file in a checkout and in its wheel, though only one may have `src/`."""
    return "/".join(part for part in path.split("/") if part != "src")
