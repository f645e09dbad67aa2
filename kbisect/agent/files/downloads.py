"""The folders in which libraries keep what they download or compile. New files there may stay."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from typing import Mapping

from . import trees


def folders(env: Mapping[str, str]) -> list[str]:
    home = env.get("HOME") or os.path.expanduser("~")
    cache = env.get("XDG_CACHE_HOME") or f"{home}/.cache"
    keras = env.get("KERAS_HOME") or f"{home}/.keras"
    found = [f"{keras}/datasets", f"{keras}/models", f"{home}/.cache/kagglehub"]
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
