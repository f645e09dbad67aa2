"""Keras 3, Keras 2 in the same repository, Keras 2 as tf-keras, and keras-hub."""

import re
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from kbisect.builds.interpreter import Interpreter
from kbisect.model.errors import BuildFailed
from kbisect.model.options import Options
from kbisect.projects import keras2_build, keras3_build, keras_layout
from kbisect.projects.base import Project
from kbisect.projects.tensorflows_numbers import refuse_tensorflows_numbers
from kbisect.projects.workshop import Workshop


class _AnyKeras(Project):
    """What the two share."""

    stands_alone = True
    oldest = Version("2.8.0")
    builds_with_git = False
    never_ships = keras_layout.NEVER_SHIPS
    imports = (
        *("tensorflow", "tensorflow-cpu", "jax", "torch"),
        *("h5py", "ml-dtypes", "optree", "scipy", "pandas", "scikit-learn", "matplotlib"),
    )

    def build(self, source: Path, site: Path, workshop: Workshop) -> None:
        if keras2_build.is_keras2(source, self.module):
            keras2_build.build(source, site, self.module, workshop.release_up_to)
        else:
            keras3_build.build(source, site, workshop.cache, workshop.install_tools)
        if not (site / self.module / "__init__.py").exists():
            raise BuildFailed(f"its wheel has no {self.module} package")

    def companion(self, version: str) -> tuple[str, str] | None:
        minor = re.match(r"v?(2\.\d+)", version)
        return ("tensorflow", minor[1]) if minor else None


class Keras(_AnyKeras):
    """keras-team/keras."""

    github = "keras-team/keras"
    has_backends = True
    rewrite = Version("2.15.0"), Version("3.0.0")

    @property
    def title(self) -> str:
        return "Keras"

    def check(self, options: Options, users: Interpreter | None = None) -> None:
        refuse_tensorflows_numbers(options, users)


class TfKeras(_AnyKeras):
    """keras-team/tf-keras, which TensorFlow uses only when it is told to."""

    github = "keras-team/tf-keras"
    env: ClassVar[dict[str, str]] = {"TF_USE_LEGACY_KERAS": "1"}


class KerasHub(Project):
    """keras-team/keras-hub. Its `pip_build.py` adds nothing to a standard build but keras-nlp."""

    github = "keras-team/keras-hub"
    never_ships = keras_layout.NEVER_SHIPS
    builds_with_git = False
