"""Notices when another program changes a file that the run has changed too.

Each call of the run is announced here before it happens. inotify then reports all changes, and
one that was not announced is somebody else's.
"""

from __future__ import annotations

import os
from contextlib import suppress

from . import inotify, trees
from .holders import Holder, holders
from .inotify import CLOSE_WRITE, DELETE, MODIFY, MOVED_FROM, MOVED_TO
from .undo_log import UndoLog


class _Watched:
    """What the run has announced for one name, or for one file under all of its names."""

    __slots__ = ("expected", "is_excused", "is_news", "path", "was_opened", "writers")

    def __init__(self) -> None:
        self.path = ""  # as it was last announced
        self.expected: list[int] = []  # kinds of events
        self.writers = 0  # opens for writing that are not closed yet
        self.was_opened = False
        self.is_excused = False  # the run may change it unannounced
        self.is_news = True  # the log does not say yet that somebody else changed it


class Witness:
    """Writes into the undo log what others have changed."""

    def __init__(self, log: UndoLog) -> None:
        self._log = log
        self._inotify: inotify.Inotify | None = None
        self._handles: dict[int, int] = {}  # of each watch, to know its path after a rename
        self._watched: dict[tuple[int, str], _Watched] = {}
        self._newly_opened: list[_Watched] = []
        self._renamed: dict[int, _Watched] = {}  # by cookie, between the halves of a rename
        self._first_holders: set[Holder] | None = None
        self._missed_events = False
        self._vouched: set[str] = set()
        self._announced: set[str] = set()
        self._excused: set[str] = set()

    def expect(self, path: str, kind: int) -> None:
        self._watch_name(path).expected.append(kind)

    def expect_writer(self, path: str, facts: os.stat_result | None) -> None:
        """`facts` are those of a file of the user's, and None for the run's own."""
        name = self._watch_name(path)
        name.writers += 1
        name.was_opened = True
        if facts is None:
            self._newly_opened.append(name)
            return
        self._holders_at_first()
        self._watch_file(path).writers += 1

    def expect_truncation(self, path: str, facts: os.stat_result | None) -> None:
        """Also for a change of its times, which inotify reports in the same way."""
        self.expect(path, MODIFY)
        if facts is not None:
            self._watch_file(path).expected.append(MODIFY)

    def tolerate_holders(self, path: str, facts: os.stat_result) -> None:
        """Whoever has the file open can go on writing to it, whatever the run calls it."""
        name = self._watch_name(path)
        if not name.was_opened:
            inode = trees.inode_of(facts)
            name.writers = sum(holder.inode == inode for holder in self._holders_at_first())

    def excuse(self, path: str) -> None:
        """From now on, the run may change anything at or below this path unannounced."""
        self._excused.add(path)
        self._vouched = {other for other in self._vouched if not trees.inside(other, [path])}
        for watched in self._watched.values():
            if trees.inside(watched.path, [path]):
                watched.is_excused = True

    def end_excuse(self, path: str, writers: int) -> None:
        """What has happened to this file was the run's doing, and `writers` more have it open."""
        name = self._watch_name(path)
        name.writers += writers
        name.was_opened = True

    def was_told_of(self, path: str) -> bool:
        return path in self._announced or trees.inside(path, self._excused)

    def catch_up(self) -> None:
        if not self._inotify:
            return
        for event in self._inotify.events():
            if event.kind == inotify.OVERFLOW:
                self._missed_events = True
            elif event.kind and (event.watch, event.name) in self._watched:
                self._account_for(event)

    def keep_closes_apart(self) -> None:
        """inotify merges equal events in a row. A second watch puts another between them."""
        for name in self._newly_opened:
            if name.writers and self._inotify:
                with suppress(OSError):
                    self._inotify.watch(name.path, inotify.CONTENTS)
        self._newly_opened.clear()

    def finish(self) -> set[str]:
        """Once the run's processes are gone. Returns the paths of which it has seen all changes."""
        self.catch_up()
        opened = [key for key, watched in self._watched.items() if watched.was_opened]
        if opened:
            self._note_active_holders(opened)
        self.catch_up()
        return set() if self._missed_events else self._vouched

    def _note_active_holders(self, opened: list[tuple[int, str]]) -> None:
        """One that still has the file open has not shown itself by closing it."""
        active = {holder.inode for holder in holders() - (self._first_holders or set())}
        for watch, name in opened:
            path = self._path(watch, name)
            facts = trees.facts_if_visible(path)
            if facts and trees.inode_of(facts) in active:
                self._log.theirs(path)

    def _account_for(self, event: inotify.Event) -> None:
        watched = self._watched[event.watch, event.name]
        if event.kind in watched.expected:
            watched.expected.remove(event.kind)
            self._follow(event, watched)
        elif event.kind == CLOSE_WRITE and watched.writers:
            watched.writers -= 1
        elif event.kind == MODIFY and watched.writers:
            return
        elif watched.is_news and not watched.is_excused:
            watched.is_news = False
            self._log.theirs(self._path(event.watch, event.name))

    def _follow(self, event: inotify.Event, watched: _Watched) -> None:
        """Takes note of an announced call that has succeeded."""
        if event.kind == DELETE:
            watched.writers = 0
            self._log.gone(watched.path)
        elif event.kind == MOVED_FROM:
            moved = self._renamed[event.cookie] = _Watched()
            moved.writers = watched.writers
            moved.was_opened = watched.was_opened
            watched.writers = 0
        elif event.kind == MOVED_TO and event.cookie in self._renamed:
            moved = self._renamed.pop(event.cookie)
            watched.writers = moved.writers
            watched.was_opened = moved.was_opened
            if MOVED_FROM in watched.expected:  # an exchange, whose other half is still to come
                watched.is_excused = True

    def _watch_name(self, path: str) -> _Watched:
        folder, name = os.path.split(path)
        return self._watch(folder, inotify.CONTENTS | inotify.NAMES, name, path)

    def _watch_file(self, path: str) -> _Watched:
        """This also sees what is written through its other names."""
        return self._watch(path, inotify.CONTENTS, "", path)

    def _watch(self, place: str, kinds: int, name: str, path: str) -> _Watched:
        self._announced.add(path)
        try:
            self._inotify = self._inotify or inotify.Inotify()
            watch = self._inotify.watch(place, kinds)
            if watch not in self._handles:
                self._handles[watch] = trees.handle(place)
        except OSError:
            self._vouched.discard(path)
            return _Watched()
        self._vouched.add(path)
        watched = self._watched.setdefault((watch, name), _Watched())
        watched.path = path
        watched.is_excused = False
        watched.is_news = True
        return watched

    def _path(self, watch: int, name: str) -> str:
        place = os.readlink(f"/proc/self/fd/{self._handles[watch]}")
        return os.path.join(place, name) if name else place

    def _holders_at_first(self) -> set[Holder]:
        if self._first_holders is None:
            self._first_holders = holders() if self._inotify else set()
        return self._first_holders
