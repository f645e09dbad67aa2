"""Notes how things are just before a run changes them, so that `restore` can take it all back.

A run has a folder with its log and its copies. Each line of the log is a kind, a path, whether the
change may last, and what that kind needs. A line is written before the call that it is about, and
that call may still fail.
"""

from __future__ import annotations

import errno
import json
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import attributes, trees
from .trees import Inode, inode_of

LOG = "log"
KEEP_IN = "keep-in"  # names the folder for what is kept. Its time is the run's last sign of life.
LARGE = 100_000_000
_ALWAYS_FLUSHED = 1_000_000  # bytes of a copy
_MOST_FLUSHES = 200  # of smaller ones


class Unsaved(OSError):
    """What a run is about to change cannot be saved."""


class Entry(NamedTuple):
    """One line of the log."""

    offset: int
    kind: str
    path: str
    may_last: bool
    details: list[Any]


class UndoLog:
    """Paths have no links above them."""

    def __init__(self, folder: str, beside_results: str, lasting: list[str]) -> None:
        """What the run itself makes under `lasting` stays if the run is complete.

        `beside_results`, if given, takes the copies of files on its own disk.
        """
        self._folder = folder
        self._beside_results = beside_results
        self._lasting = lasting
        self._file = os.open(f"{folder}/{LOG}", os.O_WRONLY | os.O_APPEND)
        self._count = 0
        self._flushes = 0
        self._unborn: set[str] = set()  # about to be made, so their inodes are not known yet
        self._own: set[Inode] = set()  # made by this run
        self._saved: set[Inode] = set()
        self._saved_blindly: dict[str, trees.State | None] = {}  # by `tree`, and how it was then
        # Descriptors of deleted files that have other names, by which they can be linked again.
        self.held: dict[Inode, int] = {}
        self.has_entries = False
        self.copied_whole: list[str] = []
        self.unlogged: list[Entry] = []  # what the witness saw while the log's disk was full

    def close(self) -> None:
        os.close(self._file)

    def look(self, path: str) -> os.stat_result | None:
        facts = trees.facts_of(path)
        if path in self._unborn:
            self._unborn.remove(path)
            if facts:
                self._own.add(inode_of(facts))
        return facts

    def is_own(self, facts: os.stat_result | None) -> bool:
        return facts is None or inode_of(facts) in self._own

    def may_last(self, path: str, facts: os.stat_result | None) -> bool:
        return self.is_own(facts) and trees.inside(path, self._lasting)

    def new_name(self, path: str, for_new_inode: bool) -> None:
        self._append("new", path, self.may_last(path, None))
        if for_new_inode:
            self._unborn.add(path)

    def content(self, path: str, facts: os.stat_result) -> None:
        """Saves a file's content, once for each inode, whichever of its names is used."""
        inode = inode_of(facts)
        if stat.S_ISREG(facts.st_mode) and not (inode in self._own or inode in self._saved):
            known = attributes.read(path, facts)
            self._append("content", path, False, known, self._copy(path, facts))
            self._flush(f"{self._folder}/{LOG}", facts.st_size)
            self._saved.add(inode)

    def lost_name(self, path: str, facts: os.stat_result) -> None:
        known = attributes.read(path, facts)
        kept = None
        if not (stat.S_ISDIR(facts.st_mode) or self.is_own(facts)):
            kept = self._link(path, facts) or self._copy(path, facts)
            if facts.st_nlink > 1 and not os.path.samestat(facts, os.lstat(kept)):
                self._hold(inode_of(facts), path)
        self._append("name", path, self.may_last(path, facts), known, kept)
        if facts.st_nlink == 1:  # its number may go to the next new file, whoever makes that
            self._own.discard(inode_of(facts))
            self._saved.discard(inode_of(facts))

    def _hold(self, inode: Inode, path: str) -> None:
        if sys.platform == "linux" and inode not in self.held:
            with suppress(OSError):
                self.held[inode] = trees.handle(path)

    def move(self, source: str, target: str, facts: os.stat_result) -> None:
        is_own = self.is_own(facts)
        if stat.S_ISDIR(facts.st_mode):
            self._learn_inodes()
        elif not is_own and (kept := self._link(source, facts)):
            # Under its new name, another program may replace it.
            self._append("name", source, False, attributes.read(source, facts), kept)
        self._append("move", source, self.may_last(target, facts), target, inode_of(facts), is_own)

    def exchange(self, one: str, other: str, *facts: os.stat_result) -> None:
        self._learn_inodes()
        self._append("exchange", one, False, other, [inode_of(fact) for fact in facts])

    def _learn_inodes(self) -> None:
        """Notes the inodes of new files, before a move changes the paths below a folder."""
        for path in list(self._unborn):
            self.look(path)

    def attributes(self, path: str, facts: os.stat_result) -> None:
        # The mode of the run's own folder decides whether it can be emptied again.
        if stat.S_ISDIR(facts.st_mode) or not self.is_own(facts):
            known = attributes.read(path, facts)
            self._append("attributes", path, self.may_last(path, facts), known)

    def tree(self, path: str) -> None:
        """All that is at this path, for changes of which nobody will be told."""
        if not os.path.lexists(path):
            for parent in reversed(Path(path).parents):
                if not parent.exists():
                    self.new_name(str(parent), for_new_inode=False)
            self._append("absent", path, self.may_last(path, None))
        for each, _ in trees.walk(path):
            facts = self.look(each)
            if not facts:
                continue
            if stat.S_ISREG(facts.st_mode):
                self._saved_blindly.setdefault(each, trees.state(each))
                self.attributes(each, facts)
                self.content(each, facts)
                continue
            self.lost_name(each, facts)
            if stat.S_ISDIR(facts.st_mode):
                self._append("listing", each, self.may_last(each, None), os.listdir(each))

    def hear_of(self, path: str, is_to_be_written: bool) -> None:
        """The run itself now tells of a file that was saved in case it changed unheard."""
        if path not in self._saved_blindly:
            return
        if self._saved_blindly.pop(path) != trees.state(path):
            self.theirs(path)
        elif not is_to_be_written:
            inode = inode_of(os.lstat(path))
            self._saved.discard(inode)
            self._append("unwritten", path, False, inode)

    def gone(self, path: str) -> None:
        """The run has deleted it, so whatever turns up there unannounced is somebody else's."""
        with suppress(Unsaved):
            self._append("gone", path, self.may_last(path, None))

    def theirs(self, path: str) -> None:
        """Somebody else has changed it. What it holds now is theirs, and is saved anew."""
        self._unborn.discard(path)
        facts = trees.facts_if_visible(path)
        inode = facts and inode_of(facts)
        if inode:
            self._own.discard(inode)
            self._saved.discard(inode)
        try:
            self._append("theirs", path, False, inode)
        except Unsaved:
            self.unlogged.append(Entry(-1, "theirs", path, False, [inode]))

    def show_life(self) -> None:
        with suppress(OSError):
            os.utime(f"{self._folder}/{KEEP_IN}")

    def _new_name(self, folder: str) -> str:
        self._count += 1
        return f"{folder}/{self._count}"

    def _on_same_disk(self, facts: os.stat_result) -> str | None:
        """A folder from which a file goes back by a rename, which needs no free space."""
        if os.stat(self._folder).st_dev == facts.st_dev:
            return self._folder
        with suppress(OSError):
            if self._beside_results and trees.disk_of(self._beside_results) == facts.st_dev:
                os.makedirs(self._beside_results, exist_ok=True)
                return self._beside_results
        return None

    def _link(self, path: str, facts: os.stat_result) -> str | None:
        """On the same disk, one more name keeps a file for nothing."""
        kept = self._new_name(self._on_same_disk(facts) or self._folder)
        try:
            os.link(path, kept, follow_symlinks=False)
        except OSError:
            return None
        return kept

    def _copy(self, path: str, facts: os.stat_result) -> str:
        folder = self._on_same_disk(facts)
        # The run must not lack room for its own version because of this copy.
        if not (folder and trees.has_room(folder, 2 * facts.st_size)):
            folder = self._folder
        copy = self._new_name(folder)
        try:
            if not (stat.S_ISREG(facts.st_mode) and trees.clone(path, copy)):
                if not trees.has_room(folder, facts.st_size):
                    raise OSError(errno.ENOSPC, "the disk has no room for a copy")
                trees.copy(path, copy)
                if facts.st_size >= LARGE:
                    self.copied_whole.append(path)
        except OSError as error:
            trees.remove(copy)
            raise Unsaved(error.errno, error.strerror, path) from None
        self._flush(copy, facts.st_size)
        return copy

    def _flush(self, file: str, size: int) -> None:
        """Guards against a power cut, but not for each of many small files, which takes minutes."""
        self._flushes += 1
        if size >= _ALWAYS_FLUSHED or self._flushes <= _MOST_FLUSHES:
            with suppress(OSError), open(file, "rb", opener=_without_waiting) as opened:
                os.fsync(opened.fileno())

    def _append(self, kind: str, path: str, may_last: bool, *details: object) -> None:
        self.has_entries = True
        line = b"\n" + json.dumps([kind, path, may_last, *details]).encode()
        try:
            if os.write(self._file, line) < len(line):
                raise OSError(errno.ENOSPC, "the disk is full")
        except OSError as error:
            raise Unsaved(error.errno, error.strerror, path) from None


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)


def entries(folder: str) -> list[Entry]:
    """Those that are not undone yet, oldest first."""
    found = []
    offset = 0
    for line in Path(folder, LOG).read_bytes().split(b"\n"):
        with suppress(ValueError):  # struck out, or torn by a crash before its call was made
            kind, path, may_last, *details = json.loads(line)
            found.append(Entry(offset, kind, path, may_last, details))
        offset += len(line) + 1
    return found


def strike_out(log: int, entry: Entry) -> None:
    """In place, which a full disk allows."""
    os.pwrite(log, b"#", entry.offset)
