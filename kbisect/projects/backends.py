"""How Keras chooses its backend, and which versions of a backend fit, whatever is searched."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version

VARIABLE = "KERAS_BACKEND"
HOME_VARIABLE = "KERAS_HOME"
SETTINGS_FILE = "keras.json"
USUAL_SETTINGS_FILE = f".keras/{SETTINGS_FILE}"  # in the home folder
_DEFAULT_SETTINGS = {"floatx": "float32", "epsilon": 1e-7, "image_data_format": "channels_last"}
# The variables that change how a backend computes.
TUNING = re.compile(r"(KERAS|TF|XLA|JAX|TORCH|PYTORCH)_(?!HOME$|BACKEND$|CPP_|FORCE_GPU)")
# Keras up to 3.9.2 trains with jax.spmd_mode, which later JAX lacks. Keras 3 needs TensorFlow 2.16.
KNOWN_TO_WORK = {"jax": "jax==0.4.35", "tensorflow": "tensorflow==2.18.0"}
# The extra that brings CUDA from the index, and the first version that has it. torch needs none.
_CUDA = {"jax": ("cuda12", Version("0.4.26")), "tensorflow": ("and-cuda", Version("2.14"))}
_OTHERS = {"libtpu": "TPU", "rocm": "ROCm", "-metal": "Metal"}


def settings_file(env: Mapping[str, str]) -> Path:
    home = env.get(HOME_VARIABLE)
    return Path(home, SETTINGS_FILE) if home else Path.home() / USUAL_SETTINGS_FILE


def settings_in(file: Path) -> dict[str, object]:
    """Keras writes its defaults there on first use, so a missing file gives the same."""
    with suppress(OSError, ValueError, AttributeError):
        stored = json.loads(file.read_bytes())
        # The backend is compared apart, and Keras writes its switches as false by default.
        given = {key: value for key, value in stored.items() if key != "backend" and value}
        return {**_DEFAULT_SETTINGS, **given}
    return dict(_DEFAULT_SETTINGS)


def tuning(env: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in sorted(env.items()) if TUNING.match(name)}


def unusual_settings(env: Mapping[str, str]) -> dict[str, object]:
    """Those of keras.json that are not the default."""
    stored = settings_in(settings_file(env))
    return {key: value for key, value in stored.items() if value != _DEFAULT_SETTINGS.get(key)}


def chosen(env: Mapping[str, str]) -> str:
    backend = env.get(VARIABLE)
    if backend:
        return backend
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(settings_file(env).read_text())["backend"])
    return "tensorflow"


def other_accelerator(python: Interpreter) -> str | None:
    installed = " ".join(f"{name} {version}" for name, version in python.packages.items())
    return next((name for mark, name in _OTHERS.items() if mark in installed), None)


def is_too_far_off(backend: str, python: Interpreter) -> bool:
    """Whether the version in KNOWN_TO_WORK would help. It would not drive a TPU or an AMD GPU."""
    version = as_version(python.version_of(backend) or "")
    if version is None or other_accelerator(python):
        return False
    return version >= Version("0.5") if backend == "jax" else version < Version("2.16")


def as_installed(line: str, python: Interpreter) -> str:
    """The requirement under the name by which the user has that package."""
    if "tensorflow-cpu" in python.packages:
        return line.replace("tensorflow==", "tensorflow-cpu==")
    return line


def with_cuda(line: str) -> str:
    wanted = Requirement(line)
    if wanted.name.lower() in _CUDA and not (wanted.extras or wanted.url):
        extra, first = _CUDA[wanted.name.lower()]
        ceilings = (s.version.removesuffix(".*") for s in wanted.specifier if s.operator[0] in "=<")
        if all(Version(ceiling) >= first for ceiling in ceilings):
            wanted.extras = {extra}
    return str(wanted)


def lacks_cuda(line: str) -> bool:
    wanted = Requirement(line)
    return wanted.name.lower() in (*_CUDA, "tensorflow-cpu") and not wanted.extras
