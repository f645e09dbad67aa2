"""Decides what has to happen before a run changes a path, whoever tells of the change."""

from __future__ import annotations

import errno
import os
import re
import stat
import threading
from collections.abc import Callable, Iterable
from pathlib import PurePath

from ..wire.job import Job
from . import trees
from .inotify import CREATE, DELETE, MOVED_FROM, MOVED_TO
from .undo_log import LARGE, UndoLog, Unsaved
from .witness import Witness

_INSTALLED = re.compile(r"/(site|dist)-packages/|/lib(64)?/python3|/kbisect/agent/")
_NO_FILES = ["/dev", "/proc", "/sys"]


class Spared(PermissionError):
    """The call would delete what the search needs. Where possible, it only seems to succeed."""


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{folder.rstrip('/')}/" for folder in folders)


class Changes:
    """Each method is called before a change, with paths that have no links above them."""

    def __init__(self, job: Job, log: UndoLog, take_turn: Callable[[], None]) -> None:
        files = job["files"]
        self.log = log
        self.witness = Witness(log)
        self.lock = threading.Lock()  # for the log and the witness; taken for good at the end
        self._take_turn = take_turn
        self._free = _prefixes([*_NO_FILES, job["scratch"], job["bytecode"], job["installs"]])
        self._private = _prefixes(files["private"])
        self._store = _prefixes([files["backups"]])
        self._guarded = _prefixes(files["guarded"]) + self._store
        self._above_guarded = {str(up) for path in self._guarded for up in PurePath(path).parents}
        self._temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
        self._unshared: set[str] = set()  # made for this run's own use
        self._seemingly_gone: set[str] = set()
        self.copied_by_view: list[str] = []
        self.wrote_shared = False
        self.unsaved: Unsaved | None = None  # why the run has to stop

    def write(self, path: str, flags: int, mode: int = 0o666) -> None:
        """Before it is opened with these flags."""
        if not self._is_real(path):
            self._note_copy_by_view(path, flags)
            return
        facts = self.log.look(path)
        if facts and (flags & os.O_EXCL or not _is_writable_file(path, facts)):
            return
        if facts:
            facts = self._before_changing(path)  # it may have been another run's, and be gone
        if facts:
            self._hear_of(path, is_to_be_written=True)
            self._expect_writer(path, flags, facts)
            self.log.content(path, facts)
        elif flags & os.O_CREAT:
            is_scratch = bool(flags & os.O_EXCL) and mode == 0o600
            if self.make(path, is_scratch):
                self._expect_writer(path, flags, None)
            else:  # it has turned up just now
                self.write(path, flags & ~os.O_CREAT)

    def _expect_writer(self, path: str, flags: int, facts: os.stat_result | None) -> None:
        users = None if self.log.is_own(facts) else facts
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.witness.expect_writer(path, users)
        elif flags & os.O_TRUNC:
            self.witness.expect_truncation(path, users)

    def _note_copy_by_view(self, path: str, flags: int) -> None:
        if path.startswith(self._private) and not flags & (os.O_TRUNC | os.O_EXCL):
            facts = trees.facts_of(path)
            if facts and facts.st_size >= LARGE:
                self.copied_by_view.append(path)

    def make(self, path: str, is_scratch: bool = False, is_link: bool = False) -> bool:
        """`is_scratch`: as by mkstemp or mkdtemp. `is_link`: a hard one. True if it is new."""
        if path in self._seemingly_gone and os.path.isdir(path):
            raise Spared(errno.EACCES, "kbisect needs it", path)
        if not self._is_real(path) or self.log.look(path):
            return False
        if is_scratch and os.path.dirname(path) == self._temporary:
            self._unshared.add(path)
        if self._before_changing(path):
            return False
        self.witness.expect(path, CREATE)
        self.log.new_name(path, for_new_inode=not is_link)
        return True

    def remove(self, path: str) -> None:
        facts = self._is_real(path) and self.log.look(path)
        if not facts:
            return
        if path in self._above_guarded or self._is_guarded(path, facts):
            self._seemingly_gone.add(path)
            raise Spared(errno.EACCES, "kbisect needs it", path)
        if os.access(os.path.dirname(path), os.W_OK) and (facts := self._before_changing(path)):
            self._hear_of(path, is_to_be_written=False)
            self.witness.expect(path, DELETE)
            self._tolerate_holders(path, facts)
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
        if not facts or (is_exchange and not replaced):
            return
        if replaced and os.path.samestat(facts, replaced):
            return  # two names of one file stay as they are
        self._expect_move(source, target, facts)
        if replaced and is_exchange:
            self._expect_move(target, source, replaced)
            self.log.exchange(source, target, facts, replaced)
            return
        if replaced:
            self.log.lost_name(target, replaced)
        self.log.move(source, target, facts)

    def _expect_move(self, source: str, target: str, facts: os.stat_result) -> None:
        self._hear_of(source, is_to_be_written=False)
        self._hear_of(target, is_to_be_written=False)
        self.witness.expect(source, MOVED_FROM)
        self.witness.expect(target, MOVED_TO)
        self._tolerate_holders(source, facts)

    def touch(self, path: str) -> None:
        """Before a change of its mode, owner, times or extended attributes."""
        if not (self._is_real(path) and self.log.look(path)):
            return
        facts = self._before_changing(path)
        if facts:
            if not stat.S_ISDIR(facts.st_mode):
                self.witness.expect_truncation(path, None if self.log.is_own(facts) else facts)
            self.log.attributes(path, facts)

    def tree(self, path: str) -> None:
        """Before changes at or below it, of which nobody will tell."""
        if self._may_save(path):
            self.log.tree(path)

    def excuse(self, path: str) -> None:
        self.witness.catch_up()
        self.witness.excuse(path)

    def write_natively(self, path: str) -> None:
        """Before native code opens this one file, as often as it likes."""
        if self._may_save(path):
            facts = self._before_changing(path)
            if not facts:
                self.log.new_name(path, for_new_inode=True)
            elif _is_writable_file(path, facts):
                self.log.content(path, facts)
            self.witness.excuse(path)

    def wrote_natively(self, path: str, still_open: int) -> None:
        if self._may_save(path) and os.path.isfile(path):
            self.witness.catch_up()
            self.witness.end_excuse(path, still_open)

    def _hear_of(self, path: str, is_to_be_written: bool) -> None:
        if not self.witness.was_told_of(path):
            self.log.hear_of(path, is_to_be_written)

    def _tolerate_holders(self, path: str, facts: os.stat_result) -> None:
        if stat.S_ISREG(facts.st_mode) and not self.log.is_own(facts):
            self.witness.tolerate_holders(path, facts)

    def _may_save(self, path: str) -> bool:
        is_guarded = path in self._above_guarded or f"{path}/".startswith(self._guarded)
        return self._is_real(path) and not is_guarded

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

    def _is_unshared(self, path: str) -> bool:
        if "/__pycache__" in path:
            return True
        if not path.startswith(f"{self._temporary}/"):
            return False
        top = path[len(self._temporary) + 1 :].partition("/")[0]
        return f"{self._temporary}/{top}" in self._unshared

    def _before_changing(self, path: str) -> os.stat_result | None:
        """What is there once no other run can see the change."""
        is_unshared = self._is_unshared(path)
        if not is_unshared:
            self._take_turn()
        self.witness.catch_up()
        facts = self.log.look(path)
        if self._is_guarded(path, facts):
            raise PermissionError(errno.EACCES, "kbisect needs it", path)
        if not (self.wrote_shared or is_unshared or self.log.may_last(path, facts)):
            self.wrote_shared = True
        return facts


def _is_writable_file(path: str, facts: os.stat_result) -> bool:
    return stat.S_ISREG(facts.st_mode) and os.access(path, os.W_OK)
