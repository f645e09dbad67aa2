"""Recognises failures that come from the environment, and so say nothing about a version."""

import re
import sys

from kbisect.model.observation import Observation

_KERAS = ("keras", "tf_keras")
_NO_BACKEND = re.compile(r"Unable to import backend ?: ?(\S+)")


def _searched(run: Observation) -> tuple[str, ...]:
    return _KERAS if run.package in ("", *_KERAS) else (run.package,)


def mismatched_module(run: Observation) -> str | None:
    """The installed module that lacks something which a library expects of it."""
    tested = (test.error for test in run.tests.values())
    for error in filter(None, (run.error, *run.caught, *run.ignored, *tested)):
        if error.type not in ("AttributeError", "ImportError") or not error.frames:
            continue
        *_, asking = error.frames
        lacking = re.search(r"(?:module|from) '?(\w+)", error.message)
        if asking.function == "__getattr__" and error.frames[1:]:  # in words of its own, as NumPy
            lacking = re.search(r"-packages/(\w+)(?:/__init__)?\.py", asking.file) or lacking
            asking = error.frames[-2]
        if (
            lacking
            and not asking.mine
            and lacking[1] not in (*sys.stdlib_module_names, *_searched(run))
        ):
            return lacking[1]
    return None


def mismatched_backend(run: Observation) -> str | None:
    return module if (module := mismatched_module(run)) in ("jax", "tensorflow") else None


def missing_module(run: Observation) -> str | None:
    """A module that could not be imported, and is no part of the package under test."""
    error = run.error if run.failed else None
    missing = error and re.match(r"No module named '(\w+)'", error.message)
    return missing[1] if missing and missing[1] not in _searched(run) else None


def missing_file(run: Observation) -> bool:
    error = run.error if run.failed else None
    signs = r"No such file or directory|File not found|Could not find directory"
    return bool(error and (error.type == "FileNotFoundError" or re.search(signs, error.message)))


def unknown_backend(run: Observation) -> str | None:
    named = run.failed and run.error and _NO_BACKEND.match(run.error.message)
    return named[1] if named else None


def needs_colab(run: Observation) -> bool:
    return bool(run.failed and run.error and run.error.type == "NeedsColab")


def could_not_start(run: Observation) -> bool:
    never_imported = run.failed and run.imported_from is None
    return bool(never_imported or mismatched_module(run) or missing_module(run))
