"""A random probe beside a random second writer, whose files end as if it had run alone."""

import os
from pathlib import Path

import pytest

from tests.runner.files import second_writer
from tests.runner.files.searches import kept
from tests.runner.files.second_writer import NAMES, Writer, plan
from tests.runner.ways import choose

pytestmark = pytest.mark.slow
SEEDS = int(os.environ.get("TEST_TREES", 8))


def plant(root):
    (root / "old").mkdir(parents=True)
    for name in ("a", "b", "old/a", "old/b", "old/c"):
        (root / name).write_text(f"the user's {name}\n")
    return root


def texts(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_text() for path in files}


def beside_the_probe(user, seed, tree):
    user.write("probe.py", Path(second_writer.__file__).read_text())
    user.env["TREE"] = str(tree)
    for name in ("your-turn", "done"):
        os.mkfifo(user.signals / name)
    where = ["--repo", user.history.folder, "--python", user.python, "--out", user.out]
    process = user.start("check", *where, "probe.py", "v3.0.0", "--", seed)
    other = Writer(tree, "other")
    with (
        open(user.signals / "your-turn", "rb") as turn,
        open(user.signals / "done", "wb", 0) as done,
    ):
        for who, *step in plan(seed):
            if who == "other":
                assert turn.read(1)
                other.do(*step)
                done.write(b"!")
        said = user.finish(process).text
    for descriptor in other.open_files.values():
        os.close(descriptor)
    return said


def alone(seed, tree, who):
    """Returns the names that this one may have changed."""
    writer = Writer(tree, who)
    names = {name for each, *step in plan(seed) if each == who for name in writer.do(*step)}
    for descriptor in writer.open_files.values():
        os.close(descriptor)
    return names


@pytest.mark.parametrize("seed", [str(seed) for seed in range(SEEDS)])
@pytest.mark.parametrize("way", ["listener", "hooks"])
def test_only_the_probes_changes_are_undone(user, way, seed):
    choose(way, user)
    tree, twin, spare = (plant(user.folder.parent / name) for name in ("tree", "twin", "spare"))
    by_both = alone(seed, twin, "other") & alone(seed, spare, "probe")

    said = beside_the_probe(user, seed, tree)

    assert "exit 0" in said
    found, wanted = texts(tree), texts(twin)
    assert found.keys() <= set(NAMES)
    for name in NAMES:
        if name not in by_both and f"{tree}/{name}" not in said:
            assert found.get(name) == wanted.get(name), name
        elif found.get(name) != wanted.get(name):
            assert f"{tree}/{name}" in said
    everything = "".join([*found.values(), *map(bytes.decode, kept(user))])
    for text in wanted.values():
        if text.startswith("the user's"):
            assert text.splitlines()[0] in everything
