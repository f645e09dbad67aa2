"""Runs a script as `python script.py` would, in an interpreter that has already started."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import types
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import NoReturn

from . import sources


def run_if_edited() -> None:
    """As Python starts. It would read its script from the disk, past any import hook."""
    typed = sys.argv[0] if getattr(sys, "argv", None) else ""
    if typed and sources.as_at_start(os.path.abspath(typed)) is not None:
        if not getattr(sys.flags, "safe_path", False):
            sys.path.insert(0, os.path.dirname(os.path.realpath(typed)))
        run(os.path.abspath(typed))


def run(script: str) -> NoReturn:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = SourceFileLoader("__main__", script)
    vars(main).update(__file__=script, __loader__=loader, __builtins__=sys.modules["builtins"])
    status = 0
    try:
        source = sources.as_at_start(script)
        if source is None:
            source = loader.get_data(script)
        exec(compile(source, script, "exec", dont_inherit=True), vars(main))
    except SystemExit as leaving:
        status = _exit_status(leaving.code)
    except BaseException as error:
        status = 1
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.audit("sys.excepthook", sys.excepthook, type(error), error, trace)
        sys.excepthook(type(error), error.with_traceback(trace), trace)
    # What Python does at exit, without the second that it takes to tear a backend down.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    os._exit(status & 0xFF)


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return code or 0
    print(code, file=sys.stderr)
    return 1
