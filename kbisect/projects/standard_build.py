"""Builds any pure-Python project through the back end that its `pyproject.toml` names."""

import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from kbisect.agent import pep517_build
from kbisect.builds import wheels
from kbisect.model.errors import BuildFailed
from kbisect.model.target import digest
from kbisect.projects.workshop import Workshop, first_error, run_build

_LEGACY = {
    "requires": ["setuptools>=70.1,<81"],
    "build-backend": "setuptools.build_meta:__legacy__",
}
DESCRIPTIONS = ("pyproject.toml", "setup.cfg", "setup.py")
_COMPILING_BACK_END = re.compile(r"maturin|scikit_build|mesonpy")
_EXTENSIONS = re.compile(r"(?m)^[^#\n]*(ext[_-]modules|rust_extensions) *=")
_DEPTHS = ("", "*/", "*/*/", "*/*/*/")


class Compiled(Exception):
    """The project has parts that are not Python."""


def build(source: Path, site: Path, name: str, workshop: Workshop) -> None:
    root = _root_of(source, name)
    system = _build_system(root / "pyproject.toml")
    if _COMPILING_BACK_END.match(system["build-backend"]) or _EXTENSIONS.search(_description(root)):
        raise Compiled
    dist = source.parent / "dist"
    dist.mkdir()
    arguments = [system["build-backend"], str(dist), *system.get("backend-path", ())]

    def call(requirements: list[str]) -> str:
        tools = [workshop.install_tools(requirements)] if requirements else []
        programs = [str(folder / "bin") for folder in tools]  # uv's back end is only a wrapper
        env = {
            **os.environ,
            "PATH": os.pathsep.join([*programs, *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(map(str, tools)),
            "PYTHONUTF8": "1",
        }
        return run_build([pep517_build.__file__, *arguments], root, env, tools, workshop.cache)

    # Asking the back end for its tools costs a whole build, so the answer is cached.
    def ask(folder: Path) -> None:
        log = call(list(system["requires"]))
        try:
            (folder / "wanted.json").write_text(
                json.dumps(json.loads((dist / "wanted.json").read_bytes()))
            )
        except (OSError, ValueError):
            raise BuildFailed(first_error(log, "its build back end does not start"), log) from None

    asked = workshop.cache.entry("packages", digest(sys.version, _description(root)), ask)
    shutil.copy(asked / "wanted.json", dist)
    log = call([*system["requires"], *json.loads((dist / "wanted.json").read_bytes())])
    wheel = next(dist.glob("*.whl"), None)
    if not wheel:
        raise BuildFailed(first_error(log, "its build left no wheel"), log)
    if not wheel.name.endswith("-none-any.whl"):
        raise Compiled
    wheels.unpack(wheel, site)
    built = canonicalize_name(wheel.name.partition("-")[0])
    if built != name and not (site / name.replace("-", "_")).exists():
        raise BuildFailed(f"it builds {built}, and not {name}")


def _build_system(pyproject: Path) -> dict[str, Any]:
    if not pyproject.exists():
        return _LEGACY
    try:
        described = tomllib.loads(pyproject.read_text("utf-8-sig", "replace"))
    except tomllib.TOMLDecodeError as error:
        raise BuildFailed(f"its pyproject.toml cannot be read: {error}") from None
    return {**_LEGACY, **described.get("build-system", {})}


def _description(folder: Path) -> str:
    paths = (folder / name for name in DESCRIPTIONS)
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())


def _root_of(source: Path, name: str) -> Path:
    """The folder whose description gives this name, or else the only one that has any."""
    patterns = (depth + file for depth in _DEPTHS for file in DESCRIPTIONS)
    folders = list(
        dict.fromkeys(path.parent for pattern in patterns for path in sorted(source.glob(pattern)))
    )
    spelled = "[-_.]+".join(map(re.escape, name.split("-")))
    naming = re.compile(rf"""(?im)(?:^|[(,])\s*name\s*=\s*["']?{spelled}["']?\s*(?:[,)#]|$)""")
    named = next((folder for folder in folders if naming.search(_description(folder))), None)
    if named:
        return named
    if source in folders or len(folders) == 1:
        return folders[0]
    raise BuildFailed(f"no pyproject.toml or setup.py in it names {name}")
