"""Finds the paths that a probe spells out, so that they can be saved whoever writes to them."""

import glob
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from kbisect.agent.files import trees
from kbisect.runner.copies import Allowance, readable

_QUOTED = re.compile(r"""(?=(?<=")([^"\n]{1,300})"|(?<=')([^'\n]{1,300})')""")
_WORD = re.compile(r"""(?<![^\s"'=<>(,;])[^\s"'=<>(),;]{1,300}""")
_PATTERN = re.compile(r"[{*?$%]")
_MOST_NAMES = 5000
_SYSTEM = ["/dev", "/proc", "/sys", "/etc", "/bin", "/sbin", "/lib", "/lib64"]
_SYSTEM += [f"/usr{local}/{name}" for local in ("", "/local") for name in ("bin", "lib", "share")]


def named_paths(texts: Iterable[str], cwd: str, too_wide: list[str]) -> tuple[list[str], list[str]]:
    """Those that are named from the current folder, and those that lead to the real disk.

    A folder that holds one of `too_wide` is not taken whole, only what is named inside it.
    """
    text, home = "\n".join(texts), os.path.realpath(os.path.expanduser("~"))
    text = re.sub(r"\$\{?HOME\b\}?", "~", text)
    quoted = (match[1] or match[2] for match in _QUOTED.finditer(text))
    words = (match[0] for match in _WORD.finditer(text))
    # Data may follow by the million, so slashes are looked for apart.
    slashed = (name for name in chain(quoted, words) if "/" in name)
    others = (match[match.lastindex or 0] for p in (_QUOTED, _WORD) for match in p.finditer(text))
    distinct = (name for each in (slashed, others) for name in _first_distinct(each))
    names = dict.fromkeys(map(os.path.expanduser, distinct))
    pathlike = sorted((name for name in names if name.isprintable()), key=lambda n: "/" not in n)
    absolute = [name for name in pathlike[:_MOST_NAMES] if re.match(r"/[^/\s]", name)]
    relative = [n for n in pathlike[:_MOST_NAMES] if n[0] != "/" and n.strip("./") and n[0] != "*"]
    too_wide = [*too_wide, cwd, home, os.path.realpath(tempfile.gettempdir())]

    def wide(path: str) -> bool:
        return any(trees.inside(folder, [path]) for folder in too_wide)

    real = [path for name in absolute for path in _meant(name, must_exist=False)]
    bases = {path for path in real if os.path.isdir(path)} | ({home} if "home()" in text else set())
    near = [path for name in relative for path in _meant(f"{cwd}/{name}", must_exist=True)]
    # As in os.path.join(FOLDER, "best.pt"), which matters where FOLDER cannot be saved whole.
    joined = [p for base in bases for name in relative for p in _meant(f"{base}/{name}", True)]
    real = [path for path in (*joined, *real) if not wide(path) and _may_change(path)]
    return [path for path in near if not wide(path)], list(dict.fromkeys(real))


def _first_distinct(names: Iterable[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        if len(found) < _MOST_NAMES and name.strip("0123456789.-+e[]"):
            found[name] = None
    return list(found)


def _meant(name: str, must_exist: bool) -> Iterator[str]:
    """A name stands for its siblings with other endings too, as a checkpoint's prefix does."""
    start, *pattern = _PATTERN.split(name, maxsplit=1)
    with suppress(OSError):
        if os.path.lexists(start):
            found = [start]
        else:
            found = list(islice(glob.iglob(glob.escape(start) + ("*" if pattern else ".*")), 1000))
            found += [start] if not must_exist and (not pattern or start.endswith("/")) else []
        for path in map(os.path.normpath, found):
            parent, last = os.path.split(path)
            link = os.path.join(os.path.realpath(parent), last)
            yield from map(trees.highest_missing, dict.fromkeys([link, os.path.realpath(path)]))


def _may_change(path: str) -> bool:
    with suppress(OSError):
        read_only = os.statvfs(path if os.path.exists(path) else os.path.dirname(path)).f_flag
        return not (read_only & os.ST_RDONLY or trees.inside(path, _SYSTEM))
    return False


def affordable(path: str, room: Allowance) -> bool:
    """Whether all of it can be backed up. If so, it is charged to the allowance."""
    left = room.bytes, room.entries
    for each, found in trees.walk(path):
        room.entries -= 1
        if found == trees.FOLDER:
            fits = os.access(each, os.R_OK | os.X_OK)
        else:
            fits = found[0] != "file" or (readable(each) and room.take(each, os.path.getsize(each)))
        if not fits or room.entries < 0:
            room.bytes, room.entries = left
            return False
    return True
