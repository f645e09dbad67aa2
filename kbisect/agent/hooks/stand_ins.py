"""Replaces a function of `os` so that no code can tell."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable


class _StandIn:
    """Like a built-in function, and unlike one in Python, it is not bound when a class keeps it."""

    def __init__(self, name: str, call: Callable[..., Any]) -> None:
        functools.update_wrapper(self, getattr(os, name))
        self.__module__ = "os"  # where pickle must look for it
        self._name = name
        self._call = call

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._name


def stand_in_for(name: str, call: Callable[..., Any]) -> None:
    stand_in = _StandIn(name, call)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if getattr(os, name) in supported:
            supported.add(stand_in)
    setattr(os, name, stand_in)
