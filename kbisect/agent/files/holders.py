"""Finds the programs outside a run that hold a file open for writing."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..supervise import processes
from .trees import Inode, inode_of


class Holder(NamedTuple):
    """An open file. While it compares equal to itself, nothing was written through it."""

    inode: Inode
    descriptor: str
    progress: str


def holders() -> set[Holder]:
    """Those that /proc shows, which leaves out other containers and other users."""
    ours = {str(pid) for pid in (os.getpid(), *processes.descendants())}
    found: set[Holder] = set()
    for pid in os.listdir("/proc"):
        if pid.isdigit() and pid not in ours:
            with suppress(OSError):
                found.update(_held_by(f"/proc/{pid}"))
    return found


def _held_by(process: str) -> Iterator[Holder]:
    for number in os.listdir(f"{process}/fd"):
        descriptor = f"{process}/fd/{number}"
        with suppress(OSError):
            access = os.lstat(descriptor).st_mode
            if not access & stat.S_IWUSR:
                continue
            facts = os.stat(descriptor)
            if stat.S_ISREG(facts.st_mode):
                progress = _progress(process, number, facts, bool(access & stat.S_IRUSR))
                yield Holder(inode_of(facts), descriptor, progress)


def _progress(process: str, number: str, facts: os.stat_result, also_reads: bool) -> str:
    if not also_reads:  # a log, whose position moves with each write
        return Path(process, "fdinfo", number).read_text().partition("\n")[0]
    with suppress(OSError):
        if f" {facts.st_ino} ".encode() not in Path(process, "maps").read_bytes():
            counts = Path(process, "io").read_text().split()
            return counts[counts.index("syscw:") + 1]
    # Nothing counts the writes to a mapped file, so it never seems idle.
    return os.urandom(8).hex()
