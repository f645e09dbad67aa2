"""Refuses a probe with a syntax error. Only the probe's own Python can judge that."""

import re
import shlex
from pathlib import Path

from kbisect.agent import tether
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput
from kbisect.probe import sources
from kbisect.probe.model import Probe

_CHECK = """\
import ast, sys
flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if sys.argv[2] == "cell" else 0
try:
    compile(open(sys.argv[1], "rb").read(), "probe", "exec", flags)
except (SyntaxError, ValueError) as error:
    sys.exit(f"line {getattr(error, 'lineno', 1)}: {error.args[0]}")
"""


def check_syntax(probe: Probe, python: Interpreter, scratch: Path) -> None:
    """What our own Python can parse is not worth starting another for."""
    if "ipython" in probe.needs:
        _check_cells(probe, python, scratch)
    elif not (probe.shell or probe.needs or sources.parse(probe.text).body):
        _check_script(probe, python, scratch)


def _check_script(probe: Probe, python: Interpreter, scratch: Path) -> None:
    error = _error_in(list(probe.files.values())[-1], "script", python, scratch)
    if not error:
        return
    remedy = f"Fix it until `python {shlex.quote(probe.name)}` starts."
    if re.search(r"(?m)^\s*[!%]", probe.text):
        remedy = f"Lines with ! or % work in a notebook: give the .ipynb file. {remedy}"
    raise BadInput(f"{probe.name} has a syntax error, {error}\n{remedy}")


def _check_cells(probe: Probe, python: Interpreter, scratch: Path) -> None:
    for name, code in probe.main.items():
        is_bare_magic = re.match(r"\s*(pip|cd|ls|pwd)\b", code)  # IPython takes these without a %
        if is_bare_magic or not code.strip() or sources.parse(code).body:
            continue
        error = _error_in(sources.slim(code).encode(errors="replace"), "cell", python, scratch)
        if error:
            raise BadInput(
                f"{probe.name} has a syntax error in {name.strip('<>')}, {error}\n"
                "Fix that cell, and check that the notebook runs from top to bottom."
            )


def _error_in(code: bytes, kind: str, python: Interpreter, scratch: Path) -> str:
    file = scratch / "syntax"
    file.write_bytes(code)
    status, said = tether.run([python.executable, "-W", "ignore", "-Sc", _CHECK, str(file), kind])
    return said.strip() if status else ""
