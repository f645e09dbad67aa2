"""Tells the user's own files from those of Python, installed packages and the build."""

from __future__ import annotations

import functools
import os
import re
import sys

_INSTALLED = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python3|/__autograph_generated|^<(?!cell )"
)
_AGENT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_ours = [_AGENT + "/", os.path.dirname(os.__file__) + "/"]
_launchers = ("/kbisect_notebook.py", "/kbisect_tests.py")


def add_libraries(folders: list[str]) -> None:
    _ours.extend(f"{folder}/" for folder in folders)
    if sys.prefix != sys.base_prefix:
        _ours.extend(f"{sys.prefix}/{name}" for name in ("bin/", "lib/", "share/", "pyvenv.cfg"))


@functools.lru_cache(maxsize=10_000)
def is_users(file: str) -> bool:
    return not (
        file.startswith(tuple(_ours)) or file.endswith(_launchers) or _INSTALLED.search(file)
    )
