"""Ways to make a draft smaller. Each edit may break it, so runs decide."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Literal, NamedTuple

from kbisect.followups.shrink import code
from kbisect.followups.shrink.code import Body

_SMALL = 16  # what a larger size becomes


class Edit(NamedTuple):
    """`at` numbers a node of the draft, or for a size is the number itself."""

    kind: Literal["delete", "unwrap", "bypass", "drop", "size"]
    at: int


def numbered(body: Body) -> Body:
    """A copy whose nodes keep their numbers through all edits."""
    body = deepcopy(body)
    for number, node in enumerate(code.nodes(*body)):
        node.number = number  # type: ignore[attr-defined]
    return body


def _number(node: ast.AST) -> int:
    return getattr(node, "number", -1)


def of_settings(body: Body) -> list[Edit]:
    return [
        Edit("delete", _number(statement))
        for statement in body
        if getattr(statement, "is_setting", False)
    ]


def groups(body: Body) -> Iterator[list[Edit]]:
    """Edits of one kind, which are worth trying all at once. Those that gain most come first."""
    statements = [line for block in code.blocks(body) for line in block if line is not body[-1]]
    nodes = list(code.nodes(*body))
    yield _without_statements(statements, body)
    yield _without_layers(nodes)
    yield _without_keywords(nodes)
    yield _unwrapped(statements)
    yield _smaller_numbers(nodes)


def _without_statements(statements: Body, body: Body) -> list[Edit]:
    """A binding goes by itself once nothing uses it."""
    edits = []
    for statement in statements:
        is_used = code.defined(statement) & code.used(*body)
        if (not is_used or _rebinds(statement, statements)) and not _is_needed(statement):
            edits.append(Edit("delete", _number(statement)))
    return edits


def _without_layers(nodes: list[ast.AST]) -> list[Edit]:
    bypassed = [Edit("bypass", _number(node)) for node in nodes if _input_of(node)]
    dropped = [Edit("drop", _number(layer)) for node in nodes for layer in _stacked(node)[1:-1]]
    return bypassed + dropped


def _without_keywords(nodes: list[ast.AST]) -> list[Edit]:
    keywords = [node for node in nodes if isinstance(node, ast.keyword)]
    optional = [keyword for keyword in keywords if keyword.arg not in ("dtype", "outputs", "loss")]
    return [Edit("drop", _number(keyword)) for keyword in sorted(optional, key=_may_matter)]


def _unwrapped(statements: Body) -> list[Edit]:
    blocks = [
        line for line in statements if isinstance(line, ast.For | ast.If | ast.Try | ast.With)
    ]
    return [Edit("unwrap", _number(block)) for block in blocks if not code.bound(*_header(block))]


def _smaller_numbers(nodes: list[ast.AST]) -> list[Edit]:
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    large = {value for value in constants if type(value) is int and value > _SMALL}
    return [Edit("size", value) for value in sorted(large, reverse=True)]


def _header(statement: ast.stmt) -> list[ast.AST]:
    return [
        n
        for n in ast.iter_child_nodes(statement)
        if not isinstance(n, ast.stmt | ast.ExceptHandler)
    ]


def _rebinds(statement: ast.stmt, statements: Body) -> bool:
    names = code.defined(statement)
    is_plain = isinstance(statement, ast.Assign | ast.AugAssign)
    return is_plain and any(
        names & code.bound(other)
        for other in statements[: statements.index(statement)]
        if isinstance(other, ast.Assign)
    )


def _is_needed(statement: ast.stmt) -> bool:
    """Whether the next run would fail for certain without this statement."""
    needed = r"return\b|super\(|\w+\.compile\(|def (__init__|call)\b|pass$"
    return bool(re.match(needed, ast.unparse(statement))) or _gathers(statement)


def _gathers(statement: ast.stmt) -> bool:
    return any(getattr(node, "gathers", False) for node in ast.walk(statement))


def _may_matter(keyword: ast.keyword) -> int:
    """Ranks arguments that seldom matter first, so that halving soon parts them from the rest."""
    seldom = ("verbose", "callbacks", "epochs", "batch_size", "activation", "learning_rate")
    if keyword.arg in seldom:
        return 0
    return 2 if keyword.arg == "name" else 1


def _input_of(node: ast.AST) -> ast.expr | None:
    """The input of a layer that is made and applied on the spot."""
    match node:
        case ast.Call(ast.Call(), [ast.Name() | ast.Call() as tensor]):
            return tensor
    return None


def _stacked(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call(function, [ast.List(layers), *_]) if "Sequential" in ast.unparse(function):
            return layers
    return []


def applied(body: Body, edits: Collection[Edit]) -> Body | None:
    """None if the draft's last statement needs what they take away, or a model is left empty."""
    before = body
    body = deepcopy(body)
    kinds = {edit.at: edit.kind for edit in edits if edit.kind != "size"}
    sizes = {edit.at for edit in edits if edit.kind == "size"}

    def change(node: ast.AST) -> object:
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value in sizes:
            node.value = _SMALL
        match kinds.get(_number(node)):
            case "delete" | "drop":
                return None
            case "unwrap":
                return node.body  # type: ignore[attr-defined]
            case "bypass":
                return _input_of(node) or node
        return node

    code.replace_nodes(body, change)
    last = body[-1]
    _without_aliases(body)
    code.without_orphans(body, code.bound(*before))
    if not body or body[-1] is not last or re.search(r"Model\((\w+), \1\b", code.text_of(body)):
        return None
    code.without_unused(body, spared=code.bound(*before) - code.used(*before))
    return body


def _without_aliases(body: Body) -> None:
    """What a bypassed layer leaves: `x = x`, or `y = x`."""
    for block in list(code.blocks(body)):
        for statement in list(block):
            match statement:
                case ast.Assign([ast.Name(alias)], ast.Name(name)) if statement is not body[-1]:
                    names = [n for n in code.nodes(*body) if isinstance(n, ast.Name)]
                    stores = Counter(n.id for n in names if isinstance(n.ctx, ast.Store))
                    if alias == name or (stores[alias] == 1 and stores[name] <= 1):
                        block.remove(statement)
                        for node in names:
                            node.id = name if node.id == alias else node.id
