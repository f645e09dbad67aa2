"""Reads what a saved model says of itself, in the format that Keras will take it for."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from kbisect.agent import tether

SUFFIXES = (".keras", ".h5", ".hdf5")
_LARGEST_CONFIG = 100_000_000
_HDF5 = b"\x89HDF"
_CONFIG = "config.json"
_METADATA = "metadata.json"
_WEIGHTS = "model.weights.h5"
_PLAIN_MEMBERS = re.compile(r"config\.json|metadata\.json|model\.weights\.h5|assets/.*(/|\.txt)")
_READ_HDF5 = """import h5py, json, sys
with h5py.File(sys.argv[1], "r") as file:
    names = ("model_config", "training_config", "keras_version")
    texts = {name: file.attrs.get(name, "") for name in names}
    texts = {n: t.decode() if isinstance(t, bytes) else str(t) for n, t in texts.items()}
    texts["has_weights"] = bool({"layer_names", "layers", "vars"} & {*file, *file.attrs})
json.dump(texts, open(sys.argv[2], "w"))
"""
_AGAIN = "Copy or download it again, or save it again with model.save()."
_DAMAGED = f"is cut off or damaged.\n{_AGAIN}"
_FOREIGN = (
    "is no model that Keras saved.\nGive a file from model.save(), or a script that loads this one."
)
_WEIGHTS_ALONE = (
    "holds weights alone, and no model.\n"
    "Give a script that builds your model and calls load_weights(), or a file from model.save()."
)


class Unusable(Exception):
    """Its message is the rest of a sentence that starts with the file's name."""


@dataclass(frozen=True)
class Saved:
    """What the file says of itself."""

    model: dict[str, Any]  # its config, without the settings for training
    training: object
    version: str
    other_parts: list[str]  # that are not known to be plain, such as weights in a pickle


def is_unzipped_model(path: Path) -> bool:
    return all((path / name).is_file() for name in (_CONFIG, _METADATA))


def read(path: Path, python: Callable[[], str]) -> Saved:
    """`python` gives the user's, whose h5py Keras requires and kbisect does not."""
    try:
        return _from_folder(path) if path.is_dir() else _from_file(path, python)
    except (zipfile.BadZipFile, zlib.error, ValueError, RecursionError):
        raise Unusable(_DAMAGED) from None


def _from_file(path: Path, python: Callable[[], str]) -> Saved:
    with path.open("rb") as file:
        start = file.read(200)
    # One file can be a zip and HDF5 at once. Keras goes by the name.
    if path.suffix.lower() == ".keras" and (start.startswith(b"PK") or zipfile.is_zipfile(path)):
        with zipfile.ZipFile(path) as archive:
            return _from_members(archive.namelist(), archive.open)
    if start.startswith(_HDF5):
        return _from_hdf5(path, python())
    if start.startswith(b"version https://git-lfs"):
        raise Unusable("is only a pointer of Git LFS.\nFetch the model with `git lfs pull`.")
    raise Unusable(_FOREIGN if start else f"is empty.\n{_AGAIN}")


def _from_folder(path: Path) -> Saved:
    names = [str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()]
    shown = [name for name in names if not Path(name).name.startswith(".")]
    return _from_members(shown, lambda name: (path / name).open("rb"))


def _from_members(names: list[str], opened: Callable[[str], IO[bytes]]) -> Saved:
    def start_of(name: str, length: int) -> bytes:
        with opened(name) as member:
            return member.read(length)

    config = json.loads(start_of(_CONFIG, _LARGEST_CONFIG)) if _CONFIG in names else None
    if not (isinstance(config, dict) and "class_name" in config):
        raise Unusable(_FOREIGN)
    about = json.loads(start_of(_METADATA, _LARGEST_CONFIG)) if _METADATA in names else {}
    other_parts = [name for name in names if not _PLAIN_MEMBERS.fullmatch(name)]
    if _WEIGHTS in names and start_of(_WEIGHTS, len(_HDF5)) != _HDF5:
        other_parts.append(_WEIGHTS)
    version = about.get("keras_version", "") if isinstance(about, dict) else ""
    training = config.pop("compile_config", None)
    return Saved(config, training, str(version), other_parts)


def _from_hdf5(path: Path, python: str) -> Saved:
    with TemporaryDirectory() as scratch:
        status, said = tether.run([python, "-c", _READ_HDF5, str(path), "found"], cwd=scratch)
        if status and "No module named" in said:
            raise Unusable(f"cannot be read without h5py.\nRun `{python} -m pip install h5py`.")
        if status:
            raise Unusable(_DAMAGED)
        found = json.loads(Path(scratch, "found").read_bytes())
    if not found["model_config"]:
        raise Unusable(_WEIGHTS_ALONE if found["has_weights"] else _FOREIGN)
    training = json.loads(found["training_config"] or "null")
    return Saved(json.loads(found["model_config"]), training, found["keras_version"], [])
