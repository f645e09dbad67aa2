"""A private view of the disk: the real files at their real paths, under a layer for all writes.

The kernel lets no ordinary user overlay a folder that has a mount point below it. So the view
overlays each of the largest folders that have none, and leaves the few above them as they are.
"""

from __future__ import annotations

import ctypes
import errno
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from .trees import inside, make_parents

FAILED = "the private view of the disk failed"
_NEW_MOUNTS = 0x20000
_NEW_USER = 0x10000000
_BIND = 0x1000
_RECURSIVE = 0x4000
_PRIVATE = 0x40000
_SYSTEM = ("/dev", "/proc", "/sys")
_SERVICES = "/run"  # sockets and locks, but drives are mounted below it too
_MOST_SIBLINGS = 200


def _check(status: int, what: str) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    paths = os.fsencode(source), os.fsencode(target)
    mount = ctypes.CDLL(None, use_errno=True).mount
    _check(mount(*paths, b"overlay", ctypes.c_ulong(flags), options.encode()), target)


def _handle(path: str) -> str:
    """A name for this path that later mounts do not change, and that needs no escaping."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _unshare() -> str:
    """Gives this process mounts of its own. Returns the overlay option that its rights allow."""
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    user = os.geteuid()
    group = os.getegid()
    option = "redirect_dir=on"
    if unshare(_NEW_MOUNTS):
        _check(unshare(_NEW_MOUNTS | _NEW_USER), "unshare")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
        option = "userxattr"
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    return option


def _overlay(folder: str, layer: str, workspace: str, option: str) -> None:
    make_parents(layer, f"{folder}/")
    os.mkdir(workspace)
    names = [_handle(path) for path in (folder, layer + folder, workspace)]
    # Without "volatile", the end of each run would wait for the whole disk to be flushed.
    options = "lowerdir={},upperdir={},workdir={},volatile,".format(*names) + option
    _mount("overlay", folder, 0, options)


def enter(folders: list[str], scratch: str, shared: list[str], places: list[str]) -> None:
    """Sends writes under `folders` to the layer in `scratch`, except those under `shared`."""
    option = _unshare()
    before = set(os.listdir("/proc/self/fd"))
    real = {}
    # A socket cannot be reached through an overlay.
    sockets = re.findall(r"(?m) (/.*)$", Path("/proc/net/unix").read_text(errors="replace"))
    for path in {scratch, *shared, *map(os.path.realpath, sockets)}:
        with suppress(OSError):
            if inside(path, folders):
                real[path] = _handle(path)
    own = _handle(scratch)
    # An ordinary user cannot copy root's folders into the layer, but can make their like there.
    for place in places:
        make_parents(f"{own}/layer", f"{place}/")
    for number, folder in enumerate(folders):
        _overlay(folder, f"{own}/layer", f"{own}/overlay{number}", option)
    for path, handle in sorted(real.items()):
        with suppress(FileNotFoundError):  # a socket that has just gone
            _mount(handle, path, _BIND)
    for name in set(os.listdir("/proc/self/fd")) - before:
        with suppress(OSError):
            os.close(int(name))


def _candidates(places: list[str]) -> Iterator[str]:
    writable = {}
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        fields = line.split()
        path = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), fields[4])
        writable[os.fsdecode(path)] = fields[5].startswith(b"rw") and b" - autofs " not in line
    above = {str(parent) for mount in writable for parent in Path(mount).parents}
    for mount in writable:
        pending = (
            [mount] if writable[mount] and mount != _SERVICES and not inside(mount, _SYSTEM) else []
        )
        for folder in pending:
            if folder not in above:
                yield from filter(os.path.isdir, [folder])
                continue
            with suppress(OSError):
                below = [e.path for e in os.scandir(folder) if e.is_dir(follow_symlinks=False)]
                below.sort(key=lambda path: not any(inside(place, [path]) for place in places))
                pending += [p for p in below[:_MOST_SIBLINGS] if p not in (*writable, _SERVICES)]


def trial(scratch: str, places: list[str]) -> tuple[list[str], list[str]]:
    """The folders that can be overlaid and those that refuse, if a view keeps a write to itself."""
    candidates = list(_candidates(places))
    option = _unshare()
    own = _handle(scratch)
    os.mkdir(f"{own}/test")
    real = _handle(f"{own}/test")
    _overlay(f"{scratch}/test", f"{own}/layer", f"{own}/overlay", option)
    Path(scratch, "test", "written").write_text("through the view")
    if os.listdir(real):
        raise OSError(errno.EIO, "a write went through")
    private = []
    refused = []
    for number, folder in enumerate(candidates):
        try:
            _overlay(folder, f"{own}/layer{number}", f"{own}/overlay{number}", option)
            private.append(folder)
        except OSError:
            if os.access(folder, os.W_OK):
                refused.append(folder)
    return private, refused
