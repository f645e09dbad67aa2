"""Results as text on stdout."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from textwrap import fill, indent

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from kbisect.model.privacy import printable
from kbisect.model.report import Block, Code, Heading, Link, Position, Prose, Section, Table
from kbisect.report import streams
from kbisect.report.excerpts import cut

_LONGEST_DIFF = 6000
COLOURS = {"good": "green", "bad": "red", "skip": "yellow"}
_DIFF_STYLES = {r"\+": "green", "-": "red", "@@": "cyan", r"diff |--- |\+\+\+ ": "bold default"}


def last_screen(
    sections: Sequence[Section], report: Path, about_files: Sequence[str]
) -> list[Block]:
    """The answer goes last, where no diff can push it off the screen."""
    blocks: list[Block] = []
    previous = None
    for section in sections:
        if section.position is not Position.END:
            if not (section.position is previous is Position.MORE):
                blocks.append(Prose(""))
            blocks += _spaced(section)
        previous = section.position
    blocks += [Prose(""), *(Prose(printable(notice)) for notice in about_files)]
    blocks.append(Prose(f"Report: {report}"))
    for section in sections:
        if section.position is Position.END:
            blocks += section.blocks
    return blocks


def _spaced(section: Section) -> list[Block]:
    """Only the answer itself has to be tight, to fit on the screen."""
    if section.position is not Position.TOP:
        return section.blocks
    blocks = section.blocks[:1]
    for block in section.blocks[1:]:
        if isinstance(block, Heading):
            blocks.append(Prose(""))
        blocks.append(block)
    return blocks


def show(blocks: Iterable[Block]) -> None:
    console = streams.console(sys.stdout)
    streams.write(
        sys.stdout, _as_text(blocks, console, wraps=bool(sys.stdout and sys.stdout.isatty()))
    )


def as_plain_text(blocks: Iterable[Block]) -> str:
    return _as_text(blocks, Console(color_system=None, force_jupyter=False), wraps=True)


def wrapped(text: str, width: int) -> str:
    """A terminal would break the line inside a word. Links and paths stay whole."""
    return fill(text, width, break_long_words=False, break_on_hyphens=False)


def _as_text(blocks: Iterable[Block], console: Console, wraps: bool) -> str:
    with console.capture() as captured:
        for block in blocks:
            if isinstance(block, Table):
                console.print(_grid(block))
                continue
            line = _line(block)
            if wraps and isinstance(block, Heading | Prose):
                line.plain = wrapped(line.plain, console.width)
            console.print(line, soft_wrap=True)  # so that commands can be copied
    return captured.get()


def _line(block: Block) -> Text:
    match block:
        case Heading(text):
            return Text(text, style="bold")
        case Prose(text, quoted):
            return Text(f"{text} {quoted}".strip())
        case Link(_, _, url):
            return Text(f"  {url}")
        case Code(text, "diff"):
            diff = Text(cut(text, _LONGEST_DIFF))
            for start, style in _DIFF_STYLES.items():
                diff.highlight_regex(f"(?m)^(?:{start}).*", style)
            return diff
        case Code(text):
            return Text(indent(text.rstrip("\n"), "  "))
    return Text()


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in table.rows[0]:
        grid.add_column(title, overflow="fold")
    for row in table.rows[1:]:
        grid.add_row(*(Text(printable(cell), COLOURS.get(cell, "")) for cell in row))
    return grid
