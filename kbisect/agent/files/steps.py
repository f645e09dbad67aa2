"""Undoes one line of an undo log. Each step finds the names as they were just after its call."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import attributes, trees
from .keeping import keep
from .others import Others
from .trees import Inode


class Steps:
    """A method for each kind of line."""

    def __init__(
        self, keep_in: str, others: Others, vouched: Container[str], held: dict[Inode, int]
    ) -> None:
        """Of the `vouched` paths it is known who changed them."""
        self._keep_in = keep_in
        self._others = others
        self._vouched = vouched
        self._held = held
        self._remade: dict[object, int] = {}  # the number that a deleted inode has now
        self._unwritten: set[object] = set()
        self.put_back: list[str] = []
        self.left: dict[str, str] = {}  # with where the earlier contents are, if it had any
        self.displaced: dict[str, str] = {}  # with where that is which stood in its place

    def theirs(self, path: str, inode: list[int] | None) -> None:
        self._others.add(path, inode)

    def unwritten(self, path: str, inode: list[int]) -> None:
        self._unwritten.add(tuple(inode))

    def gone(self, path: str) -> None:
        if os.path.lexists(path):
            self._others.add(path)

    def new(self, path: str) -> None:
        facts = trees.facts_of(path)
        if not facts:
            return
        if stat.S_ISDIR(facts.st_mode):
            if not self._others.changed(path):
                with suppress(OSError):  # what it still holds is to last, or is not the run's
                    os.rmdir(path)
        elif self._others.changed(path):
            self.left.setdefault(path, "")
        elif path in self._vouched:
            os.unlink(path)
        else:
            self._displace(path)

    def absent(self, path: str) -> None:
        if trees.state(path) == trees.FOLDER and self._others.changed_below(path):
            self.listing(path, [])
        elif os.path.lexists(path) and not self._others.changed(path):
            self._displace(path)

    def listing(self, path: str, names: list[str]) -> None:
        if os.path.isdir(path):
            for name in set(os.listdir(path)).difference(names):
                self.absent(f"{path}/{name}")

    def content(self, path: str, known: dict[str, Any], copy: str) -> None:
        if tuple(known["inode"]) in self._unwritten:
            return
        is_unchanged = trees.same_contents(copy, path)
        if self._others.changed(path, known["inode"]):
            if not is_unchanged:
                self._leave(path, copy)
            return
        if not is_unchanged:
            if not self._overwrite(path, copy):
                self._replace(path, known, copy)
            self.put_back.append(path)
        attributes.put_times_back(path, known)

    def _overwrite(self, path: str, copy: str) -> bool:
        """In place, for its other names and for whoever has it open. False if that cannot be."""
        if os.path.islink(path) or not (os.path.isfile(path) and os.access(path, os.W_OK)):
            self.absent(path)
            return False
        size = os.path.getsize(path) + os.path.getsize(copy)
        if path not in self._vouched and trees.has_room(self._keep_in, size):
            with suppress(OSError):
                kept = keep(path, os.path.basename(path), self._keep_in, may_move=False)
                self.displaced[path] = kept
        try:
            # Without truncating first, so that it keeps the blocks that it has.
            with open(copy, "rb") as source, open(path, "r+b") as target:
                shutil.copyfileobj(source, target, 1 << 20)
                target.truncate()
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            if not (is_full and trees.disk_of(copy) == trees.disk_of(path)):
                raise
            return False
        return True

    def _replace(self, path: str, known: dict[str, Any], copy: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        trees.remove(path)
        self._link_again(copy, None, path)
        self._remade[tuple(known["inode"])] = os.lstat(path).st_ino
        attributes.put_back(path, known)

    def name(self, path: str, known: dict[str, Any], kept: str | None) -> None:
        inode = tuple(known["inode"])
        is_folder = stat.S_ISDIR(known["mode"])
        if self._others.changed(path) and not (is_folder and self._is_free(path)):
            if kept and not (self._is_linked(path, kept) or trees.same_contents(kept, path)):
                self._leave(path, kept)
            return
        if is_folder:
            if trees.state(path) != trees.FOLDER:
                self.absent(path)
                os.makedirs(path)
        elif kept is None:  # the run's own; earlier steps expect something under its name
            if self._is_free(path):
                Path(path).touch()
        elif not self._holds(path, inode):
            self.absent(path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self._link_again(kept, inode, path)
            self.put_back.append(path)
        self._remade[inode] = os.lstat(path).st_ino
        # A file that was kept under another name has stayed itself, and may have been written to.
        if is_folder or (kept and not self._is_linked(path, kept)):
            attributes.put_back(path, known)
            attributes.put_times_back(path, known)

    def _link_again(self, kept: str, inode: Inode | None, path: str) -> None:
        if inode in self._held:
            with suppress(OSError):  # it has no name left
                held = self._held[inode]
                return os.link(f"/proc/self/fd/{held}", path, src_dir_fd=held)
        try:
            os.link(kept, path, follow_symlinks=False)
        except OSError:
            self._copy_back(kept, path)
        if inode in self._held and sys.platform == "linux":
            os.close(self._held[inode])
            self._held[inode] = os.open(path, os.O_PATH | os.O_NOFOLLOW)

    def _copy_back(self, kept: str, path: str) -> None:
        try:
            trees.copy(kept, path)
        except OSError:
            trees.remove(path)  # half of it would be taken for the whole
            raise

    def move(self, source: str, target: str, inode: list[int], is_own: bool) -> None:
        if self._is_free(target):
            return
        if self._others.changed(target) and trees.state(target) != trees.FOLDER:
            self.left.setdefault(target, "")
            if not is_own and self._holds(target, inode):
                self.left.setdefault(source, target)
        elif self._is_free(source):
            os.rename(target, source)
            self._others.follow(target, source)
        elif self._holds(target, inode) and not self._holds(source, inode):
            self._others.follow(target, source)
            self._merge(source, target, is_own)

    def _merge(self, source: str, target: str, is_own: bool) -> None:
        """Moves back what can go back, where somebody else has used the old name meanwhile."""
        if self._is_free(source):
            os.rename(target, source)
        elif trees.state(source) == trees.state(target) == trees.FOLDER:
            for name in os.listdir(target):
                self._merge(f"{source}/{name}", f"{target}/{name}", is_own=False)
            os.rmdir(target)
        elif is_own and trees.state(target) != trees.FOLDER:
            self._others.add(source)
            os.unlink(target)
        else:
            self._others.add(source)
            self._leave(source, target)

    def exchange(self, source: str, target: str, inodes: list[list[int]]) -> None:
        if self._others.changed(source) or self._others.changed(target):
            for path, other in ((source, target), (target, source)):
                self._others.add(path)
                self.left.setdefault(path, other)
        elif self._holds(target, inodes[0]) or self._holds(source, inodes[1]):
            aside = f"{source}.kbisect-{os.getpid()}"
            for old, new in ((source, aside), (target, source), (aside, target)):
                os.rename(old, new)

    def attributes(self, path: str, known: dict[str, Any]) -> None:
        is_theirs = self._others.changed(path) or tuple(known["inode"]) in self._unwritten
        if not is_theirs or self._holds(path, known["inode"]):
            attributes.put_back(path, known)
        if not is_theirs:
            attributes.put_times_back(path, known)

    def _is_free(self, path: str) -> bool:
        return not os.path.lexists(path)

    def _holds(self, path: str, inode: Sequence[int]) -> bool:
        facts = trees.facts_of(path)
        return bool(facts and facts.st_ino == self._remade.get(tuple(inode), inode[1]))

    def _is_linked(self, path: str, kept: str) -> bool:
        facts = trees.facts_of(path)
        return bool(facts and os.path.samestat(facts, os.lstat(kept)))

    def _leave(self, path: str, earlier: str) -> None:
        """Both have changed it, so it stays as it is."""
        self.left[path] = keep(earlier, os.path.basename(path), self._keep_in, may_move=True)

    def _displace(self, path: str) -> None:
        """It is not known to be the run's own."""
        self.displaced[path] = keep(path, os.path.basename(path), self._keep_in, may_move=True)
