"""Lets runs share the real disk. Any number may read it, and one that writes has it alone.

A turn holds a lock on the cache's store, and one on the working folder for searches that have
another cache. `undo/` in the store has a folder for each run, whose log is locked for as long as
its supervisor lives.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .restore import Restored, restore
from .undo_log import KEEP_IN, LOG


def _open(store: str, name: str) -> int:
    os.makedirs(f"{store}/undo", mode=0o700, exist_ok=True)
    return os.open(f"{store}/{name}", os.O_RDWR | os.O_CREAT, 0o600)


def _turn_locks(store: str, cwd: str) -> list[int]:
    locks = [_open(store, "turn")]
    with suppress(OSError):  # a Ray worker may not have the folder
        locks.append(os.open(cwd, os.O_RDONLY))
    return locks


def _lock(descriptor: int, how: int) -> None:
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        raise
    except OSError:  # some network drives have no locks
        pass


@contextmanager
def _holding(lock: int, how: int) -> Iterator[None]:
    try:
        _lock(lock, how)
        yield
    finally:
        _lock(lock, fcntl.LOCK_UN)  # a fork may hold a copy of the descriptor
        os.close(lock)


@contextmanager
def undisturbed(store: str, cwd: str) -> Iterator[None]:
    """Meanwhile every file is as the user left it."""
    with ExitStack() as stack:
        for lock in _turn_locks(store, cwd):
            stack.enter_context(_holding(lock, fcntl.LOCK_SH))
        yield


class Turn:
    """One run's share of the disk."""

    def __init__(self, store: str, cwd: str, run: str, keep_in: str) -> None:
        self._store = store
        self._locks = _turn_locks(store, cwd)
        self._has = 0
        self.folder = f"{store}/undo/{run}"
        self.recovered: list[Restored] = []
        with _holding(_open(store, "lock"), fcntl.LOCK_EX):
            os.mkdir(self.folder)
            Path(self.folder, KEEP_IN).write_bytes(os.fsencode(keep_in))
            self._log = os.open(f"{self.folder}/{LOG}", os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._log, fcntl.LOCK_EX)

    def take(self, alone: bool) -> bool:
        """False while it must wait. It then has no share at all, so two cannot block each other."""
        wanted = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        if self._has in (wanted, fcntl.LOCK_EX):
            return True
        try:
            for lock in self._locks:
                _lock(lock, wanted | fcntl.LOCK_NB)
        except BlockingIOError:
            for lock in self._locks:
                _lock(lock, fcntl.LOCK_UN)
            self._has = 0
            return False
        self._has = wanted
        self.recovered += recover(self._store)
        return True

    def close(self) -> None:
        for descriptor in (*self._locks, self._log):
            os.close(descriptor)


def recover(store: str) -> list[Restored]:
    """Finishes the restores that failed, and those of runs whose supervisor died."""
    recovered = []
    with _holding(_open(store, "lock"), fcntl.LOCK_EX):
        for run in os.listdir(f"{store}/undo"):
            folder = f"{store}/undo/{run}"
            with suppress(BlockingIOError, FileNotFoundError), open(f"{folder}/{LOG}") as log:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                recovered.append(restore(folder))
    return recovered
