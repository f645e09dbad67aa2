"""Takes a finished search on to `explain` or `shrink`."""

import os
from dataclasses import replace

from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.store import results
from kbisect.store.folder import find
from kbisect.store.journal import Journal


def continued(typed: str | None, step: str) -> Options:
    """The options that go on with that step."""
    folder = find(typed)
    findings, options = results.finished(folder), Journal(folder).options
    if options is None or not (findings.culprit or any(each.culprit for each in findings.symptoms)):
        raise BadInput(
            f"The search in {folder} named no single commit, so there is nothing to {step}.\n"
            "Its report.md says what to try next."
        )
    if options.good_env and not findings._story.diff:
        raise BadInput(
            f"That search found a release among several packages, and `{step}` needs a commit.\n"
            "Its report.md says what to pin."
        )
    if options.releases and step == "explain":
        raise BadInput(
            "That search found a release, and `explain` takes a commit apart.\n"
            + findings._story.advice
        )
    # The result folder may have come from another machine.
    started_in = options.cwd if os.path.isdir(options.cwd) else os.getcwd()
    python = options.python if os.path.isdir(options.cwd) else None
    options = replace(options, cwd=started_in, python=python, budget=None, verbose=False)
    steps = {"explain": options.explain or step == "explain", "shrink": step == "shrink"}
    return replace(options, out=str(folder), resume_only=True, **steps)  # type: ignore[arg-type]
