"""Decides what has to happen before a run changes a path, whoever tells of the change."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable, Iterable
from pathlib import PurePath

from ..wire.job import Job
from . import trees, turns
from .undo_log import LARGE, UndoLog

_INSTALLED = re.compile(r"/(site|dist)-packages/|/lib(64)?/python3|/kbisect/agent/")
_NO_FILES = ["/dev", "/proc", "/sys"]


class Spared(PermissionError):
    """The call would delete what the search needs. Where possible, it only seems to succeed."""


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{folder.rstrip('/')}/" for folder in folders)


class Changes:
    """Each method is called before a change, with paths that have no links above them."""

    def __init__(self, job: Job, take_turn: Callable[[], None]) -> None:
        files = job["files"]
        self.log = UndoLog(turns.folder_of(files["backups"], job["name"]), job["downloads"])
        self._take_turn = take_turn
        self._free = _prefixes([*_NO_FILES, job["scratch"], job["bytecode"], job["installs"]])
        self._private, self._store = _prefixes(files["private"]), _prefixes([files["backups"]])
        self._guarded = _prefixes(files["guarded"]) + self._store
        self._above_guarded = {str(up) for each in self._guarded for up in PurePath(each).parents}
        self._temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
        self._unshared: set[str] = set()  # made for this run's own use
        self._seemingly_gone: set[str] = set()
        self.copied_by_view: list[str] = []
        self.wrote_shared = False

    def write(self, path: str, flags: int, mode: int = 0o666) -> None:
        if not self._is_real(path):
            if not flags & os.O_TRUNC and path.startswith(self._private):
                facts = trees.facts_of(path)
                if facts and facts.st_size >= LARGE and not flags & os.O_EXCL:
                    self.copied_by_view.append(path)
            return
        if not self.log.look(path):
            if flags & os.O_CREAT:
                self.make(path, is_scratch=bool(flags & os.O_EXCL) and mode == 0o600)
        elif not flags & os.O_EXCL and os.path.isfile(path) and os.access(path, os.W_OK):
            if facts := self._before_changing(path):
                self.log.content(path, facts)
            else:  # it was another run's, and is gone
                self.write(path, flags, mode)

    def make(self, path: str, is_scratch: bool = False, is_link: bool = False) -> None:
        """`is_scratch`: it is made as mkstemp and mkdtemp do. `is_link`: a hard one."""
        if path in self._seemingly_gone and os.path.isdir(path):
            raise Spared(errno.EACCES, "kbisect needs it", path)
        if self._is_real(path) and not self.log.look(path):
            if is_scratch and os.path.dirname(path) == self._temporary:
                self._unshared.add(path)
            if not self._before_changing(path):
                self.log.new_name(path, for_new_inode=not is_link)

    def remove(self, path: str) -> None:
        if self._is_real(path) and (facts := self.log.look(path)):
            if path in self._above_guarded or self._is_guarded(path, facts):
                self._seemingly_gone.add(path)
                raise Spared(errno.EACCES, "kbisect needs it", path)
            if os.access(os.path.dirname(path), os.W_OK) and (facts := self._before_changing(path)):
                self.log.lost_name(path, facts)

    def move(self, source: str, target: str, is_exchange: bool = False) -> None:
        if self._is_real(source) != self._is_real(target):
            # What becomes of it there is not followed. Programs then copy it, and delete the old.
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV), source)
        if not (self._is_real(source) and self.log.look(source)):
            return
        if self._above_guarded.intersection((source, target)):
            raise PermissionError(errno.EACCES, "kbisect needs what it holds", source)
        self._before_changing(source)
        replaced = self._before_changing(target)
        facts = self.log.look(source)
        if facts and replaced and os.path.samestat(facts, replaced):
            return  # two names of one file stay as they are
        if facts and replaced and is_exchange:
            self.log.exchange(source, target, facts, replaced)
        elif facts and not is_exchange:
            if replaced:
                self.log.lost_name(target, replaced)
            self.log.move(source, target, facts)

    def touch(self, path: str) -> None:
        """Before a change of its mode, owner, times or extended attributes."""
        if self._is_real(path) and self.log.look(path) and (facts := self._before_changing(path)):
            self.log.attributes(path, facts)

    def tree(self, path: str) -> None:
        """Before any change at or below it."""
        guarded = path in self._above_guarded or f"{path}/".startswith(self._guarded)
        if self._is_real(path) and not guarded:
            self.log.tree(path)

    def _is_real(self, path: str) -> bool:
        """Whether a change reaches a file that anyone will miss."""
        path += "/"
        if path.startswith(self._free) or path[0] != "/":
            return False
        if "/__pycache__/" in path and (_INSTALLED.search(path) or path.startswith(self._guarded)):
            return False  # or an environment without bytecode would be compiled in every run
        return not path.startswith(self._private) or path.startswith(self._store)

    def _is_guarded(self, path: str, facts: os.stat_result | None) -> bool:
        return not self.log.is_own(facts) and f"{path}/".startswith(self._guarded)

    def _before_changing(self, path: str) -> os.stat_result | None:
        """What is there once no other run can see the change."""
        is_unshared = "/__pycache__" in path or (
            path.startswith(self._temporary)
            and "/".join(path.split("/")[: self._temporary.count("/") + 2]) in self._unshared
        )
        if not is_unshared:
            self._take_turn()
        facts = self.log.look(path)
        if self._is_guarded(path, facts):
            raise PermissionError(errno.EACCES, "kbisect needs it", path)
        if not (self.wrote_shared or is_unshared or self.log.may_last(path, facts)):
            self.wrote_shared = True
        return facts
