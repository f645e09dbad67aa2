"""`%%kbisect`: the cell is the probe, and the line holds the options of `kbisect run`."""

import os
import re
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click

from kbisect.api import Result, perform
from kbisect.cli import options as cli_options
from kbisect.cli.run_commands import run
from kbisect.magic.cells import Cell, Past
from kbisect.model.errors import BadInput, Interrupted, machine_errors
from kbisect.model.privacy import scrub
from kbisect.model.target import digest
from kbisect.probe.notebooks import as_notebook
from kbisect.store import folder, results


def load_ipython_extension(shell: Any) -> None:
    past = Past(shell)

    @import_module("IPython.core.magic").no_var_expand  # type: ignore[untyped-decorator]
    def kbisect(line: str, cell: str) -> Result | None:
        """Finds the Keras commit that broke this cell, as in: %%kbisect --good 3.6 --bad 3.7

        It takes the options of `kbisect run`. Each run replays the earlier cells that it needs.
        """
        number = len(shell.history_manager.input_hist_raw) - 1
        return _search(line, Cell(number, cell), past.needed_by(cell))

    shell.register_magic_function(kbisect, "cell")


def _search(line: str, cell: Cell, earlier: list[Cell]) -> Result | None:
    cells = [(other.number, other.source) for other in (*earlier, cell)]
    code = [source for _, source in cells]
    # Named by content, so that two cells never share a journal.
    probe = f"{folder.CELL_PREFIX}{digest(*map(str.strip, code))[:6]}.ipynb"
    try:
        context = run.make_context("%%kbisect", [probe, *shlex.split(line)])
    except click.exceptions.Exit:  # --help
        return None
    except (click.UsageError, ValueError) as error:
        said = error.format_message() if isinstance(error, click.UsageError) else str(error)
        raise BadInput(f"{said}\n`%%kbisect --help` lists the options.") from None
    as_json = context.params.pop("json")
    options = replace(cli_options.parsed(context), caller=sys.executable)
    with machine_errors():
        results.write(Path(probe), as_notebook(cells, counted=True))
    if earlier:
        print("Each run first replays these cells:", *map(_listed, earlier), sep="\n  ")
    try:
        with patch.dict(os.environ, _colab_secrets("\n".join(code))):
            result = perform(options)
    except KeyboardInterrupt:
        raise Interrupted from None
    if as_json:
        print(results.as_json(result), end="")
        return None
    return result


def _listed(cell: Cell) -> str:
    first = re.search(r"(?m)^(?!pass$|#)\S.*", cell.source)
    return f"In [{cell.number}] {scrub(first[0][:300] if first else '')[:80]}"


def _colab_secrets(code: str) -> dict[str, str]:
    """Only the kernel can read them, so the runs get them as variables."""
    secrets = {}
    for name in re.findall(r"""userdata\.get\(\s*["'](\w+)["']""", code):
        with suppress(Exception):  # each run then says which one is missing
            secrets[name] = import_module("google.colab.userdata").get(name)
    return secrets
