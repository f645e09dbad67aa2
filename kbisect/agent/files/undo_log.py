"""Notes how things are just before a run changes them, so that `restore` can take it all back.

A run has a folder with its log and its copies. Each line of the log is a kind, a path, whether the
change may last, and what that kind needs. A line is written before the call that it is about, and
that call may still fail.
"""

from __future__ import annotations

import errno
import json
import os
import resource
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Tuple

from . import trees

LOG = "log"
LARGE = 100_000_000
_SPARE_ROOM = 50_000_000
_ALWAYS_FLUSHED, _MOST_FLUSHES = 1_000_000, 100  # bytes of a copy; smaller copies
Inode = Tuple[int, int]


class Unsaved(OSError):
    """What a run is about to change cannot be saved."""


def attributes(path: str, facts: os.stat_result) -> dict[str, Any]:
    extended = {}
    with suppress(OSError, AttributeError):
        for name in os.listxattr(path, follow_symlinks=False):
            extended[name] = os.getxattr(path, name, follow_symlinks=False).hex()
    return {
        "inode": (facts.st_dev, facts.st_ino),
        "mode": facts.st_mode,
        "owner": (facts.st_uid, facts.st_gid),
        "times": (facts.st_atime_ns, facts.st_mtime_ns),
        "extended": extended,
    }


