"""Hears from the kernel of each change to a file before it happens, in any process of a run.

The call waits until it is answered. Once the listener is gone every such call fails, so a probe
that outlives its supervisor cannot write on unwatched.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import re
import select
import socket
import struct
import sys
import threading
import types
from contextlib import suppress
from typing import Any

from . import syscalls
from .changes import Changes, Spared
from .syscalls import Call
from .undo_log import Unsaved

_NEW_LISTENER, _NO_SLOWDOWN, _UNINTERRUPTED = 8, 4, 32  # the last needs Linux 5.19
_RECEIVE, _SEND, _SET_FLAGS, _WAKE_ON_SAME_CORE = 0xC0502100, 0xC0182101, 0x40082104, 1
_NOTICE, _ANSWER, _GO_ON = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), 1
_CURRENT_FOLDER, _NO_FOLLOWING, _EXCHANGE, _IN_ROOT = -100, 0x100, 2, 0x10
_ITSELF = re.compile(r"/+(?:proc/(?:thread-)?self|dev(?=/fd/))(?=/)")
_LONGEST_PATH, _MOST_LINKS = 4096, 40


def hand_over(connection: socket.socket) -> None:
    """Installs the filter in the process that is about to become the probe."""
    code, flags = syscalls.program(os.uname().machine), _NEW_LISTENER | _NO_SLOWDOWN
    try:
        listener = syscalls.install(code, flags | _UNINTERRUPTED)
    except OSError:
        listener = syscalls.install(code, flags)
    connection.sendmsg([b"!"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
    os.close(listener)
    connection.close()


class Listener:
    """The supervisor's end."""

    def __init__(self, changes: Changes) -> None:
        self._changes, self._calls = changes, syscalls.by_number(os.uname().machine)
        self.busy = threading.Lock()  # whoever takes it for good ends the listening
        self.unsaved: Unsaved | None = None

    def serve(self, connection: socket.socket) -> None:
        """Answers calls until no process of the run is left."""
        with connection:
            sent = connection.recvmsg(1, socket.CMSG_LEN(4))[1]
        if not sent:
            return
        (listener,), hung_up = struct.unpack("i", sent[0][2]), select.poll()
        hung_up.register(listener, select.POLLHUP)
        with suppress(OSError):
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
        try:
            while True:
                try:
                    notice = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTICE.size))
                    id, pid, _, number, _, _, *arguments = _NOTICE.unpack(notice)
                    with self.busy:
                        error, flags = self._answer(pid, self._calls[number], arguments)
                    fcntl.ioctl(listener, _SEND, _ANSWER.pack(id, 0, -error, flags))
                except (FileNotFoundError, InterruptedError):  # the caller was ended or interrupted
                    if hung_up.poll(0):
                        return
        finally:
            os.close(listener)

    def _answer(self, pid: int, call: Call, arguments: list[int]) -> tuple[int, int]:
        """An error number, and whether the kernel is to make the call."""
        try:
            _tell(self._changes, _Caller(pid), call, arguments)
        except Spared:
            return 0, 0
        except Unsaved as unsaved:
            self.unsaved = self.unsaved or unsaved
            return errno.EIO, 0
        except OSError as error:  # mostly what the call itself would say, as for a missing folder
            return error.errno or errno.EIO, 0
        return 0, _GO_ON


def _tell(changes: Changes, caller: _Caller, call: Call, arguments: list[int]) -> None:
    names: list[tuple[int, str]] = []
    folder, flags, mode = _CURRENT_FOLDER, 0, 0
    for index, (kind, value) in enumerate(zip(call.arguments, arguments)):
        if kind == "d":
            folder = ctypes.c_int(value).value
        elif kind == "p":
            names.append((folder, caller.text(value)))
        elif kind == "f":
            flags = value
        elif kind == "m":
            mode = value & 0o7777
        elif kind == "h":
            flags, mode, resolve = struct.unpack("3Q", caller.read(value, 24).ljust(24))
            if not flags & syscalls.WRITING:
                return
            if resolve & _IN_ROOT:
                raise OSError(errno.ENOSYS, "a root of its own")
        elif kind == "a":
            address = caller.read(value, min(arguments[index + 1] & 0xFFFF, 110))
            if address[:2] != struct.pack("H", socket.AF_UNIX) or address[2:3] in (b"", b"\0"):
                return
            names.append((folder, os.fsdecode(address[2:].partition(b"\0")[0])))

    if call.does == "open":
        follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
        changes.write(caller.path(*names[0], follows), flags, mode)
    elif call.does == "truncate":
        changes.write(caller.path(*names[0], True), os.O_CREAT | os.O_TRUNC)
    elif call.does == "remove":
        changes.remove(caller.path(*names[0]))
    elif call.does == "move":
        changes.move(caller.path(*names[0]), caller.path(*names[1]), bool(flags & _EXCHANGE))
    elif call.does in ("make", "link"):
        changes.make(caller.path(*names[0]), mode == 0o700, is_link=call.does == "link")
    else:
        follows = call.does == "touch" and not flags & _NO_FOLLOWING
        changes.touch(caller.path(*(names[0] if names else (folder, "")), follows))


class _Caller:
    """The thread whose call is waiting."""

    def __init__(self, pid: int) -> None:
        self._home = f"/proc/{pid}"

    def read(self, address: int, length: int) -> bytes:
        memory = os.open(f"{self._home}/mem", os.O_RDONLY)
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
        start = "cwd" if folder == _CURRENT_FOLDER else f"fd/{folder}"
        parent = f"{self._home}/{start}"
        for _ in range(_MOST_LINKS):
            if not name:
                return _resolved(parent)
            if itself := _ITSELF.match(name):
                name = self._home + name[itself.end() :]
            elif name[0] == "/":
                name = f"{self._home}/root{name}"
            else:
                name = f"{parent}/{name}"
            parent, _, last = name.rstrip("/").rpartition("/")
            if last in (".", "..") or parent == self._home:
                return _resolved(name)
            if follows:
                with suppress(OSError):  # it is no link
                    name = os.readlink(f"{parent}/{last}")
                    continue
            return f"{_resolved(parent).rstrip('/')}/{last}"
        raise OSError(errno.ELOOP, "too many links")


def _resolved(path: str) -> str:
    handle = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{handle}")
    finally:
        os.close(handle)


def works(folder: str) -> bool:
    """Whether a call can be heard, read and let through on this machine."""
    if sys.platform != "linux" or os.uname().machine not in syscalls.SECCOMP:
        return False
    ours, theirs = socket.socketpair()
    path, heard = f"{os.path.realpath(folder)}/heard", []
    if not (child := os.fork()):
        try:
            hand_over(theirs)
            os.mkdir(path)
        finally:
            os._exit(0)
    theirs.close()
    noting: Any = types.SimpleNamespace(make=lambda made, *_, **__: heard.append(made))
    threading.Thread(target=Listener(noting).serve, args=[ours], daemon=True).start()
    os.waitpid(child, 0)
    return heard == [path] and os.path.isdir(path)
