"""Recognises files of tests, which run under pytest and not as scripts."""

import ast
import os
import re
from contextlib import suppress
from pathlib import Path

from kbisect.model.errors import BadInput
from kbisect.probe import sources

MOST_FILES = 2000
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


def holds_tests(path: Path) -> bool:
    """A script may be called test_bug.py, or define a `test_step`, and still be a script."""
    if path.suffix != ".py" or not path.is_file():
        return False
    with suppress(BadInput):
        tree = sources.parse_leniently(sources.read_text(path, path.name))
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        has_tests = any(
            _is_test(node) and getattr(node, "name", "") not in used for node in tree.body
        )
        # Imports, definitions and constants alone do nothing when they are run.
        idle = not any(
            isinstance(node, ast.If | ast.For | ast.With | ast.Try | ast.While | ast.Assert)
            or (isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant))
            for node in tree.body
        )
        return has_tests and (idle or bool(_TEST_FILE.fullmatch(path.name)))
    return False


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        bases = " ".join(map(ast.unparse, node.bases))
        return ("Test" in bases or node.name.startswith("Test")) and any(map(_is_test, node.body))
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")


def files(path: Path, typed: str, top: Path) -> list[Path]:
    """The tests at this path, and the conftest.py files from `top` down to them."""
    found = [] if path.is_dir() else [path]
    for parent, folders, names in os.walk(path):
        tooling = (n for n in folders if n[0] == "." or Path(parent, n, "pyvenv.cfg").exists())
        folders[:] = sorted(set(folders) - {*tooling, "kbisect-out"})
        found += [Path(parent, name) for name in sorted(names) if _TEST_FILE.fullmatch(name)]
        if len(found) > MOST_FILES:
            raise BadInput(
                f"{typed} holds more than {MOST_FILES:,} files of tests.\n"
                "Name the folder or the file whose tests broke."
            )
    if not found:
        raise BadInput(
            f"{typed} is a folder, and holds no tests: their files are called test_*.py.\n"
            "Name your script, your notebook or a folder of tests."
        )
    above = {parent for file in found for parent in file.parents if parent.is_relative_to(top)}
    return found + sorted(filter(Path.is_file, (parent / "conftest.py" for parent in above)))
