"""Finds secrets in Python source by its structure, however it is laid out."""

import ast
import re
from collections.abc import Iterator

from kbisect.model.secrets import is_secret, names_a_secret

_SIGNING_IN = re.compile(r"(?i)log_?in$|auth(enticate)?$|^set_\w*(token|key|password)$")


def in_code(tree: ast.AST, source: str) -> set[str]:
    """The literals that are bound or passed to a secret-looking name, also through a variable."""
    nodes = [node for node in ast.walk(tree) if not isinstance(node, ast.Constant)]
    pairs = [pair for node in nodes for pair in _pairs(node)]
    variables = {name: value for name, value in pairs if isinstance(value, ast.Constant)}
    return {
        piece
        for name, value in pairs
        if names_a_secret(name)
        for literal in _literals(value, variables, source)
        if is_secret(name, literal)
        for piece in literal.splitlines()
        if len(piece) >= 4
    }


def in_unparsed(source: str) -> set[str]:
    """In code that cannot be parsed, any quoted mix of letters and digits may be a secret."""
    return set(re.findall(r"""["']((?=[^"'\s]*\d)(?=[^"'\s]*[A-Za-z])[^"'\s]{8,})["']""", source))


def _pairs(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    pairs: list[tuple[ast.expr | str | None, ast.expr | None]] = []
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) | ast.Dict(targets, values):
            pairs += zip(targets, values, strict=False)
        case ast.Assign(targets, value):
            pairs += [(target, value) for target in targets]
        case ast.AnnAssign(target, _, given) | ast.NamedExpr(target, given):
            pairs.append((target, given))
        case ast.keyword(name, value):
            pairs.append((name, value))
        case ast.Tuple([first, value]) | ast.Compare(first, [ast.Eq()], [value]):
            pairs.append((first, value))
        case ast.arguments():
            pairs += zip([a.arg for a in node.args[::-1]], node.defaults[::-1], strict=False)
            pairs += zip([a.arg for a in node.kwonlyargs], node.kw_defaults, strict=True)
        case ast.Call(function, [*_, last] as arguments, keywords):
            defaults = [keyword.value for keyword in keywords if keyword.arg == "default"]
            if isinstance(arguments[0], ast.Constant):  # as in os.getenv("NAME", "default")
                pairs += [(arguments[0], value) for value in (*arguments[1:2], *defaults)]
            if _SIGNING_IN.search(_name(function)):
                pairs.append(("password", last))
    yield from ((_name(name), value) for name, value in pairs if name and value)


def _name(node: ast.expr | str) -> str:
    match node:
        case str(name) | ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            return name[:100]
        case ast.Subscript(slice=key):
            return _name(key)
    return ""


def _literals(node: ast.expr, variables: dict[str, ast.Constant], source: str) -> Iterator[str]:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(str(text)):
            yield text
            if text not in source:  # it is written in pieces, or with escapes
                yield from re.findall(
                    r"""["']([^"'\s]+)["']""", ast.get_source_segment(source, node) or ""
                )
        case ast.Constant(bytes(data)):
            yield data.decode(errors="replace")
        case ast.Name(name) if name in variables:
            parts = [variables[name]]
        case ast.Tuple(parts) | ast.List(parts) | ast.BoolOp(values=parts) | ast.JoinedStr(parts):
            pass
        case ast.BinOp(one, _, other) | ast.IfExp(_, one, other):
            parts = [one, other]
        case ast.Call(ast.Attribute(ast.Constant() as receiver)) | ast.FormattedValue(receiver):
            parts = [receiver]
        case ast.Call(ast.Attribute(attr="get" | "getenv"), [_, default]):
            parts = [default]
    for part in parts:
        yield from _literals(part, variables, source)
