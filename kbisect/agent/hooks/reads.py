"""Reports which of the user's files and variables a probe reads, or looks for and misses."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import Any

from ..wire import channel
from .credentials import holds_credentials
from .origins import is_users
from .stand_ins import stand_in_for

# Past this many, a file is known only by its folder, as suits a data set.
_MOST_FILES = 200
_MOST_NAMES = 600
_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]*\.pyc$")
_PATHS = (str, bytes, os.PathLike)


class Reader:
    """Sends each name once: `$NAME` for a variable, and a folder with a slash at its end."""

    def __init__(self, not_the_users: list[str]) -> None:
        self._ignored = tuple(f"{folder}/" for folder in not_the_users)
        self._sent: set[str] = set()
        self._written: set[str] = set()
        self._watch_variables()
        self._watch_stat()

    def opened(self, path: Any, mode: Any = None, flags: int = 0) -> None:
        if not isinstance(path, _PATHS):
            return
        typed = os.fsdecode(path)
        writes = flags & (os.O_TRUNC | os.O_EXCL | os.O_WRONLY)
        if not writes:
            self._note_credentials(typed)
            if self._is_more_data(typed):
                return
        file = self._users(path)
        if not file:
            return
        if writes:
            self._written.add(file)
            if len(self._written) <= _MOST_FILES:
                channel.send("wrote", name=file)
        elif file not in self._written and not flags & os.O_DIRECTORY:
            file = _BYTECODE.sub(r"\1.py", file)
            is_data = len(self._sent) >= _MOST_FILES and not file.endswith(".py")
            self._send(os.path.dirname(file) + "/*" if is_data else file)

    def _is_more_data(self, path: str) -> bool:
        """A data set may have 100,000 files, so this test has to be quick."""
        folder = path.rpartition("/")[0]
        with suppress(OSError):
            whole = folder if path.startswith("/") else f"{os.getcwd()}/{folder}".rstrip("/")
            return f"{whole}/*" in self._sent and not path.endswith((".py", ".pyc"))
        return False

    def _note_credentials(self, path: str) -> None:
        """Wherever they lie, and however many files the probe has read."""
        if holds_credentials(f"/{path}") and is_users(os.path.abspath(path)):
            channel.send("credentials", path=os.path.abspath(path))

    def listed(self, path: Any = None) -> None:
        folder = self._users("." if path is None else path)
        # Python lists these to find modules, and what it finds there is opened.
        if folder and folder not in map(os.path.abspath, map(str, sys.path)):
            self._send(folder + "/")

    def missed_module(self, name: str) -> None:
        for folder in sys.path:
            for ending in (".py", "/__init__.py"):
                self.opened(os.path.join(folder, name.replace(".", "/") + ending))

    def _users(self, path: Any) -> str | None:
        with suppress(OSError, ValueError):
            if isinstance(path, _PATHS):
                file = os.path.abspath(os.fsdecode(path))
                return file if is_users(file) and not f"{file}/".startswith(self._ignored) else None
        return None

    def _send(self, name: str) -> None:
        if name not in self._sent and len(self._sent) < _MOST_NAMES:
            self._sent.add(name)
            channel.send("read", name=name)

    def _watch_variables(self) -> None:
        variables: Any = type(os.environ)
        get = variables.__getitem__
        keys = variables.keys
        copying = [(0, 0)]
        given = set(os.environb)

        def reading(environ: Any, name: Any) -> Any:
            frame: Any = sys._getframe(1)
            while (
                frame.f_code.co_name in ("get", "getenv", "__contains__", "setdefault")
                and not is_users(frame.f_code.co_filename)
                and frame.f_back
            ):
                frame = frame.f_back
            if is_users(frame.f_code.co_filename) and (id(frame), frame.f_lasti) != copying[0]:
                self._send(f"${os.fsdecode(name) if isinstance(name, bytes) else name}")
                if os.fsencode(name) in given:
                    sys.audit("kbisect.variable")
            return get(environ, name)

        def listing(environ: Any) -> Any:
            """`dict(os.environ)` reads every variable, and depends on none in particular."""
            copying[0] = (id(sys._getframe(1)), sys._getframe(1).f_lasti)
            return keys(environ)

        variables.__getitem__ = reading
        variables.keys = listing

    def _watch_stat(self) -> None:
        """No audit event tells of `os.path.exists`."""
        stat = os.stat

        def looking(path: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                return stat(path, *args, **kwargs)
            except FileNotFoundError:
                if _asked_by_user():
                    self.opened(path)
                raise

        stand_in_for("stat", looking)

    def opened_by_h5py(self, name: Any, mode: Any) -> None:
        self.opened(name, mode, os.O_TRUNC if mode in ("w", "w-", "x") else 0)


def _asked_by_user() -> bool:
    """Whether only `os.path` or pathlib stands between here and the user's code."""
    frame: Any = sys._getframe(3)
    while frame and re.search("pathlib|genericpath", frame.f_code.co_filename):
        frame = frame.f_back
    return bool(frame and is_users(frame.f_code.co_filename))
