"""The files that kbisect's own output goes to, as with `> log` or `| tee log`.

They change all through a search, so they can be no input of the probe, whatever it names.
"""

import os
from contextlib import suppress
from pathlib import Path

import psutil


def output_files() -> set[str]:
    files = set()
    pending = _written_by(os.getpid(), only_streams=True)
    pipes = set()
    while pending:
        target = pending.pop()
        if target.startswith("/"):
            files.add(target)
        elif target.startswith("pipe:") and target not in pipes:
            pipes.add(target)
            for reader in _readers_of(target):
                pending += _written_by(reader)
    return files


def _written_by(pid: int, only_streams: bool = False) -> list[str]:
    targets = []
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                is_for_writing = link.lstat().st_mode & 0o200
                if is_for_writing and (link.name in ("1", "2") or not only_streams):
                    targets.append(os.readlink(link))
    return targets


def _readers_of(pipe: str) -> list[int]:
    """Those that have it as their standard input."""
    readers = []
    for pid in psutil.pids():
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/0") == pipe:
                readers.append(pid)
    return readers
