"""One version of a package as files, and an environment that is linked together from such."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version


@dataclass(frozen=True)
class Distribution:
    """A package that is installed in some folder."""

    info: Path  # its .dist-info

    @cached_property
    def files(self) -> list[str]:
        """Relative to that folder. Debian and conda may leave no record but the top level."""
        read = metadata.Distribution.at(self.info).read_text
        listed = [row[0] for row in csv.reader((read("RECORD") or "").splitlines()) if row]
        if not listed:
            tops = [*(read("top_level.txt") or "").split(), self.info.name]
            found = (path for top in tops for path in self.info.parent.glob(f"{top}*/**/*"))
            listed = [str(path.relative_to(self.info.parent)) for path in found]
            listed = [file for file in listed if file.partition("/")[0] in tops]
            listed += [f"{top}.py" for top in tops] + [self.info.name]
        return [file for file in listed if not file.startswith(("..", "/"))]

    @property
    def native_folders(self) -> set[str]:
        """Its packages' own folders, and all on the way to a shared library."""
        anchors = (f for f in self.files if re.search(r"\.so(\.|$)|^[^/]+/__init__\.py$", f))
        parents = {parent for file in anchors for parent in Path(file).parents[:-1]}
        return {f"{self.info.parent}/{parent}" for parent in parents}

    @property
    def scripts(self) -> list[metadata.EntryPoint]:
        return list(
            metadata.Distribution.at(self.info).entry_points.select(group="console_scripts")
        )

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
    """By name. The first of each is the one that Python would import."""
    found: dict[str, list[Distribution]] = defaultdict(list)
    for info in (info for site in sites for info in sorted(Path(site).glob("*.*-info"))):
        found[canonicalize_name(info.stem.partition("-")[0])].append(Distribution(info))
    return dict(found)


def link_together(
    site: Path,
    folders: Sequence[str],
    left_out: Iterable[Distribution],
    opened: Iterable[Distribution],
) -> None:
    """Fills `site` with links to what these folders hold, where the first has its way.

    Native code finds its neighbours through `..`, which leads out of `site` from behind a link to
    a folder. So the `opened` packages get real folders on the way to their libraries.
    """
    real = {folder for each in opened for folder in each.native_folders}
    hidden = {f"{each.info.parent}/{file}" for each in left_out for file in each.files}
    touched: set[str] = set()
    for path in hidden:
        while (path := os.path.dirname(path)) not in touched:
            touched.add(path)

    def is_gone(path: str) -> bool:
        if path not in touched:
            return path in hidden
        names = os.listdir(path) if os.path.isdir(path) else []
        inside = {f"{path}/{name}" for name in names if name != "__pycache__"}
        return path.endswith("-info") or _has_code(path, hidden) or all(map(is_gone, inside))

    def link(target: str, sources: Sequence[str]) -> None:
        entries: dict[str, list[str]] = defaultdict(list)
        for source in filter(os.path.isdir, sources):
            for name in os.listdir(source):
                if name != "__pycache__" and name[0] != "." and not is_gone(f"{source}/{name}"):
                    entries[name].append(f"{source}/{name}")
        for name, (first, *more) in entries.items():
            shared = (more or first in touched) and os.path.isdir(first) and not _has_code(first)
            if shared and not name.endswith("-info"):
                os.mkdir(f"{target}/{name}")
                link(f"{target}/{name}", [first, *more])
            elif first in real:
                os.mkdir(f"{target}/{name}")
                link(f"{target}/{name}", [first])
            else:
                os.symlink(first, f"{target}/{name}")

    link(str(site), folders)


def _has_code(folder: str, among: set[str] | None = None) -> bool:
    """Then it is one project's own. Projects that share a folder leave its `__init__.py` empty."""
    init = f"{folder}/__init__.py"
    return (among is None or init in among) and os.path.isfile(init) and os.path.getsize(init) > 1
