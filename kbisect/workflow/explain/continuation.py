"""Takes a finished search on to `explain`, and keeps an explanation that still holds."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kbisect.model.errors import BadInput
from kbisect.model.options import Options
from kbisect.search.steps import Found
from kbisect.session.catalog import Catalog, Pin
from kbisect.session.machine import Machine
from kbisect.session.tester import Pool
from kbisect.store import results
from kbisect.store.folder import find
from kbisect.store.journal import Journal
from kbisect.workflow.endings import Ending, Searched
from kbisect.workflow.explain import Answers, explain
from kbisect.workflow.explain.case import Case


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


def answer_all(
    endings: Sequence[Ending],
    options: Options,
    here: Machine,
    catalog: Catalog,
    pin: Pin,
    pool: Pool,
    folder: Path,
) -> Answers:
    """Each culprit is explained by its first symptom. The patch is the first culprit's."""
    found: dict[str, tuple[Searched, Found]] = {}
    for ending in endings:
        if isinstance(ending, Searched) and isinstance(ending.result, Found):
            found.setdefault(ending.result.id, (ending, ending.result))
    if not (options.explain and catalog.repository):
        earlier = results.stored_findings(folder)
        if earlier and earlier.explanation and set(earlier.suspects) <= found.keys():
            return Answers(
                earlier.explanation,
                earlier._story.sections,
                results.stored_patch(folder),
            )
        return Answers()
    whole = Answers()
    for number, (id, (searched, result)) in enumerate(found.items()):
        case = Case.of(searched, result, catalog.repository, pool)
        answers = explain(case, options, here, pin, saves_patch=not number)
        prefix = f"{id[:12]}: " if len(found) > 1 else ""
        whole.sections += [replace(each, title=prefix + each.title) for each in answers.sections]
        if not number:
            whole = replace(answers, sections=whole.sections)
        if answers.unfinished:
            return replace(whole, unfinished=True)
    return whole
