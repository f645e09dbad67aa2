"""The folders in which libraries keep what they download or compile. New files there may stay."""

from __future__ import annotations

import os
import shutil
import sys
import traceback
from contextlib import suppress
from typing import Any, Mapping

from ..wire import channel
from . import trees


def of_keras(env: Mapping[str, str]) -> list[str]:
    keras = env.get("KERAS_HOME") or f"{env.get('HOME') or os.path.expanduser('~')}/.keras"
    return [os.path.realpath(f"{keras}/{name}") for name in ("datasets", "models")]


def folders(env: Mapping[str, str]) -> list[str]:
    home = env.get("HOME") or os.path.expanduser("~")
    cache = env.get("XDG_CACHE_HOME") or f"{home}/.cache"
    found = [*of_keras(env), f"{home}/.cache/kagglehub"]
    found += [f"{cache}/{name}" for name in ("huggingface", "torch", "matplotlib", "pip", "uv")]
    found += [f"{home}/tensorflow_datasets", f"{home}/.nv"]
    moved = "HF_HOME HF_HUB_CACHE HF_DATASETS_CACHE KAGGLEHUB_CACHE TORCH_HOME TFDS_DATA_DIR"
    found += [env[name] for name in moved.split() if env.get(name)]
    return [os.path.realpath(folder) for folder in found]


def adopt(layer: str, path: str) -> None:
    """Adds to the real disk what a run's layer has at this path. Nothing there is replaced."""
    source = layer + path
    with suppress(OSError):
        found = trees.state(source)
        if found == trees.FOLDER and os.path.isdir(path):
            for name in os.listdir(source):
                adopt(layer, f"{path}/{name}")
        elif found and found != ("special",) and not os.path.lexists(path):  # special: a deletion
            os.makedirs(os.path.dirname(path), exist_ok=True)
            # In two steps, so that a move to another disk shows whole or not at all.
            os.rename(shutil.move(source, f"{path}.kbisect-{os.getpid()}"), path)


class Derived:
    """Reports what the code under test makes in its own cache, such as an unpacked archive.

    That must not stay, or the next commit would find it and never have to make it.
    """

    def __init__(self, site: str, downloads: list[str]) -> None:
        self._site = f"{site}/"
        self._downloads = downloads
        self._made: set[str] = set()

    def opened(self, path: Any, mode: Any, flags: int) -> None:
        if flags & os.O_CREAT:
            self.making(path)

    def making(self, path: Any, *_: Any) -> None:
        if not isinstance(path, (str, os.PathLike)):
            return
        path = os.path.realpath(path)
        if path in self._downloads or not trees.inside(path, self._downloads):
            return
        codes = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
        ours = [code for code in codes if code.co_filename.startswith(self._site)]
        if any(code.co_name == "urlretrieve" for code in codes):
            channel.send("cached", path=path, downloaded=True)
        elif ours and not (os.path.lexists(path) or trees.inside(path, self._made)):
            self._made.add(path)
            channel.send("cached", path=path, downloaded=False)


def drop_derived(path: str, downloaded: list[str]) -> None:
    if not trees.overlap(path, downloaded):
        trees.remove(path)
    elif trees.state(path) == trees.FOLDER:
        for name in os.listdir(path):
            drop_derived(f"{path}/{name}", downloaded)
