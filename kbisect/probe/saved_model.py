"""Makes a probe of a saved model, without loading it or running any code from it."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from kbisect.agent import tether
from kbisect.builds.interpreter import users_python
from kbisect.history.refs import as_version
from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.probe import custom_objects
from kbisect.probe.model import IN_SCRATCH, Probe
from kbisect.store.fingerprint import Code

SUFFIXES = (".keras", ".h5", ".hdf5")
_SCRIPT = "load_and_predict.py"
_LAST_KERAS_2 = "2.15.0"
_LARGEST_CONFIG = 100_000_000
_HDF5, _ZIP = b"\x89HDF", b"PK"
_READ_HDF5 = """import h5py, json, sys
with h5py.File(sys.argv[1], "r") as file:
    texts = {name: file.attrs.get(name, "") for name in ("model_config", "keras_version")}
    texts = {n: t.decode() if isinstance(t, bytes) else str(t) for n, t in texts.items()}
    texts["has_weights"] = bool({"layer_names", "layers", "vars"} & {*file, *file.attrs})
json.dump(texts, open(sys.argv[2], "w"))
"""


@dataclass(frozen=True)
class Saved:
    """What the file says of itself."""

    config: dict[str, Any]
    version: str


def is_named(options: Options) -> bool:
    return (options.probe or "").lower().endswith(SUFFIXES)


def with_its_version(options: Options) -> Options:
    """The version that saved it is the default good one."""
    if options.good or options.good_env or not is_named(options) or options.project != "keras":
        return options
    saved = as_version(_read(options).version.removesuffix("-tf"))
    if saved is None:
        return options
    # tf-keras counts on from 2.16, and the oldest Keras 2 cannot be built.
    return replace(options, good=_LAST_KERAS_2 if saved.major < 3 else saved.base_version)


def load(options: Options) -> Probe:
    typed, config = options.probe or "", _read(options).config
    if custom_objects.holds_code(config):
        raise BadInput(
            f"{typed} holds Python code, in a Lambda layer, and loading it would run that code.\n"
            "If you trust the file, save this as load.py, and give kbisect that:\n"
            f"  import keras\n  keras.models.load_model({typed!r}, safe_mode=False)"
        )
    if own := custom_objects.named_in({**config, "compile_config": None}):
        script = custom_objects.script_for(options, own)
        raise BadInput(f"{typed} needs code of yours: {', '.join(own)}.\n{script}")
    for_training = custom_objects.named_in(config)
    template = Template(resources.files(__package__).joinpath(f"{_SCRIPT}.txt").read_text())
    text = template.substitute(path=repr(typed), options=", compile=False" if for_training else "")
    return Probe(
        name=typed,
        text=text,
        argv=[IN_SCRATCH + _SCRIPT],
        code=Code(text, (), []),
        folders=[Path(options.cwd)],
        launcher=text,
        is_model=True,
        sources={Path(options.cwd, _SCRIPT): text},
        python=(text,),
        main={_SCRIPT: text},
        notices=[_without_training(options, for_training)] if for_training else [],
    )


def _without_training(options: Options, names: Sequence[str]) -> str:
    return (
        f"{options.probe} is loaded without its training settings, which need code of yours: "
        f"{', '.join(names)}. A bug in loading those needs a script. "
        + custom_objects.script_for(options, names)
    )


def _read(options: Options) -> Saved:
    typed = options.probe or ""
    path = Path(options.path(typed))
    if not path.is_file():
        raise BadInput(
            f"There is no file {typed} in {options.cwd}.\nName the file of your saved model."
        )
    with path.open("rb") as file:
        start = file.read(200)
    try:
        if start.startswith(_ZIP):
            return _from_zip(path)
        if start.startswith(_HDF5):
            return _from_hdf5(path, users_python(options))
        if start.startswith(b"version https://git-lfs"):
            raise _Unusable("is only a pointer of Git LFS.\nFetch the model with `git lfs pull`.")
        raise _Unusable(_FOREIGN if start else f"is empty.\n{_AGAIN}")
    except (zipfile.BadZipFile, zlib.error, ValueError):
        raise BadInput(f"{typed} {_DAMAGED}") from None
    except _Unusable as why:
        raise BadInput(f"{typed} {why}") from None


class _Unusable(Exception):
    """Its message is the rest of a sentence that starts with the file's name."""


_AGAIN = "Copy or download it again, or save it again with model.save()."
_DAMAGED = f"is cut off or damaged.\n{_AGAIN}"
_FOREIGN = (
    "is no model that Keras saved.\nGive a file from model.save(), or a script that loads this one."
)
_WEIGHTS_ALONE = (
    "holds weights alone, and no model.\n"
    "Give a script that builds your model and calls load_weights(), or a file from model.save()."
)


def _from_zip(path: Path) -> Saved:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "config.json" not in names or archive.getinfo("config.json").file_size > _LARGEST_CONFIG:
            raise _Unusable(_FOREIGN)
        about = json.loads(archive.read("metadata.json")) if "metadata.json" in names else {}
        config = json.loads(archive.read("config.json"))
    if not (isinstance(config, dict) and "class_name" in config):
        raise _Unusable(_FOREIGN)
    return Saved(config, str(about.get("keras_version", "")))


def _from_hdf5(path: Path, python: str) -> Saved:
    """Reads it with the user's h5py, which Keras requires and kbisect does not."""
    with TemporaryDirectory() as scratch:
        status, said = tether.run([python, "-c", _READ_HDF5, str(path), "found"], cwd=scratch)
        if status and "No module named" in said:
            raise _Unusable(f"cannot be read without h5py.\nRun `{python} -m pip install h5py`.")
        if status:
            raise _Unusable(_DAMAGED)
        found = json.loads(Path(scratch, "found").read_bytes())
    if not found["model_config"]:
        raise _Unusable(_WEIGHTS_ALONE if found["has_weights"] else _FOREIGN)
    return Saved(json.loads(found["model_config"]), found["keras_version"])
