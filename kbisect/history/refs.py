"""Reads versions, dates and links as people type them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from difflib import get_close_matches

from packaging.version import InvalidVersion, Version

from kbisect.model.errors import BadInput

_URL = re.compile(r"https?://[^/]+/.+?/(?:commits?|tree|releases/tag)/([^?#]+?)/?(?:[?#].*)?")
_PULL = re.compile(r"(?i)(?:https?://[^/]+/[^/]+/[^/]+/pull|pr|pull)/(\d+)(?:[/?#].*)?")
_PINNED = re.compile(r"[A-Za-z][\w.-]*?\s*(?:==?|@|\s)\s*(?=[vV]?\d)")


def tidy(typed: str) -> str:
    ref = typed.strip().strip("'\"`“”‘’").strip()  # noqa: RUF001
    ref = f"pr/{pull[1]}" if (pull := _PULL.fullmatch(ref)) else ref
    ref = url[1] if (url := _URL.fullmatch(ref)) else ref
    ref = ref[pin.end() :] if (pin := _PINNED.match(ref)) else ref
    if not ref or ref.startswith("-") or not ref.isprintable():
        raise BadInput(
            f"{typed!r} is not a version, tag, branch or commit: none is empty or starts with a "
            "dash.\nWrite it like --good 3.6.0 --bad 3.7.0."
        )
    return ref


def as_version(ref: str) -> Version | None:
    try:
        version = Version(ref)
    except InvalidVersion:
        return None
    # Digits alone are more likely an abbreviated hash.
    return version if len(version.release) > 1 or len(ref) < 4 else None


def releases_among(tags: Iterable[str], package: str) -> dict[Version, str]:
    """Oldest first. Where several packages share a repository, tags start with their names."""
    own = "[-_.]".join(map(re.escape, package.split("-")))
    found: dict[bool, dict[Version, str]] = {True: {}, False: {}}
    for tag in sorted(tags):
        parts = re.fullmatch(rf"(?i)(?:({own})|releases?|rel|version)?[-_/@=.]*(v?\d.*)", tag)
        number = re.sub(r"(?<=\d)_(?=\d)", ".", parts[2]) if parts else ""
        if parts and (version := as_version(number)):
            found[bool(parts[1])][version] = tag
    # Before a project named its tags, the plain ones were its own.
    first = min(found[True], default=None)
    plain = {v: tag for v, tag in found[False].items() if first is None or v < first}
    return dict(sorted((plain | found[True]).items()))


def label(version: Version, tag: str) -> str:
    """What to call a release, so that the name can be read as a version again."""
    return tag if as_version(tag) else str(version)


def as_moment(ref: str) -> datetime | None:
    """The end of a day, or the hour at which a nightly was built."""
    try:
        if re.fullmatch(r"\d{4}-\d\d?-\d\d?", ref):
            return datetime.strptime(ref + " 23:59:59", "%Y-%m-%d %H:%M:%S").replace(tzinfo=UTC)
        nightly = re.fullmatch(r"[vV]?[\d.]+\.dev(\d{8})(\d\d)?", ref)
        if nightly:
            stamp = nightly[1] + (nightly[2] or "00")
            return datetime.strptime(stamp, "%Y%m%d%H").replace(tzinfo=UTC)
    except ValueError:
        raise BadInput(f"{ref!r} is not a real date.\nWrite it like 2024-11-23.") from None
    return None


def unknown(ref: str, where: str, names: Iterable[str], hint: str = "") -> BadInput:
    names = list(names)
    nearest = get_close_matches(ref.lower(), names, 4, 0.5)
    wanted = as_version(ref)
    if wanted:
        known = sorted((version, name) for name in names if (version := as_version(name)))
        # A key may have been hit twice, or a dot missed.
        slips = {
            as_version(ref[:n] + new + ref[n + 1 :])
            for n in range(len(ref))
            for new in ("", f"{ref[n]}.")
        }
        older = [name for version, name in known if version < wanted]
        nearest = [name for version, name in known if version in slips] + older[-2:]
        nearest += [name for version, name in known if version > wanted][:2]
        nearest = list(dict.fromkeys(nearest))
    listed = nearest or names[-4:]
    offer = f"The nearest names are {', '.join(listed)}. " if listed else ""
    return BadInput(f"There is no {ref!r} in {where}.\n{offer}{hint}".strip())
