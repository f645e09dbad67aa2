"""Random changes to the files of one tree. As a script, it is a probe that makes them in turns."""

import os
import random
import shutil
import sys
from contextlib import suppress

NAMES = [f"{folder}{name}" for folder in ("", "old/", "new/") for name in "abcd"]
CHANGES = ["write", "append", "replace", "remove", "hold", "hold", "let go"]


class Writer:
    def __init__(self, root, who):
        self.root, self.who, self.open_files, self.count = root, who, {}, 0

    def do(self, change, name, other):
        """Returns the names that it may have changed."""
        path = f"{self.root}/{name}"
        self.count += 1
        text = f"{self.who} {self.count}\n"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):
            getattr(self, change.replace(" ", "_"))(path, text, f"{self.root}/{other}")
        if change == "clear":
            return [each for each in NAMES if each.startswith("old/")]
        return [name, other] if change == "move" else [name]

    def write(self, path, text, _, mode="w"):
        with open(path, mode) as file:
            file.write(text)

    def append(self, path, text, _):
        self.write(path, text, _, "a")

    def replace(self, path, text, _):
        self.write(f"{path}.{self.who}", text, _)
        os.replace(f"{path}.{self.who}", path)

    def remove(self, path, *_):
        os.remove(path)

    def hold(self, path, text, _):
        if path not in self.open_files:
            self.open_files[path] = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(self.open_files[path], text.encode())

    def let_go(self, path, *_):
        if path in self.open_files:
            os.close(self.open_files.pop(path))

    def move(self, path, _, other):
        os.replace(path, other)

    def clear(self, *_):
        shutil.rmtree(f"{self.root}/old")


def plan(seed):
    """Who does what, in order."""
    dice = random.Random(seed)
    for _ in range(16):
        who = dice.choice(["probe", "other"])
        more = ["move", "move", "clear"] if who == "probe" else []
        yield who, dice.choice(CHANGES + more), dice.choice(NAMES), dice.choice(NAMES)


if __name__ == "__main__":
    import keras  # noqa: F401

    signals = os.environ["SIGNALS"]
    probe = Writer(os.environ["TREE"], "probe")
    with open(f"{signals}/your-turn", "wb", 0) as to_other, open(f"{signals}/done", "rb") as back:
        for who, *step in plan(sys.argv[1]):
            if who == "probe":
                probe.do(*step)
            else:
                to_other.write(b"!")
                back.read(1)
