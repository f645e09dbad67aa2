"""Whatever a run does to a tree of files, the tree is the same afterwards."""

import os
import re
import stat
import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from kbisect.agent.files import syscalls
from tests.runner.ways import choose
from tests.user import lacks

pytestmark = pytest.mark.slow
SEEDS = int(os.environ.get("TEST_TREES", 15))


def plant(root):
    for folder in (root, root / "a", root / "a/b", root / "c d", root / "empty"):
        folder.mkdir(0o750, parents=True)
    for name in ("b", "a/a", "a/b/c d", "c d/b", "c d/read-only"):
        (root / name).write_text(f"the user's {name}")
    (root / "c d/read-only").chmod(0o444)
    os.link(root / "b", root / "a/b/b")
    os.link(root / "a/a", root / "c d/a")
    (root / "link").symlink_to("a/b")
    (root / "a/dangling").symlink_to("../new")


def description(root):
    found, names = {}, defaultdict(set)
    for top, folders, files in os.walk(root):
        for path in (Path(top, name) for name in folders + files):
            facts = path.lstat()
            found[path] = [facts.st_mode, os.listxattr(path, follow_symlinks=False)]
            if stat.S_ISREG(facts.st_mode):
                names[facts.st_ino].add(path)
                found[path] += [path.read_bytes(), facts.st_mtime_ns, names[facts.st_ino]]
            elif stat.S_ISLNK(facts.st_mode):
                found[path].append(path.readlink())
    return found


def listing(tree):
    return subprocess.run(["ls", "-lR", tree], capture_output=True, text=True).stdout


@pytest.mark.parametrize("ordinary", [False, True], ids=["as-it-is", "ordinary-user"])
@pytest.mark.parametrize(
    "way, means, other_disk",
    [
        ("view", "python shell native", False),
        ("listener", "python shell native", False),
        ("listener", "python shell native", True),
        ("hooks", "python", False),
    ],
)
def test_random_operations_leave_contents_modes_and_links(user, way, means, other_disk, ordinary):
    choose(way, user, ordinary)
    trees = user.folder.parent / "trees"
    for seed in range(SEEDS):
        plant(trees / str(seed))
    before, listings = description(trees), {tree.name: listing(tree) for tree in trees.iterdir()}
    user.write("probe.py", Path(__file__).with_name("file_operations.py").read_text())
    user.env["TREES"] = str(trees)

    with TemporaryDirectory(dir="/dev/shm") as elsewhere:
        cache = user.own_cache()
        if other_disk:  # where no hard link can keep a deleted file
            cache.mkdir(exist_ok=True)
            (cache / "kbisect-backups").symlink_to(elsewhere)
        where = ["--repo", user.history.folder, "--python", user.python]
        done = user.kbisect("check", *where, "probe.py", "v3.0.0", "--", *means.split())

    assert "exit 0" in done.out
    assert all((user.signals / seed).read_text() != was for seed, was in listings.items())
    after = description(trees)
    assert {
        p: (before.get(p), after.get(p)) for p in {*before, *after} if before.get(p) != after.get(p)
    } == {}


@pytest.mark.parametrize(
    "machine, header", [("x86_64", "*/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")]
)
def test_the_calls_have_the_kernels_own_numbers(machine, header):
    file = next(Path("/usr/include").glob(header), None)
    if not file:
        lacks("the kernel's headers for that machine are not installed")
    defined = re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", file.read_text())
    kernels = {name: int(number) for name, number in defined}
    newest = max(number for name, number in kernels.items() if name != "syscalls")
    ours = {name: getattr(call, machine) for name, call in syscalls.CALLS.items()}
    known = {name: number for name, number in ours.items() if (number or 0) <= newest}
    assert known == {name: kernels.get(name) for name in known}

    changing = re.compile(
        r"(open|creat|(un|sym)?link|rename|mkdir|rmdir|mknod|truncate|[fl]?ch(mod|own)"
        r"|f?utime(s|ns)?|[fl]?(set|remove)xattr)(at2?)?"
    )
    assert {name for name in kernels if changing.fullmatch(name)} <= ours.keys()
