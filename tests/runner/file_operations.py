"""A probe that does random things to the trees in $TREES, each with its name as the seed.

Its arguments say through what: python, shell or native.
"""

import ctypes
import os
import random
import subprocess
import sys
from contextlib import suppress

import keras  # noqa: F401

libc = ctypes.CDLL(None)


def write(path, mode):
    with open(path, mode) as file:
        file.write("changed")


def native_write(path, flags):
    descriptor = libc.open(path, flags, 0o644)
    libc.write(descriptor, b"native", 6)
    libc.close(descriptor)


def by_descriptor(path, mode):
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.chmod(descriptor, mode)
    os.close(descriptor)


def in_folder(path):
    descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
    os.unlink(os.path.basename(path), dir_fd=descriptor)


PYTHON = [
    lambda a, b, mode: write(a, "w"),
    lambda a, b, mode: write(a, "a"),
    lambda a, b, mode: write(a, "r+"),
    lambda a, b, mode: os.truncate(a, 2),
    lambda a, b, mode: os.remove(a),
    lambda a, b, mode: in_folder(a),
    lambda a, b, mode: os.rmdir(a),
    lambda a, b, mode: os.mkdir(a),
    lambda a, b, mode: os.replace(a, b),
    lambda a, b, mode: os.link(a, b),
    lambda a, b, mode: os.symlink(a, b),
    lambda a, b, mode: os.chmod(a, mode),
    lambda a, b, mode: by_descriptor(a, mode),
    lambda a, b, mode: os.utime(a, (5, 5)),
]
SHELL = [
    'echo shell > "$0"',
    'rm -rf "$0"',
    'mv "$0" "$1"',
    'cp -a "$0" "$1"',
    'ln -f "$0" "$1"',
    'ln -sfn "$0" "$1"',
    'chmod -R "$2" "$0"',
    'sed -i s/e/E/ "$0"',
    'cd "$0" && mkdir -p x/y && touch x/y/z ../a',
]
NATIVE = [
    lambda a, b, mode: native_write(a, os.O_WRONLY | os.O_CREAT),
    lambda a, b, mode: libc.close(libc.creat(a, 0o600)),
    lambda a, b, mode: libc.remove(a),
    lambda a, b, mode: libc.rename(a, b),
    lambda a, b, mode: libc.renameat2(-100, a, -100, b, 1),  # no replacing
    lambda a, b, mode: libc.renameat2(-100, a, -100, b, 2),  # an exchange
    lambda a, b, mode: libc.link(a, b),
    lambda a, b, mode: libc.chmod(a, mode),
    lambda a, b, mode: libc.setxattr(a, b"user.note", b"new", 3, 0),
]


def act(root, dice):
    existing = [f"{top}/{n}" for top, folders, files in os.walk(root) for n in folders + files]
    folders = [root, *filter(os.path.isdir, existing)]
    a, b = (
        dice.choice(sorted(existing))
        if existing and dice.random() < share
        else f"{dice.choice(sorted(folders))}/{dice.choice(['a', 'b', 'c d', 'new'])}"
        for share in (0.8, 0.4)
    )
    mode = dice.choice([0o700, 0o755, 0o500, 0o644, 0o444])
    match dice.choice(sys.argv[1:]):
        case "python":
            with suppress(OSError):
                dice.choice(PYTHON)(a, b, mode)
        case "shell":
            subprocess.run(["sh", "-c", dice.choice(SHELL), a, b, f"{mode:o}"], capture_output=True)
        case "native":
            dice.choice(NATIVE)(a.encode(), b.encode(), mode)


for seed in os.listdir(os.environ["TREES"]):
    tree, generator = os.path.join(os.environ["TREES"], seed), random.Random(seed)
    for _ in range(40):
        act(tree, generator)
    subprocess.run(f"ls -lR {tree} > $SIGNALS/{seed}", shell=True, capture_output=True)
