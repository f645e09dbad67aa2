"""The one way in which a package gets beside the user's, whose environment stays as it is.

Each function but the last gives a folder in the cache. A run puts that on its path, or
`environment` links it together with the user's packages.
"""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from kbisect.agent import mixing
from kbisect.agent.side_pip import PROTECTED
from kbisect.builds.distributions import fits, installed_in
from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.target import Mix, digest

_LAYOUT = 3  # part of an environment's key: raise it when they would come out differently


def alone(requirement: str, index: Index) -> Path:
    """This wheel, without what it requires."""
    flags = ["--no-deps", "--only-binary=:all:", "--target"]
    key = digest(index.python.minor, requirement)
    return index.cache.entry(
        "packages", key, lambda folder: index.install([requirement], *flags, str(folder))
    )


def lacking(requirements: Sequence[str], index: Index) -> Path:
    """What these need and the user lacks, in versions that fit the user's."""

    def plan() -> dict[str, str]:
        planned = index.plan(requirements, keeping=index.python.packages)
        return {name: source for name, source in planned.items() if is_lacking(name, index.python)}

    return _unpacked(plan, index, "lacking", *sorted(requirements))


def is_lacking(name: str, python: Interpreter) -> bool:
    return name not in python.packages and not PROTECTED.fullmatch(name)


def replacing(requirements: Sequence[str], index: Index) -> Path:
    """All that `pip install` would add or replace."""
    return _unpacked(lambda: index.plan(requirements), index, "replacing", *sorted(requirements))


def _unpacked(plan: Callable[[], dict[str, str]], index: Index, *key: str) -> Path:
    def make(folder: Path) -> None:
        sources = list(plan().values())
        if sources:
            index.install(sources, "--no-deps", "--target", str(folder))

    python = index.python
    return index.cache.entry("packages", digest(python.version, python.packages, key), make)


def overriding(requirements: Sequence[str], used: Collection[str], index: Index) -> Interpreter:
    """The user's environment with these versions. `used` packages that they break move too."""
    wanted = list(requirements)
    while True:
        build = environment(Mix((replacing(wanted, index),)), index)
        python = Interpreter.at(str(build / "bin" / "python"))
        unfit = _upset(used, python, index.python).difference(wanted)
        if not unfit:
            return python
        wanted += sorted(unfit)


def _upset(used: Collection[str], python: Interpreter, users: Interpreter) -> set[str]:
    """The used packages with a requirement that the user's environment met, and `python` not."""
    installed = installed_in(python.sites)
    pending = list(used)
    upset = set()
    for name in pending:
        if name in installed:
            for needed in installed[name][0].requires(python):
                met = [
                    fits(interpreter.packages.get(needed.name), needed.specifier)
                    for interpreter in (users, python)
                ]
                if met == [True, False]:
                    upset.add(name)
                if needed.name not in pending:
                    pending.append(needed.name)
    return upset


def environment(mix: Mix, index: Index) -> Path:
    """The folder of a virtual environment."""
    users = index.python
    added = list(map(str, mix.added))

    def make(folder: Path) -> None:
        try:
            mixing.make_environment(
                folder, users.executable, users.sites, added, mix.left_out, mix.opened
            )
        except ChildProcessError as refusal:
            raise EnvironmentProblem(
                f"{users.executable} cannot make an environment: {refusal}\nOn Debian or Ubuntu, "
                "run `sudo apt install python3-venv`, then the same command again."
            ) from None

    key = digest(_LAYOUT, users.executable, users.packages, sorted(added), sorted(mix.left_out))
    return index.cache.entry("environments", key, make)
