"""Describes an exception for the supervisor."""

from __future__ import annotations

import traceback
from typing import Any

from ..wire.excerpts import head, tail
from . import statements
from .origins import is_users

_LONGEST_MESSAGE = 20_000
_MOST_FRAMES = 100


def described(error: BaseException, trace: Any = None) -> dict[str, Any]:
    trace = trace or error.__traceback__
    cause = _wrapped_by_user(error, trace)
    if cause:
        return described(cause)
    # A caught exception's traceback starts where it was caught.
    callers = (
        list(traceback.walk_stack(trace.tb_frame.f_back))[::-1]
        if trace and trace.tb_frame.f_back
        else []
    )
    entries = [
        *((f, n) for f, n in callers if is_users(f.f_code.co_filename)),
        *traceback.walk_tb(trace),
    ]
    if len(entries) > _MOST_FRAMES:
        entries[_MOST_FRAMES // 4 : -_MOST_FRAMES * 3 // 4] = []
    frames = [place(f.f_code.co_filename, line or 0, f.f_code.co_name, f) for f, line in entries]
    try:
        message = str(error)
    except Exception:
        message = ""
    if len(message) > _LONGEST_MESSAGE:
        message = f"{head(message, _LONGEST_MESSAGE // 2)}\n{tail(message, _LONGEST_MESSAGE // 2)}"
    return {"type": type(error).__name__, "message": message, "frames": frames}


def _wrapped_by_user(error: BaseException, trace: Any) -> BaseException | None:
    """The error that a handler of the user's caught, if the handler raised this one for it."""
    cause = error.__cause__ or error.__context__
    frames = [frame for frame, _ in traceback.walk_tb(trace)]
    if not (frames and isinstance(cause, Exception) and cause.__traceback__):
        return None
    handler = cause.__traceback__.tb_frame
    has_come_far = cause.__traceback__.tb_next is not None
    is_handlers = handler is frames[-1] and is_users(handler.f_code.co_filename)
    return cause if is_handlers and has_come_far and cause.__cause__ is not error else None


def place(file: str, line: int, function: str, frame: Any = None) -> dict[str, Any]:
    where = {"file": file, "line": line, "function": function, "mine": is_users(file)}
    return {**where, **statements.facts_about(file, line, frame)} if where["mine"] else where
