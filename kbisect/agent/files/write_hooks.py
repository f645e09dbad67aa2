"""Has a file backed up just before the probe's Python changes it, where no view protects it.

This adds the paths that the probe builds as it runs to those that its text names.
"""

from __future__ import annotations

import functools
import glob
import os
import shutil
import threading
from pathlib import PurePath
from typing import Any, Callable

from ..hooks.imports import Importer
from ..wire.job import Job
from .backups import Claims
from .trees import inside, overlap

_PATHS = (str, bytes, os.PathLike)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_MODEL_FILES = (".keras", ".h5", ".hdf5", ".npz", ".pt", ".pth", ".ckpt")
_MODEL_MODULES = (
    "keras.src.models.model",
    "keras.src.engine.training",
    "keras.engine.training",
    "tf_keras.src.engine.training",
)


class Protector:
    """Hears of writes through audit events, h5py and Keras's saving."""

    def __init__(self, job: Job, importer: Importer) -> None:
        files = job["files"]
        self._claims = Claims(files["backups"], job["name"])
        self._work = [files["work"]] if files["work"] else []
        self._free = ["/dev", "/proc", "/sys", job["bytecode"], job["scratch"], files["backups"]]
        self._free += [*self._work, *files["private"], job["installs"]]
        self._downloads = job["downloads"]
        self._claimed = set(files["saved"])
        self._seen: set[str] = set()
        self._made: set[str] = set()
        self._busy = threading.local()
        importer.after("h5py", self._watch_h5py)
        for module in _MODEL_MODULES:
            importer.after(module, self._watch_model)

    def audited(self) -> dict[str, Callable[..., None]]:
        def on_open(path: Any, mode: Any, flags: int) -> None:
            # `tempfile` opens the folder in which it makes a file.
            if flags & _WRITING and not (isinstance(path, _PATHS) and os.path.isdir(path)):
                self.protect(path)

        def on_mkdir(path: Any, mode: int, folder: int = -1) -> None:
            if folder < 0 and not os.path.lexists(path):
                self.protect(path)

        def on_connect(database: Any) -> None:
            name = os.fsdecode(database)
            if name and name != ":memory:" and "mode=ro" not in name and "mode=memory" not in name:
                self.protect(name[5:].partition("?")[0] if name.startswith("file:") else name)

        def on_rename(source: Any, target: Any, source_in: int = -1, target_in: int = -1) -> None:
            self.protect(source, source_in, follow=False)
            self.protect(target, target_in, follow=False)

        return {
            "open": on_open,
            "os.rename": on_rename,
            "os.remove": lambda path, folder=-1: self.protect(path, folder, follow=False),
            "os.truncate": lambda path, length: self.protect(path),
            "shutil.rmtree": lambda path, folder=-1: self.protect(path, folder, follow=False),
            "os.rmdir": lambda path, folder=-1: self.protect(path, folder, follow=False),
            "os.mkdir": on_mkdir,
            "sqlite3.connect": on_connect,
        }

    def _watch_h5py(self, h5py: Any) -> None:
        create = h5py.File.__init__

        @functools.wraps(create)
        def protecting(file: Any, name: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> None:
            if mode != "r":
                self.protect(name)
            create(file, name, mode, *args, **kwargs)

        h5py.File.__init__ = protecting

    def _watch_model(self, module: Any) -> None:
        """TensorFlow writes checkpoints and SavedModels from C++, where no audit hook sees it."""

        def protecting(save: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(save)
            def method(model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
                if isinstance(filepath, (str, os.PathLike)):
                    prefix = os.fspath(filepath)
                    index = os.path.join(os.path.dirname(prefix), "checkpoint")
                    shards = glob.glob(glob.escape(prefix) + ".data-*")
                    for path in (prefix, f"{prefix}.index", index, *shards):
                        if os.path.exists(path):
                            self.protect(path)
                return save(model, filepath, *args, **kwargs)

            return method

        model = getattr(module, "Model", None)
        for name in ("save", "save_weights", "export"):
            if hasattr(model, name):
                setattr(model, name, protecting(getattr(model, name)))

    def protect(self, given: Any, folder: int | None = -1, follow: bool = True) -> None:
        if not isinstance(given, _PATHS) or getattr(self._busy, "now", False):
            return
        self._busy.now = True
        try:
            path = os.fsdecode(given)
            if folder is not None and folder >= 0:
                path = os.path.join(f"/proc/self/fd/{folder}", path)
            parent, name = os.path.split(path.rstrip("/"))
            path = os.path.join(os.path.realpath(parent), name)
            real = os.path.realpath(path) if follow else path
            if real != path and inside(path, self._work) and os.path.isfile(real):
                if not inside(real, self._work):  # a linked large file becomes the run's own
                    os.unlink(path)
                    shutil.copy2(real, path)
            else:
                self._claim(real)
        finally:
            self._busy.now = False

    def _claim(self, path: str) -> None:
        if path in self._seen or inside(path, self._free) or "__pycache__" in path:
            return
        exists, parents = os.path.lexists(path), set(map(str, PurePath(path).parents))
        if not exists and overlap(path, self._downloads):
            return
        if self._made.isdisjoint(parents):
            # If the backup fails, its error keeps the write from happening.
            self._claims.claim(path, covered=not self._claimed.isdisjoint({path, *parents}))
        self._seen.add(path)
        self._claimed.add(path)
        if not exists:
            self._made.add(path)
