"""Pins the package under test to its build, and calls back after chosen imports."""

from __future__ import annotations

import _imp
import builtins
import gc
import hashlib
import marshal
import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Callable, Iterator

from ..wire import channel
from .origins import is_users

_HEAVY = ("tensorflow", "jax", "torch", "keras")


class Importer:
    """The import hook that every Python of a run gets."""

    def __init__(self, built: list[str], site: str, bytecode: str) -> None:
        """`built` are the top-level names that must come from `site`."""
        self.built = built
        self._site = site
        self._bytecode = bytecode
        self._callbacks: dict[str, list[Callable[[Any], object]]] = {}

    def after(self, name: str, callback: Callable[[Any], object]) -> None:
        if name in sys.modules:  # the warm start imported it
            callback(sys.modules[name])
        else:
            self._callbacks.setdefault(name, []).append(callback)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = self._in_build(name, path) if name.partition(".")[0] in self.built else None
        if spec is None and name in self._callbacks:
            others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec and spec.loader and name in self._callbacks:
            self._call_back(spec.loader, name)
        return spec

    def _in_build(self, name: str, path: Any) -> ModuleSpec | None:
        """This way a keras.py or a checkout beside the probe cannot stand in for the build."""
        parent = sys.modules.get(name.rpartition(".")[0])
        if not str(getattr(parent, "__dict__", {}).get("__file__")).startswith(self._site):
            path = [os.path.join(self._site, *name.split(".")[:-1])]
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # a folder without code is shared with others
            return None
        if type(spec.loader) is SourceFileLoader:
            spec.loader = _SharedBytecode(name, spec.origin, self._bytecode)
        return spec

    def _call_back(self, loader: Any, name: str) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                for callback in self._callbacks.pop(name, ()):
                    callback(sys.modules[name])

        loader.exec_module = exec_module


class Census:
    """An import hook that reports each package that is asked for, and finds none."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        parent = name.rpartition(".")[0]
        # Several projects may share a folder without code, such as `google`.
        if not parent or not getattr(sys.modules.get(parent), "__dict__", {}).get("__file__", 0):
            channel.send("asked_for", module=name)


def redirect_users_imports(written: str, instead: str) -> None:
    """As if the user had written the other package's name in each of their own imports."""
    usual = builtins.__import__

    def importing(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        is_meant = not level and name.partition(".")[0] == written
        if is_meant and is_users(sys._getframe(1).f_code.co_filename):
            name = instead + name[len(written) :]
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = as_import_system(importing)


def as_import_system(function: Any) -> Any:
    """Gives it importlib's file name, so that tracebacks and warnings skip its frames."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


@contextmanager
def _collecting_paused(module: str) -> Iterator[None]:
    """Collecting garbage takes a quarter of a backend's import, and frees little."""
    pauses = module.partition(".")[0] in _HEAVY and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()


def time_imports() -> None:
    """Reports how long each outermost import of the main thread takes."""
    machinery: Any = sys.modules["_frozen_importlib"]
    load = machinery._find_and_load

    def timed(*arguments: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return load(*arguments)
        machinery._find_and_load = load
        begun = time.monotonic()
        try:
            with _collecting_paused(arguments[0]):
                return load(*arguments)
        finally:
            machinery._find_and_load = timed
            channel.send("importing", seconds=time.monotonic() - begun)

    machinery._find_and_load = as_import_system(timed)


class _SharedBytecode(SourceFileLoader):
    """Keeps bytecode by the source's hash: builds share nearly all of their files."""

    def __init__(self, name: str, path: str, store: str) -> None:
        super().__init__(name, path)
        self._store = store

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        key = hashlib.sha256(f"{sys.version} {sys.flags.optimize}".encode() + source).hexdigest()
        stored = os.path.join(self._store, f"{key[:32]}.kbisect")
        with suppress(OSError, EOFError, ValueError, TypeError), open(stored, "rb") as file:
            code: CodeType = marshal.loads(file.read())
            _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
            return code
        code = compile(source, self.path, "exec", dont_inherit=True)
        with suppress(OSError):
            with open(f"{stored}.{os.getpid()}", "wb") as out:
                out.write(marshal.dumps(code))
            os.replace(out.name, stored)
        return code
