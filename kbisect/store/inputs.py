"""Digests of the user's files and variables, by which a stored run is known to still count.

A name is `$VARIABLE`, a file, `folder/` for the names in a folder, or `folder/*` for its files.
Paths are relative to the current folder or to `~` where they can be, so that they travel.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kbisect.agent.files.trees import inside
from kbisect.agent.files.turns import undisturbed
from kbisect.model.errors import EnvironmentProblem
from kbisect.model.observation import Observation
from kbisect.model.secrets import names_a_secret
from kbisect.model.target import digest
from kbisect.projects import backends
from kbisect.store.own_output import output_files

_LARGEST_HASHED = 5e6  # a larger file is known by its size and time
_MISSING = "missing"
# The backends read these in native code, where no hook sees it. They are compared as one.
SETTINGS = "$*"
_SETTINGS_FILE = f"/{backends.SETTINGS_FILE}"
_OF_THE_MACHINE = re.compile(
    r"HOME|PATH|(OLD)?PWD|USER|LOGNAME|HOSTNAME|TMPDIR|SHELL|TERM|LINES|COLUMNS|PYTHON\w*"
    r"|CUDA_VISIBLE_DEVICES|(KBISECT|KAGGLE|COLAB|JPY|SSH|PYTEST)_\w+"
)
_SYSTEM = [
    "/etc",
    "/usr/lib",
    "/usr/share",
    "/usr/bin",
    "/usr/local",
    "/lib",
    "/bin",
    "/run",
    "/var/lib",
]


class Inputs:
    """What the user's files and variables are, as this command first saw them."""

    def __init__(self, cwd: str, ours: Sequence[Path], backups: Path) -> None:
        self._cwd = cwd
        self._home = os.path.expanduser("~")
        self._begun = time.time()
        self._ours = [str(path) for path in ours if not inside(cwd, [str(path)])]
        self._ours += output_files()
        self._backups = str(backups)
        self._known: dict[str, str] = {}

    def of_run(self, read: Iterable[str]) -> dict[str, str]:
        """Takes absolute paths. Refuses a run whose files are not those of the earlier runs."""
        digests = {}
        for name in filter(None, map(self._name, (SETTINGS, *read))):
            first = digests[name] = self.digest(name)
            if (
                not name.startswith("$")
                and not name.endswith("/*")
                and (self._now(name) != first or (first != _MISSING and self._is_new(name)))
            ):
                raise EnvironmentProblem(
                    f"{name} changed while the search was running, and the probe reads it, so its "
                    "runs no longer compare.\nRun the same command again. If you undo the change "
                    "first, the finished runs still count."
                )
        return digests

    def digest(self, name: str) -> str:
        if name not in self._known:
            self._known[name] = self._now(name)
        return self._known[name]

    def changed(self, stored: Mapping[str, str], moved: bool = False) -> list[str]:
        """`moved` overlooks what copying to another machine changes: times and its settings."""

        def same(name: str, then: str) -> bool:
            now = self.digest(name)
            if moved:
                return name == SETTINGS or now.partition("@")[0] == then.partition("@")[0]
            return now == then

        return [name for name, then in stored.items() if not same(name, then)]

    def _name(self, path: str) -> str | None:
        if path.startswith("$"):
            return None if _OF_THE_MACHINE.fullmatch(path[1:]) else path
        if inside(path, self._ours) or re.search(r"/(__pycache__|\.pytest_cache|\.git)/", path):
            return None
        if path.startswith(f"{self._home}/.") and not inside(self._cwd, [path.rstrip("/*")]):
            is_project = self._cwd != self._home and inside(path, [self._cwd])
            if not is_project and not path.endswith(f"/{backends.USUAL_SETTINGS_FILE}"):
                return None  # other programs' settings and caches
        if inside(path, [self._cwd]):
            return "./" + path[len(self._cwd) :].lstrip("/")
        if inside(path, _SYSTEM):
            return None
        return "~" + path[len(self._home) :] if inside(path, [self._home]) else path

    def _path(self, name: str) -> str:
        return os.path.join(self._cwd, os.path.expanduser(name))

    def _is_new(self, name: str) -> bool:
        """Whether a file in the user's own folder was written after the search began."""
        with suppress(OSError):
            own = name.startswith("./") and not name.endswith(_SETTINGS_FILE)
            if own and os.path.isfile(self._path(name)):
                return self._begun < os.path.getmtime(self._path(name)) <= time.time()
        return False

    def _now(self, name: str) -> str:
        if name == SETTINGS:
            return digest(backends.tuning(os.environ))
        if name.startswith("$"):
            value = os.environ.get(name[1:])
            if value is None:
                return _MISSING
            # A token may be renewed without any effect on the probe.
            return "set" if names_a_secret(name[1:]) else digest(value)
        with undisturbed(self._backups, self._cwd):
            return self._of_path(name, self._path(name).rstrip("*"))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        """Without those that are no input of a probe."""

        def is_input(entry: os.DirEntry[str]) -> bool:
            path = os.path.normpath(entry.path) + ("/" if entry.is_dir() else "")
            return entry.name != "kbisect-out" and self._name(path) is not None

        return sorted(filter(is_input, os.scandir(folder)), key=lambda entry: entry.name)

    def _of_path(self, name: str, path: str) -> str:
        try:
            if name.endswith(_SETTINGS_FILE):
                return digest(backends.settings_in(Path(path)))
            if name.endswith(("/", "/*")):
                entries = self._entries(path)
                files = [e.stat() for e in entries if e.is_file()] if name.endswith("*") else []
                sizes = digest([e.name for e in entries], [file.st_size for file in files])
                return f"{sizes}@{digest([file.st_mtime_ns for file in files])}"
            if not os.path.isfile(path):
                return "other" if os.path.exists(path) else _MISSING
            facts = os.stat(path)
            if facts.st_size > _LARGEST_HASHED:
                return f"{facts.st_size}@{facts.st_mtime_ns}"
            return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20]
        except OSError:
            return _MISSING


def variables_read(run: Observation) -> list[str]:
    given = (name for name, found in run.inputs.items() if found != _MISSING)
    return [name for name in given if name[0] == "$" and name != SETTINGS]


def files_read(run: Observation) -> list[str]:
    """The user's own files among a run's inputs."""
    there = (name for name, found in run.inputs.items() if found not in (_MISSING, "other"))
    return [name for name in there if name[0] != "$" and not name.endswith(("/", _SETTINGS_FILE))]
