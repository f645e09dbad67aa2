"""Knows a spot in the user's code by its statement, and by the turn of the loops around it."""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import os
import re
import zlib
from typing import Any, Iterator, NamedTuple

from ..wire.excerpts import head
from .origins import is_users

END_OF_FILE = 10**9
_LONGEST_FILE = 500_000
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Statement(NamedTuple):
    node: ast.stmt
    scope: int  # the first line of its function, or 0
    loop_names: tuple[str, ...]


def name_of(file: str, line: int, turn: str) -> str:
    return f"{os.path.basename(file)}:{line}{turn}"


def last_of(stack: str) -> tuple[str, int]:
    """The file and the line of the innermost statement."""
    file, line = re.findall(r"(.+?):(\d+)(?:@\w+)?(?: |$)", stack)[-1]
    return file, int(line)


def stack_name(frame: Any) -> str:
    """The statements of the user's that led to this frame, outermost first."""
    names = []
    while frame:
        file = frame.f_code.co_filename
        line = frame.f_lineno
        if is_users(file):
            statement = _by_line(file).get(line)
            first = statement.node.lineno if statement else line
            names.append(name_of(file, first, _turn(statement, frame)))
        frame = frame.f_back
    return " ".join(reversed(names))


def node_at(file: str, line: int) -> ast.stmt | None:
    statement = _by_line(file).get(line)
    return statement.node if statement else None


def facts_about(file: str, line: int, frame: Any = None) -> dict[str, Any]:
    """The fields that a `Frame` of the user's has beyond its position."""
    statement = _by_line(file).get(line)
    if statement is None:
        return {}
    return {
        "past": _past(_parsed(file), line, END_OF_FILE),
        "statement": statement.node.lineno,
        "text": head(linecache.getline(file, line).strip(), 200),
        "turn": _turn(statement, frame),
        "feeds": _showing_its_result(statement, file),
    }


@functools.lru_cache(maxsize=20)
def _parsed(file: str) -> list[ast.stmt]:
    lines = linecache.getlines(file)
    try:
        return ast.parse("".join(lines)).body if sum(map(len, lines)) < _LONGEST_FILE else []
    except (SyntaxError, ValueError, RecursionError):
        return []


@functools.lru_cache(maxsize=20)
def _by_line(file: str) -> dict[int, _Statement]:
    found: dict[int, _Statement] = {}

    def visit(node: Any, scope: int, loop_names: tuple[str, ...]) -> None:
        if isinstance(node, ast.stmt):
            lines = range(node.lineno, (node.end_lineno or 0) + 1)
            found.update(dict.fromkeys(lines, _Statement(node, scope, loop_names)))
        if isinstance(node, _SCOPES):
            scope = node.lineno
            loop_names = ()
        elif isinstance(node, ast.For):
            loop_names = (*loop_names, *_names(node.target))
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, scope, loop_names)

    for node in _parsed(file):
        visit(node, 0, ())
    return found


def _names(node: ast.AST) -> list[str]:
    return [item.id for item in ast.walk(node) if isinstance(item, ast.Name)]


def _turn(statement: _Statement | None, frame: Any) -> str:
    """A short digest of the loop variables, as far as they are the same in every run."""
    if not (statement and statement.loop_names and frame):
        return ""
    steady = []
    for value in map(frame.f_locals.get, statement.loop_names):
        if isinstance(value, (int, float, str)):
            steady.append(str(value))
        elif isinstance(value, (type, type(name_of))):
            steady.append(value.__name__)
    return f"@{zlib.crc32(ascii(steady).encode()) % 0x10000:x}"


def _showing_its_result(statement: _Statement, file: str) -> list[int]:
    """The later statements that only print or check what this one assigns."""
    if not isinstance(statement.node, ast.Assign):
        return []
    assigned = {name for target in statement.node.targets for name in _names(target)}
    return [
        line
        for line, later in _by_line(file).items()
        if line == later.node.lineno > statement.node.lineno
        and later.scope == statement.scope
        and isinstance(later.node, (ast.Expr, ast.Assert))
        and assigned.intersection(_shown(later.node))
    ]


def _shown(node: ast.AST) -> Iterator[str]:
    """The names in it, except those that are passed to a call other than a builtin."""
    if isinstance(node, ast.Name):
        yield node.id
    elif not isinstance(node, ast.Call) or hasattr(builtins, getattr(node.func, "id", "")):
        for child in ast.iter_child_nodes(node):
            yield from _shown(child)


def _past(block: list[Any], line: int, last: int) -> list[int]:
    """The first and last of the lines that can be reached only by finishing this one."""
    for statement in block:
        if statement.lineno <= line <= statement.end_lineno:
            if isinstance(statement, (ast.For, ast.AsyncFor, ast.While)):
                return []  # it may fail in a later round
            for name in ("body", "orelse", "finalbody"):
                inner = getattr(statement, name, None)
                if inner and inner[0].lineno <= line <= inner[-1].end_lineno:
                    certain = isinstance(statement, ast.With)
                    return _past(inner, line, last if certain else inner[-1].end_lineno)
            return [] if isinstance(statement, ast.Try) else [statement.end_lineno + 1, last]
    return []
