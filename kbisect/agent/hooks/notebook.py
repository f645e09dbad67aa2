"""Runs a notebook's cells in order, through IPython, and fails as a script would."""

from __future__ import annotations

import ast
import asyncio
import inspect
import linecache
import os
import subprocess
import sys
import tempfile
from typing import Any

from ..wire import channel
from . import errors


def _shell_cell(line: str, cell: str) -> None:
    subprocess.run(["bash", "-c", cell], check="--ignore-errors" not in line)


def run(cells: list[tuple[int, str]]) -> None:
    os.environ["IPYTHONDIR"] = tempfile.mkdtemp(dir=os.path.dirname(os.environ["KBISECT_JOB"]))
    sys.path[0] = ""
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.process import system

    class Shell(InteractiveShell):  # type: ignore[misc]
        """IPython without a screen."""

        def enable_matplotlib(self, gui: Any = None) -> tuple[None, str]:
            return None, "agg"

        def enable_gui(self, gui: Any = None) -> None:
            """There is no window to keep alive."""

        def showtraceback(self, *args: Any, **kwargs: Any) -> None:
            """A magic such as %%time shows an error and goes on. A probe must fail."""
            raise

        def run_cell(self, *args: Any, **kwargs: Any) -> Any:
            """%%capture runs its body through this, and would hide its error."""
            result = super().run_cell(*args, **kwargs)
            result.raise_error()
            return result

        def system(self, command: str) -> None:
            """As in Jupyter, a shell line that fails does not end the notebook."""
            status = self.user_ns["_exit_code"] = system(self.var_expand(command, depth=1))
            if status:
                caller = sys._getframe(1)
                where = errors.place(caller.f_code.co_filename, caller.f_lineno, "<module>")
                message = f"`{command.strip()}` ends with exit status {status}"
                channel.send(
                    "error", error={"type": "ShellError", "message": message, "frames": [where]}
                )

        def init_virtualenv(self) -> None:
            """It would put another environment's packages on the path."""

    shell = Shell.instance()
    # Colab's own two. The first has done nothing since TensorFlow 1 went.
    shell.register_magic_function(lambda line: None, "line", "tensorflow_version")
    shell.register_magic_function(_shell_cell, "cell", "shell")
    for number, source in cells:
        name = f"<cell {number}>"
        code = shell.transform_cell(source)
        # IPython drops leading blank lines, which would shift the line numbers.
        code = "\n" * source[: len(source) - len(source.lstrip())].count("\n") + code
        # Tracebacks and autograph find the source here.
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        compiled = compile(code, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        with shell.builtin_trap:
            pending = eval(compiled, shell.user_ns)
            if compiled.co_flags & inspect.CO_COROUTINE:
                asyncio.run(pending)
