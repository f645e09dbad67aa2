"""A version of the package under test, before and after it is built."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DEFAULT_PACKAGE = "keras"
Kind = Literal["commit", "release", "patch", "environment"]


@dataclass(frozen=True)
class Target:
    """A commit, a release, a commit with a patch, or a mix of two environments."""

    id: str  # a full commit hash or a version; for a patch, its base
    kind: Kind = "commit"
    label: str = ""
    subject: str = ""
    patch: str = ""
    changes: tuple[str, ...] = ()  # of a mix; `builds/mixer.py` spells them

    @property
    def name(self) -> str:
        return self.label or (self.id if self.kind == "release" else self.id[:12])

    @property
    def key(self) -> str:
        """Tells a patched commit from its base."""
        return f"{self.id}+{digest(self.patch)}" if self.patch else self.id


@dataclass(frozen=True)
class Mix:
    """How an environment differs from the user's."""

    added: tuple[Path, ...] = ()  # folders of packages, which replace the user's of those names
    left_out: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()  # packages of the user's that load a library which is replaced


@dataclass(frozen=True)
class Build:
    """A target as files that Python can import."""

    site: Path  # goes first on sys.path
    module: str  # what the probe imports from it
    side: tuple[Path, ...] = ()  # requirements that the user lacks; they go last
    python: str | None = None  # of a whole environment, in place of the user's
    stands_for: str = ""  # the module whose imports by the user get this one, if it is a stand-in
    env: tuple[tuple[str, str], ...] = ()  # the variables that it needs
    mix: Mix | None = None  # from which another machine can make that environment


def digest(*parts: object) -> str:
    """A short hash of texts and of data that JSON can hold."""
    text = "\0".join(p if isinstance(p, str) else json.dumps(p, sort_keys=True) for p in parts)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:20]
