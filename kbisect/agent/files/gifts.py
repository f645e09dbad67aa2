"""Gives a run the probe's files as they were at the start, and what the set-up wrote.

They are laid where only this run sees them. Where there is no such place, the user's files are
left alone: Python gets its code through an import hook, and a command is pointed at a twin.
"""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from ..wire.job import Files, Gift, Job
from . import trees
from .changes import Changes

_SHELL_WORD = re.compile(r"""(?:[^\s;&|<>()'"\\]|\\.|'[^']*'|"[^"]*")+""")


class Edited(Exception):
    """The user has changed this file, and the run cannot be given its earlier text."""


def for_import_hook(files: Files) -> dict[str, str]:
    """The copy of each Python file that the run sees on the real disk."""
    return {
        gift["path"]: _copy_of(gift, files)
        for gift in files["given"]
        if gift["role"] == "python" and _is_on_real_disk(gift, files)
    }


def _copy_of(gift: Gift, files: Files) -> str:
    return os.path.realpath(f"{files['gifts']}/{gift['name']}")


def _is_on_real_disk(gift: Gift, files: Files) -> bool:
    return not ((files["work"] and gift["is_near"]) or trees.inside(gift["path"], files["private"]))


class Gifts:
    """Those of one run."""

    def __init__(self, job: Job, layer: str, changes: Changes) -> None:
        self._job = job
        self._files = job["files"]
        self._layer = layer
        self._changes = changes
        self._twinned: set[str] = set()
        self.laid: dict[str, trees.State | None] = {}

    def unlike_real_disk(self) -> list[Gift]:
        """Those that the run would find otherwise than it should."""
        return [
            gift
            for gift in self._files["given"]
            if gift["role"] != "python"
            and _is_on_real_disk(gift, self._files)
            and not trees.same_contents(_copy_of(gift, self._files), gift["path"])
        ]

    def were_edited_under_the_run(self) -> bool:
        unlike = (gift for gift in self.unlike_real_disk() if gift["role"] == "other")
        return any(gift["path"] not in self._twinned for gift in unlike)

    def lay_out(self) -> None:
        for gift in self._files["given"]:
            if not _is_on_real_disk(gift, self._files):
                self._lay_privately(gift)
        for gift in self.unlike_real_disk():
            if gift["role"] == "output":
                self._lay_on_real_disk(gift, gift["path"])
            else:
                self._point_command_at_twin(gift)

    def _lay_privately(self, gift: Gift) -> None:
        if self._files["work"] and gift["is_near"]:
            place = self._files["work"] + gift["path"]
            os.makedirs(os.path.dirname(place), exist_ok=True)
        else:
            place = self._layer + gift["path"]
            trees.make_parents(self._layer, gift["path"])
        trees.remove(place)
        trees.copy(_copy_of(gift, self._files), place)
        self.laid[place] = trees.state(place)

    def _lay_on_real_disk(self, gift: Gift, path: str) -> None:
        """As a change of the run's own, so that it is undone like any other."""
        for parent in reversed(Path(path).parents):
            if self._changes.make(str(parent)):
                parent.mkdir()
        self._changes.remove(path)
        trees.remove(path)
        self._changes.write_natively(path)
        trees.copy(_copy_of(gift, self._files), path)
        self._changes.wrote_natively(path, still_open=0)
        self.laid[path] = trees.state(path)

    def _point_command_at_twin(self, gift: Gift) -> None:
        """A shell script finds its neighbours through its own path, so the twin lies beside it."""
        folder, name = os.path.split(gift["path"])
        twin = f"{folder}/.kbisect-{name}"

        def swapped(word: re.Match[str]) -> str:
            typed = os.path.join(self._job["cwd"], os.path.expanduser(shlex.split(word[0])[0]))
            return shlex.quote(twin) if os.path.realpath(typed) == gift["path"] else word[0]

        argv = self._job["argv"]
        if argv[:2] != ["/bin/sh", "-c"]:  # a set-up, or a script of kbisect's own
            self._twinned.add(gift["path"])
            return
        command = _SHELL_WORD.sub(swapped, argv[2])
        if command == argv[2]:
            raise Edited(gift["path"])
        argv[2] = command
        self._lay_on_real_disk(gift, twin)
        self._twinned.add(gift["path"])
