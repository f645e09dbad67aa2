"""Runs the `pip_build.py` of the current folder with its heavy imports stubbed.

The script imports torch only to load it before TensorFlow, and all of Keras only to read the
version. Up to Keras 3.2 it imports every module to list the API, which stubs serve as well.
"""

from __future__ import annotations

import os
import re
import runpy
import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any

_BACKENDS = ("torch", "tensorflow", "jax", "jaxlib")
_IMPORTED_BY_KERAS = ("numpy", "scipy", "pandas", "tree", "optree", "h5py", "ml_dtypes", "absl")
_STUBBED = (*_BACKENDS, *_IMPORTED_BY_KERAS, "rich", "matplotlib", "PIL")


class _Anything(type):
    """A class with every attribute. It can be subclassed, called and used as a decorator."""

    def __getattr__(cls, name: str) -> Any:
        special = name.startswith(("__", "_api_export")) and name != "__internal__"
        if special or "_is_stub" not in vars(cls):
            raise AttributeError(name)
        return _stub(name)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if "_is_stub" not in vars(cls):
            return super().__call__(*args, **kwargs)
        decorated = len(args) == 1 and not kwargs and callable(args[0])
        return args[0] if decorated else _stub(cls.__name__)

    def __iter__(cls) -> Any:
        return iter(())

    def __neg__(cls, other: Any = None) -> Any:
        return cls

    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __neg__


def _stub(name: str) -> _Anything:
    return _Anything(name, (), {"_is_stub": True})


class _Stubs:
    """An import hook that answers heavy imports with stubs."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        wanted = name.partition(".")[0] in (_STUBBED if "namex" in sys.modules else _BACKENDS)
        return ModuleSpec(name, self, is_package=True) if wanted else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(__getattr__=_stub(module.__name__).__getattr__, __version__="99.0.0")


def _seed_version() -> None:
    if not os.path.exists("keras/src/version.py"):
        return
    with open("keras/src/version.py", encoding="utf-8") as file:
        version = re.search(r"""(?m)^__version__ = ["'](.+)["']""", file.read())
    if version:
        module = sys.modules["keras.src.version"] = types.ModuleType("keras.src.version")
        vars(module)["__version__"] = version[1]


if __name__ == "__main__":
    sys.path[0] = os.getcwd()
    sys.argv = ["pip_build.py"]
    sys.meta_path.insert(0, _Stubs())
    _seed_version()
    runpy.run_path(os.path.abspath("pip_build.py"), run_name="__main__")
