"""Finds the user's own layers and losses in their folder, and writes code that supplies them."""

import ast
import keyword
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kbisect.model.errors import BadInput
from kbisect.probe import sources
from kbisect.probe.model_config import Needed

_UNKNOWN_MODULE = "my_module"
_MOST_FILES = 2000
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


@dataclass(frozen=True)
class Definition:
    """Where the user's code defines what a model needs."""

    needed: Needed
    path: Path
    module: str  # empty if importing the file would do more than define things
    is_registered: bool


def find(needed: Sequence[Needed], folder: Path) -> list[Definition]:
    """Leaves out what is not there."""
    texts = {}
    for path in islice(_python_files(folder), _MOST_FILES if needed else 0):
        with suppress(BadInput, OSError):
            texts[path] = sources.read_text(path, path.name)
    return list(filter(None, (_definition(need, texts, folder) for need in needed)))


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        is_code = (n for n in folders if n.isidentifier() and not _is_environment(Path(parent, n)))
        folders[:] = sorted(is_code)
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".py"))


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _definition(needed: Needed, texts: dict[Path, str], folder: Path) -> Definition | None:
    pattern = re.compile(rf"(?m)^(?:class|def) {re.escape(needed.identifier)}\b")
    paths = [path for path, text in texts.items() if pattern.search(text)]
    if needed.module not in ("", "builtins", "__main__"):  # Keras would import that module
        paths = [
            path for path in paths if f".{_dotted(path, folder)}".endswith(f".{needed.module}")
        ]
    for path in paths:
        body = sources.parse_leniently(texts[path]).body
        for node in body:
            if isinstance(node, _DEFINITIONS) and node.name == needed.identifier:
                decorators = " ".join(map(ast.unparse, node.decorator_list))
                module = _dotted(path, folder)
                can_import = all(map(_only_defines, body)) and _is_importable(module)
                is_registered = "register_keras_serializable" in decorators
                return Definition(needed, path, module if can_import else "", is_registered)
    return None


def _dotted(path: Path, folder: Path) -> str:
    return ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")


def _is_importable(module: str) -> bool:
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split("."))


def _only_defines(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test):
            return "__name__" in ast.unparse(test)
        case ast.Assign() | ast.AnnAssign() | ast.Expr():
            return not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return isinstance(statement, _DEFINITIONS + _IMPORTS)


def supplying(definitions: Sequence[Definition]) -> tuple[str, str]:
    """The statements that bring them in, and the argument for `load_model`.

    Registered objects are left for Keras to look up, since that may be what broke.
    """
    statements = {}
    objects = []
    for definition in definitions:
        statements[definition.path] = (
            f"import {definition.module}" if definition.module else _without_work(definition.path)
        )
        if not definition.is_registered:
            name = ".".join(filter(None, [definition.module, definition.needed.identifier]))
            objects.append(f"{definition.needed.name!r}: {name}")
    argument = f", custom_objects={{{', '.join(objects)}}}" if objects else ""
    return "".join(f"{text}\n" for text in statements.values()), argument


def _without_work(path: Path) -> str:
    """The definitions of a script that would train if it were imported."""
    body = sources.parse(sources.read_text(path, path.name)).body
    defining = [node for node in body if _only_defines(node) and not isinstance(node, ast.If)]
    assigned = (
        node for node in defining if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr)
    )
    left_out = {name for node in body if node not in defining for name in _names(node, ast.Store)}
    for node in list(assigned):
        if _names(node, ast.Load) & left_out:
            left_out |= _names(node, ast.Store)
            defining.remove(node)
    return f"\n# From {path.name}\n{ast.unparse(ast.Module(defining, []))}\n"


def _names(node: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def script_for(model: str, needed: Sequence[Needed]) -> str:
    """For objects that are not in the working folder."""
    objects = ", ".join(f"{need.name!r}: {_UNKNOWN_MODULE}.{need.identifier}" for need in needed)
    return (
        "Run kbisect in the folder that defines that. Or save this as load.py, with your own "
        f"module for {_UNKNOWN_MODULE}, and give kbisect that:\n"
        f"  import keras, numpy, {_UNKNOWN_MODULE}\n"
        f"  model = keras.models.load_model({model!r}, custom_objects={{{objects}}})\n"
        "  print(model.predict(numpy.ones([size or 2 for size in model.input_shape]), verbose=0))"
    )
