"""The cache: clones, builds, packages and each running search's scratch folder."""

import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from kbisect.agent.files.trees import remove
from kbisect.model.errors import Cancelled, EnvironmentProblem
from kbisect.model.units import size

LARGEST = 20e9
SHELVES = ("clones", "builds", "packages", "environments", "bytecode", "demo")
_EVICTABLE = ("builds", "packages", "environments")
_LEAST_FREE = 50e6
_MANIFEST = ".kbisect-manifest"


class Cache:
    """Folders that are made once, found by a key, and shared between searches."""

    def __init__(self) -> None:
        chosen = os.environ.get("KBISECT_CACHE")
        self.root = (Path(chosen).expanduser() if chosen else user_cache_path("kbisect")).resolve()
        self.backups = self.root / "kbisect-backups"  # never cleared: a restore may be pending
        self.closing = threading.Event()  # set to end whatever is still being made

    def entry(self, shelf: str, key: str, make: Callable[[Path], None]) -> Path:
        """The folder for this key, made anew unless all of its files are there."""
        folder = self.root / shelf / key
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock").acquire(poll_interval=0.01):
            if not self.intact(folder):
                remove(folder)
                folder.mkdir()
                try:
                    make(folder)
                    if self.closing.is_set():
                        raise Cancelled
                except BaseException:
                    remove(folder)
                    raise
                (folder / _MANIFEST).write_text(json.dumps(dict(_files(folder))))
            (folder / _MANIFEST).touch()
        return folder

    def intact(self, folder: Path) -> bool:
        try:
            sizes = json.loads((folder / _MANIFEST).read_text())
            return all(os.lstat(f"{folder}/{name}").st_size == n for name, n in sizes.items())
        except (OSError, ValueError):
            return False

    @property
    def own_paths(self) -> list[Path]:
        """KBISECT_CACHE may name a folder that holds other things too."""
        return [self.backups, *(self.root / name for name in (*SHELVES, "scratch", "lock"))]

    def require_room(self) -> None:
        free = shutil.disk_usage(self.root).free
        if free < _LEAST_FREE:
            raise EnvironmentProblem(
                f"The disk that holds {self.root} is full ({size(free)} free).\n"
                "Finished runs are kept. Free some space, or set KBISECT_CACHE to a folder on "
                "another disk, then run the same command again."
            )

    @contextmanager
    def in_use(self) -> Iterator[Path]:
        """A scratch folder. While one is held, nothing is cleared or evicted."""
        with self._door():
            if not self._sweep():
                self._evict()
            scratch = Path(mkdtemp(prefix="kbisect-", dir=self.root / "scratch"))
            lock = FileLock(scratch / "lock", thread_local=False)
            lock.acquire()
        try:
            yield scratch
        finally:
            remove(scratch)
            lock.release()

    def usage(self) -> dict[str, int]:
        return {shelf: sum(n for _, n in _files(self.root / shelf)) for shelf in SHELVES}

    def clear(self) -> None:
        with self._door():
            if self._sweep():
                raise EnvironmentProblem(
                    "A search is using the cache, so nothing was cleared.\n"
                    "Wait for it or stop it, then run `kbisect cache --clear` again."
                )
            # KBISECT_CACHE may name any folder, so an entry is known by the lock beside it.
            for shelf in SHELVES:
                for lock in (self.root / shelf).glob("[0-9a-f]" * 20 + ".lock"):
                    remove(lock.with_suffix(""))
                    remove(lock)
            for code in (self.root / "bytecode").glob("*.kbisect*"):
                remove(code)

    def _door(self) -> FileLock:
        (self.root / "scratch").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "lock")

    def _sweep(self) -> bool:
        """Removes the scratch folders of killed searches. True if a search is running."""
        busy = False
        for lock in (self.root / "scratch").glob("kbisect-*/lock"):
            try:
                with FileLock(lock, timeout=0):
                    # The supervisor of a search that was killed just now may still need these.
                    if not any(lock.parent.glob("run-*")) or _age(lock.parent) > 60:
                        remove(lock.parent)
            except Timeout:
                busy = True
            except FileNotFoundError:  # that search ended meanwhile
                pass
        return busy

    def _evict(self) -> None:
        manifests = [m for shelf in _EVICTABLE for m in (self.root / shelf).glob(f"*/{_MANIFEST}")]
        total = 0
        for manifest in sorted(manifests, key=_age):
            with suppress(ValueError):
                total += sum(json.loads(manifest.read_text()).values())
            if total > LARGEST:
                remove(manifest.parent)


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _files(folder: Path) -> Iterator[tuple[str, int]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            with suppress(FileNotFoundError):
                path = os.path.join(parent, name)
                yield path[len(str(folder)) + 1 :], os.lstat(path).st_size
