"""Questions about Python statements, answered by their names alone. Runs have the last word."""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

Body = list[ast.stmt]
OBSERVE = "__observe__"  # a call of this marks a value that the two sides are to be compared by
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


def parse(text: str, file: str = "") -> Body:
    """Each statement remembers its file."""
    module = ast.parse(text)
    for node in ast.walk(module):
        node.file = file  # type: ignore[attr-defined]
    return module.body


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def text_of(body: Body) -> str:
    return ast.unparse(ast.fix_missing_locations(ast.Module(body, []))) + "\n"


def nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    for root in roots:
        yield from ast.walk(root)


def blocks(body: Body) -> Iterator[Body]:
    """This list of statements, and each one inside it."""
    yield body
    for node in nodes(*body):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list) and block:
                yield block


def holds(statement: ast.stmt, file: str, line: int) -> bool:
    """Whether it was at that place in the user's code."""
    is_there = getattr(statement, "file", None) == file.rpartition("/")[2]
    return is_there and statement.lineno <= line <= (statement.end_lineno or 0)


def bound(*roots: ast.AST) -> set[str]:
    """The names that get a value there, in whichever scope."""
    names = set()
    for node in nodes(*roots):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name.partition(".")[0])
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
    return names


def defined(statement: ast.stmt) -> set[str]:
    """The names that it binds for the statements after it."""
    return {statement.name} if isinstance(statement, DEFINITIONS) else bound(statement)


def used(*roots: ast.AST) -> set[str]:
    return {n.id for n in nodes(*roots) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def needed(statement: ast.stmt) -> set[str]:
    """The names that it takes from the statements before it."""
    own = bound(statement) if isinstance(statement, DEFINITIONS) else set()
    return used(statement) - own


def is_observation(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name))):
            return name == OBSERVE
    return False


def observed(statement: ast.AST) -> ast.expr:
    assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return statement.value.args[0]


def observation(value: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Name(OBSERVE, ast.Load()), [value], []))


def changed(statement: ast.stmt) -> set[str]:
    """The objects that it may change: those whose methods it calls, or whose parts it sets."""
    names = set()
    if not isinstance(statement, DEFINITIONS):
        for node in nodes(statement):
            match node:
                case ast.Call(ast.Attribute(owner)) | ast.Attribute(owner, ctx=ast.Store()):
                    names |= used(owner)
                case ast.Subscript(owner, ctx=ast.Store()):
                    names |= used(owner)
                case ast.Expr(ast.Call(_, arguments)) if not is_observation(node):
                    names |= {
                        argument.id for argument in arguments if isinstance(argument, ast.Name)
                    }
    return names


def relevant(body: Body, wanted: set[str]) -> Body:
    """The statements that these names depend on, and the settings of whole packages."""
    imported = {name for item in nodes(*body) if isinstance(item, IMPORTS) for name in bound(item)}
    imported |= used(*body) - bound(*body)
    kept: set[ast.stmt] = set()
    while True:  # a function may use what is defined after it
        before = len(kept)
        for statement in reversed(body):
            is_global = is_setting(statement) and needed(statement) <= imported | wanted
            if (defined(statement) | changed(statement) - imported) & wanted or is_global:
                kept.add(statement)
                wanted = wanted | needed(statement)
        if len(kept) == before:
            return [statement for statement in body if statement in kept]


def is_setting(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(target)) | ast.Assign([ast.Subscript(target)]):
            name = ast.unparse(target)
            return bool(
                re.search(
                    r"environ|sys\.argv|filterwarnings|\.(set_|enable|disable|seed|update)", name
                )
            )
    return False


def without_orphans(body: Body, missing: set[str]) -> None:
    """Takes out what uses a name that nothing binds any more."""
    while gone := (missing - bound(*body)) & used(*body):
        for block in list(blocks(body)):
            orphans = [statement for statement in block if gone & used(*own_parts(statement))]
            missing = missing | bound(*orphans)
            block[:] = [statement for statement in block if statement not in orphans]
    mend_empty_blocks(body)


def own_parts(statement: ast.stmt) -> Iterator[ast.AST]:
    """All but the statements inside it."""
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.ExceptHandler):
            yield from filter(None, [child.type])
        elif not isinstance(child, ast.stmt):
            yield child


def without_unused(body: Body, spared: Collection[str] = ()) -> None:
    """Takes out imports, definitions and plain assignments whose names nothing uses."""
    while True:
        unused = bound(*body) - used(*body) - set(spared)
        classes = [item.body for item in nodes(*body) if isinstance(item, ast.ClassDef)]
        before = sum(1 for _ in nodes(*body))
        variables = bound(*(item for item in nodes(*body) if isinstance(item, ast.Assign)))
        for block in list(blocks(body)):
            if not any(block is members for members in classes):
                block[:] = [
                    kept
                    for statement in block
                    if (kept := _if_used(statement, unused, variables, statement is body[-1]))
                ]
        if sum(1 for _ in nodes(*body)) == before:
            return mend_empty_blocks(body)


def _if_used(
    statement: ast.stmt, unused: set[str], variables: set[str], is_last: bool
) -> ast.stmt | None:
    match statement:
        case ast.Import() | ast.ImportFrom():
            statement.names = [n for n in statement.names if n.name == "*" or bound(n) - unused]
            return statement if statement.names else None
        case ast.FunctionDef(name, decorator_list=[]) | ast.ClassDef(name, decorator_list=[]):
            return None if name in unused and "test" not in name.lower() else statement
        case ast.Assign([ast.Name(name)], value) if name in unused:
            acts = is_last or changed(statement) & variables - {"rng"}
            return ast.copy_location(ast.Expr(value), statement) if acts else None
    return statement


def mend_empty_blocks(body: Body) -> None:
    for node in nodes(*body):
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
    for block in list(blocks(body)):
        block[:] = [statement for statement in block if not _is_idle(statement)] or block[:1]


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(_, [ast.Pass()], []) | ast.For(_, _, [ast.Pass()]) | ast.With(_, [ast.Pass()]):
            return True
    return isinstance(statement, ast.Pass)


def replace_nodes(body: Body, change: Callable[[ast.AST], Any]) -> None:
    """`change` sees each node after its children, and returns it, others in its place, or None."""

    class Replacing(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return change(self.generic_visit(node))

    body[:] = Replacing().generic_visit(ast.Module(body, [])).body  # type: ignore[attr-defined]
