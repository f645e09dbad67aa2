"""Follows the probe's own code: the lines that run, its calls, and the data that it reads."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ..hooks import statements
from ..hooks.imports import Importer
from ..hooks.origins import is_users
from ..wire import channel
from ..wire.job import Job
from . import streams
from .callees import callee_of
from .made_up import Unknown
from .replay import Replay

_MOST_CALLS = 500
_NO_CALLS = re.compile(
    r"<.*|__(new|del|getattr|getattribute|repr|str|format|hash|eq|len|bool|iter|array|init_subclass|instancecheck)__"
)
_NO_DATA = re.compile(r"\.(pyc?|ipynb)$|/\.[^/]+/|^/(dev|proc|sys|etc|usr/share)/")


def _record(**step: Any) -> None:
    channel.send("item", of="calls", **step)


@contextmanager
def _own_faults() -> Iterator[None]:
    """The probe must not fail through them, and a reproducer that they spoil must say so."""
    try:
        yield
    except Unknown:  # the draft then lacks this, and its runs will tell
        pass
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = os.path.basename(last.filename)
        _record(kind="fault", code=type(error).__name__, file=where, line=last.lineno)


def start(job: Job, importer: Importer) -> None:
    recorder = _Recorder(job)
    importer.after("tensorflow", streams.watch_tensorflow)
    sys.addaudithook(recorder.audit)
    threading.settrace(recorder.on_call)
    sys.settrace(recorder.on_call)


class _Reading(NamedTuple):
    """A statement that has opened a file of data, and the user's frames above it."""

    node: Any
    callers: list[Any]


