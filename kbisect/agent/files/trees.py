"""Compares, copies and removes trees of files, and never follows a link."""

from __future__ import annotations

import errno
import fcntl
import filecmp
import os
import resource
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import PurePath
from typing import Iterable, Iterator, Tuple

_REFLINK = 0x40049409  # FICLONE
_SPARE_ROOM = 50_000_000
Inode = Tuple[int, int]
State = Tuple[object, ...]
FOLDER: State = ("folder",)


def inside(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def overlap(path: str, others: list[str]) -> bool:
    return inside(path, others) or any(inside(other, [path]) for other in others)


def facts_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def facts_if_visible(path: str) -> os.stat_result | None:
    """None also behind a folder that may not be entered just now."""
    try:
        return os.lstat(path)
    except OSError:
        return None


def inode_of(facts: os.stat_result) -> Inode:
    return facts.st_dev, facts.st_ino


def handle(path: str) -> int:
    """A descriptor that neither reads nor writes. Half of all descriptors stay free."""
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    if descriptor > resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2:
        os.close(descriptor)
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return descriptor


def _nearest(path: str) -> str:
    """The path, or the first folder above it that exists."""
    return path if os.path.exists(path) else _nearest(os.path.dirname(path))


def disk_of(path: str) -> int:
    return os.stat(_nearest(path)).st_dev


def has_room(folder: str, size: int) -> bool:
    return size + _SPARE_ROOM <= shutil.disk_usage(_nearest(folder)).free


def same_contents(one: str, other: str) -> bool:
    filecmp.clear_cache()
    return os.path.isfile(one) and os.path.isfile(other) and filecmp.cmp(one, other, shallow=False)


def state(path: str) -> State | None:
    """Equal for a file and its copy until one of them changes. None if there is nothing."""
    try:
        facts = os.lstat(path)
        if stat.S_ISLNK(facts.st_mode):
            return ("link", os.readlink(path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISREG(facts.st_mode):
        return ("file", facts.st_size, facts.st_mtime_ns, facts.st_mode)
    return FOLDER if stat.S_ISDIR(facts.st_mode) else ("special",)


def walk(path: str) -> Iterator[tuple[str, State]]:
    """The path and all that can be listed below it, each folder before its content."""
    pending = [path]
    for each in pending:
        with suppress(OSError):
            found = state(each)
            if found:
                yield each, found
            if found == FOLDER:
                pending += [f"{each}/{name}" for name in os.listdir(each)]


def copy(source: str, target: str) -> None:
    """One entry, which is no folder."""
    if os.path.islink(source):
        os.symlink(os.readlink(source), target)
    elif not os.path.isfile(source):
        os.mknod(target, os.stat(source).st_mode, os.stat(source).st_rdev)
    else:
        if not clone(source, target):
            shutil.copyfile(source, target)
        facts = os.stat(source)
        with suppress(PermissionError):  # someone else's file, or a drive without modes
            os.chmod(target, facts.st_mode)
            os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def clone(source: str, target: str) -> bool:
    """A copy that shares its blocks and so costs nothing, where the file system has those."""
    if sys.platform == "darwin":
        import ctypes  # late, since every probe imports this module

        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0)
    with open(source, "rb") as original, open(target, "wb") as twin, suppress(OSError):
        fcntl.ioctl(twin, _REFLINK, original.fileno())
        return True
    return False


def make_parents(mirror: str, path: str) -> None:
    """The folders above `path` inside a mirror of the disk, with the modes of the real ones."""
    os.makedirs(mirror, exist_ok=True)
    for parent in reversed(PurePath(path + "_").parents):
        if not os.path.isdir(f"{mirror}{parent}"):
            with suppress(FileExistsError):
                os.mkdir(f"{mirror}{parent}")
            with suppress(OSError):
                os.chmod(f"{mirror}{parent}", os.stat(parent).st_mode | stat.S_IRWXU)


def remove(path: str | os.PathLike[str]) -> None:
    """Deletes a file or a tree, also one with read-only folders."""
    if state(os.fspath(path)) != FOLDER:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    for each, found in walk(os.fspath(path)):
        if found == FOLDER:
            with suppress(OSError):
                os.chmod(each, stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
