"""Keras 3, Keras 2 in the same repository, Keras 2 as tf-keras, and keras-hub."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from packaging.version import Version

from kbisect.builds.index import Index
from kbisect.builds.interpreter import Interpreter
from kbisect.history.refs import as_version
from kbisect.model.errors import BuildFailed
from kbisect.model.options import Options
from kbisect.projects.base import Project, Rewrite
from kbisect.projects.keras import build_2, build_3, layout
from kbisect.projects.keras.tensorflows_numbers import refuse_tensorflows_numbers
from kbisect.projects.workshop import Workshop

_LEGACY = "TF_USE_LEGACY_KERAS"
_UNBUNDLED = Version("2.16.0.dev0")  # the first TensorFlow without a Keras 2 of its own number


class _AnyKeras(Project):
    """What Keras and tf-keras share."""

    stands_alone = True
    has_nightlies = True
    oldest = Version("2.8.0")
    builds_with_git = False
    never_ships = layout.NEVER_SHIPS
    imports = (
        *("tensorflow", "tensorflow-cpu", "jax", "torch"),
        *("h5py", "ml-dtypes", "optree", "scipy", "pandas", "scikit-learn", "matplotlib"),
    )

    def build(self, source: Path, site: Path, workshop: Workshop) -> None:
        if build_2.is_keras2(source, self.module):
            build_2.build(source, site, self.module, workshop.release_up_to)
        else:
            build_3.build(source, site, workshop.cache, workshop.install_tools)
        if not (site / self.module / "__init__.py").exists():
            raise BuildFailed(f"its wheel has no {self.module} package")

    def companion(self, version: str) -> tuple[str, str] | None:
        minor = re.match(r"v?(2\.\d+)", version)
        return ("tensorflow", minor[1]) if minor else None


class TfKeras(_AnyKeras):
    """keras-team/tf-keras, which TensorFlow uses only when it is told to."""

    github = "keras-team/tf-keras"
    landmark = ("v2.16.0", "7fb2e8b64dd1")
    env = ((_LEGACY, "1"),)

    def fitting_release(self, python: Interpreter, index: Index) -> str | None:
        tensorflow = as_version(python.version_of("tensorflow") or "")
        if not tensorflow or tensorflow < _UNBUNDLED:
            return None
        listed = index.recently_listed(self.name)
        usable = (v for v, is_yanked in listed.items() if not (is_yanked or v.is_prerelease))
        fitting = sorted(v for v in usable if v.release[:2] == tensorflow.release[:2])
        return str(fitting[-1]) if fitting else None


class Keras(_AnyKeras):
    """keras-team/keras."""

    github = "keras-team/keras"
    landmark = ("v3.0.0", "9c675a9a45e5")
    has_backends = True
    rewrite = Rewrite(Version("2.15.0"), Version("3.0.0"), heir=TfKeras("tf-keras"))

    @property
    def title(self) -> str:
        return "Keras"

    def check(self, options: Options, users: Interpreter | None = None) -> None:
        refuse_tensorflows_numbers(options, users)

    def build_tools(self, read: Callable[[str], str]) -> list[str]:
        tools = build_3.tools_for(read("pip_build.py"), read("pyproject.toml"))[1]
        return [build_3.SETUPTOOLS, *tools]

    def may_start_warm(self, python: Interpreter) -> bool:
        """Not where importing TensorFlow loads a Keras 2 and keeps hold of it."""
        tensorflow = as_version(python.version_of("tensorflow") or "")
        return not ((tensorflow and tensorflow < _UNBUNDLED) or os.environ.get(_LEGACY))


class KerasHub(Project):
    """keras-team/keras-hub. Its `pip_build.py` adds nothing to a standard build but keras-nlp."""

    github = "keras-team/keras-hub"
    landmark = ("v0.15.0", "99df05b06632")
    has_nightlies = True
    never_ships = layout.NEVER_SHIPS
    builds_with_git = False
