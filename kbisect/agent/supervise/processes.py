"""Ends a probe's whole process tree, including children that left its session."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_SET_DEATH_SIGNAL = 1
_SET_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    _prctl(_SET_SUBREAPER, 1)


def detach() -> None:
    """For a new probe: its own session, and no life after the supervisor's."""
    os.setsid()
    _prctl(_SET_DEATH_SIGNAL, signal.SIGKILL)


def _parents() -> dict[int, int]:
    if not os.path.exists("/proc/self/stat"):
        with subprocess.Popen(["ps", "-Ao", "pid=,ppid="], stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].splitlines()]
        return {int(pid): int(parent) for pid, parent in rows if int(pid) != ps.pid}
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            parents[int(name)] = int(stat.read().rpartition(b")")[2].split()[1])
    return parents


def descendants() -> list[int]:
    parents = _parents()
    found = [os.getpid()]
    for ancestor in found:
        found += [pid for pid, parent in parents.items() if parent == ancestor]
    return found[1:]


def kill(group: int) -> None:
    for pid in (*descendants(), -group):
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def clear_away(group: int) -> None:
    """Kills and reaps until nothing is left, since a dying process may have just forked."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        kill(group)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.01)
