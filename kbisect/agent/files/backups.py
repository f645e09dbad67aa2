"""Saves the user's files that a run may change, and puts them back afterwards.

All searches share one folder. `saved/` mirrors the disk. `runs/` has a file for each run, which
lists the paths that it has claimed and is locked while its supervisor lives. A path is on the
disk in `saved/` before it is listed, and back in place before the list is deleted.
"""

from __future__ import annotations

import fcntl
import filecmp
import itertools
import json
import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, Iterator, TypedDict

from . import trees
from .trees import inside, overlap

_MOST_SINGLE_FLUSHES = 100


class Restored(TypedDict):
    """What putting a run's files back came to."""

    paths: list[str]
    kept: list[str]  # where whatever stood in their place is now
    shared: list[str]  # changed while another run used them


@contextmanager
def _turn(store: str) -> Iterator[None]:
    os.makedirs(f"{store}/runs", mode=0o700, exist_ok=True)
    os.makedirs(f"{store}/saved", mode=0o700, exist_ok=True)
    with open(f"{store}/lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a fork may hold a copy of the descriptor


def _flush(paths: list[str]) -> None:
    if len(paths) > _MOST_SINGLE_FLUSHES:
        return os.sync()
    for path in {*paths, *map(os.path.dirname, paths)}:
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


class Claims:
    """One run's list of paths. Its supervisor and its Python processes each have an instance."""

    def __init__(self, store: str, run: str) -> None:
        self._store, self._saved, self._file = store, f"{store}/saved", f"{store}/runs/{run}"
        self.lock = -1

    def begin(self, paths: list[str], alone: list[str], keep_in: str, spared: list[str]) -> bool:
        """False, with nothing done, while another run has one of the paths that need it alone."""
        with _turn(self._store):
            for other in self._others():
                if any(overlap(p, other.listed("path")) for p in alone) or any(
                    overlap(p, paths) for p in other.listed("alone")
                ):
                    return False
            self.lock = os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            self._list(keep_in=[keep_in], spared=spared, alone=alone)
            self._save(paths)
        return True

    def claim(self, path: str, covered: bool) -> None:
        """For a path that the probe is about to write. `covered`: it is in a claimed one."""
        with _turn(self._store):
            if not os.path.lexists(path):
                self._list(made=[path])
            if not covered:
                self._save([path])

    def finish(self) -> Restored:
        with _turn(self._store):
            return self._restore(own=self.listed("made"))

    def listed(self, kind: str) -> list[str]:
        entries: list[Any] = []
        for line in Path(self._file).read_bytes().splitlines():
            with suppress(ValueError):  # torn by a crash
                entries += json.loads(line).get(kind, [])
        return entries

    def changed(self) -> Iterator[str]:
        for path in self.listed("path"):
            yield from (real for _, real in trees.differences(self._saved + path, path))

    def _list(self, **entries: list[str]) -> None:
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND), "w") as file:
            file.write("\n" + json.dumps(entries))

    def _others(self) -> list[Claims]:
        runs = (Claims(self._store, name) for name in os.listdir(f"{self._store}/runs"))
        return [run for run in runs if run._file != self._file]

    def _save(self, paths: list[str]) -> None:
        # What a run may have changed by now has its true original in `saved/` already.
        in_use = {path for run in (self, *self._others()) for path in run.listed("path")}
        written = []
        for path in paths:
            if inside(path, in_use):
                continue
            below = [other for other in in_use if inside(other, [path])]
            trees.make_parents(self._saved, path)
            for real, copy in trees.differences(path, self._saved + path):
                if not inside(real, below):
                    trees.remove(copy)
                    if os.path.lexists(real):
                        trees.copy(real, copy)
                        written.append(copy)
        _flush(written)
        self._list(path=paths)
        _flush([self._file] if any(map(os.path.lexists, paths)) else [])

    def _restore(self, own: list[str]) -> Restored:
        done: Restored = {"paths": [], "kept": [], "shared": self.listed("shared")}
        spared, made, changed = self.listed("spared"), set(own), []
        for path in dict.fromkeys(self.listed("path")):
            for copy, real in trees.differences(self._saved + path, path):
                ours, theirs = trees.state(copy), trees.state(real)
                if ours is None and overlap(real, spared):
                    if theirs == trees.FOLDER and not inside(real, spared):
                        os.makedirs(copy)  # so that what else is in it is compared
                    continue
                changed.append(real)
                both_files = bool(ours and theirs and ours[0] == theirs[0] == "file")
                if both_files and filecmp.cmp(copy, real, shallow=False):
                    with suppress(OSError):
                        shutil.copystat(copy, real)
                    continue
                if theirs and not (ours is None and real in made):
                    done["kept"].append(self._keep(real, leave=both_files))
                # A file is written in place, so that its owner and its other names stay.
                if not (both_files and os.access(real, os.W_OK)):
                    trees.remove(real)
                if ours:
                    os.makedirs(os.path.dirname(real), exist_ok=True)
                    trees.copy(copy, real)
                    done["paths"].append(real)
        for other in self._others() if changed else ():
            theirs_too = other.listed("path")
            shared = [
                p for p in self.listed("path") if overlap(p, theirs_too) and overlap(p, changed)
            ]
            other._list(shared=shared)
            done["shared"] += shared
        _flush(done["paths"] + done["kept"])
        os.unlink(self._file)
        return done

    def _keep(self, path: str, leave: bool) -> str:
        """It may hold what the user or another program wrote meanwhile."""
        folder, name = self.listed("keep_in")[0], os.path.basename(path)
        os.makedirs(folder, exist_ok=True)
        for number in itertools.count(1):
            kept = f"{folder}/{number}-{name}"
            if not os.path.lexists(kept):
                (trees.copy if leave else shutil.move)(path, kept)
                break
            if leave and os.path.isfile(kept) and filecmp.cmp(path, kept, shallow=False):
                break
        return kept


@contextmanager
def originals(store: str) -> Iterator[Callable[[str], str]]:
    """Gives the place of a path's true content, which is its backup while a run may change it."""
    with _turn(store):
        in_use = [path for run in Claims(store, "")._others() for path in run.listed("path")]

        def original(path: str) -> str:
            real = os.path.realpath(path)
            return f"{store}/saved{real}" if inside(real, in_use) else path

        yield original


def recover(store: str, tidy: bool = False) -> list[Restored]:
    """Finishes the restores of runs whose supervisor died. `tidy` drops unneeded copies."""
    if not os.path.isdir(f"{store}/runs"):
        return []
    recovered = []
    with _turn(store):
        for name in os.listdir(f"{store}/runs"):
            with open(f"{store}/runs/{name}") as file, suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The user may have worked on since, so nothing counts as the probe's own.
                recovered.append(Claims(store, name)._restore(own=[]))
        if tidy and not os.listdir(f"{store}/runs"):
            trees.remove(f"{store}/saved")
    return recovered
