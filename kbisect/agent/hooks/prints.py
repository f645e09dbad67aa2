"""Tells the supervisor who printed each line, and which errors the script prints."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from typing import Any

from ..wire import channel
from . import errors, statements
from .origins import is_users

_MOST_WRITES = 20_000  # beyond these, watching would slow down a probe that prints a lot
# These print for whoever called them.
_GO_BETWEENS = re.compile(
    r"/(logging|absl|rich|IPython|loguru|click|colorama|unittest)/|/(traceback|pprint)\.py$"
    r"|/jax/_src/debugging"
)


def watch() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            _watch(stream)


def _watch(stream: Any) -> None:
    write, left = stream.write, _MOST_WRITES
    reported: set[object] = set()
    line = _OwnLine()

    def watched(text: str) -> Any:
        nonlocal left
        left -= 1
        if left == 0:
            stream.write = write
            with suppress(Exception):  # one system call for each line, and no line held back
                stream.reconfigure(write_through=False, line_buffering=True)
        with suppress(Exception):
            frame = None if text == "\n" else _writer(sys._getframe(1))
            if frame:
                _report(text, frame, reported)
            line.add(text, frame)
        return write(text)

    stream.write = watched


class _OwnLine:
    """Gathers the pieces of a line, and reports it with the user's statement that began it."""

    def __init__(self) -> None:
        self._text = self._statement = ""

    def add(self, text: str, frame: Any) -> None:
        if not self._text:
            is_own = frame and is_users(frame.f_code.co_filename)
            self._statement = statements.stack_name(frame) if is_own else ""
        *lines, rest = (self._text + text).split("\n")
        self._text = rest[:1000]
        for line in lines[:200] if self._statement else ():
            channel.send("own", line=line[:1000], statement=self._statement)


def _writer(frame: Any) -> Any:
    while frame.f_back and _GO_BETWEENS.search(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _report(text: str, frame: Any, reported: set[object]) -> None:
    file, error = frame.f_code.co_filename, sys.exc_info()[1]
    if not is_users(file):
        if "\b" not in text and "\r" not in text and text not in reported and len(reported) < 2000:
            reported.add(text)
            is_warning = file.endswith("warnings.py")
            for line in text.splitlines()[:200]:
                channel.send("not_own", line=line[:1000], is_warning=is_warning)
    elif isinstance(error, Exception) and error.__traceback__:
        trace = error.__traceback__
        key = (type(error), trace.tb_lineno, statements.stack_name(trace.tb_frame.f_back))
        if key not in reported and is_users(trace.tb_frame.f_code.co_filename):
            reported.add(key)
            channel.send("caught", error=errors.described(error))