class _Recorder:
    """Python's trace function."""

    def __init__(self, job: Job) -> None:
        self._packages = (job["module"].partition(".")[0], "keras")
        self._ours = (job["scratch"], job["bytecode"], job["installs"])
        self._replay = Replay(self._packages)
        self._lines: set[tuple[str, int]] = set()
        self._files: set[str] = set()
        self._written: set[str] = set()
        self._readings: dict[Any, _Reading] = {}
        self._inside: Any = None  # the frame of the call that is under way
        self._result: tuple[str, Any] = ("", None)  # its name, and the object if it is being made
        self._calls = 0
        self._is_written = False
        self._just_left: Any = None  # the frame of the call that was written last

    def on_call(self, frame: Any, event: str, argument: Any) -> Any:
        file = frame.f_code.co_filename
        is_own = is_users(file)
        if is_own:
            if file not in self._files:
                self._files.add(file)
                self._replay.vocabulary.add("".join(linecache.getlines(file)))
        elif self._inside:
            return None
        if not self._inside and self._is_at_the_door(frame, is_own):
            self._inside = frame
            self._result = ("", None)
            self._is_written = False
            with _own_faults():
                self._write(frame)
            _give_stand_ins(frame, self._replay.stand_ins)
            return self._on_event
        return self._on_event if is_own else None

    def _is_at_the_door(self, frame: Any, is_own: bool) -> bool:
        """A call of the package, or of the user's subclass of one of its classes."""
        code = frame.f_code
        caller = frame.f_back
        if not (caller and is_users(caller.f_code.co_filename)) or self._calls >= _MOST_CALLS:
            return False
        if _NO_CALLS.fullmatch(code.co_name) or code.co_flags & inspect.CO_GENERATOR:
            return False
        if threading.current_thread() is not threading.main_thread():
            return False
        modules = [frame.f_globals.get("__name__", "")]
        if is_own:
            modules = [owner.__module__ for owner in type(frame.f_locals.get("self")).__mro__]
            if "unittest.case" in modules:
                return False
        return any(module.partition(".")[0] in self._packages for module in modules)

    def _write(self, frame: Any) -> None:
        self._calls += 1
        self._replay.stand_ins = {}
        callee = callee_of(frame)
        if callee:
            lines, name = self._replay.statements(callee)
            self._is_written = True
            is_made = callee.function.__name__ == "__init__"
            self._result = name, callee.receiver if is_made else None
            caller = statements.stack_name(frame.f_back)
            _record(kind="call", code="\n".join(lines), file=caller, replicas=_replicas())

    def _on_event(self, frame: Any, event: str, argument: Any) -> Any:
        if frame is self._inside and event == "return":
            self._inside = None
            (name, made) = self._result
            if name:
                with _own_faults():
                    self._replay.returned(name, argument if made is None else made)
            self._just_left = frame if self._is_written else None
            if name and argument is None and made is None:
                _record(kind="void", code=name)
        elif is_users(file := frame.f_code.co_filename):
            below = argument[2].tb_next if event == "exception" else None
            if below and below.tb_frame is self._just_left:
                _record(kind="raised", code=argument[0].__name__, file=statements.stack_name(frame))
            self._just_left = None
            if event == "line" and (file, frame.f_lineno) not in self._lines:
                self._lines.add((file, frame.f_lineno))
                _record(kind="ran", file=os.path.basename(file), line=frame.f_lineno)
            if frame in self._readings:
                with _own_faults():
                    self._after_reading(frame, event, argument)
        return self._on_event

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "kbisect.variable") and not self._inside:
            with _own_faults():
                if event != "open" or self._opens_data(arguments[0], arguments[2]):
                    self._note_reading()

    def _opens_data(self, file: Any, flags: int) -> bool:
        if not isinstance(file, (str, os.PathLike)):
            return False
        path = os.path.abspath(file)
        if flags & (os.O_WRONLY | os.O_TRUNC):
            self._written.add(path)
        if path in self._written or path.startswith(self._ours) or not is_users(path):
            return False
        return not _NO_DATA.search(path.replace(os.getcwd(), "", 1)) and os.path.isfile(path)

    def _note_reading(self) -> None:
        stack = traceback.walk_stack(sys._getframe())
        frames = [frame for frame, _ in stack if is_users(frame.f_code.co_filename)]
        for index, frame in enumerate(frames):
            node = statements.node_at(frame.f_code.co_filename, frame.f_lineno)
            if node:
                self._readings.setdefault(frame, _Reading(node, frames[index + 1 :]))

    def _after_reading(self, frame: Any, event: str, argument: Any) -> None:
        """Makes up what the finished statement has left. Failing that, its caller's turn comes."""
        node, callers = self._readings[frame]
        if event != "return" and node.lineno <= frame.f_lineno <= node.end_lineno:
            return
        del self._readings[frame]
        nodes = list(ast.walk(node))
        lines = []
        if event == "return" and any(isinstance(node, ast.Return) for node in nodes):
            with suppress(Unknown):
                lines.append(f"return {self._like(argument)}")
        else:
            members = [node for node in nodes if isinstance(node, ast.Attribute)]
            filled: list[Any] = [
                n.value for n in members if n.attr in ("append", "extend", "update")
            ]
            stored = [n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store)]
            for name in dict.fromkeys(getattr(item, "id", "") for item in stored + filled):
                with suppress(Unknown, KeyError):
                    lines.append(f"{name} = {self._like(frame.f_locals[name])}")
        if lines:
            file = os.path.basename(frame.f_code.co_filename)
            _record(kind="data", file=file, line=node.lineno, code="\n".join(lines))
            for caller in callers:
                self._readings.pop(caller, None)

    def _like(self, value: Any) -> str:
        """A list holds records, and anything else may hold settings."""
        return self._replay.made_up.code(value, is_setting=not isinstance(value, list))


def _give_stand_ins(frame: Any, stand_ins: dict[int, Any]) -> None:
    """A trace function may change the arguments of the call that it is told of."""
    if not stand_ins:
        return

    def swapped(value: Any) -> Any:
        return stand_ins.get(id(value), value)

    declared = inspect.getargvalues(frame)
    given = frame.f_locals
    for name in declared.args:
        given[name] = swapped(given[name])
    if declared.varargs:
        given[declared.varargs] = tuple(map(swapped, given[declared.varargs]))
    if declared.keywords:
        keywords = given[declared.keywords]
        keywords.update({name: swapped(value) for name, value in keywords.items()})


def _replicas() -> int:
    """Within the scope of a TensorFlow strategy, the number of its devices."""
    distribute = getattr(sys.modules.get("tensorflow"), "distribute", None)
    if distribute and distribute.has_strategy():
        return int(distribute.get_strategy().num_replicas_in_sync)
    return 0
