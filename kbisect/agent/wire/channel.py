"""Sends facts to the supervisor as they arise, so that they survive any kind of exit."""

from __future__ import annotations

import json
import os
import signal
from contextlib import suppress
from typing import Any

DUMP_STACKS = signal.SIGUSR2  # the one message that goes the other way

_pipe: tuple[int, int] | None = None  # the descriptor and its inode
_path = ""


def connect(path: str) -> None:
    global _path
    _path = path


def send(event: str, **facts: Any) -> None:
    global _pipe
    with suppress(OSError):
        # A probe may close descriptors that it does not know, and reuse their numbers.
        if _pipe is None or _inode(_pipe[0]) != _pipe[1]:
            descriptor = os.open(_path, os.O_WRONLY | os.O_NONBLOCK)
            os.set_blocking(descriptor, True)
            _pipe = (descriptor, os.fstat(descriptor).st_ino)
        line = json.dumps({"event": event, **facts}).encode() + b"\n"
        while line:
            line = line[os.write(_pipe[0], line) :]


def _inode(descriptor: int) -> int | None:
    try:
        return os.fstat(descriptor).st_ino
    except OSError:
        return None