class UndoLog:
    """Several processes may each have one for the same folder. Paths have no links above them."""

    def __init__(self, folder: str, lasting: list[str]) -> None:
        """What the run itself makes under `lasting` stays if the run is complete."""
        self._folder, self._lasting = folder, lasting
        self._count = self._flushes = 0
        self._unborn: set[str] = set()  # about to be made, so their inodes are not known yet
        self._own: set[Inode] = set()  # made by this run
        self._saved: set[Inode] = set()
        # Descriptors of deleted files that have other names, by which they can be linked again.
        self.held: dict[Inode, int] = {}
        self.copied_whole: list[str] = []

    def look(self, path: str) -> os.stat_result | None:
        facts = trees.facts_of(path)
        if path in self._unborn:
            self._unborn.remove(path)
            if facts:
                self._own.add((facts.st_dev, facts.st_ino))
        return facts

    def is_own(self, facts: os.stat_result | None) -> bool:
        return facts is None or (facts.st_dev, facts.st_ino) in self._own

    def may_last(self, path: str, facts: os.stat_result | None) -> bool:
        return self.is_own(facts) and trees.inside(path, self._lasting)

    def new_name(self, path: str, for_new_inode: bool) -> None:
        self._append("new", path, self.may_last(path, None))
        if for_new_inode:
            self._unborn.add(path)

    def content(self, path: str, facts: os.stat_result) -> None:
        """Saves a file's content, once for each inode, whichever of its names is used."""
        inode = (facts.st_dev, facts.st_ino)
        if stat.S_ISREG(facts.st_mode) and not (inode in self._own or inode in self._saved):
            known = attributes(path, facts)
            self._append("content", path, False, known, self._copy(path, facts))
            self._flush(f"{self._folder}/{LOG}", facts.st_size)
            self._saved.add(inode)

    def lost_name(self, path: str, facts: os.stat_result) -> None:
        known, kept = attributes(path, facts), None
        if not (stat.S_ISDIR(facts.st_mode) or self.is_own(facts)):
            try:  # on the same disk, one more name keeps it for nothing
                os.link(path, f"{self._folder}/{(kept := self._name())}", follow_symlinks=False)
            except OSError:
                kept = self._copy(path, facts)
                if facts.st_nlink > 1 and known["inode"] not in self.held:
                    self._hold(known["inode"], path)
        self._append("name", path, self.may_last(path, facts), known, kept)

    def _hold(self, inode: Inode, path: str) -> None:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
        if sys.platform == "linux" and len(self.held) < most:
            self.held[inode] = os.open(path, os.O_PATH | os.O_NOFOLLOW)

    def move(self, source: str, target: str, facts: os.stat_result) -> None:
        if stat.S_ISDIR(facts.st_mode):
            self._learn_inodes()
        self._append("move", source, self.may_last(target, facts), target)

    def exchange(self, one: str, other: str, *facts: os.stat_result) -> None:
        self._learn_inodes()
        self._append("exchange", one, False, other, [(each.st_dev, each.st_ino) for each in facts])

    def _learn_inodes(self) -> None:
        """Notes the inodes of new files, before a move changes the paths below a folder."""
        for path in list(self._unborn):
            self.look(path)

    def attributes(self, path: str, facts: os.stat_result) -> None:
        # The mode of the run's own folder decides whether it can be emptied again.
        if stat.S_ISDIR(facts.st_mode) or not self.is_own(facts):
            self._append("attributes", path, self.may_last(path, facts), attributes(path, facts))

    def tree(self, path: str) -> None:
        """All that is at this path, for changes of which nobody will be told."""
        if not os.path.lexists(path):
            for parent in reversed(Path(path).parents):
                if not parent.exists():
                    self.new_name(str(parent), for_new_inode=False)
            self._append("absent", path, self.may_last(path, None))
        for each, _ in trees.walk(path):
            if facts := self.look(each):
                if stat.S_ISREG(facts.st_mode):
                    self.content(each, facts)
                    continue
                self.lost_name(each, facts)
                if stat.S_ISDIR(facts.st_mode):
                    self._append("listing", each, self.may_last(each, None), os.listdir(each))

    def give(self, source: str, path: str) -> None:
        """Puts a file of kbisect's in the place of the user's, for this run."""
        for parent in reversed(Path(path).parents):
            if not parent.exists():
                self.new_name(str(parent), for_new_inode=True)
                parent.mkdir()
        if facts := self.look(path):
            self.lost_name(path, facts)
            os.unlink(path)
        self._append("new", path, False)
        trees.copy(source, path)
        self._append("given", path, False, trees.state(path))

    def _name(self) -> str:
        self._count += 1
        return f"{os.getpid()}-{self._count}"

    def _copy(self, path: str, facts: os.stat_result) -> str:
        copy = f"{self._folder}/{(name := self._name())}"
        try:
            if not (stat.S_ISREG(facts.st_mode) and trees.reflink(path, copy)):
                if facts.st_size + _SPARE_ROOM > shutil.disk_usage(self._folder).free:
                    raise OSError(errno.ENOSPC, "the disk has no room for a copy")
                trees.copy(path, copy)
                if facts.st_size >= LARGE:
                    self.copied_whole.append(path)
        except OSError as error:
            trees.remove(copy)
            raise Unsaved(error.errno, error.strerror, path) from None
        self._flush(copy, facts.st_size)
        return name

    def _flush(self, file: str, size: int) -> None:
        """Guards against a power cut, but not for each of many small files, which takes minutes."""
        self._flushes += 1
        if size >= _ALWAYS_FLUSHED or self._flushes <= 2 * _MOST_FLUSHES:
            with suppress(OSError), open(file, "rb", opener=_without_waiting) as opened:
                os.fsync(opened.fileno())

    def _append(self, *entry: object) -> None:
        try:
            # Opened each time, since a probe may close descriptors that it does not know.
            log = os.open(f"{self._folder}/{LOG}", os.O_WRONLY | os.O_APPEND)
            try:
                line = b"\n" + json.dumps(entry).encode()
                if os.write(log, line) < len(line):
                    raise OSError(errno.ENOSPC, "the disk is full")
            finally:
                os.close(log)
        except OSError as error:
            raise Unsaved(error.errno, error.strerror, entry[1]) from None


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)


def entries(folder: str) -> list[tuple[int, list[Any]]]:
    """The log's entries, each with the offset at which it ends."""
    found, end = [], -1
    for line in Path(folder, LOG).read_bytes().split(b"\n"):
        end += len(line) + 1
        with suppress(ValueError):  # torn by a crash, and so its call was never made
            found.append((end, json.loads(line)))
    return found
