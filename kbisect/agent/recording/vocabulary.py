"""Knows which strings and numbers are written in the user's code, and which strings in Keras."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

_NUMBER = re.compile(r"(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NAME_IN_LIBRARY = re.compile(r"""["']([\w.]{1,40})["']|(?:def|class) (\w+)""")
# What Keras adds to a name: `val_loss`, `age_loss`, `dense_1`.
_DERIVED = re.compile(r"(?:val_)?(.*?)(?:_loss|_\d{1,2})?", re.DOTALL)


class Vocabulary:
    """A value that is written there gives nothing away that the code does not."""

    def __init__(self, packages: Sequence[str]) -> None:
        self._packages = packages
        self._strings = {""}
        self._numbered: list[str] = []  # patterns, from the likes of f"head_{i}"
        self._numbers = ""
        self._in_library: set[str] | None = None

    def add(self, source: str) -> None:
        """Takes a file or a cell of the user's."""
        self._numbers += _spelled(float(n.replace("_", "")) for n in _NUMBER.findall(source))
        with suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.walk(ast.parse(source)):
                self._add_node(node)

    def _add_node(self, node: ast.AST) -> None:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            self._strings.add(node.value)
        elif isinstance(node, ast.keyword) and node.arg:
            self._strings.add(node.arg)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            self._strings.add(node.name)
        elif isinstance(node, ast.JoinedStr):
            texts = [getattr(part, "value", None) for part in node.values]
            parts = [re.escape(text) if isinstance(text, str) else r"\d\d?" for text in texts]
            if any(isinstance(text, str) for text in texts):
                self._numbered.append("".join(parts))

    def has_string(self, text: str) -> bool:
        if text in self._strings or any(re.fullmatch(pattern, text) for pattern in self._numbered):
            return True
        derived = _DERIVED.fullmatch(text)
        names = {text, derived[1]} - {""} if derived else {text}
        return bool(names & self._strings or names & self._library())

    def has_numbers(self, numbers: Iterable[float]) -> bool:
        """In this order, since any script holds each digit somewhere."""
        return _spelled(numbers) in self._numbers

    def _library(self) -> set[str]:
        if self._in_library is None:
            self._in_library = set()
            for package in set(self._packages):
                for folder in getattr(sys.modules.get(package), "__path__", ()):
                    self._in_library |= _names_in(folder)
        return self._in_library


def _names_in(folder: str) -> set[str]:
    names: set[str] = set()
    for parent, _, files in os.walk(folder):
        for file in files:
            if file.endswith(".py"):
                source = Path(parent, file).read_text(encoding="utf-8", errors="replace")
                for quoted, defined in _NAME_IN_LIBRARY.findall(source):
                    names.update((quoted, defined, defined.lower()))
    return {name for name in names if re.search("[A-Za-z]", name)}


def _spelled(numbers: Iterable[float]) -> str:
    return "".join(f" {abs(number):.12g} " for number in numbers)
