"""Lays out a Keras 2 or tf-keras checkout as its wheel would, without bazel or its script.

A checkout lacks the compiled protocol buffers, which come from a release, and the public API
modules, which are written from the `keras_export` marks in the source.
"""

import ast
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from kbisect.model.errors import BuildFailed
from kbisect.projects.keras.layout import NEVER_SHIPS

Export = tuple[str, str, str]  # the public name, the defining module, the name there


def is_keras2(source: Path, module: str) -> bool:
    return (source / module / "protobuf" / "saved_metadata.proto").exists()


def build(source: Path, site: Path, module: str, release: Callable[[str], Path]) -> None:
    """`release` gives the unpacked wheel of the newest release that is not after a version."""
    marked = re.search(r"""__version__ = ["'](.+?)["']""", _read(source / module / "__init__.py"))
    if not marked:
        raise BuildFailed(f"{module}/__init__.py has no __version__")
    # Since the script exists, wheels keep the code under src/ and the API at the top.
    nested = (source / "pip_build.py").exists()
    code = f"{module}.src" if nested else module
    current: list[Export] = []
    legacy: list[Export] = []
    for path in sorted((source / module).rglob("*.py")):
        relative = path.relative_to(source / module)
        if NEVER_SHIPS.match(f"{module}/{relative}") or relative.parts[0] in ("api", "protobuf"):
            continue
        text = _nest_imports(_read(path), module) if nested else _read(path)
        _write(site.joinpath(*code.split("."), relative), text)
        name = ".".join([code, *relative.with_suffix("").parts]).removesuffix(".__init__")
        for symbol, names, old_names in _exports(text):
            current += [(public, name, symbol) for public in names]
            legacy += [(public, name, symbol) for public in old_names]

    shutil.copytree(release(marked[1]) / module / "protobuf", site / module / "protobuf")
    roots = {f"{module}.api._v2.keras": current, f"{module}.api._v1.keras": legacy}
    for root, exports in (roots | {module: current} if nested else roots).items():
        _write_api(site, root, [*exports, ("keras.__version__", code, "__version__")])
    for folder in ("api", "api/_v1", "api/_v2"):
        _write(site / module / folder / "__init__.py", "")
    _write(
        site / f"{module}-{marked[1]}.dist-info" / "METADATA",
        f"Metadata-Version: 2.1\nName: {module}\nVersion: {marked[1]}\n",
    )


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _nest_imports(text: str, module: str) -> str:
    text = re.sub(rf"(?m)^([ ]*)import {module}$", rf"\1import {module}.src as {module}", text)
    return re.sub(
        rf"""(?m)(^[ ]*(?:from|import) |globals\(\),\s+"){module}(?=[. ])(?!\.(protobuf|src)\b)""",
        rf"\1{module}.src",
        text,
    )


def _exports(text: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each marked symbol, with its names in the current API and in the TensorFlow 1 API."""
    try:
        statements = ast.parse(text).body if "keras_export(" in text else []
    except SyntaxError as error:
        raise BuildFailed(f"SyntaxError: {error}") from None
    for statement in statements:
        match statement:
            case ast.ClassDef() | ast.FunctionDef():
                symbol = statement.name
                marks = statement.decorator_list
            case ast.Expr(ast.Call(func=mark, args=[ast.Name(symbol)])):
                marks = [mark]
            case _:
                continue
        for mark in marks:
            if isinstance(mark, ast.Call) and ast.unparse(mark.func).endswith("keras_export"):
                names = [ast.literal_eval(argument) for argument in mark.args]
                old = [ast.literal_eval(word.value) for word in mark.keywords if word.arg == "v1"]
                yield symbol, names, old[0] if old else names


def _write_api(site: Path, root: str, exports: list[Export]) -> None:
    lines: dict[str, set[str]] = defaultdict(set)
    for public, module, symbol in exports:
        *packages, name = public.split(".")[1:]
        lines[".".join([root, *packages])].add(f"from {module} import {symbol} as {name}\n")
        for depth, package in enumerate(packages):
            parent = ".".join([root, *packages[:depth]])
            lines[parent].add(f"from {parent} import {package}\n")
    for package, imports in lines.items():
        _write(site.joinpath(*package.split("."), "__init__.py"), "".join(sorted(imports)))
