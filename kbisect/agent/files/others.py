"""While a run is undone: which files somebody else has changed, so that they must stay."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Sequence

from . import trees
from .trees import Inode, inode_of
from .undo_log import Entry

# Half of a repository, or of a database with its side files, is of no use to anyone.
_PART_OF_A_WHOLE = re.compile(r"(.*?/\.git)/.*|(.*)-(?:journal|wal|shm)", re.DOTALL)


def _whole_of(path: str) -> str | None:
    part = _PART_OF_A_WHOLE.fullmatch(path)
    return part and (part[1] or part[2])


class Others:
    """It grows as the log is read backwards: a change of theirs protects what came before it."""

    def __init__(self, entries: Sequence[Entry], watched_until: int) -> None:
        """`watched_until` is a time in nanoseconds, after which the run changed nothing."""
        self._watched_until = watched_until
        self._paths: set[str] = set()
        self._inodes: set[Inode] = set()
        self._checked: set[Inode] = set()
        self._all_wholes = {_whole_of(entry.path) for entry in entries} - {None}
        self._wholes: set[str] = set()
        for entry in entries:
            is_part = (_whole_of(entry.path) or entry.path) in self._all_wholes
            if is_part and entry.kind == "theirs":
                self.add(entry.path)
            elif is_part:
                self.check([entry.path])

    def add(self, path: str, inode: Sequence[int] | None = None) -> None:
        self._paths.add(path)
        if inode:
            self._inodes.add((inode[0], inode[1]))
        whole = _whole_of(path) or path
        if whole in self._all_wholes:
            self._wholes.add(whole)

    def changed(self, path: str, inode: Sequence[int] = ()) -> bool:
        if path in self._paths or tuple(inode) in self._inodes:
            return True
        return bool(self._wholes) and (_whole_of(path) or path) in self._wholes

    def changed_below(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self._paths)

    def check(self, paths: Iterable[str]) -> None:
        """Before a step: whatever has changed there since the run ended is theirs."""
        for path in paths:
            facts = trees.facts_if_visible(path)
            if not facts or stat.S_ISDIR(facts.st_mode) or inode_of(facts) in self._checked:
                continue
            self._checked.add(inode_of(facts))
            if facts.st_ctime_ns > self._watched_until:
                self.add(path, inode_of(facts))

    def overlook(self, paths: Iterable[str]) -> None:
        """After a step, which has itself changed them."""
        for facts in map(trees.facts_if_visible, paths):
            if facts:
                self._checked.add(inode_of(facts))

    def follow(self, old_folder: str, new_folder: str) -> None:
        for path in list(self._paths):
            if path.startswith(f"{old_folder}/"):
                self.add(os.path.join(new_folder, os.path.relpath(path, old_folder)))
