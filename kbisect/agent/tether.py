"""Runs a tool (pip, git, a build) that ends with kbisect, however kbisect ends."""

from __future__ import annotations

import subprocess
import tempfile
from contextlib import suppress
from typing import Any, Callable

# A background shell waits for our end of stdin to close, then kills the tool's process group.
_TETHER = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'


def run(
    argv: list[str], cancelled: Callable[[], bool] = lambda: False, **options: Any
) -> tuple[int, str]:
    """The exit status, and the last megabyte of stdout and stderr together."""
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *argv],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        ) as tool:
            while tool.poll() is None and not cancelled():
                with suppress(subprocess.TimeoutExpired):
                    tool.wait(0.02)
        output.seek(max(0, output.seek(0, 2) - 1_000_000))
        return tool.returncode, output.read().decode(errors="replace")
