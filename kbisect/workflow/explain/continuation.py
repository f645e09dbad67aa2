"""Takes a finished search on to `explain`."""

import os
from dataclasses import replace

from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.store import results
from kbisect.store.folder import find
from kbisect.store.journal import Journal


def to_explain(typed: str | None) -> Options:
    """The options that take a finished search on to `explain`."""
    folder = find(typed)
    findings, options = results.finished(folder), Journal(folder).options
    if options is None or not (findings.culprit or any(each.culprit for each in findings.symptoms)):
        raise BadInput(
            f"The search in {folder} named no single commit, so there is nothing to explain.\n"
            "Its report.md says what to try next."
        )
    if options.good_env and not findings._story.diff:
        raise BadInput(
            "That search found a release, and `explain` takes a commit of Keras apart.\n"
            "Its report.md says what to pin."
        )
    if options.releases:
        raise BadInput(
            "That search found a release, and `explain` takes a commit apart.\n"
            + findings._story.advice
        )
    # The result folder may have come from another machine.
    started_in = options.cwd if os.path.isdir(options.cwd) else os.getcwd()
    python = options.python if os.path.isdir(options.cwd) else None
    options = replace(options, cwd=started_in, python=python, budget=None, verbose=False)
    return replace(options, out=str(folder), explain=True, resume_only=True)
