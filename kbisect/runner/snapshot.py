"""Freezes the user's folder when a search starts. Each run then works in a copy of that.

The snapshot repeats the folder's absolute path, with links to whatever lies beside each level,
so that `../data` means what it means for the user.
"""

import os
import shutil
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from kbisect.runner.probe import Probe

LARGEST_COPIED = 5e6
# Past either of these, whole subfolders are linked, so that a run still starts at once.
_MOST_BYTES, _MOST_ENTRIES = 100e6, 2000
_MOST_NEIGHBOURS = 300


def mirrored(snapshot: Path, path: Path) -> Path:
    return snapshot / path.relative_to("/")


def take(snapshot: Path, probes: Iterable[Probe], leave_out: Collection[Path]) -> None:
    probes = list(probes)
    roots = {folder for probe in probes for folder in probe.folders}
    ancestors = {parent for root in roots for parent in root.parents}
    for root in roots:
        mirrored(snapshot, root).mkdir(parents=True, exist_ok=True)
    for ancestor in ancestors - roots:
        for entry in _entries(ancestor)[:_MOST_NEIGHBOURS]:
            if Path(entry.path) not in ancestors | roots:
                mirrored(snapshot, Path(entry.path)).symlink_to(entry.path)

    pending = deque(_entries(root) for root in sorted(roots))
    room, entries_left = _MOST_BYTES, _MOST_ENTRIES
    while pending:
        for entry in pending.popleft():
            path = Path(entry.path)
            copy = mirrored(snapshot, path)
            if path in leave_out or entry.name == "__pycache__" or os.path.lexists(copy):
                continue
            if entry.is_dir(follow_symlinks=False) and not is_tooling(path):
                inside = _entries(path)
                if len(inside) <= entries_left:
                    entries_left -= len(inside)
                    copy.mkdir()
                    pending.append(inside)
                    continue
            elif entry.is_file(follow_symlinks=False) and os.access(path, os.R_OK):
                length = entry.stat().st_size
                if length <= (
                    LARGEST_COPIED if path.suffix == ".py" else min(room, LARGEST_COPIED)
                ):
                    room -= length
                    shutil.copy2(path, copy)
                    continue
            copy.symlink_to(path)
    for probe in probes:
        for path, data in probe.files.items():
            _make_way(mirrored(snapshot, path)).write_bytes(data)


def add_setup_outputs(snapshot: Path, folder: Path, outputs: Path) -> None:
    for output in outputs.rglob("*"):
        if output.is_file():
            relative = str(output.relative_to(outputs)).replace("%up/", "../")
            copy = mirrored(snapshot, Path(os.path.normpath(folder / relative)))
            shutil.copyfile(output, _make_way(copy, snapshot))


def _make_way(path: Path, snapshot: Path | None = None) -> Path:
    """So that writing this path cannot go through a link into the user's own files."""
    for parent in reversed(path.parents):
        if snapshot and parent.is_relative_to(snapshot) and parent.is_symlink():
            entries = _entries(parent.readlink())
            parent.unlink()
            parent.mkdir()
            for entry in entries:
                (parent / entry.name).symlink_to(entry.path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []


def is_tooling(folder: Path) -> bool:
    return folder.name.startswith(".") or os.path.exists(folder / "pyvenv.cfg")
