"""Drafts from the user's own code: what ran, with made-up data, and ending at the symptom."""

import ast
from collections.abc import Collection, Iterator, Sequence

from kbisect.model.observation import Recorded
from kbisect.shrink import code
from kbisect.shrink.code import Body

Spot = tuple[str, int]  # a file's name and a line


def as_it_ran(body: Body, recording: Sequence[Recorded], kept: Collection[Spot]) -> None:
    """Takes out the branches that were not taken, unless they hold a spot that is to be `kept`."""
    lines = {(step.file, step.line) for step in recording if step.kind == "ran"}.union(kept)

    def ran(statements: Body) -> bool:
        return any(code.holds(each, *spot) for each in statements for spot in lines)

    def change(node: ast.AST) -> object:
        if isinstance(node, ast.If) and (getattr(node, "file", ""), node.lineno) in lines:
            taken = [branch for branch in (node.body, node.orelse) if ran(branch)]
            holds_spot = any(code.holds(node, *spot) for spot in kept)
            if len(taken) == 1 and taken[0] is node.orelse and not holds_spot:
                return node.orelse
            if not taken:
                return None
        return node

    code.replace_nodes(body, change)
    code.mend_empty_blocks(body)


def with_made_up_data(body: Body, recording: Sequence[Recorded]) -> None:
    made_up = {(s.file, s.line): s.code for s in reversed(recording) if s.kind == "data"}

    def change(node: ast.AST) -> object:
        spot = (getattr(node, "file", ""), getattr(node, "lineno", 0))
        return code.parse(made_up[spot]) if isinstance(node, ast.stmt) and spot in made_up else node

    code.replace_nodes(body, change)


def ending_in_error(body: Body, spots: Sequence[Spot]) -> Body:
    """`spots` is the user's part of a traceback. Nothing catches the error any more."""

    def is_on_the_way(statements: Body) -> bool:
        return any(code.holds(each, *spot) for each in statements for spot in spots)

    def change(node: ast.AST) -> object:
        return node.body if isinstance(node, ast.Try) and is_on_the_way(node.body) else node

    code.replace_nodes(body, change)
    acting = (each for each in body if not isinstance(each, code.DEFINITIONS))
    last = next((each for each in acting if is_on_the_way([each])), body[-1])
    return body[: body.index(last) + 1]


def observing(body: Body, spots: Collection[Spot]) -> Body:
    """The prints at these spots become observations. One in a loop or a function fills a list."""
    gathered = False

    def change(node: ast.AST) -> object:
        nonlocal gathered
        if not (isinstance(node, ast.Expr) and any(code.holds(node, *spot) for spot in spots)):
            return node
        if not (isinstance(node.value, ast.Call) and node.value.args):
            return node
        values = [part for each in node.value.args for part in _values(each)] or node.value.args[:1]
        if node in top:
            return list(map(code.observation, values))
        gathered = True
        return code.parse(f"seen.append(({', '.join(map(ast.unparse, values))}))")

    top = list(body)
    code.replace_nodes(body, change)
    if gathered:
        body = [*code.parse("seen = []"), *body, code.observation(code.expression("seen"))]
    return body


def _values(printed: ast.expr) -> Iterator[ast.expr]:
    """What is printed, without the words around it."""
    match printed:
        case ast.Constant():
            pass
        case ast.JoinedStr(parts) | ast.BinOp(ast.Constant(str()), ast.Mod(), ast.Tuple(parts)):
            yield from (value for part in parts for value in _values(part))
        case ast.Call(ast.Attribute(ast.Constant(str()), "format"), parts):
            yield from parts
        case ast.FormattedValue(value) | ast.BinOp(ast.Constant(str()), _, value):
            yield value
        case ast.Starred(value):
            yield code.expression(f"list({ast.unparse(value)})")
        case _:
            yield printed
