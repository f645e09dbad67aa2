"""Takes back what a run's undo log holds, from the last change to the first.

A step that is done is struck out. One that fails stays in the log, for the next command to finish.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from . import trees, undo_log
from .others import Others
from .steps import Steps
from .trees import Inode
from .undo_log import KEEP_IN, LOG, Entry

_LAST_BREATH = 100_000_000  # nanoseconds in which a run may have written since it showed life


class Failure(TypedDict):
    """What could not be put back."""

    path: str
    why: str
    copy: str  # holds its contents; empty if it has lost none


class Restored(TypedDict):
    """What putting a run's files back came to."""

    put_back: list[str]
    left: dict[str, str]  # changed by others too, with where their earlier contents are
    displaced: dict[str, str]  # put back although it is not known who changed them
    failed: list[Failure]
    folder: str


class Account(NamedTuple):
    """What the supervisor knows beyond the log. For a run that died, nobody does."""

    is_complete: bool  # so that its downloads are whole, and may stay
    vouched: Set[str]
    held: dict[Inode, int]
    unlogged: list[Entry]


def beside_results(keep_in: str, folder: str) -> str:
    return f"{keep_in}/.{os.path.basename(folder)}"


def restore(folder: str, account: Account | None = None) -> Restored:
    pulse = Path(folder, KEEP_IN)
    keep_in = os.fsdecode(pulse.read_bytes())
    watched_until = pulse.stat().st_mtime_ns + (0 if account else _LAST_BREATH)
    account = account or Account(False, set(), {}, [])
    entries = [*undo_log.entries(folder), *account.unlogged]
    others = Others(entries, watched_until)
    steps = Steps(keep_in, others, account.vouched, account.held)

    with open(f"{folder}/{LOG}", "r+b") as log:
        pending = []
        for entry in reversed(entries):
            if entry.may_last and account.is_complete:
                _strike_out(log.fileno(), entry)
            else:
                pending.append(entry)
        # Deleting the run's files may make the room that an earlier try lacked.
        while True:
            remaining, failed = _undo(pending, steps, others, log.fileno())
            if not remaining or len(remaining) == len(pending):
                break
            pending = remaining

    if failed:
        os.utime(pulse)
    else:
        os.unlink(f"{folder}/{LOG}")
        trees.remove(folder)
        trees.remove(beside_results(keep_in, folder))
        with suppress(OSError):
            os.rmdir(keep_in)
    return {
        "put_back": steps.put_back,
        "left": steps.left,
        "displaced": steps.displaced,
        "failed": failed,
        "folder": folder,
    }


def _undo(
    entries: list[Entry], steps: Steps, others: Others, log: int
) -> tuple[list[Entry], list[Failure]]:
    """Returns the entries that remain, and why."""
    remaining: list[Entry] = []
    failed: list[Failure] = []
    blocked: dict[str, str] = {}  # paths whose earlier steps have to wait, with the reason
    for entry in entries:
        if entry.kind == "theirs":  # it stays in the log, for as long as any step does
            steps.theirs(entry.path, *entry.details)
            continue
        paths = _paths_of(entry)
        why = _obstacle(entry, blocked) or _take_step(entry, steps, others)
        if not why:
            _strike_out(log, entry)
            continue
        remaining.append(entry)
        blocked.update(dict.fromkeys(paths, why))
        copy = entry.details[1] if entry.kind in ("content", "name") else None
        failed.append({"path": entry.path, "why": why, "copy": copy or ""})
    return remaining, failed


def _paths_of(entry: Entry) -> list[str]:
    return [entry.path, entry.details[0]] if entry.kind in ("move", "exchange") else [entry.path]


def _obstacle(entry: Entry, blocked: dict[str, str]) -> str | None:
    for path, why in blocked.items():
        if trees.overlap(path, _paths_of(entry)):
            return why
    return None


def _take_step(entry: Entry, steps: Steps, others: Others) -> str | None:
    """Returns why it failed, if it did."""
    others.check(_paths_of(entry))
    try:
        getattr(steps, entry.kind)(entry.path, *entry.details)
    except OSError as error:
        return error.strerror or str(error)
    finally:
        if entry.kind != "new":
            others.overlook(_paths_of(entry))
    return None


def _strike_out(log: int, entry: Entry) -> None:
    with suppress(OSError):  # a full disk that copies on write refuses even this
        undo_log.strike_out(log, entry)


def written(folder: str) -> Iterator[str]:
    """The paths at which the run may have left something of its own."""
    for entry in undo_log.entries(folder):
        if entry.kind in ("new", "absent"):
            yield entry.path
        elif entry.kind == "content":
            if not trees.same_contents(entry.path, entry.details[1]):
                yield entry.path
        elif entry.kind in ("move", "exchange"):
            yield entry.details[0]
        elif entry.kind == "listing" and os.path.isdir(entry.path):
            for name in set(os.listdir(entry.path)).difference(entry.details[0]):
                yield f"{entry.path}/{name}"
