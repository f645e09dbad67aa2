"""Which names a cell reads, binds and changes."""

import ast
import re
from symtable import symtable
from textwrap import indent

ANY = "*"  # bound by a star import or by %run
_LOOKING = re.compile(
    r"print|display|len|type|repr|str|summary|head|tail|info|describe|sample|count_params"
    r"|value_counts|plot\w*|imshow|show|hist|scatter|predict|evaluate|save\w*"
)
# A call of one of these that stands alone, such as a seed, changes the whole process.
_SETTING = re.compile(
    r"(keras|tf_keras|tensorflow|jax|torch|numpy|random|warnings|sys|os\.environ)\b"
)


class Names(ast.NodeVisitor):
    """Visits a cell in the order in which it runs."""

    def __init__(self, tree: ast.Module, imported: dict[str, str]) -> None:
        """`imported` maps the names that imports have bound so far to their dotted paths."""
        self.reads: set[str] = set()  # before it binds them
        self.late: set[str] = set()  # by its functions, whenever those are called
        self.binds: set[str] = set()
        self.changes: set[str] = set()
        self.is_setting = False
        self._imported = imported
        self.visit(tree)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.binds.add(node.id)
        elif isinstance(node.ctx, ast.Load):
            self._read({node.id})

    def _read(self, names: set[str]) -> None:
        self.reads |= names - self.binds

    def _value_first(self, node: ast.AST) -> None:
        first = getattr(node, "value", None) or getattr(node, "iter", None)
        for child in sorted(ast.iter_child_nodes(node), key=lambda child: child is not first):
            self.visit(child)

    visit_Assign = visit_AnnAssign = visit_NamedExpr = visit_For = _value_first

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._read({_root(node.target)})
        self.generic_visit(node)

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        base = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            name = alias.asname or alias.name.partition(".")[0]
            self._imported[name] = base + (alias.name if alias.asname else name)
            self.binds.add(name)

    visit_ImportFrom = visit_Import

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        for each in (*node.decorator_list, *getattr(node, "bases", ())):
            self.visit(each)
        self.late |= _outer_names(node)
        self.binds.add(node.name)

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _definition

    def _scope(self, node: ast.AST) -> None:
        self._read(_outer_names(node))

    visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _scope

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._change(node)
        self.generic_visit(node)

    visit_Subscript = visit_Attribute

    def visit_Expr(self, node: ast.Expr) -> None:
        if isinstance(call := node.value, ast.Call) and not _only_looks(call):
            self._change(call.func)
            passed = (*call.args, *(keyword.value for keyword in call.keywords))
            self.changes |= {item.id for item in passed if isinstance(item, ast.Name)}
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        if _root(node) == "get_ipython":  # a magic's text may use any name
            text = " ".join(map(ast.unparse, node.args)).replace("\\n", " ")
            self._read(set(re.findall(r"[^\W\d]\w*", text)))
            self.binds |= {ANY} if ast.unparse(node).startswith(RUN) else set()
        elif re.match("fit|adapt", method):  # whose result is often kept
            self.changes.add(_root(node))
        self.generic_visit(node)

    def _change(self, node: ast.expr) -> None:
        root = _root(node)
        if root in self._imported:
            path = self._imported[root] + ast.unparse(node).removeprefix(root)
            self.is_setting |= bool(_SETTING.match(path))
        elif not isinstance(node, ast.Name):
            self.changes.add(root)


RUN = "get_ipython().run_line_magic('run'"


def _only_looks(call: ast.Call) -> bool:
    return bool(_LOOKING.fullmatch(ast.unparse(call.func).rpartition(".")[2]))


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _outer_names(scope: ast.AST) -> set[str]:
    """The names that a function, a class or a comprehension takes from around it."""
    # Inside a function of its own, exactly those names are global.
    source = f"async def outer():\n{indent(ast.unparse(scope), ' ')}"
    try:
        tables = [symtable(source, "<cell>", "exec")]
    except SyntaxError:  # the cell itself will say what is wrong
        return set()
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables[1:] for symbol in table.get_symbols())
    return {symbol.get_name() for symbol in symbols if symbol.is_global()}
