"""The paths that a probe's words spell out: its strings, its arguments and its shell lines."""

from __future__ import annotations

import glob
import itertools
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress

from . import trees
from .changes import Changes

MOST_BYTES = 500_000_000
MOST_ENTRIES = 10_000
_SYSTEM = ["/dev", "/proc", "/sys", "/etc", "/bin", "/sbin", "/lib", "/lib64"]
_SYSTEM += [f"/usr{local}/{name}" for local in ("", "/local") for name in ("bin", "lib", "share")]
# SQLite's side files, and those of a TensorFlow checkpoint.
_COMPANIONS = ("", "-journal", "-wal", "-shm", ".index", ".data-00000-of-00001")


def shell_words(line: str) -> list[str]:
    """Empty if no shell could read it."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    with suppress(ValueError):
        return [piece for word in lexer for piece in {word, word.rpartition("=")[2]}]
    return []


def paths(words: Iterable[str], cwd: str) -> Iterator[str]:
    """A folder that holds the current one, the home or the temporary files is too wide to count."""
    wide = [
        cwd,
        *map(os.path.realpath, (os.path.expanduser("~"), os.environ.get("TMPDIR", "/tmp"))),
    ]
    for word in words:
        if not (0 < len(word) < 300 and word.isprintable()):
            continue
        path = os.path.join(cwd, os.path.expanduser(os.path.expandvars(word)))
        for each in itertools.islice(glob.iglob(path), 1000) if "*" in word else [path]:
            real = os.path.realpath(each)
            if not (trees.inside(real, _SYSTEM) or any(trees.inside(up, [real]) for up in wide)):
                yield real


class Saver:
    """Has each of them saved whole, as far as one run can afford."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._bytes = MOST_BYTES
        self._entries = MOST_ENTRIES
        self._seen: set[str] = set()

    def hand_over(self, words: list[str], cwd: str) -> None:
        """Before another program, or native code, is given these words."""
        self.save(words, cwd)
        for path in paths(words, cwd):
            if os.path.lexists(path) or os.path.lexists(os.path.dirname(path)):
                self._changes.excuse(path)

    def save(self, words: Iterable[str], cwd: str) -> None:
        for path in paths(words, cwd):
            if path in self._seen:
                continue
            self._seen.add(path)
            with suppress(OSError):  # then it is among what is not protected
                if self._affords(path):
                    for ending in _COMPANIONS:
                        self._changes.tree(path + ending)

    def _affords(self, path: str) -> bool:
        found = list(itertools.islice(trees.walk(path), self._entries + 1))
        size = sum(os.lstat(path).st_size for path, _ in found)
        if len(found) > self._entries or size > self._bytes:
            return False
        self._bytes = self._bytes - size
        self._entries = self._entries - len(found)
        return True
