"""Tells the supervisor of the changes that the probe's Python makes, where no listener does."""

from __future__ import annotations

import errno
import fcntl
import functools
import json
import os
import re
import socket
import sys
from collections.abc import Callable
from typing import Any

from ..hooks.imports import Importer
from ..wire.job import Job
from . import named, syscalls

_PATHS = (str, bytes, os.PathLike)
_MODELS = [
    f"{top}.{name}"
    for top in ("keras.src", "keras", "tf_keras.src")
    for name in ("engine.training", "models.model")
]
# These write from native code. Each takes the path as its second argument.
_NATIVE_WRITERS = [
    ("torch", None, "save"),
    *((module, "Model", name) for module in _MODELS for name in ("save", "save_weights", "export")),
]
_ATTRIBUTE_EVENTS = ("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr")


class WriteHooks:
    """Hears the audit events, and the saving of Keras, torch and h5py."""

    def __init__(self, job: Job, importer: Importer) -> None:
        self._address = job["write_socket"]
        self._not_the_users = (f"{job['scratch']}/", f"{job['bytecode']}/")
        for module, owner, name in _NATIVE_WRITERS:
            importer.after(module, functools.partial(self._watch_writer, owner, name))
        importer.after("h5py", self._watch_h5py)

    def audited(self) -> dict[str, Callable[..., None]]:
        tell = self._tell
        hooks: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.truncate": lambda path, _: tell("write", _real(path), os.O_TRUNC),
            "os.remove": lambda path, folder=-1: tell("remove", _name(path, folder)),
            "os.rmdir": lambda path, folder=-1: tell("remove", _name(path, folder)),
            "os.rename": lambda old, new, old_in=-1, new_in=-1: tell(
                "move", _name(old, old_in), _name(new, new_in)
            ),
            "os.mkdir": lambda path, _, folder=-1: tell("make", _name(path, folder)),
            "os.symlink": lambda _, path, folder=-1: tell("make", _name(path, folder)),
            "os.link": self._on_link,
            "os.system": lambda line: self._on_start("sh", ["sh", line]),
            "subprocess.Popen": self._on_start,
            "os.exec": self._on_start,
            "sqlite3.connect": self._on_connect,
        }
        for event in _ATTRIBUTE_EVENTS:
            hooks[event] = lambda path, *_: tell("touch", _real(path))
        return hooks

    def _tell(self, request: str, *arguments: Any) -> None:
        """Waits until it may go on. An error keeps the change from happening."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(None)
            try:
                connection.connect(self._address)
            except PermissionError:  # a child of another user, which goes unheard
                return
            connection.sendall(json.dumps([request, arguments]).encode() + b"\n")
            number = int(connection.recv(16) or errno.EIO)
        if number:
            raise OSError(number, os.strerror(number), arguments[0])

    def _on_open(self, path: Any, mode: Any, flags: int) -> None:
        if flags & syscalls.WRITING and isinstance(path, _PATHS):
            path = _real(path)
            if not path.startswith(self._not_the_users):
                self._tell("write", path, flags)

    def _on_link(self, source: Any, path: Any, source_in: int = -1, folder: int = -1) -> None:
        is_scratch = False
        is_link = True
        self._tell("make", _name(path, folder), is_scratch, is_link)

    def _on_start(self, program: Any, words: Any, cwd: Any = None, *_: Any) -> None:
        typed = list(map(os.fsdecode, [words] if isinstance(words, _PATHS) else words))[1:]
        split = [word for line in typed for word in named.shell_words(line)]
        self._tell("hand_over", [*typed, *split], cwd if isinstance(cwd, str) else os.getcwd())

    def _on_connect(self, database: Any) -> None:
        typed = os.fsdecode(database)
        name = re.sub(r"^file:|\?.*", "", typed)
        if name in ("", ":memory:"):
            return
        for ending in ("-journal", "-wal", "-shm"):
            self._tell("write_natively", _real(name + ending))
        if "mode=ro" not in typed:
            self._tell("write", _real(name), os.O_RDWR | os.O_CREAT)

    def _natively(self, path: Any, write: Callable[[], Any], still_open: int) -> Any:
        if not isinstance(path, _PATHS):
            return write()
        path = _real(path)
        self._tell("write_natively", path)
        self._tell("hand_over", [path], os.getcwd())
        result = write()
        self._tell("wrote_natively", path, still_open)
        return result

    def _watch_writer(self, owner: str | None, name: str, module: Any) -> None:
        holder = getattr(module, owner, None) if owner else module
        write = getattr(holder, name, None)
        if not write:
            return

        @functools.wraps(write)
        def saving(*args: Any, **kwargs: Any) -> Any:
            path = args[1] if args[1:] else kwargs.get("filepath", kwargs.get("f"))
            return self._natively(path, lambda: write(*args, **kwargs), still_open=0)

        setattr(holder, name, saving)

    def _watch_h5py(self, h5py: Any) -> None:
        create = h5py.File.__init__

        @functools.wraps(create)
        def opening(file: Any, name: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> None:
            path = None if mode == "r" else name
            self._natively(path, lambda: create(file, name, mode, *args, **kwargs), still_open=1)

        h5py.File.__init__ = opening


def _real(path: Any) -> str:
    return os.path.realpath(_of_descriptor(path) if isinstance(path, int) else os.fsdecode(path))


def _name(path: Any, folder: int | None) -> str:
    """Without following the last link."""
    start = _of_descriptor(folder) if folder is not None and folder >= 0 else ""
    parent, name = os.path.split(os.path.join(start, os.fsdecode(path)).rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(parent), name))


def _of_descriptor(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, 50, bytes(1024)).rstrip(b"\0"))  # F_GETPATH
    return f"/proc/self/fd/{descriptor}"
