"""Environments of kbisect's own, for `--with` and for probes with a PEP 723 header."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet

from kbisect.agent import tether
from kbisect.agent.files.trees import remove
from kbisect.builds.cache import Cache
from kbisect.builds.distributions import fits, installed_in
from kbisect.builds.index import Index, Unavailable
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BadInput, EnvironmentProblem
from kbisect.model.events import Activity, Emit
from kbisect.model.target import digest

_SCRIPT = """import functools, importlib, sys
sys.argv[0] = {path!r}
del sys.path[0]
sys.exit(functools.reduce(getattr, {function!r}.split("."), importlib.import_module({module!r}))())
"""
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


def beside(
    requirements: Sequence[str], used: Collection[str], users: Interpreter, cache: Cache, emit: Emit
) -> Interpreter:
    """The user's environment with these in front of it. Theirs stays as it is.

    Of the `used` packages and what they require, those that cannot run beside these move too.
    """

    def make(folder: Path) -> None:
        emit(Activity(f"Installing {' '.join(requirements)} on the side"))
        python, wanted = layered(folder, users), list(requirements)
        while True:
            Index(python, cache).install(wanted, "--prefer-binary")
            python = Interpreter.at(python.executable)
            if not (unfit := _upset(used, python, users).difference(wanted)):
                return add_scripts(folder, python.sites)
            wanted += sorted(unfit)

    key = digest(users.executable, users.packages, sorted(requirements), sorted(used))
    return Interpreter.at(str(cache.entry("environments", key, make) / "bin" / "python"))


def _upset(used: Collection[str], python: Interpreter, users: Interpreter) -> set[str]:
    """Those with a requirement that the user's own version met, and the new one does not."""
    installed, pending, upset = installed_in(python.sites), list(used), set()
    for name in pending:
        for needed in installed[name][0].requires(python) if name in installed else ():
            met = [
                fits(each.packages.get(needed.name), needed.specifier) for each in (users, python)
            ]
            if met == [True, False]:
                upset.add(name)
            if needed.name not in pending:
                pending.append(needed.name)
    return upset


def empty(folder: Path, users: Interpreter) -> Path:
    """Makes an environment with nothing in it, and returns the folder for its packages."""
    status, output = tether.run([users.executable, "-m", "venv", "--without-pip", str(folder)])
    if status:
        raise EnvironmentProblem(
            f"{users.executable} cannot make an environment: {output.strip()}\n"
            "On Debian or Ubuntu, run `sudo apt install python3-venv`, then the same command again."
        )
    return next(folder.glob("lib/*/site-packages"))


def add_scripts(folder: Path, sites: Sequence[str | Path]) -> None:
    """An installed command such as torchrun names the Python that installed it, not this one."""
    python = shlex.quote(str(folder / "bin" / "python"))
    for script in (script for each in installed_in(sites).values() for script in each[0].scripts):
        path = folder / "bin" / Path(script.name).name
        if not os.path.lexists(path) and script.attr:
            code = _SCRIPT.format(path=str(path), module=script.module, function=script.attr)
            path.write_text(f'#!/bin/sh\nexec {python} -c {shlex.quote(code)} "$@"\n')
            path.chmod(0o755)


def layered(folder: Path, users: Interpreter) -> Interpreter:
    """A new, empty environment that sees the user's packages after its own."""
    lines = "".join(f"import site; site.addsitedir({site!a})\n" for site in users.sites)
    (empty(folder, users) / "~users.pth").write_text(lines)
    return Interpreter.at(str(folder / "bin" / "python"))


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
