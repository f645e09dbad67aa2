"""The user's package index, through pip and so through their own pip settings."""

import ast
import functools
import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from kbisect.agent import side_pip, side_uv, tether
from kbisect.builds import simple_api
from kbisect.builds.cache import Cache
from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version
from kbisect.model.errors import Cancelled, EnvironmentProblem
from kbisect.model.privacy import scrub
from kbisect.model.target import digest

_PLACES = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")
_SETTINGS = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_USER": "0",
    "PIP_QUIET": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_REQUIRE_HASHES": "0",
    "PIP_CONSTRAINT": os.devnull,  # the user's pins are for their environment, which stays as it is
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",  # nothing is installed there, but a dry run is refused too
}


class Unavailable(EnvironmentProblem):
    """The index answered, and has nothing that fits."""


def _unstated_limits(requirements: Sequence[str]) -> Iterator[str]:
    """Old backends admit versions of these with which they cannot be imported."""
    for minor in re.findall(r"(?im)^tensorflow(?:[-_]cpu)? *== *2\.(\d+)", "\n".join(requirements)):
        if int(minor) <= 14:
            yield "numpy<2"
        if int(minor) <= 8:
            yield "protobuf<3.20"
    if any(re.match(r"jax\[cuda12\] *== *0\.4", line) for line in requirements):
        yield "nvidia-cuda-nvcc-cu12<12.9"


def _environment() -> dict[str, str]:
    env = {name: text for name, text in os.environ.items() if name not in _PLACES} | _SETTINGS
    uv_index = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL")
    if uv_index:
        env.setdefault("PIP_INDEX_URL", side_uv.index_url(uv_index))
    return env


def _source(planned: dict[str, Any]) -> str:
    """The requirement that installs just this item of pip's report."""
    if planned.get("is_direct"):
        return side_pip.url_of(planned["download_info"])
    return "{name}=={version}".format(**planned["metadata"])


class Index:
    """Lists, downloads and installs packages for one interpreter."""

    def __init__(self, python: Interpreter, cache: Cache) -> None:
        self.python = python
        self.cache = cache
        self.versions = functools.cache(self._versions)
        self.yanked: set[tuple[str, Version]] = set()  # of the projects that have been listed

    def _versions(self, project: str, any_python: bool = False) -> list[Version]:
        flags = ["--ignore-requires-python"] if any_python else []
        output = self._pip(f"list {project}", "index", "versions", "--pre", *flags, project)
        listed = re.findall(r"Available versions: (.*)", output)[0].split(", ")
        offered = set(filter(None, map(as_version, listed)))
        yanked = {wheel.version for wheel in self.wheels(project) if wheel.is_yanked} - offered
        self.yanked |= {(project, version) for version in yanked}
        return sorted(offered | yanked)

    def wheels(self, project: str) -> list[simple_api.Wheel]:
        return simple_api.wheels_of(project, self._settings)

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        """pip's settings, from its files and from the environment, which wins."""
        listed = tether.run([*self.python.pip, "config", "list"], env=_environment())[1]
        found = re.findall(r"(?m)^(global|index|:env:)\.([\w-]+)=('.*')$", listed)
        ranked = sorted(found, key=lambda pair: ("global", "index", ":env:").index(pair[0]))
        return {name: ast.literal_eval(value) for _, name, value in ranked}

    def recently_listed(self, project: str) -> dict[Version, bool]:
        """Whether each release was yanked, as of this hour. Empty if the index is down."""

        def make(folder: Path) -> None:
            listed = {}
            with suppress(EnvironmentProblem):
                listed = {str(v): (project, v) in self.yanked for v in self.versions(project, True)}
            (folder / "listed.json").write_text(json.dumps(listed))

        settings = {
            name: text for name, text in os.environ.items() if name.startswith(("PIP_", "UV_"))
        }
        folder = self.cache.entry("packages", digest(project, settings, time.time() // 3600), make)
        listed = json.loads((folder / "listed.json").read_text())
        return {Version(version): yanked for version, yanked in listed.items()}

    def download(self, requirement: str, folder: Path) -> Path:
        flags = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
        self._pip(f"download {requirement}", "download", *flags, "-d", str(folder), requirement)
        return next(folder.glob("*.whl"))

    def download_for(self, python: str, requirements: Sequence[str], folder: Path) -> None:
        """Wheels of these and of all that they need, for that Python version on x86-64 Linux."""
        tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 36))]
        flags = [f"--platform={tag}_x86_64" for tag in tags]
        flags += [f"--python-version={python}", "--only-binary=:all:", "-d", str(folder)]
        self._pip(f"download {' '.join(requirements)}", "download", *flags, *requirements)

    def plan(self, requirements: Sequence[str], keeping: Iterable[str] = ()) -> dict[str, str]:
        """What `pip install` would add to or replace in the environment, with `keeping` pinned."""
        with TemporaryDirectory() as scratch:
            report = Path(scratch, "report.json")
            installed = self.python.packages
            pins = [f"{name}=={installed[name]}" for name in keeping if as_version(installed[name])]
            flags = ["--dry-run", "--prefer-binary", "--report", str(report)]
            self._install("find", requirements, flags, pins)
            planned = json.loads(report.read_bytes())["install"]
        return {canonicalize_name(item["metadata"]["name"]): _source(item) for item in planned}

    def install(self, requirements: Sequence[str], *flags: str) -> None:
        """Give it a --target, unless kbisect made this environment: the user's must not change."""
        self._install("install", requirements, flags)

    def _install(
        self, verb: str, requirements: Sequence[str], flags: Sequence[str], pins: Sequence[str] = ()
    ) -> None:
        with TemporaryDirectory() as scratch:
            limits = Path(scratch, "limits.txt")
            limits.write_text("\n".join([*pins, *_unstated_limits(requirements)]))
            purpose = f"{verb} {' '.join(requirements)}"
            self._pip(purpose, "install", *flags, "-c", str(limits), *requirements)

    def _pip(self, purpose: str, *arguments: str) -> str:
        """Runs pip, and returns its log."""
        with TemporaryDirectory() as scratch:
            log = Path(scratch, "log")
            log.touch()
            status, output = tether.run(
                [*self.python.pip, *arguments, "--log", str(log)],
                self.cache.closing.is_set,
                env=_environment(),
                cwd=scratch,
            )
            details = log.read_text(errors="replace")
        if self.cache.closing.is_set():
            raise Cancelled
        if not status:
            return details
        self.cache.require_room()
        errors = re.findall(r"(?m)^ERROR: .*", output) or output.strip().splitlines()[-2:]
        # pip reports an index that is down as one that lacks the package.
        # Some answer 403 for what they lack, which is no outage if another index did answer.
        answered = re.search(r"Fetched page|Could not fetch URL \S+ 404", details)
        outages = re.findall(
            rf"Could not fetch URL \S+ (?!40[{'34' if answered else '4'}])(.*)", details
        )
        said = scrub("\n  ".join(line[:300] for line in [*outages[:1], *errors[-2:]]))
        lacking = re.search("No matching distribution|ResolutionImpossible", output)
        if lacking and not outages and "Ignoring indexes" not in details:
            raise Unavailable(
                f"pip could not {purpose} for Python {self.python.version}:\n  {said}\n"
                "Check the name and version, or choose another interpreter with --python."
            )
        raise EnvironmentProblem(
            f"pip could not {purpose}:\n  {said}\n"
            "Finished runs are kept. Check the connection to your package index, then run the "
            "same command again."
        )
