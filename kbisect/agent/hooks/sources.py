"""Gives a run the user's code as it was when the search began, however it is edited meanwhile."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import CodeType
from typing import Any, Callable

from .imports import Importer, as_import_system

_copies: dict[str, str] = {}  # by the real path of each file
_names: set[str] = set()


def keep_to(copies: dict[str, str], importer: Importer) -> None:
    if not copies:
        return
    _copies.update(copies)
    _names.update(map(os.path.basename, copies))
    usual = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> CodeType | None:
        source = as_at_start(loader.path)
        if source is None:
            return usual(loader, name)
        # Never as bytecode, which Python would then take for that of the edited file.
        return compile(source, loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = as_import_system(get_code)  # type: ignore[method-assign]
    sys.meta_path.append(_Deleted())
    importer.after("_pytest.assertion.rewrite", _keep_pytest_to_copies)


def as_at_start(path: str) -> bytes | None:
    """None unless the file has changed. Tracebacks show the text that runs in either case."""
    if os.path.basename(path) not in _names and not os.path.islink(path):
        return None
    copy = _copies.get(os.path.realpath(path))
    if copy is None:
        return None
    source = _read(copy) or b""
    try:
        lines = decode_source(source).splitlines(keepends=True)
        linecache.cache[path] = (len(source), None, lines, path)
    except (SyntaxError, UnicodeError):  # compiling it will say so
        pass
    return None if _read(path) == source else source


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


class _Deleted:
    """The last import hook. It finds the modules that the user has deleted or renamed."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        stem = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if os.path.basename(file) not in _names:
                    continue
                location = os.path.abspath(os.path.join(folder, file))
                if location in _copies:
                    return spec_from_file_location(name, location)
        return None


def _keep_pytest_to_copies(rewrite: Any) -> None:
    """It reads tests itself, to rewrite their asserts."""
    usual: Callable[[Any, Any], None] = rewrite.AssertionRewritingHook.exec_module

    @functools.wraps(usual)
    def exec_module(hook: Any, module: Any) -> None:
        __tracebackhide__ = True
        path = module.__spec__.origin
        source = as_at_start(path)
        if source is None:
            return usual(hook, module)
        tree = ast.parse(source, path)
        rewrite.rewrite_asserts(tree, source, path, hook.config)
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))

    rewrite.AssertionRewritingHook.exec_module = exec_module
