"""Tells of the changes that the probe's Python makes, where the kernel has no listener for us."""

from __future__ import annotations

import fcntl
import functools
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from ..hooks.imports import Importer
from ..wire import channel
from ..wire.job import Job
from . import named, syscalls
from .changes import Changes
from .undo_log import Unsaved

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


class WriteHooks:
    """Hears the audit events, and the saving of Keras and torch."""

    def __init__(self, job: Job, importer: Importer) -> None:
        self._changes = Changes(job, take_turn=lambda: None)
        self._saver, self._busy = named.Saver(self._changes), threading.local()
        for module, owner, name in _NATIVE_WRITERS:
            importer.after(module, functools.partial(self._watch_writer, owner, name))

    def audited(self) -> dict[str, Callable[..., None]]:
        changes = self._changes

        def on_open(path: Any, mode: Any, flags: int) -> None:
            if flags & syscalls.WRITING and isinstance(path, _PATHS):
                changes.write(_real(path), flags)

        def on_start(program: Any, words: Any, cwd: Any = None, *_: Any) -> None:
            typed = list(map(os.fsdecode, [words] if isinstance(words, _PATHS) else words))[1:]
            split = [word for line in typed for word in named.shell_words(line)]
            self._saver.save([*typed, *split], cwd if isinstance(cwd, str) else os.getcwd())

        def on_connect(database: Any) -> None:
            name = re.sub(r"^file:|\?.*", "", os.fsdecode(database))
            for ending in ("", "-journal", "-wal", "-shm") if name not in ("", ":memory:") else ():
                self._natively(name + ending)

        hooks: dict[str, Callable[..., None]] = {
            "open": on_open,
            "os.truncate": lambda path, _: on_open(path, None, os.O_TRUNC),
            "os.remove": lambda path, folder=-1: changes.remove(_name(path, folder)),
            "os.rmdir": lambda path, folder=-1: changes.remove(_name(path, folder)),
            "os.rename": lambda old, new, old_in=-1, new_in=-1: changes.move(
                _name(old, old_in), _name(new, new_in)
            ),
            "os.mkdir": lambda path, _, folder=-1: changes.make(_name(path, folder)),
            "os.symlink": lambda _, path, folder=-1: changes.make(_name(path, folder)),
            "os.link": lambda _, path, __=-1, folder=-1: changes.make(
                _name(path, folder), is_link=True
            ),
            "os.system": lambda line: on_start("sh", ["sh", line]),
            "subprocess.Popen": on_start,
            "os.exec": on_start,
            "sqlite3.connect": on_connect,
            "h5py.File": lambda name, mode: None if mode == "r" else self._natively(name),
        }
        for event in ("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"):
            hooks[event] = lambda path, *_: changes.touch(_real(path))
        return {event: functools.partial(self._unheard, hook) for event, hook in hooks.items()}

    def _unheard(self, action: Callable[..., None], *arguments: Any) -> None:
        """Saving raises audit events too. If it fails, its error keeps the write from happening."""
        if getattr(self._busy, "now", False):
            return
        self._busy.now = True
        try:
            action(*arguments)
        except Unsaved as unsaved:
            channel.send("fact", unsaved=(unsaved.filename, unsaved.strerror))
            raise
        finally:
            self._busy.now = False

    def _natively(self, path: Any) -> None:
        if isinstance(path, _PATHS):
            if os.path.isfile(path) or not os.path.exists(path):
                self._changes.write(_real(path), os.O_RDWR | os.O_CREAT)
            self._saver.save([os.fsdecode(path)], os.getcwd())

    def _watch_writer(self, owner: str | None, name: str, module: Any) -> None:
        holder = getattr(module, owner, None) if owner else module
        if not (write := getattr(holder, name, None)):
            return

        @functools.wraps(write)
        def saving(*args: Any, **kwargs: Any) -> Any:
            path = args[1] if args[1:] else kwargs.get("filepath", kwargs.get("f"))
            self._unheard(self._natively, path)
            return write(*args, **kwargs)

        setattr(holder, name, saving)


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
