"""Reports each function and module of the build the first time it runs."""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable

from ..wire import channel

# After so many calls with nothing new, training has settled into its loop and the tracer sleeps.
_SETTLED = 300_000
_CALLS_PER_WAKING = 30_000
_IS_FUNCTION = 0x1  # CO_OPTIMIZED: neither a module nor a class body

recent: set[str] = set()  # what has run since `start_over`
_forgetters: list[Callable[[], None]] = []


def start_over() -> None:
    """Before a test, so that what it shares with earlier tests counts for it too."""
    recent.clear()
    for forget in _forgetters:
        forget()


def start(site: str) -> Callable[[], None]:
    """Returns a function to call when the probe may enter new code, such as after `fit`."""
    prefix = site + "/"
    sent: set[str] = set()

    def report(code: CodeType) -> None:
        is_traced = code.co_flags & _IS_FUNCTION or code.co_name == "<module>"
        if code.co_filename.startswith(prefix) and is_traced:
            name = getattr(code, "co_qualname", code.co_name).partition(".<locals>")[0]
            function = f"{code.co_filename[len(prefix) :]}:{name}"
            recent.add(function)
            if function not in sent:
                sent.add(function)
                channel.send("executed", function=function)

    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None:
        return _start_tracer(report)

    def once(code: CodeType, offset: int) -> Any:
        report(code)
        return monitoring.DISABLE

    for tool in (4, 3):  # the two that Python reserves for nobody
        if monitoring.get_tool(tool) is None:
            monitoring.use_tool_id(tool, "kbisect")
            monitoring.register_callback(tool, monitoring.events.PY_START, once)
            monitoring.set_events(tool, monitoring.events.PY_START)
            _forgetters.append(monitoring.restart_events)
            break
    return lambda: None


def _start_tracer(report: Callable[[CodeType], None]) -> Callable[[], None]:
    seen: dict[int, CodeType] = {}  # by identity, since hashing code is slow
    patience = _SETTLED

    def on_call(frame: FrameType, event: str, argument: object) -> None:
        nonlocal patience
        code = frame.f_code
        if id(code) not in seen:
            seen[id(code)] = code
            report(code)
            patience = _SETTLED
        elif patience:
            patience -= 1
        else:
            sys.settrace(None)
            channel.send("fact", tracer_slept=True)

    def wake() -> None:
        nonlocal patience
        patience = max(patience, _CALLS_PER_WAKING)
        if sys.gettrace() is None:  # leave a debugger or coverage in place
            sys.settrace(on_call)

    _forgetters.extend([seen.clear, wake])
    threading.settrace(on_call)
    wake()
    return wake
