"""Takes a probe out of the searched history, as in `v3.7.0:keras/src/a_test.py::test_b`."""

import os
import re
from pathlib import Path

from kbisect.history import refs
from kbisect.history.repository import Repository
from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.store.folder import PARENT

_SPELLING = re.compile(r"([^:]+):([^:]+)(::.*)?")


def names_one(options: Options) -> bool:
    typed = options.probe or ""
    return bool(_SPELLING.fullmatch(typed)) and not os.path.exists(
        options.path(typed.partition("::")[0])
    )


def fetch(options: Options, repository: Repository) -> str:
    """Saves the file, with the conftest.py that defines its marks, and returns what to run."""
    ref, path, test = _SPELLING.findall(options.probe or "")[0]
    commit = repository.resolve(refs.tidy(ref))
    names = {Path(path).name: f"{commit.id}:{path}", "conftest.py": f"{commit.id}:conftest.py"}
    blobs = repository.blobs(names.values())
    if names[Path(path).name] not in blobs or not path.endswith((".py", ".ipynb")):
        raise BadInput(
            f"There is no Python file {path} at {commit.name}.\n"
            "Write its path from the repository's root, as in v3.7.0:keras/src/ops/nn_test.py."
        )
    folder = Path(PARENT, f"from-{commit.id[:12]}")
    Path(options.cwd, folder).mkdir(parents=True, exist_ok=True)
    for name, blob in names.items():
        if blob in blobs:
            Path(options.cwd, folder, name).write_bytes(blobs[blob])
    return f"{folder / Path(path).name}{test}"
