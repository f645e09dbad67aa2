"""Lets runs share the real disk. Any number may read it, and one that writes has it alone.

All searches use one store. `undo/` there has a folder for each run, whose log is locked for as long
as its supervisor lives.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ContextManager

from .restore import KEEP_IN, Restored, restore
from .undo_log import LOG


def _open(store: str, name: str) -> int:
    os.makedirs(f"{store}/undo", mode=0o700, exist_ok=True)
    return os.open(f"{store}/{name}", os.O_RDWR | os.O_CREAT, 0o600)


@contextmanager
def _holding(store: str, name: str, how: int) -> Iterator[None]:
    lock = _open(store, name)
    try:
        fcntl.flock(lock, how)
        yield
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)  # a fork may hold a copy of the descriptor
        os.close(lock)


def undisturbed(store: str) -> ContextManager[None]:
    """Meanwhile every file is as the user left it."""
    return _holding(store, "turn", fcntl.LOCK_SH)


def folder_of(store: str, run: str) -> str:
    return f"{store}/undo/{run}"


class Turn:
    """One run's share of the disk."""

    def __init__(self, store: str, run: str, keep_in: str) -> None:
        self._store, self.folder = store, folder_of(store, run)
        self._turn, self._has = _open(store, "turn"), 0
        self.recovered: list[Restored] = []
        with _holding(store, "lock", fcntl.LOCK_EX):
            os.mkdir(self.folder)
            Path(self.folder, KEEP_IN).write_bytes(os.fsencode(keep_in))
            self._log = os.open(f"{self.folder}/{LOG}", os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._log, fcntl.LOCK_EX)

    def take(self, alone: bool) -> bool:
        """False while it must wait. It then has no share at all, so two cannot block each other."""
        wanted = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        if self._has not in (wanted, fcntl.LOCK_EX):
            try:
                fcntl.flock(self._turn, wanted | fcntl.LOCK_NB)
            except BlockingIOError:
                fcntl.flock(self._turn, fcntl.LOCK_UN)
                self._has = 0
                return False
            self._has = wanted
            self.recovered += recover(self._store)
        return True

    def close(self) -> None:
        os.close(self._turn)
        os.close(self._log)


def recover(store: str) -> list[Restored]:
    """Finishes the restores of runs whose supervisor died."""
    recovered = []
    with _holding(store, "lock", fcntl.LOCK_EX):
        for run in os.listdir(f"{store}/undo"):
            folder = folder_of(store, run)
            with suppress(BlockingIOError, FileNotFoundError), open(f"{folder}/{LOG}") as log:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                recovered.append(restore(folder, late=True))
    return recovered
