"""Makes one flat program of a probe: its cells or its test, and the modules that it imports."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from kbisect.followups.shrink import code
from kbisect.followups.shrink.code import Body
from kbisect.probe.model import Probe


def flattened(probe: Probe, test: str) -> Body:
    """Raises SyntaxError for code that this Python cannot read."""
    modules = _Modules(probe)
    if test and (file := _file_of(test, probe)):
        parts = [path for path in probe.sources if path.name == "conftest.py"]
        texts = [(path.name, probe.sources[path], path.parent) for path in (*parts, file)]
    else:
        texts = [(name, text, probe.folders[0]) for name, text in probe.main.items()]
    body = [statement for name, text, _ in texts for statement in code.parse(text, name)]
    modules.taken |= {
        name
        for statement in body
        if not isinstance(statement, code.IMPORTS)
        for name in code.defined(statement)
    }
    body = modules.inlined(body, texts[-1][2] if texts else probe.folders[0], is_main=not test)
    if test:
        body += _running(test, body)
    elif probe.code.args:
        body[:0] = code.parse(f"import sys\nsys.argv[1:] = {list(probe.code.args)!r}")
    code.replace_nodes(body, _plain)
    code.mend_empty_blocks(body)
    return _with_functions_opened(body)


def _file_of(test: str, probe: Probe) -> Path | None:
    name = Path(test.partition("::")[0]).name
    return next((path for path in probe.sources if path.name == name), None)


def _running(test: str, body: Body) -> Body:
    """A test that needs nothing from pytest is simply called."""
    names = test.split("::")[1:]
    for statement in body:
        match statement:
            case ast.FunctionDef(name, ast.arguments(args=[]), decorator_list=[]) if [
                name
            ] == names:
                return code.parse(f"{name}()")
            case ast.ClassDef(name, [_, *_]) if names[:1] == [name] and "[" not in test:
                return code.parse(f"{name}({names[-1]!r}).debug()")
    selected = "".join(f"::{name}" for name in names)
    run = f"raise SystemExit(pytest.main([__file__ + {selected!r}, '-p', 'no:cacheprovider']))"
    return code.parse(f"import pytest\nif __name__ == '__main__':\n    {run}") if names else []


def _plain(node: ast.AST) -> ast.AST | None:
    """Without docstrings and IPython's magics, and with a seed for each generator."""
    match node:
        case ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
            return None
        case ast.Expr() if "get_ipython" in code.used(node):
            return None
        case ast.Call(ast.Attribute(attr="default_rng"), [], []):
            node.args = [ast.Constant(0)]
        case ast.Constant(str(text)) if text.startswith(f"{Path.home()}/"):
            return code.expression(
                f"os.path.expanduser({text.replace(str(Path.home()), '~', 1)!r})"
            )
    return node


def _with_functions_opened(body: Body) -> Body:
    """A function that the program only calls once, such as `main`, becomes part of it."""
    for function in [statement for statement in body if isinstance(statement, ast.FunctionDef)]:
        uses = [n for n in code.nodes(*body) if getattr(n, "id", "") == function.name]
        calls = [statement for statement in body if ast.unparse(statement) == f"{function.name}()"]
        own = [
            n
            for statement in function.body
            if not isinstance(statement, code.DEFINITIONS)
            for n in ast.walk(statement)
        ]
        leaves = any(isinstance(n, ast.Return | ast.Yield | ast.Global | ast.Nonlocal) for n in own)
        is_simple = not (leaves or function.decorator_list or code.bound(function.args))
        others = {
            name
            for statement in body
            if statement is not function
            for name in code.defined(statement)
        }
        if len(uses) == len(calls) == 1 and is_simple and not code.bound(*function.body) & others:
            at = body.index(calls[0])
            body[at : at + 1] = function.body
            body.remove(function)
    return body


class _Modules:
    """Puts each local module where it is first imported. All share one set of names."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.taken = set[str]()
        self._names: dict[Path, dict[str, str]] = {}  # what each module's names have become

    def inlined(self, body: Body, home: Path, is_main: bool) -> Body:
        aliases: dict[str, Path] = {}
        ahead: Body = []

        def change(node: ast.AST) -> object:
            match node:
                case ast.Import() | ast.ImportFrom():
                    return self._imported(node, home, aliases, ahead)
                case ast.Attribute(value, name, context) if path := aliases.get(ast.unparse(value)):
                    return (
                        ast.Name(self._names[path].get(name, name), context)
                        if name in self._names[path]
                        else node
                    )
                case ast.If(test, inside) if re.fullmatch(
                    "__name__ == .__main__.", ast.unparse(test)
                ):
                    return inside if is_main else None
            return node

        flat: Body = []
        for statement in body:
            code.replace_nodes(own := [statement], change)
            flat += [*ahead, *own]
            ahead.clear()
        return flat

    def _imported(
        self, node: ast.Import | ast.ImportFrom, home: Path, aliases: dict[str, Path], ahead: Body
    ) -> Body:
        roots = self._probe.folders
        base = ""
        rest = []
        renames = []
        if isinstance(node, ast.ImportFrom):
            base = f"{node.module}." if node.module else ""
            roots = [home.joinpath(*[".."] * (node.level - 1))] if node.level else [home, *roots]
        for alias in node.names:
            as_name = alias.asname or alias.name
            path = self._find(base + alias.name, roots, ahead)
            if path:
                aliases[as_name] = path
            elif isinstance(node, ast.ImportFrom) and (path := self._find(base, roots, ahead)):
                now = self._names[path].get(alias.name, as_name)
                if now != as_name:
                    renames += code.parse(f"{as_name} = {now}")
            else:
                rest.append(alias)
        node.names = rest
        return [node, *renames] if rest else renames

    def _find(self, dotted: str, roots: Sequence[Path], ahead: Body) -> Path | None:
        stems = (root.joinpath(*filter(None, dotted.split("."))) for root in roots)
        paths = (p.resolve() for stem in stems for p in (Path(f"{stem}.py"), stem / "__init__.py"))
        path = next((path for path in paths if path in self._probe.sources), None)
        if path and path not in self._names:
            body = code.parse(self._probe.sources[path].lstrip("\ufeff"), path.name)
            names = self._names[path] = {
                n: n for statement in body for n in code.defined(statement)
            }
            own = {
                n
                for statement in body
                if not isinstance(statement, code.IMPORTS)
                for n in code.defined(statement)
            }
            names |= {name: f"{path.stem}_{name}" for name in own & self.taken}
            self.taken |= {names[name] for name in own}
            for node in code.nodes(*body):
                if isinstance(node, ast.Name):
                    node.id = names.get(node.id, node.id)
                elif isinstance(node, code.DEFINITIONS) and node in body:
                    node.name = names[node.name]
            ahead += self.inlined(body, path.parent, is_main=False)
        return path
