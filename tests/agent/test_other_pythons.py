import ast
import sys

import pytest

from tests.notebooks import saved
from tests.toys import BUG, CHECKS, breaks_at
from tests.user import ROOT, python_of

slow = pytest.mark.slow


def test_the_agent_is_python_3_8_and_imports_only_the_standard_library():
    imported = set()
    for path in (ROOT / "kbisect/agent").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"IPython", "pytest"}  # for their own probes


@slow
@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14"])
def test_a_search_and_what_follows_it_run_on(user, history, version):
    user.own_python(python_of(version))
    history.commit("Never called", {"keras/unused.py": "def idle():\n    pass\n"})
    history.commit("Guilty", BUG, tag="v3.1.0")
    user.write("rows.txt", "3\n1\n4\n")
    probe = "with open('rows.txt') as file:\n    rows = [int(line) for line in file]\n"
    probe += "import keras\nassert keras.works() and rows, 'it is broken'\n"

    done = user.finds(2, probe, "--shrink", "--workaround")

    assert "1 changes code that your script ran" in done.err
    assert f"{version}." in done.report
    assert done.result["reproducer"]["standalone"]
    assert done.result["workaround"]["method"] == "revert"


NEWER_SYNTAX = 'sizes = {"batch": 8}\nprint(f"{sizes["batch"]}")\ntype Size = int\n'


@slow
def test_only_the_probes_python_judges_a_notebooks_syntax(user):
    user.own_python(python_of("3.12"))
    user.finds(7, saved(NEWER_SYNTAX, breaks_at(7)), name="train.ipynb")
    refused = user.search(saved("x = 1", "def ("), name="train.ipynb", status=2)
    assert "syntax error in cell 2, line 1" in refused.err


@slow
def test_tests_in_newer_syntax_run_as_tests(user):
    user.own_python(python_of("3.12"))
    tests = NEWER_SYNTAX + "import keras\ndef test_n[T]():\n    assert keras.N < 7\n"
    assert "1 test broke" in user.finds(7, tests, name="test_a.py").out


@slow
def test_a_script_is_refused_by_a_python_that_is_too_old_for_it(user):
    user.own_python(python_of("3.8"))
    assert "syntax error, line 2" in user.search(NEWER_SYNTAX + CHECKS, status=2).err
