"""Takes back what a run's undo log holds, from the last change to the first.

So each step finds the names as they were just after its call, whether that succeeded or not.
"""

from __future__ import annotations

import filecmp
import itertools
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from . import trees, undo_log
from .undo_log import LOG, Inode

KEEP_IN = "keep-in"  # in a run's folder, names the folder for whatever a restore takes away


class Restored(TypedDict):
    """What putting a run's files back came to."""

    paths: list[str]
    kept: list[str]  # where whatever stood in their place is now
    failed: list[str]  # what could not be put back, and why
    folder: str  # still holds the copies, if something failed


def restore(
    folder: str, complete: bool = False, held: dict[Inode, int] | None = None, late: bool = False
) -> Restored:
    """`late` is for a run that died: the user may have worked on since, so nothing is deleted."""
    steps = _Steps(folder, held or {}, late)
    for end, (kind, path, may_last, *details) in reversed(undo_log.entries(folder)):
        if (may_last and complete) or (path in steps.edited and kind == "new"):
            continue
        if kind != "new" and not steps.done["failed"]:
            os.truncate(f"{folder}/{LOG}", end)  # should this be cut off, it goes on from here
        try:
            getattr(steps, kind)(path, *details)
        except OSError as error:
            steps.done["failed"].append(f"{path}: {error.strerror}")
    if steps.done["failed"]:
        os.rename(f"{folder}/{LOG}", f"{folder}/{LOG}.failed")
    else:
        os.unlink(f"{folder}/{LOG}")
        trees.remove(folder)
    return steps.done


def written(folder: str) -> Iterator[str]:
    """The paths at which the run may have left something of its own."""
    for _, (kind, path, _, *details) in undo_log.entries(folder):
        if kind in ("new", "absent") or (kind == "content" and _differs(path, folder, details[1])):
            yield path
        elif kind in ("move", "exchange"):
            yield details[0]
        elif kind == "listing" and os.path.isdir(path):
            yield from (f"{path}/{name}" for name in set(os.listdir(path)).difference(details[0]))


def _differs(path: str, folder: str, copy: str) -> bool:
    filecmp.clear_cache()
    return not (os.path.isfile(path) and filecmp.cmp(f"{folder}/{copy}", path, shallow=False))


class _Steps:
    """A method for each kind of line."""

    def __init__(self, folder: str, held: dict[Inode, int], late: bool) -> None:
        self._folder, self._held, self._late = folder, held, late
        self.done: Restored = {"paths": [], "kept": [], "failed": [], "folder": folder}
        self.edited: set[str] = set()
        self._remade: dict[object, int] = {}  # the number that a deleted inode has now

    def _holds(self, path: str, inode: Sequence[int]) -> bool:
        facts = trees.facts_of(path)
        return bool(facts and facts.st_ino == self._remade.get(tuple(inode), inode[1]))

    def new(self, path: str) -> None:
        if not (facts := trees.facts_of(path)):
            return
        if stat.S_ISDIR(facts.st_mode):
            with suppress(OSError):  # what it still holds is to last, or is not the run's
                os.rmdir(path)
        elif self._late:
            self.absent(path)
        else:
            os.unlink(path)

    def absent(self, path: str) -> None:
        if os.path.lexists(path):
            self._keep(path, shutil.move)

    def listing(self, path: str, names: list[str]) -> None:
        for name in set(os.listdir(path) if os.path.isdir(path) else ()).difference(names):
            self.absent(f"{path}/{name}")

    def given(self, path: str, state: list[object]) -> None:
        """The run's own changes are undone by now, so any other is the user's newer version."""
        if trees.state(path) not in (None, tuple(state)):
            self.edited.add(path)

    def content(self, path: str, known: dict[str, Any], copy: str) -> None:
        if _differs(path, self._folder, copy):
            if os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.W_OK):
                self._keep(path, shutil.copyfile)  # and write in place, for its other names
            else:
                self.absent(path)
                os.makedirs(os.path.dirname(path), exist_ok=True)
            shutil.copyfile(f"{self._folder}/{copy}", path)
            self.done["paths"].append(path)
        self.attributes(path, known)

    def name(self, path: str, known: dict[str, Any], kept: str | None) -> None:
        facts, inode = trees.facts_of(path), tuple(known["inode"])
        if path in self.edited:
            return self._keep(f"{self._folder}/{kept}", trees.copy, os.path.basename(path))
        if stat.S_ISDIR(known["mode"]):
            if not (facts and stat.S_ISDIR(facts.st_mode)):
                self.absent(path)
                os.makedirs(path)
        elif kept is None:  # the run's own; earlier steps expect something under its name
            if not facts:
                Path(path).touch()
        elif not self._holds(path, inode):
            self.absent(path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self._link_again(f"{self._folder}/{kept}", inode, path)
            self.done["paths"].append(path)
        self._remade[inode] = os.lstat(path).st_ino
        if kept or stat.S_ISDIR(known["mode"]):
            self.attributes(path, known)

    def _link_again(self, kept: str, inode: Inode, path: str) -> None:
        if inode in self._held:
            with suppress(OSError):  # it has no name left
                held = self._held[inode]
                return os.link(f"/proc/self/fd/{held}", path, src_dir_fd=held)
        try:
            os.link(kept, path, follow_symlinks=False)
        except OSError:
            trees.copy(kept, path)
        if inode in self._held and sys.platform == "linux":
            os.close(self._held[inode])
            self._held[inode] = os.open(path, os.O_PATH | os.O_NOFOLLOW)

    def move(self, source: str, target: str) -> None:
        if os.path.lexists(target) and not os.path.lexists(source):
            os.rename(target, source)

    def exchange(self, source: str, target: str, inodes: list[list[int]]) -> None:
        if self._holds(target, inodes[0]) or self._holds(source, inodes[1]):
            aside = f"{source}.kbisect-{os.getpid()}"
            for old, new in ((source, aside), (target, source), (aside, target)):
                os.rename(old, new)

    def attributes(self, path: str, known: dict[str, Any]) -> None:
        if not (facts := trees.facts_of(path)):
            return
        now = undo_log.attributes(path, facts)
        # Each may be refused, as for someone else's file or on a drive without modes.
        with suppress(OSError):
            if now["owner"] != tuple(known["owner"]):
                os.lchown(path, *known["owner"])
        with suppress(OSError):
            if os.lstat(path).st_mode != known["mode"] and not stat.S_ISLNK(facts.st_mode):
                os.chmod(path, known["mode"])
        for name, _ in now["extended"].items() ^ known["extended"].items():
            with suppress(OSError):
                if name in known["extended"]:
                    value = bytes.fromhex(known["extended"][name])
                    os.setxattr(path, name, value, follow_symlinks=False)
                else:
                    os.removexattr(path, name, follow_symlinks=False)
        with suppress(OSError):
            if facts.st_mtime_ns != known["times"][1]:
                os.utime(path, ns=tuple(known["times"]), follow_symlinks=False)

    def _keep(self, path: str, transfer: Callable[[str, str], object], name: str = "") -> None:
        """It may hold what the user or another program wrote meanwhile."""
        folder = os.fsdecode(Path(self._folder, KEEP_IN).read_bytes())
        os.makedirs(folder, exist_ok=True)
        for number in itertools.count(1):
            kept = f"{number}-{name or os.path.basename(path)}"
            if not os.path.lexists(f"{folder}/{kept}"):
                transfer(path, f"{folder}/{kept}")
                break
            if transfer is shutil.copyfile and not _differs(path, folder, kept):
                break
        self.done["kept"].append(f"{folder}/{kept}")
