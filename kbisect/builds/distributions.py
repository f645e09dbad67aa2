"""One version of a package as files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from kbisect.agent import mixing
from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version


@dataclass(frozen=True)
class Distribution:
    """A package that is installed in some folder."""

    info: Path  # its .dist-info

    @cached_property
    def files(self) -> list[str]:
        return mixing.files_of(self.info)

    @property
    def is_compiled(self) -> bool:
        tags = re.findall(
            r"(?m)^Tag: *(\S+)", metadata.Distribution.at(self.info).read_text("WHEEL") or ""
        )
        if tags:
            return not any(tag.endswith("-none-any") for tag in tags)
        return any(file.endswith(".so") for file in self.files)

    @property
    def is_direct(self) -> bool:
        """Whether it was installed from a path or a URL."""
        return (self.info / "direct_url.json").exists()

    @cached_property
    def modules(self) -> set[str]:
        """What can be imported from it: the outermost folders and files that are code."""
        code = [file.split("/") for file in self.files if file.endswith((".py", ".so"))]
        packages = {tuple(parts[:-1]) for parts in code if parts[-1] == "__init__.py"}
        found = {self.info.name.partition("-")[0].lower()}
        for parts in code:
            depth = next((n for n in range(1, len(parts)) if tuple(parts[:n]) in packages), None)
            found.add(".".join(part.partition(".")[0] for part in parts[:depth]))
        return found

    @cached_property
    def _requirements(self) -> list[Requirement]:
        found = []
        for line in metadata.Distribution.at(self.info).requires or ():
            with suppress(InvalidRequirement):
                found.append(Requirement(line))
                found[-1].name = canonicalize_name(found[-1].name)
        return found

    def requires(self, python: Interpreter, extras: bool = False) -> list[Requirement]:
        def applies(each: Requirement) -> bool:
            named = re.findall(r'extra == "(.*?)"', str(each.marker)) if extras else []
            markers = python.markers | {"extra": named[0] if named else ""}
            return not each.marker or each.marker.evaluate(markers)

        return list(filter(applies, self._requirements))


def fits(version: str | None, specifier: SpecifierSet) -> bool:
    parsed = as_version(version or "")
    return version is not None and (parsed is None or specifier.contains(parsed, prereleases=True))


def installed_in(sites: Iterable[str | Path]) -> dict[str, list[Distribution]]:
    """The copies of each package, starting with the one that Python would import."""
    found = mixing.installed_in(sites)
    return {name: list(map(Distribution, infos)) for name, infos in found.items()}
