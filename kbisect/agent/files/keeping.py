"""Keeps a file in the result folder, because it cannot stay where it is and may be wanted."""

from __future__ import annotations

import itertools
import os
import shutil

from . import trees


def keep(path: str, name: str, folder: str, *, may_move: bool) -> str:
    """Returns its new path. Equal contents are kept once for each name."""
    os.makedirs(folder, exist_ok=True)
    for number in itertools.count(1):
        kept = f"{folder}/{number}-{name}"
        if not os.path.lexists(kept):
            break
        if trees.same_contents(path, kept) and not os.path.islink(path):
            if may_move:
                os.unlink(path)
            return kept
    try:
        if may_move:
            shutil.move(path, kept)
        else:
            trees.copy(path, kept)
    except OSError:
        if not os.path.isdir(path):  # half of a folder may be here and nowhere else
            trees.remove(kept)
        raise
    return kept
