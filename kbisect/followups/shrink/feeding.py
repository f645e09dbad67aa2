"""Finds the calls of the package whose results the user's own check or print looks at."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from kbisect.followups.shrink import code
from kbisect.followups.shrink.code import Body
from kbisect.followups.shrink.recorded import Recorded
from kbisect.followups.shrink.slicing import Spot


def spots_of(stack: str) -> list[Spot]:
    """Takes the statements that led to a call."""
    return [(file, int(line)) for file, line in re.findall(r"(.+?):(\d+)(?:@\w+)?(?: |$)", stack)]


def feeding(program: Body, spots: Collection[Spot], recording: Sequence[Recorded]) -> set[Spot]:
    """Follows the names at these spots back, each as far as the first statement with such a call.

    Whatever differs before that call may be a harmless change of the same commit.
    """
    calling = {spots_of(step.file)[-1] for step in recording if step.kind == "call" and step.file}
    statements = [node for node in code.nodes(*program) if isinstance(node, ast.stmt)]
    pending = [node for node in statements if any(_starts_at(node, spot) for spot in spots)]
    found = set()
    for statement in pending:
        spot = (getattr(statement, "file", ""), statement.lineno)
        if spot in calling:
            found.add(spot)
            continue
        names = code.used(*code.own_parts(statement))
        pending += [each for each in _sources(names, statement, statements) if each not in pending]
    return found


def _starts_at(statement: ast.stmt, spot: Spot) -> bool:
    is_simple = not hasattr(statement, "body") or statement.lineno == spot[1]
    return is_simple and code.holds(statement, *spot)


def _sources(names: set[str], user: ast.stmt, statements: Body) -> Iterator[ast.stmt]:
    """The statements that give these names their values, and a condition around the user."""
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            if statement.name in names:
                yield from (n for n in ast.walk(statement) if isinstance(n, ast.Return))
            if names & code.bound(statement.args):
                yield from _callers(statement.name, statements)
        elif _decides(statement, user) or names & _given_by(statement):
            yield statement


def _callers(function: str, statements: Body) -> Iterator[ast.stmt]:
    return (
        statement for statement in statements if function in code.used(*code.own_parts(statement))
    )


def _decides(statement: ast.stmt, user: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and user in (*statement.body, *statement.orelse)


def _given_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "update"))):
            return {name}
        case ast.Assign([ast.Subscript(ast.Name(name))]):
            return {name}
    return code.bound(*code.own_parts(statement))
