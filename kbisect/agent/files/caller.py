"""Reads the arguments of a call that is waiting for the listener, and resolves its paths."""

from __future__ import annotations

import ctypes
import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import ContextManager

CURRENT_FOLDER = -100
_LONGEST_PATH = 4096
_MOST_LINKS = 40
_ITSELF = ("/proc/self", "/proc/thread-self")


class Unreadable(Exception):
    """The kernel does not let the listener look into this process."""


class Caller:
    """The thread whose call is waiting."""

    def __init__(self, pid: int) -> None:
        self._home = f"/proc/{pid}"
        self._owner: tuple[int, int] | None = None  # if it is another user

    def read(self, address: int, length: int) -> bytes:
        memory = self._open("mem", os.O_RDONLY)
        try:
            return os.pread(memory, length, address)
        except (OSError, OverflowError):
            raise OSError(errno.EFAULT, "no such address") from None
        finally:
            os.close(memory)

    def text(self, address: int) -> str:
        data = self.read(address, 256) if address else b"\0"
        if b"\0" not in data:
            data = self.read(address, _LONGEST_PATH)
        return os.fsdecode(data.partition(b"\0")[0])

    def path(self, folder: int, name: str, follows: bool = False) -> str:
        """The path as the caller sees it. A link in its last name stays, unless `follows`."""
        root = self._open("root", os.O_PATH)
        try:
            start = ""
            if not name.startswith("/"):
                entry = "cwd" if folder == CURRENT_FOLDER else f"fd/{folder}"
                start = self._own_link(f"{self._home}/{entry}").rstrip("/")
            return self._resolved(root, start, name, follows) or "/"
        finally:
            os.close(root)

    def _resolved(self, root: int, path: str, name: str, follows: bool) -> str:
        """Link by link, since the kernel would take an absolute one from the listener's root."""
        pending = _parts(name)
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                path = path.rpartition("/")[0]
                continue
            step = f"{path}/{part}"
            target = self._link_at(root, step) if pending or follows else None
            if target is None:
                path = step
                continue
            links += 1
            if links > _MOST_LINKS:
                raise OSError(errno.ELOOP, "too many links")
            if target.startswith("/"):
                path = ""
            pending += _parts(target)
        return path

    def _link_at(self, root: int, path: str) -> str | None:
        if path in _ITSELF:
            return self._home
        try:
            if path.startswith("/proc/"):
                return self._own_link(path)
            return os.readlink(path.lstrip("/"), dir_fd=root)
        except OSError:  # it is no link, or the call is going to fail
            return None

    def _own_link(self, path: str) -> str:
        with self._as_its_user():
            return os.readlink(path)

    def _open(self, entry: str, flags: int) -> int:
        try:
            with self._as_its_user():
                return os.open(f"{self._home}/{entry}", flags)
        except PermissionError:
            if self._owner:
                raise Unreadable from None
        # Root in a container may not look into another user's process, but may become that user.
        status = Path(self._home, "status").read_text(errors="replace")
        user, group = re.findall(r"(?m)^[UG]id:\s+(\d+)", status)
        self._owner = int(user), int(group)
        return self._open(entry, flags)

    def _as_its_user(self) -> ContextManager[None]:
        return _acting_as(*self._owner) if self._owner else nullcontext()


def _parts(path: str) -> list[str]:
    """The last one first."""
    return [part for part in reversed(path.split("/")) if part not in ("", ".")]


@contextmanager
def _acting_as(user: int, group: int) -> Iterator[None]:
    """For this thread, and for access to files alone."""
    libc = ctypes.CDLL(None)
    libc.setfsgid(group)
    libc.setfsuid(user)
    try:
        yield
    finally:
        libc.setfsuid(os.geteuid())
        libc.setfsgid(os.getegid())
