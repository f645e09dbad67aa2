"""Writes the file that the user imports."""

import inspect
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from kbisect.followups.workaround import runtime
from kbisect.followups.workaround.changes import Edit
from kbisect.model.target import Target
from kbisect.symptoms.failures import shorten


@dataclass
class Mending:
    """How one bug is worked around."""

    symptom: str
    culprit: Target
    method: Literal["revert", "backport"]
    source: Target  # the commit that is undone, or brought back
    came_with: str | None
    fixed_in: str | None
    ways: dict[str, list[Edit]] = field(default_factory=dict)  # by the version that each fits
    takes_more: bool = False  # it also has other commits' changes to the same files


def file_name(project: str) -> str:
    return f"{project.replace('-', '_')}_workaround.py"


def written(mendings: Sequence[Mending], module: str, project: str) -> str:
    code = inspect.getsource(runtime).partition('"""\n')[2].lstrip("\n")
    imports, _, functions = code.partition("\n\n\n")
    bugs = "".join(map(_entry, mendings))
    return (
        f"{_head(mendings, project)}\n{imports}\n\n"
        "# Each change names a function, the fingerprint of its code, and what to change in it.\n"
        f"BUGS = [\n{bugs}]\n\n\n"
        "# The rest is the same in every workaround.\n\n\n"
        f"{functions}\n\ninstall({module!r}, {project!r}, BUGS)\n"
    )


def what_it_does(mending: Mending, project: str) -> str:
    """The commit's subject is to follow."""
    source = mending.source.id[:12]
    if mending.method == "backport":
        more = ", with the older code that it needs" if mending.takes_more else ""
        return f"It applies {project}'s own fix, commit {source}{more}:"
    more = " and of later ones that build on it" if mending.takes_more else ""
    return f"It undoes part of commit {source}{more}, so you give up what that was for:"


def when_to_delete(mending: Mending, project: str) -> str:
    if mending.fixed_in:
        return f"Delete it once you have {project} {mending.fixed_in} or newer."
    return f"Delete it once a release of {project} has fixed the bug."


def _head(mendings: Sequence[Mending], project: str) -> str:
    """As comments, in which no text from a commit can end a string."""
    name = file_name(project).removesuffix(".py")
    paragraphs = [
        f"Keep this file beside your code, and put `import {name}` at the top of your script. "
        "It changes nothing on disk. Written by kbisect."
    ]
    for mending in mendings:
        paragraphs.append(
            f"It mends this bug of {project}: {shorten(mending.symptom, 160)}. "
            f'{what_it_does(mending, project)} "{mending.source.subject}". '
            f"{when_to_delete(mending, project)}"
        )
    comments = (textwrap.fill(" ".join(text.split()), 96) for text in paragraphs)
    return textwrap.indent("\n\n".join(comments), "# ", lambda _: True).replace("# \n", "#\n")


def _entry(mending: Mending) -> str:
    ways = dict.fromkeys(tuple(edits) for edits in mending.ways.values())
    listed = "".join(f"            [\n{''.join(map(_change, way))}            ],\n" for way in ways)
    return (
        "    {\n"
        f'        "came_with": {mending.came_with!r},\n'
        f'        "fixed_in": {mending.fixed_in!r},\n'
        f'        "tested_on": {list(mending.ways)!r},\n'
        f'        "ways": [\n{listed}        ],\n'
        "    },\n"
    )


def _change(edit: Edit) -> str:
    diff = edit.diff
    can_stand_as_it_is = diff and "'''" not in diff
    literal = f"r'''\n{diff}\n'''" if can_stand_as_it_is else repr(diff)
    return f"                ({edit.module!r}, {edit.name!r}, {edit.fingerprint!r}, {literal}),\n"
