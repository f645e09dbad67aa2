"""Drafts from the user's own code: what ran, with made-up data, and ending at the symptom."""

import ast
from collections.abc import Collection, Iterator, Sequence

from kbisect.followups.shrink import code
from kbisect.followups.shrink.checks import noun_for
from kbisect.followups.shrink.code import Body
from kbisect.followups.shrink.recorded import Recorded

Spot = tuple[str, int]  # a file's name and a line


def as_it_ran(body: Body, recording: Sequence[Recorded], kept: Collection[Spot]) -> None:
    """Takes out the branches that were not taken, unless they hold a spot that is to be `kept`."""
    lines = {(step.file, step.line) for step in recording if step.kind == "ran"}.union(kept)

    def ran(statements: Body) -> bool:
        return any(code.holds(statement, *spot) for statement in statements for spot in lines)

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

    def is_with_fewer_repeats(statements: Body) -> bool:
        return any(code.holds(statement, *spot) for statement in statements for spot in spots)

    def change(node: ast.AST) -> object:
        return node.body if isinstance(node, ast.Try) and is_with_fewer_repeats(node.body) else node

    code.replace_nodes(body, change)
    acting = (statement for statement in body if not isinstance(statement, code.DEFINITIONS))
    last = next((statement for statement in acting if is_with_fewer_repeats([statement])), body[-1])
    return body[: body.index(last) + 1]


def names_what_it_prints(statement: ast.stmt) -> bool:
    """A plain print does, and so does a loop over some objects. A loop over names does not."""
    match statement:
        case ast.For(ast.Name(), _, [ast.Expr()], []):
            return True
    return isinstance(statement, ast.Expr)


def observing(body: Body, spots: Collection[Spot]) -> Body:
    """The prints at these spots become observations. One in a loop or a function fills lists."""
    taken = code.bound(*body) | code.used(*body)
    lists: list[str] = []

    def printed(node: ast.AST) -> list[ast.expr]:
        match node:
            case ast.Expr(ast.Call(_, [first, *_] as arguments)) if any(
                code.holds(node, *spot) for spot in spots
            ):
                return [part for argument in arguments for part in _values(argument)] or [first]
        return []

    def list_for(value: ast.expr) -> str:
        noun = noun_for(ast.unparse(value), ())
        plural = f"{noun}es" if noun.endswith("ss") else noun.removesuffix("s") + "s"
        name = f"all_{plural}" if plural in taken else plural
        while name in taken:
            name += "_too"
        taken.add(name)
        return name

    def gathering(node: ast.AST) -> object:
        appends = []
        for value in printed(node):
            lists.append(list_for(value))
            appends += code.parse(f"{lists[-1]}.append({ast.unparse(value)})")
            appends[-1].gathers = True  # type: ignore[attr-defined]
        return appends or node

    observed: Body = []
    for statement in body:
        match statement:
            case ast.For(target, items, [only], []) if printed(only):
                loop = f"for {ast.unparse(target)} in {ast.unparse(items)}"
                for value in printed(only):
                    name = list_for(value)
                    observed += code.parse(f"{name} = [{ast.unparse(value)} {loop}]")
                    observed.append(code.observation(code.expression(name)))
            case _ if printed(statement):
                observed += map(code.observation, printed(statement))
            case _:
                code.replace_nodes([statement], gathering)
                observed.append(statement)
    empty = code.parse("\n".join(f"{name} = []" for name in lists))
    return [*empty, *observed, *(code.observation(code.expression(name)) for name in lists)]


def observing_training(body: Body, epochs: int) -> Body:
    """Observes what each `fit` logs. `epochs`, unless 0, is how many the symptom took to show."""
    fits = [node for node in code.nodes(*body) if _is_call_of(node, "fit")]
    for call in fits:
        for given in call.keywords:  # type: ignore[attr-defined]
            if given.arg == "epochs" and epochs:
                given.value = ast.Constant(2 * epochs)
    if not fits:
        return body

    def keeping(node: ast.AST) -> object:
        match node:
            case ast.Expr(value) | ast.Assign(_, value) | ast.Return(value) if value in fits:
                assert value
                named = code.parse(f"history = {ast.unparse(value)}")
                node.value = code.expression("history")
                in_function = [] if node in at_top else code.parse("global history")
                is_idle = isinstance(node, ast.Expr) or ast.unparse(node) == "history = history"
                return [*in_function, *named, *([] if is_idle else [node])]
        return node

    acting = [statement for statement in body if not isinstance(statement, code.DEFINITIONS)]
    at_top = set(code.nodes(*acting))
    training = [statement for statement in acting if set(ast.walk(statement)).intersection(fits)]
    body = body[: body.index(training[-1]) + 1] if at_top.issuperset(fits) else body
    code.replace_nodes(body, keeping)
    return [*body, code.observation(code.expression("history"))]


def _is_call_of(node: ast.AST, method: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == method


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
