"""Tells the supervisor who printed each line, and which errors the script prints."""

from __future__ import annotations

import functools
import re
import sys
from contextlib import suppress
from typing import Any

from ..wire import channel
from . import errors, statements
from .origins import is_users

_reported: set[object] = set()
_MOST_WRITES = 20_000  # of the script's own; more would slow down a probe that prints a lot
# These print for whoever called them.
_GO_BETWEENS = re.compile(
    r"/(logging|absl|rich|IPython|loguru|click|colorama|unittest)/|/(traceback|pprint)\.py$"
    r"|/jax/_src/debugging"
)


def watch() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            _watch(stream)
    sys.exit = _reporting_its_cause(sys.exit)


def _reporting_its_cause(leave: Any) -> Any:
    """A handler may end the script without a word about the error."""

    @functools.wraps(leave)
    def leaving(*status: Any) -> Any:
        with suppress(Exception):
            if is_users(sys._getframe(1).f_code.co_filename):
                _report_caught()
        raise SystemExit(*status)

    return leaving


def _watch(stream: Any) -> None:
    write = stream.write
    left = _MOST_WRITES
    line = _OwnLine()

    def watched(text: str) -> Any:
        nonlocal left
        if left == 0:
            stream.write = write
            with suppress(Exception):  # one system call for each line, and no line held back
                stream.reconfigure(write_through=False, line_buffering=True)
        with suppress(Exception):
            frame = None if text == "\n" else _writer(sys._getframe(1))
            if frame:
                left -= _report(text, frame)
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
        if self._statement:
            for line in lines[:200]:
                channel.send("own", line=line[:1000], statement=self._statement)


def _writer(frame: Any) -> Any:
    while frame.f_back and _GO_BETWEENS.search(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _report(text: str, frame: Any) -> bool:
    """True if the script itself wrote it."""
    file = frame.f_code.co_filename
    if is_users(file):
        _report_caught()
        return True
    if "\b" not in text and "\r" not in text and text not in _reported and len(_reported) < 2000:
        _reported.add(text)
        is_warning = file.endswith("warnings.py")
        for line in text.splitlines()[:200]:
            channel.send("not_own", line=line[:1000], is_warning=is_warning)
    return False


def _report_caught() -> None:
    error = sys.exc_info()[1]
    trace = error.__traceback__ if isinstance(error, Exception) else None
    if error and trace:
        key = (type(error), trace.tb_lineno, statements.stack_name(trace.tb_frame.f_back))
        if key not in _reported and is_users(trace.tb_frame.f_code.co_filename):
            _reported.add(key)
            channel.send("caught", error=errors.described(error))
