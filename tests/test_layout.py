"""What the design says of the layout, beyond the order of imports."""

import ast
import re

import pytest

from tests.user import ROOT

PACKAGE = ROOT / "kbisect"
MACHINERY = ("search", "history", "builds", "store", "runner", "session", "core")


def code_of(path):
    """Without its comments and docstrings."""
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


@pytest.mark.parametrize("part", MACHINERY)
def test_the_machinery_knows_keras_only_through_projects(part):
    files = list((PACKAGE / part).rglob("*.py"))
    without_links = {path.name: re.sub(r"https://\S+", "", code_of(path)) for path in files}
    assert files
    assert [name for name, code in without_links.items() if "keras" in code.lower()] == []
