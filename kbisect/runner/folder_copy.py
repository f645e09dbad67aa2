"""A copy of the working folder, for systems on which a run can change files unheard."""

import json
import os
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from kbisect.agent.files import named, trees
from kbisect.agent.files.keeping import keep

_SHELF = "working-folders"
_MANIFEST = "manifest.json"
_NOT_WORK = (".git", "__pycache__")


class FolderCopy:
    """Tells which files have changed since it was made, and has what they held."""

    def __init__(self, place: Path) -> None:
        """Raises Timeout if a running search has it."""
        self._place = place
        self._lock = FileLock(place / "lock", timeout=0, thread_local=False)
        self._lock.acquire()
        self._keep_in = ""
        self._files: dict[str, tuple[str, list[object]]] = {}  # the copy and the state of each
        self.left_out = 0
        with suppress(FileNotFoundError, ValueError):
            self._keep_in, self._files = json.loads((place / _MANIFEST).read_text())

    @classmethod
    def make(cls, store: Path, roots: list[str], ours: list[str], keep_in: Path) -> "FolderCopy":
        (store / _SHELF).mkdir(parents=True, exist_ok=True, mode=0o700)
        copy = cls(Path(mkdtemp(dir=store / _SHELF)))
        copy._keep_in = str(keep_in)
        copy._fill(_files_in(roots, ours))
        return copy

    @classmethod
    def abandoned(cls, store: Path) -> Iterator["FolderCopy"]:
        """Those of searches that were killed."""
        for lock in store.glob(f"{_SHELF}/*/lock"):
            with suppress(Timeout):
                yield cls(lock.parent)

    def _fill(self, paths: Iterator[str]) -> None:
        room = named.MOST_BYTES
        for number, path in enumerate(paths):
            if number == named.MOST_ENTRIES:
                self.left_out += 1
                break
            copy = str(self._place / str(number))
            try:
                state = trees.state(path) or ()
                if not trees.clone(path, copy):
                    size = os.path.getsize(path)
                    if size > room or not trees.has_room(copy, size):
                        raise OSError("too large")
                    shutil.copyfile(path, copy)
                    room -= size
                self._files[path] = (copy, list(state))
            except OSError:
                self.left_out += 1
                trees.remove(copy)
        self._save()

    def _save(self) -> None:
        (self._place / _MANIFEST).write_text(json.dumps([self._keep_in, self._files]))

    def changed(self) -> dict[str, str]:
        """Each file that has changed since the last call, and where its earlier contents are."""
        found = {}
        for path, (copy, state) in list(self._files.items()):
            if list(trees.state(path) or ()) == state or not os.path.exists(copy):
                continue
            if not trees.same_contents(copy, path):
                found[path] = keep(copy, os.path.basename(path), self._keep_in, may_move=True)
        return found

    def discard(self) -> None:
        trees.remove(self._place)
        self._lock.release()


def _files_in(roots: Sequence[str], ours: Sequence[str]) -> Iterator[str]:
    """Those nearest the top come first, so that a data set cannot crowd out a checkpoint."""
    pending = deque(roots)
    seen = set(roots)
    while pending:
        with suppress(OSError), os.scandir(pending.popleft()) as entries:
            for entry in entries:
                if entry.name in _NOT_WORK or entry.path in seen or entry.path in ours:
                    continue
                if entry.is_file(follow_symlinks=False):
                    yield entry.path
                elif entry.is_dir(follow_symlinks=False) and not _is_environment(entry.path):
                    pending.append(entry.path)


def _is_environment(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
