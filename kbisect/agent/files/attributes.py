"""Reads and puts back a file's mode, owner, times and extended attributes."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import Any

from . import trees


def read(path: str, facts: os.stat_result) -> dict[str, Any]:
    extended = {}
    with suppress(OSError, AttributeError):
        for name in os.listxattr(path, follow_symlinks=False):
            extended[name] = os.getxattr(path, name, follow_symlinks=False).hex()
    return {
        "inode": trees.inode_of(facts),
        "mode": facts.st_mode,
        "owner": (facts.st_uid, facts.st_gid),
        "times": (facts.st_atime_ns, facts.st_mtime_ns),
        "extended": extended,
    }


def put_back(path: str, known: dict[str, Any]) -> None:
    """All but the times. Each may be refused, as on a drive without modes."""
    facts = trees.facts_of(path)
    if not facts:
        return
    now = read(path, facts)
    with suppress(OSError):
        if now["owner"] != tuple(known["owner"]):
            os.lchown(path, *known["owner"])
    with suppress(OSError):
        if os.lstat(path).st_mode != known["mode"] and not stat.S_ISLNK(facts.st_mode):
            os.chmod(path, known["mode"])
    for name, _ in now["extended"].items() ^ known["extended"].items():
        with suppress(OSError):
            if name in known["extended"]:
                value = bytes.fromhex(known["extended"][name])
                os.setxattr(path, name, value, follow_symlinks=False)
            else:
                os.removexattr(path, name, follow_symlinks=False)


def put_times_back(path: str, known: dict[str, Any]) -> None:
    with suppress(OSError):
        if os.lstat(path).st_mtime_ns != known["times"][1]:
            os.utime(path, ns=tuple(known["times"]), follow_symlinks=False)
