"""Where kbisect's words go, and whether anybody is there to answer."""

import os
import sys
from contextlib import suppress
from typing import Any, TextIO

from rich.console import Console

# Under `!command` all three streams are a pty, yet nobody can type and nothing is redrawn.
_NOTEBOOK_MARKS = ("JPY_PARENT_PID", "KAGGLE_KERNEL_RUN_TYPE", "COLAB_RELEASE_TAG")


def kernel() -> Any:
    """The Jupyter kernel that this very process is, if it is one."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)


def under_notebook() -> bool:
    inline_plots = "backend_inline" in os.environ.get("MPLBACKEND", "")
    return inline_plots or any(os.environ.get(mark) for mark in _NOTEBOOK_MARKS)


def is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty() and not under_notebook())


def write(stream: TextIO | None, text: str) -> None:
    """A reader that has gone away must not end a search."""
    if stream is None:
        return
    try:
        stream.write(text)
        stream.flush()
    except (OSError, ValueError):
        with suppress(OSError, ValueError):  # or Python would complain again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def console(stream: TextIO) -> Console:
    return Console(
        file=stream,
        force_terminal=is_terminal(stream),
        force_jupyter=False,
        width=None if stream and stream.isatty() else 120,
        markup=False,
        emoji=False,
        highlight=False,
    )
