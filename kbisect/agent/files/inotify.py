"""Linux's inotify, which tells of changes by any process, but not by which."""

from __future__ import annotations

import ctypes
import os
import struct
from typing import Iterator, NamedTuple

MODIFY = 0x2
CLOSE_WRITE = 0x8
MOVED_FROM = 0x40
MOVED_TO = 0x80
CREATE = 0x100
DELETE = 0x200
OVERFLOW = 0x4000

CONTENTS = MODIFY | CLOSE_WRITE
NAMES = MOVED_FROM | MOVED_TO | CREATE | DELETE
_NOT_ONCE_DELETED = 0x4000000
_HEADER = struct.Struct("iIII")


class Event(NamedTuple):
    """One change."""

    watch: int
    kind: int
    cookie: int  # the same for both halves of a rename
    name: str  # within a watched folder; empty for a watched file


class Inotify:
    """A queue of events. Raises OSError where the system has none to give."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        if not hasattr(self._libc, "inotify_init1"):
            raise OSError("this system has no inotify")
        self._queue = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def watch(self, path: str, kinds: int) -> int:
        """The same number each time for the same file or folder."""
        mask = kinds | _NOT_ONCE_DELETED
        return _checked(self._libc.inotify_add_watch(self._queue, os.fsencode(path), mask))

    def events(self) -> Iterator[Event]:
        """Those that are waiting."""
        while True:
            try:
                data = os.read(self._queue, 1 << 16)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                watch, mask, cookie, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                yield Event(watch, mask & (CONTENTS | NAMES | OVERFLOW), cookie, name)
            if len(data) < 1 << 15:
                return


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
