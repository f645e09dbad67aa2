"""Reads what an environment holds: from a list, a lock file or the environment itself."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from kbisect.builds.interpreter import Interpreter, python_of
from kbisect.history.refs import as_version
from kbisect.model.errors import BadInput

UNKNOWN = "?"  # the version of a package that was installed from a path or a URL
_LARGEST = 20e6
_COMMENT = re.compile(r"(^|\s)#.*|\s--(hash|config-settings)[= ]\S+")
# What pip and notebooks print around a list.
_CHATTER = re.compile(
    r"(?i)package\s+version|-+\s+-+|\[notice\]|warning|deprecation|note:|using python|[!%$>]"
    r"|you should consider|--?[a-z]"
)
_ROW = re.compile(r"([\w.-]+)\s+(\d\S*)(\s.*)?")
_DIRECT = re.compile(r"(?:-e|--editable)\s|[\w+]+://|[./]")


@dataclass(frozen=True)
class Listing:
    """The packages of one environment."""

    name: str
    versions: dict[str, str]
    python: Interpreter | None = None  # if the environment itself is at hand
    unnamed: list[str] = field(default_factory=list)  # lines that give a place and no name
    wheels: dict[str, str] = field(default_factory=dict)  # the links that it gives, by package

    @classmethod
    def of(cls, python: Interpreter, name: str) -> "Listing":
        return cls(name, python.packages, python)


def read(path: Path, shown: str, python: Interpreter) -> Listing:
    """`python` decides the lines that hold for some Pythons only."""
    own = python_of(path)
    if own:
        return Listing.of(Interpreter.at(own), shown)
    listing = Listing(shown, {})
    for name, version in _entries(path, shown, python, depth=0):
        wheel = name and re.search(r"-(\d[^-/]*)-[^/]*\.whl", version)
        if wheel:
            listing.wheels[canonicalize_name(name)] = version
            version = unquote(wheel[1])
        elif name and "://" in version:
            version = UNKNOWN
        if not name:
            listing.unnamed.append(version)
        elif listing.versions.setdefault(canonicalize_name(name), version) != version:
            raise _refusal(f"{shown} lists two versions of {name}.")
    if not listing.versions:
        raise _refusal(f"{shown} lists no packages.")
    return listing


def _refusal(what: str) -> BadInput:
    return BadInput(
        f"{what}\nGive what `pip freeze > versions.txt` writes there, a uv.lock or pylock.toml, "
        "or the folder of the virtual environment."
    )


def _entries(path: Path, shown: str, python: Interpreter, depth: int) -> Iterator[tuple[str, str]]:
    if not path.is_file() or path.stat().st_size > _LARGEST or depth > 10:
        raise _refusal(f"{shown} is neither a working environment nor a list of up to 20 MB.")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    try:
        if re.search(r"(?m)^\[\[packages?\]\]", text):
            yield from _locked(text, python)
            return
        if re.match(r"\s*\[\s*\{", text):
            yield from ((package["name"], package["version"]) for package in json.loads(text))
            return
    except (ValueError, KeyError, TypeError) as error:
        raise _refusal(f"{shown} cannot be read: {error}") from None
    for whole in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = _COMMENT.sub("", whole).strip()
        included = re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", line)
        if included:
            yield from _entries(path.parent / included[1], included[1], python, depth + 1)
        elif _DIRECT.match(line):
            egg = re.search(r"egg=([\w.-]+)", line)
            yield (egg[1], UNKNOWN) if egg else ("", line)
        elif row := _ROW.fullmatch(line):
            yield row[1], row[2]
        elif line:
            yield from _pinned(line, shown, python)


def _pinned(line: str, shown: str, python: Interpreter) -> Iterator[tuple[str, str]]:
    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        odd = re.fullmatch(r"([\w.-]+)===?(\S+)", line)
        if odd:  # as Debian's packages have them
            yield odd[1], odd[2]
        elif not _CHATTER.match(line):
            raise _refusal(f"`{line[:100]}` in {shown} names no package and version.") from None
        return
    if wanted.marker and not wanted.marker.evaluate(python.markers):
        return
    exact = [s.version for s in wanted.specifier if "==" in s.operator and "*" not in s.version]
    link = wanted.url if "://" in (wanted.url or "") else None
    if not link and not exact:
        raise _refusal(f"`{line[:100]}` in {shown} does not say which version was installed.")
    yield wanted.name, exact[0] if exact else link or UNKNOWN


def _locked(text: str, python: Interpreter) -> Iterator[tuple[str, str]]:
    """Extras that conflict may each have a version. The user's is taken, or else the newest."""
    lock = tomllib.loads(text)
    found = defaultdict(list)
    for package in lock.get("package") or lock["packages"]:
        markers = package.get("resolution-markers") or [
            package.get("marker") or package.get("markers")
        ]
        markers = [marker for marker in markers if isinstance(marker, str)]
        applies = [Marker(marker).evaluate(python.markers) for marker in markers]
        places = {*package, *package.get("source", ())}
        if (any(applies) or not applies) and "virtual" not in places:
            from_index = places.isdisjoint(("editable", "directory", "vcs", "git"))
            found[package["name"]].append(
                package.get("version", UNKNOWN) if from_index else UNKNOWN
            )
    for name, versions in found.items():
        users = python.packages.get(canonicalize_name(name))
        yield (
            name,
            max(
                versions,
                key=lambda version: (version == users, as_version(version) or Version("0")),
            ),
        )


def same(one: str | None, other: str | None) -> bool:
    """Whether two versions are equal, as 1.0 and 1.0.0 are."""
    versions: list[Version | None] = [as_version(version or "") for version in (one, other)]
    return one == other or (None not in versions and versions[0] == versions[1])
