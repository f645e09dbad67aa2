"""Stands in for `google.colab`, which works only in Colab's own kernel."""

from __future__ import annotations

import functools
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator, Mapping


class NeedsColab(Exception):
    """The probe asked for something that only a person at Colab can give."""


class _Uploaded(Mapping[str, bytes]):
    """What was uploaded earlier lies in the current folder."""

    def __getitem__(self, name: str) -> bytes:
        if not os.path.isfile(name):
            raise NeedsColab(f"Nobody can upload {name} during a run. Put it beside the probe.")
        return Path(name).read_bytes()

    def __iter__(self) -> Iterator[str]:
        files = (name for name in os.listdir() if os.path.isfile(name) and name[0] != ".")
        data = [name for name in files if not name.endswith((".py", ".ipynb"))]
        if len(data) != 1:
            raise NeedsColab(
                "Nobody can choose a file for files.upload() during a run. Put it beside the "
                'probe, and name it, as in uploaded["data.csv"].'
            )
        return iter(data)

    def __len__(self) -> int:
        return 1


def _secret(name: str) -> str:
    if name not in os.environ:
        raise NeedsColab(f"A run cannot read Colab's secrets. Set the variable {name} instead.")
    return os.environ[name]


def _nothing(*args: Any, **kwargs: Any) -> None:
    """A Drive that is mounted is there for every process, and nobody waits for a download."""


def _refuse(module: str, name: str) -> Any:
    def call(*args: Any, **kwargs: Any) -> None:
        raise NeedsColab(f"{module}.{name} works only in Colab's kernel. Take it out of the probe.")

    if name.startswith("_"):
        raise AttributeError(name)
    return call


_PARTS: dict[str, dict[str, Any]] = {
    "drive": {"mount": _nothing, "flush_and_unmount": _nothing},
    "files": {"upload": lambda *_, **__: _Uploaded(), "download": _nothing, "view": _nothing},
    "userdata": {
        "get": _secret,
        "SecretNotFoundError": NeedsColab,
        "NotebookAccessError": NeedsColab,
    },
    "patches": {"cv2_imshow": _nothing},
    "output": {"clear": _nothing, "enable_custom_widget_manager": _nothing},
    "errors": {"Error": NeedsColab},
    "auth": {},
    "runtime": {"unassign": _nothing},
}


def stand_in() -> None:
    try:
        google = import_module("google")
    except ImportError:
        google = _module("google", {"__path__": []})
    parts = {name: _module(f"google.colab.{name}", content) for name, content in _PARTS.items()}
    vars(google)["colab"] = _module("google.colab", {"__path__": [], **parts})


def _module(name: str, content: dict[str, Any]) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(content, __spec__=ModuleSpec(name, None))
    if name != "google":
        vars(module)["__getattr__"] = functools.partial(_refuse, name)
    return module
