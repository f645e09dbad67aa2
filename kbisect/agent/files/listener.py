"""Hears from the kernel of each change to a file before it happens, in any process of a run.

The call waits until it is answered. Once the listener is gone every such call fails, so a probe
that outlives its supervisor cannot write on unwatched.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
import sys
import threading
import types
from contextlib import suppress
from typing import Any, NamedTuple

from . import syscalls
from .caller import CURRENT_FOLDER, Caller, Unreadable
from .changes import Changes, Spared
from .syscalls import Call
from .undo_log import Unsaved

_NEW_LISTENER = 8
_NO_SLOWDOWN = 4
_UNINTERRUPTED = 32  # needs Linux 5.19
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_SET_FLAGS = 0x40082104
_WAKE_ON_SAME_CORE = 1
_NOTICE = struct.Struct("QIIiIQ6Q")
_ANSWER = struct.Struct("QqiI")
_GO_ON = 1
_NO_FOLLOWING = 0x100
_EXCHANGE = 2
_IN_ROOT = 0x10


def hand_over(connection: socket.socket) -> None:
    """Installs the filter in the process that is about to become the probe."""
    code = syscalls.program(os.uname().machine)
    flags = _NEW_LISTENER | _NO_SLOWDOWN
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
        self._changes = changes
        self._calls = syscalls.by_number(os.uname().machine)

    def serve(self, connection: socket.socket) -> None:
        """Answers calls until no process of the run is left."""
        with connection:
            sent = connection.recvmsg(1, socket.CMSG_LEN(4))[1]
        if not sent:
            return
        (listener,) = struct.unpack("i", sent[0][2])
        hung_up = select.poll()
        hung_up.register(listener, select.POLLHUP)
        with suppress(OSError):
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
        try:
            while True:
                try:
                    notice = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTICE.size))
                    id, pid, _, number, _, _, *arguments = _NOTICE.unpack(notice)
                    with self._changes.lock:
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
            _tell(self._changes, Caller(pid), call, arguments)
        except Unreadable:  # such as a child that has given up its rights, as apt's do
            return 0, _GO_ON
        except Spared:
            return 0, 0
        except Unsaved as unsaved:
            self._changes.unsaved = self._changes.unsaved or unsaved
            return errno.EIO, 0
        except OSError as error:  # mostly what the call itself would say, as for a missing folder
            return error.errno or errno.EIO, 0
        return 0, _GO_ON


class _Arguments(NamedTuple):
    names: list[tuple[int, str]]  # each with the descriptor of the folder that it starts from
    flags: int
    mode: int


def _read(caller: Caller, call: Call, arguments: list[int]) -> _Arguments | None:
    """None for a call that turns out to change no file."""
    names: list[tuple[int, str]] = []
    folder = CURRENT_FOLDER
    flags = 0
    mode = 0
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
                return None
            if resolve & _IN_ROOT:
                raise OSError(errno.ENOSYS, "a root of its own")
        elif kind == "a":
            address = caller.read(value, min(arguments[index + 1] & 0xFFFF, 110))
            if address[:2] != struct.pack("H", socket.AF_UNIX) or address[2:3] in (b"", b"\0"):
                return None
            names.append((folder, os.fsdecode(address[2:].partition(b"\0")[0])))
    return _Arguments(names or [(folder, "")], flags, mode)


def _tell(changes: Changes, caller: Caller, call: Call, arguments: list[int]) -> None:
    read = _read(caller, call, arguments)
    if read is None:
        return
    names, flags, mode = read
    if call.does == "open":
        follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
        changes.write(caller.path(*names[0], follows), flags, mode)
    elif call.does == "truncate":
        changes.write(caller.path(*names[0], True), os.O_TRUNC)
    elif call.does == "create":
        changes.write(caller.path(*names[0], True), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    elif call.does == "remove":
        changes.remove(caller.path(*names[0]))
    elif call.does == "move":
        changes.move(caller.path(*names[0]), caller.path(*names[1]), bool(flags & _EXCHANGE))
    elif call.does in ("make", "link"):
        changes.make(caller.path(*names[0]), mode == 0o700, is_link=call.does == "link")
    else:
        follows = call.does == "touch" and not flags & _NO_FOLLOWING
        changes.touch(caller.path(*names[0], follows))


def works(folder: str) -> bool:
    """Whether a call can be heard, read and let through on this machine."""
    if sys.platform != "linux" or os.uname().machine not in syscalls.SECCOMP:
        return False
    ours, theirs = socket.socketpair()
    path = f"{os.path.realpath(folder)}/heard"
    heard = []
    child = os.fork()
    if not child:
        try:
            hand_over(theirs)
            os.mkdir(path)
        finally:
            os._exit(0)
    theirs.close()
    noting: Any = types.SimpleNamespace(
        lock=threading.Lock(), make=lambda made, *_, **__: heard.append(made)
    )
    threading.Thread(target=Listener(noting).serve, args=[ours], daemon=True).start()
    os.waitpid(child, 0)
    return heard == [path] and os.path.isdir(path)
