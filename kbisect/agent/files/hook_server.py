"""The supervisor's end of `write_hooks`. It takes the listener's place where there is none."""

from __future__ import annotations

import errno
import json
import os
import socket
from contextlib import suppress
from typing import Any

from . import named, trees
from .changes import Changes
from .undo_log import Unsaved

_REQUESTS = ("write", "make", "remove", "move", "touch", "write_natively", "wrote_natively")


class HookServer:
    """Each request is a connection of its own, so that threads and forks need no care."""

    def __init__(self, address: str, changes: Changes, saver: named.Saver) -> None:
        self._changes = changes
        self._handlers = {name: getattr(changes, name) for name in _REQUESTS}
        self._handlers["hand_over"] = saver.hand_over
        self._folder = os.path.dirname(address)
        os.mkdir(self._folder, 0o700)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(address)
        self._socket.listen(128)

    def serve(self) -> None:
        while True:
            connection = self._socket.accept()[0]
            with suppress(OSError, ValueError), connection, connection.makefile("rb") as stream:
                request, arguments = json.loads(stream.readline())
                connection.sendall(b"%d" % self._answer(request, arguments))

    def _answer(self, request: str, arguments: list[Any]) -> int:
        """An error number for the call, or 0."""
        with self._changes.lock:
            try:
                self._handlers[request](*arguments)
            except Unsaved as unsaved:
                self._changes.unsaved = self._changes.unsaved or unsaved
                return errno.EIO
            except OSError as error:
                return error.errno or errno.EIO
        return 0

    def stop_listening(self) -> None:
        """In the process that is about to become the probe."""
        self._socket.close()

    def close(self) -> None:
        trees.remove(self._folder)
