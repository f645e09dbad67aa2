"""All that is particular to the package whose versions are searched."""

from kbisect.projects.base import Project
from kbisect.projects.keras import Keras, KerasHub, TfKeras

_KNOWN: dict[str, type[Project]] = {"keras": Keras, "tf-keras": TfKeras, "keras-hub": KerasHub}


def project_named(name: str) -> Project:
    """Takes the name as the package index spells it."""
    return _KNOWN.get(name, Project)(name)
