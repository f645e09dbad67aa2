"""Takes the code cells out of a notebook, without the lines that would replace Keras."""

import json
import re
import shlex
from contextlib import suppress
from typing import Any

from kbisect.model.errors import BadInput

Cells = list[tuple[int, str]]

_INSTALL = re.compile(
    r"""(?P<lead>[ \t]*) (?P<tool> [!%]? [ ]* (?:\S*(?:python[\d.]*|executable\})[ ]+-m[ ]+|uv[ ]+)?
        (?:pip[\d.]*|conda|mamba) (?:[ ]+-\S+)* [ ]+ (?:un)?install ) \b (?P<rest>.*)""",
    re.VERBOSE,
)
_PROTECTED = re.compile(
    r"(?i)((tf[-_])?keras|tensorflow(-cpu|-gpu)?|tf|jax(lib)?|torch|kbisect)([-_]nightly)?"
    r"(\W*$|[\[=<>~!@ ]|-\d)|.*/(tf-)?keras(\.git)?([@/#].*)?$|.*kbisect"
)
RUNS_ITS_BODY = re.compile(r"(?m)\A\s*%%(time|timeit|capture|prun)\b.*\n|(?<![^\n])([ \t]*)%time +")
_OURS = re.compile(r"[ \t]*(%(re)?load_ext +kbisect|! *kbisect )")


def code_cells(text: str, shown: str) -> tuple[Cells, list[str], dict[str, str]]:
    """The cells, numbered among the code cells, a notice for each thing left out, and the
    `In [n]` that the user sees in place of a cell's name in a run."""
    names = {}
    cells: Cells = []
    notices: list[str] = []
    for number, cell in enumerate(_code_cells(text, shown), 1):
        source = cell["source"]
        if cell["count"]:
            names[f"<cell {number}>"] = f"In [{cell['count']}]"
        if source.lstrip().startswith("%%kbisect"):
            continue
        source = re.sub(r"\r\n?", "\n", source)
        shell = bool(re.match(r"\s*%%(bash|sh|script)", source))
        lines = []
        for line in re.findall(r"(?:.*\\\n)*.*\n?", source):
            kept = _without_installs(line.replace("\\\n", " ").rstrip("\n"), shell)
            if kept is not None and not _OURS.match(line):
                name = names.get(f"<cell {number}>", f"Cell {number}")
                notices.append(f"{name}: left out {kept[1]} in `{line.strip()}`.")
            lines.append(line if kept is None else kept[0] + "\n" * line.count("\n"))
        cells.append((number, "".join(lines)))
    if not any(source.strip() for _, source in cells):
        raise BadInput(f"{shown} has no code to run.\nName the notebook that shows the bug.")
    return cells, notices, names


def as_python(cell: str) -> str:
    """What IPython makes of a cell, with the body of a magic such as %%time as code too."""
    from IPython.core.inputtransformer2 import TransformerManager  # takes a third of a second

    return str(TransformerManager().transform_cell(RUNS_ITS_BODY.sub(r"\2", cell)))


def as_notebook(cells: Cells, counted: bool = False) -> str:
    """A notebook with only this code. If `counted`, the numbers are those of the kernel."""
    code: dict[str, Any] = {
        "cell_type": "code",
        "metadata": {},
        "outputs": (),
    }
    listed = [
        {**code, "source": source, "execution_count": number if counted else None}
        for number, source in cells
    ]
    notebook = {"cells": listed, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def _code_cells(text: str, shown: str) -> list[dict[str, Any]]:
    import nbformat  # takes a fifth of a second

    try:
        cells = nbformat.convert(nbformat.reader.reads(text), 4).cells
        return [
            {"source": "".join(cell.get("source") or ""), "count": cell.get("execution_count")}
            for cell in cells
            if cell.cell_type == "code"
        ]
    except Exception as error:  # nbformat has no one kind of error for a damaged file
        raise BadInput(
            f"{shown} is not a Jupyter notebook: {str(error)[:200]}\n"
            "Download it again as .ipynb, or save its code as a .py file."
        ) from None


def _without_installs(line: str, shell: bool) -> tuple[str, str] | None:
    """The line without Keras and the backends, and what was dropped. None leaves it as it is."""
    nothing = line[: len(line) - len(line.lstrip())] + (":" if shell else "pass")
    if _OURS.match(line):
        return nothing, ""
    install = _INSTALL.fullmatch(line)
    if not install:
        return None
    if "uninstall" in install["tool"] or re.search("conda|mamba", install["tool"]):
        return nothing, "the change to your environment"
    words = install["rest"].split()
    with suppress(ValueError):
        words = shlex.split(install["rest"], comments=True)
    dropped = [word for word in words if _PROTECTED.match(word)]
    if not dropped:
        return None
    rest = [word for word in words if word not in dropped]
    simple = all(re.match(r"-[qU]+$|--(quiet|upgrade|pre|no-)|\w[^/]*$", word) for word in rest)
    if simple and any(not word.startswith("-") for word in rest):
        return f"{install['lead']}{install['tool']} {shlex.join(rest)}", ", ".join(dropped)
    return nothing, "the install"
