"""Finds the Keras commit that broke your script."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kbisect.api import Result, run
    from kbisect.magic import load_ipython_extension

__all__ = ["Result", "load_ipython_extension", "run"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `kbisect --help` is quick."""
    from importlib import import_module

    if name not in __all__:
        raise AttributeError(f"module 'kbisect' has no attribute {name!r}")
    module = "magic" if name == "load_ipython_extension" else "api"
    return getattr(import_module(f"kbisect.{module}"), name)
