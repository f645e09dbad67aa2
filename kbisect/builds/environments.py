"""Environments of kbisect's own, for `--with` and for probes with a PEP 723 header."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet

from kbisect.agent import tether
from kbisect.agent.files.trees import remove
from kbisect.builds.cache import Cache
from kbisect.builds.index import Index, Unavailable
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput, EnvironmentProblem
from kbisect.model.events import Activity, Emit
from kbisect.model.target import digest

_MINORS = range(14, 7, -1)
_OTHER_PYTHONS = (".pyenv/versions/3.*/bin/python3", ".local/share/uv/python/*/bin/python3")


def managed(
    requirements: Sequence[str], pythons: str, users: Interpreter, cache: Cache, emit: Emit
) -> Interpreter:
    """On the user's Python if the requirements install there, or else on another one found."""

    def make(folder: Path) -> None:
        refusals = []
        for python in _candidates(users):
            if python.version not in SpecifierSet(pythons):
                continue
            emit(Activity(f"Installing {' '.join(requirements)} for Python {python.version}"))
            try:
                return _create(folder, python, requirements, cache)
            except Unavailable as refusal:
                refusals.append(str(refusal).rpartition("\n")[0])
        tried = refusals[0] if refusals else f"None is {pythons}, as the probe's header asks."
        raise EnvironmentProblem(
            f"No Python on this machine can install {' '.join(requirements)}.\n{tried}\n"
            "Check the versions. Old backends need an old Python: install one, for example with "
            "`uv python install 3.10`, and run the same command again."
        )

    key = digest(users.version, pythons, sorted(requirements))
    return Interpreter.at(str(cache.entry("environments", key, make) / "bin" / "python"))


def _create(folder: Path, python: Interpreter, requirements: Sequence[str], cache: Cache) -> None:
    remove(folder)
    venv = [python.executable, "-m", "venv", "--clear", str(folder)]
    # Kaggle has no ensurepip. Elsewhere it gives an old Python a pip that runs on it.
    if tether.run(venv)[0]:
        status, output = tether.run([*venv, "--without-pip"])
        if status:
            raise Unavailable(f"{python.executable} cannot make an environment: {output}\n")
    inside = Interpreter.at(str(folder / "bin" / "python"))
    if requirements:
        Index(inside, cache).install(requirements, "--prefer-binary")


def _candidates(users: Interpreter) -> Iterator[Interpreter]:
    yield users
    seen = {users.minor}
    paths = [shutil.which(f"python3.{minor}") for minor in _MINORS]
    found = [str(path) for pattern in _OTHER_PYTHONS for path in Path.home().glob(pattern)]
    found.sort(key=lambda path: [-int(minor) for minor in re.findall(r"3\.(\d+)", path)[-1:]])
    for path in filter(None, [*paths, *found]):
        with suppress(BadInput):  # such as a pyenv shim for a version that is not selected
            python = Interpreter.at(os.fspath(path))
            if python.minor not in seen:
                seen.add(python.minor)
                yield python
