"""Answers a maintainer's next questions about a culprit."""

import os
import shlex
from dataclasses import dataclass, field

from kbisect.model.errors import OutOfTime
from kbisect.model.options import Options
from kbisect.model.result import Explanation, Hunk, Section
from kbisect.session.catalog import Pin
from kbisect.session.machine import Machine
from kbisect.store.folder import location
from kbisect.workflow.explain import conditions, patches, releases
from kbisect.workflow.explain.case import Case


@dataclass
class Answers:
    """What `explain` found, as far as it got."""

    explanation: Explanation | None = None
    sections: list[Section] = field(default_factory=list)
    patch: str = ""  # makes the bad end pass
    unfinished: bool = False


def explain(case: Case, options: Options, here: Machine, pin: Pin, saves_patch: bool) -> Answers:
    answers = Answers()
    try:
        smallest, section = patches.smallest_change(case)
        answers.explanation = Explanation([Hunk(p.path, p.header + p.text) for p in smallest])
        answers.sections.append(section)
        answers.patch, section = patches.mend_bad_end(case, smallest, saves_patch)
        answers.sections.append(section)
        answers.sections.append(releases.which_releases(case, options, pin))
        answers.sections.append(conditions.when_it_happens(case, options.project, here))
    except OutOfTime:
        answers.unfinished = True
        answers.sections.append(
            Section(
                "Paused",
                "The time budget ended here. To go on, run:",
                shlex.join(["kbisect", "explain", os.path.relpath(location(options), options.cwd)]),
            )
        )
    return answers
