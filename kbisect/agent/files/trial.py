"""Finds out which ways of protecting files this machine allows."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from ..supervise.workspace import BOOT
from . import listener, trees, view

_REFUSING_SETTINGS = {
    "kernel/apparmor_restrict_unprivileged_userns": "1",
    "kernel/unprivileged_userns_clone": "0",
    "user/max_user_namespaces": "0",
}


class Ways(TypedDict):
    """What works here."""

    private: list[str]  # the folders that a private view can cover
    refused: list[str]  # those that refuse it
    why_no_view: str
    listener: bool


def try_ways(scratch: str, roots: list[str]) -> Ways:
    """Tries the view and the listener in a process of its own, since neither can be undone."""
    folder = tempfile.mkdtemp(dir=scratch)
    command = [sys.executable, "-SEB", "-m", "_kbisect_agent.files.trial", folder]
    done = subprocess.run(
        [*command, *roots, os.path.expanduser("~")], cwd=BOOT, capture_output=True
    )
    trees.remove(folder)
    if done.returncode:
        return {"private": [], "refused": [], "why_no_view": "", "listener": False}
    ways: Ways = json.loads(done.stdout)
    return ways


def _view(folder: str, places: list[str]) -> tuple[list[str], list[str], str]:
    if os.environ.get("KBISECT_PRIVATE_VIEW") == "0":
        return [], [], "KBISECT_PRIVATE_VIEW is 0"
    if sys.platform != "linux":
        return [], [], "it needs Linux"
    is_root = os.geteuid() == 0
    try:
        return (*view.trial(folder, places), "")
    except OSError as error:
        if not is_root:
            for name, refusing in _REFUSING_SETTINGS.items():
                with suppress(OSError):
                    if Path("/proc/sys", name).read_text().strip() == refusing:
                        return [], [], f"the setting {name.replace('/', '.')} is {refusing}"
        if error.filename == "unshare":
            return [], [], "this system allows no namespaces, as is usual in a container"
        return [], [], f"the disk of kbisect's cache takes no overlay: {error.strerror}"


def main(folder: str, places: list[str]) -> None:
    # A process with threads cannot enter a namespace, and the listener's trial starts one.
    child = os.fork()
    if not child:
        os._exit(0 if listener.works(folder) else 1)
    private, refused, why = _view(folder, places)
    hears = os.waitpid(child, 0)[1] == 0
    print(json.dumps(Ways(private=private, refused=refused, why_no_view=why, listener=hears)))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
