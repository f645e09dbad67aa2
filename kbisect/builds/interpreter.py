"""The Python that runs the probe."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from packaging.version import Version

from kbisect.agent import describe, tether
from kbisect.history.refs import as_version
from kbisect.model.errors import BadInput
from kbisect.model.options import BACKENDS, Options

_PROJECTS = {"sklearn": "scikit-learn", "cv2": "opencv-python", "PIL": "pillow", "yaml": "pyyaml"}
_OTHER_NAMES = {"tensorflow": ("tensorflow-cpu", "tensorflow-macos", "tf-nightly")}


@dataclass(frozen=True)
class Interpreter:
    """A Python, and the packages that it has installed."""

    executable: str
    version: str
    platform: str
    packages: dict[str, str]
    sites: list[str] = field(default_factory=list)  # the folders that hold them

    @classmethod
    def at(cls, path: str) -> "Interpreter":
        status, output = tether.run([path, describe.__file__])
        try:
            # The environment's own start-up code may print before or after it.
            line = next(n for n in output.splitlines() if n.startswith('{"executable"'))
            return cls(**json.loads(line))
        except StopIteration:
            said = output.strip().rpartition("\n")[2] or f"exit {status}"
            raise BadInput(
                f"{path} is not a working Python 3.8 or newer: {said}\n"
                "Name the one that runs your script, as in --python .venv/bin/python."
            ) from None

    def version_of(self, project: str) -> str | None:
        """Also finds the project under its other names, such as tensorflow-cpu."""
        names = (project, *_OTHER_NAMES.get(project, [f"{project}-nightly"]))
        return next((self.packages[name] for name in names if name in self.packages), None)

    @property
    def minor(self) -> str:
        return self.version.rpartition(".")[0]

    @property
    def markers(self) -> dict[str, str]:
        """What decides a requirement that holds on some Pythons only."""
        return {"python_full_version": self.version, "python_version": self.minor, "extra": ""}

    @property
    def pip(self) -> list[str]:
        """Its own pip, or kbisect's if that is missing or too old for `--dry-run --report`."""
        own = as_version(self.packages.get("pip", ""))
        if own and own >= Version("22.2"):
            return [self.executable, "-m", "pip"]
        return [sys.executable, "-m", "pip", "--python", self.executable]

    @property
    def backends(self) -> list[str]:
        return [backend for backend in BACKENDS if self.version_of(backend)]


def project_of(module: str) -> str:
    """The name under which pip installs this module."""
    return _PROJECTS.get(module, module.replace("_", "-").lower())


def python_of(folder: Path) -> str | None:
    """The interpreter, if this is an environment's folder."""
    python = folder / "bin" / "python"
    return str(python) if python.exists() else None


def users_python(options: Options) -> str:
    if options.bad_env and (own := python_of(Path(options.path(options.bad_env)))):
        return own
    if options.python:
        path = shutil.which(options.python) if "/" not in options.python else None
        path = path or options.path(options.python)
        return os.path.join(path, "bin", "python") if os.path.isdir(path) else path
    if options.caller and os.path.exists(options.caller):
        return options.caller
    activated = Path(os.environ.get("VIRTUAL_ENV") or "/nowhere", "bin", "python")
    if activated.exists():
        return str(activated)
    if _has_backend_here():
        return sys.executable
    # kbisect lives in an environment of its own, as under pipx or `uv tool`.
    own = os.path.join(sys.prefix, "bin") if sys.prefix != sys.base_prefix else None
    path = os.pathsep.join(folder for folder in os.get_exec_path() if folder != own)
    return shutil.which("python", path=path) or shutil.which("python3", path=path) or sys.executable


def _has_backend_here() -> bool:
    return any(find_spec(name) for name in BACKENDS)
