"""The time to build a commit, for Keras and for packages of the same size."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from kbisect.builds.cache import Cache
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.demo.practice import History
from kbisect.history.clones import open_local
from kbisect.projects import project_named
from kbisect.session.builder import Builder

from .measuring import Row

BACK_ENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "flit_core": "flit_core.buildapi",
}
PYPROJECT = """\
[build-system]
requires = ["{tool}"]
build-backend = "{module}"
[project]
name = "gadgets"
version = "1"
description = "Gadgets"
"""
COMMITS = 6


def builds(given: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Each package holds the files of Keras's own build."""
    yield "Built by", "First commit", "Later ones, median", "Against Keras"
    index = Index(Interpreter.at(given.python), Cache())

    def timed(name: str, folder: Path, newest: str) -> tuple[list[float], Path]:
        repository = open_local(folder)
        builder = Builder(project_named(name), repository, index, Cache(), scratch)
        seconds = []
        for back in range(COMMITS):
            begun = time.monotonic()
            site = builder.site(repository.resolve(f"{newest}~{back}"))
            seconds.append(time.monotonic() - begun)
        return seconds, site

    def row(name: str, seconds: list[float]) -> Row:
        later = median(seconds[1:])
        return name, f"{seconds[0]:.1f} s", f"{later:.1f} s", f"{later / median(keras[1:]):.2f}"

    keras, site = timed("keras", Path(given.repo), given.bad)
    yield row("Keras's `pip_build.py`", keras)
    files = {
        f"gadgets/{path.relative_to(site / 'keras')}": path.read_text("utf-8")
        for path in (site / "keras").rglob("*.py")
    }
    for tool, module in BACK_ENDS.items():
        history = History({})
        folder = Path(mkdtemp(dir=scratch))
        described = PYPROJECT.format(tool=tool, module=module)
        head = history.commit("Start", {**files, "pyproject.toml": described})
        for number in range(COMMITS):
            head = history.commit("Step", {"gadgets/step.py": f"N = {number}"}, head)
        history.save(folder)
        yield row(tool, timed("gadgets", folder, "master")[0])
