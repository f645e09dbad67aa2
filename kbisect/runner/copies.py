"""Copies of the user's folder, for runs that have no private view of it.

A copy repeats the folder's absolute path, with links to whatever lies beside each level, so that
`../data` means what it means for the user. It is made once, and mended after each run.
"""

import os
import shutil
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kbisect.agent.files import trees

MOST_BYTES, MOST_ENTRIES = 2e9, 50_000


@dataclass
class Allowance:
    """How much more may be copied into the scratch folder."""

    scratch: Path
    bytes: float
    entries: int = MOST_ENTRIES

    @classmethod
    def of(cls, scratch: Path) -> "Allowance":
        return cls(scratch, min(MOST_BYTES, shutil.disk_usage(scratch).free / 4))

    def take(self, file: str, size: int) -> bool:
        if size <= self.bytes:
            self.bytes -= size
            return True
        with suppress(OSError):
            return trees.reflink(file, f"{self.scratch}/reflink")
        return False


@dataclass(frozen=True)
class Layout:
    """What a copy holds at each real path, parents first."""

    folders: list[str]
    files: dict[str, str]  # and where the content comes from
    links: dict[str, str]  # and where they lead; into the copy if that is in `roots`
    roots: list[str]
    too_large: list[str]  # the user's files and folders that had to be linked


def lay_out(
    roots: list[str], first: list[str], leave_out: Collection[str], room: Allowance
) -> Layout:
    """The paths in `first` are copied first, then the rest level by level, hidden folders last."""
    above = {str(parent) for root in roots for parent in Path(root).parents}
    layout = Layout(sorted({*above, *roots}), {}, {}, roots, [])
    for parent in above:
        for path in _listed(parent)[:MOST_ENTRIES] if not trees.inside(parent, roots) else ():
            if path not in layout.folders:
                layout.links[path] = path
    made, followed = set(layout.folders), set(roots)
    wanted = {*first, *(str(parent) for path in first for parent in Path(path).parents)}
    queues: tuple[deque[str], ...] = (deque(), deque(), deque())

    def enqueue(paths: list[str], rank: int) -> None:
        for path in paths:
            hidden = rank == 2 or (os.path.basename(path)[0] == "." and os.path.isdir(path))
            queues[0 if path in wanted else 2 if hidden else 1].append(path)

    for folder in layout.folders:
        enqueue(_listed(folder) if trees.inside(folder, roots) else [], 1)
    while queue := next(filter(None, queues), None):
        rank = 2 if queue is queues[2] else 1
        path = source = queue.popleft()
        if path in made or path in leave_out or path.endswith("/__pycache__"):
            continue
        if os.path.islink(path):
            source = os.path.realpath(path)
            if trees.overlap(source, roots) or source in followed:
                layout.links[path] = source
                continue
            followed.add(source)
        if os.path.isdir(source) and not os.path.exists(f"{source}/pyvenv.cfg"):
            content = _listed(path)
            if len(content) <= room.entries:
                room.entries -= len(content)
                layout.folders.append(path)
                enqueue(content, rank)
                continue
            layout.too_large.append(os.path.realpath(source))
        elif os.path.isfile(source):
            if room.take(source, os.path.getsize(source)):
                layout.files[path] = source
                continue
            layout.too_large.append(os.path.realpath(source))
        layout.links[path] = os.path.realpath(source)
    return layout


def readable(file: str) -> bool:
    with suppress(OSError), open(file, "rb") as opened:
        opened.read(1)
        return True
    return False


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    return []


class Copy:
    """One copy, which serves one run at a time."""

    def __init__(self, layout: Layout, root: str) -> None:
        self.root, self._layout = root, layout
        self._made: dict[str, trees.State | None] = {}

    def mend(self) -> None:
        """Removes what the last run added or changed, and copies what is missing."""
        layout, intact = self._layout, set()
        for path, found in trees.walk(self.root):
            if self._made.get(path) != found:
                trees.remove(path)
            else:
                intact.add(path)
        for path in (*layout.folders, *layout.files, *layout.links):
            if (copy := (self.root + path).rstrip("/")) not in intact:
                self._make(path, copy)
                self._made[copy] = trees.state(copy)

    def _make(self, path: str, copy: str) -> None:
        layout = self._layout
        if target := layout.links.get(path):
            within = target != path and trees.overlap(target, layout.roots)
            os.symlink(self.root * within + target, copy)
        elif source := layout.files.get(path):
            try:
                trees.copy(source, copy)
            except OSError:
                trees.remove(copy)
                if readable(source):
                    raise
                os.symlink(source, copy)  # such as a Google document on Drive
        else:
            os.mkdir(copy)
