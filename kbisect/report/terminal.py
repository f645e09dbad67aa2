"""Results as text on stdout."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from textwrap import indent

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from kbisect.model.privacy import printable
from kbisect.model.result import Findings
from kbisect.report import outline, streams
from kbisect.report.outline import Block, Code, Heading, Link, Prose, Table
from kbisect.store.results import REPORT, REPRODUCER

_LONGEST_DIFF = 6000
COLOURS = {"good": "green", "bad": "red", "skip": "yellow"}
_DIFF_STYLES = {r"\+": "green", "-": "red", "@@": "cyan", r"diff |--- |\+\+\+ ": "bold default"}


def show_result(findings: Findings, folder: Path, about_files: Sequence[str]) -> None:
    story = findings._story
    blocks: list[Block] = list(outline.explanation(findings))
    if (diff := story.short_diff or story.diff) and not story.sections:
        what = "The changes that your script ran" if diff != story.diff else "The changes"
        blocks = [Heading(f"{what}, from {''.join(findings.suspects)[:12]}:"), Code(diff, "diff")]
    if story.reproducer:
        blocks += [Heading(f"{REPRODUCER}:"), Code(story.reproducer, "python")]
    # The answer goes last, where no diff can push it off the screen.
    show([*blocks, *_answer(findings, folder, about_files)])


def last_screen(findings: Findings, folder: Path, about_files: Sequence[str]) -> str:
    plain = Console(color_system=None, force_jupyter=False)
    return _as_text(_answer(findings, folder, about_files), plain)


def _answer(findings: Findings, folder: Path, about_files: Sequence[str]) -> list[Block]:
    story = findings._story
    shown = Path(os.path.relpath(folder)) if folder.is_relative_to(os.getcwd()) else folder
    blocks = [Heading(story.headline), *outline.answer(findings), Prose("")]
    blocks += [Prose(printable(notice)) for notice in about_files]
    if story.about_reproducer:
        blocks.append(Prose(story.about_reproducer.replace(REPRODUCER, str(shown / REPRODUCER))))
    if story.offer:
        blocks.append(Prose("For a short script with the same bug and none of your data:"))
        blocks.append(Code(f"{story.offer} {shlex.quote(str(shown))}", "sh"))
    blocks.append(Prose(f"Report: {shown / REPORT}"))
    if findings.outcome == "found" and story.is_worth_reporting:
        blocks.append(Prose("To tell the maintainers, paste that file into an issue on GitHub."))
    return blocks


def show(blocks: Iterable[Block]) -> None:
    streams.write(sys.stdout, _as_text(blocks, streams.console(sys.stdout)))


def _as_text(blocks: Iterable[Block], console: Console) -> str:
    with console.capture() as captured:
        for block in blocks:
            _print(console, block)
    return captured.get()


def _print(console: Console, block: Block) -> None:
    match block:
        case Heading(text):
            line = Text(f"\n{text}", style="bold")
        case Prose(text, quoted):
            line = Text(f"{text} {quoted}".strip())
        case Link(label, _, url):
            line = Text(f"{label}: {url}")
        case Code(text, "diff"):
            line = Text(outline.cut(text, _LONGEST_DIFF))
            for start, style in _DIFF_STYLES.items():
                line.highlight_regex(f"(?m)^(?:{start}).*", style)
        case Code(text):
            line = Text(indent(text, "  "))
        case Table(rows):
            grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for title in rows[0]:
                grid.add_column(title, overflow="fold")
            for row in rows[1:]:
                grid.add_row(*(Text(printable(cell), COLOURS.get(cell, "")) for cell in row))
            return console.print(grid)
    console.print(line, soft_wrap=True)  # so that commands and links can be copied
