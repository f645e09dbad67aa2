"""The report for a GitHub issue. Whatever came from a commit or a probe stays inert text."""

import os
import re

from kbisect.model.report import Block, Code, Heading, Link, Position, Prose, Report, Section, Table
from kbisect.report.excerpts import cut

LONGEST = 65_536
# GitHub turns these into mentions, links, emoji or maths even when they are escaped.
_LIVE = re.compile(
    r"((?<!\S)`[^`]+`(?=[\s.,;]|$)|(?<!\S)\S*(?:[@#$`]|://|www\.|(?i:gh-\d)|:\w+:)\S*)"
)


def marker(report: Report) -> str:
    """The comment by which a posted report is found again."""
    return f"<!-- kbisect {report.search_id} -->"


def render(report: Report) -> str:
    room = 50_000
    text = _page(report, report.sections, room)
    while len(text.encode()) > LONGEST and room:
        room = room * 2 // 3
        text = _page(report, report.sections, room)
    return text


def summary(report: Report, room: int) -> str:
    """The report without its script and without what is folded."""
    sections = [s for s in report.sections if not s.folded and s.position is not Position.TOP]
    return _page(report, sections, room)


def add_to_step_summary(report: Report) -> None:
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if path:
        with open(path, "a", encoding="utf-8") as file:
            file.write(render(report))


def _page(report: Report, sections: list[Section], room: int) -> str:
    """`room` bounds each block, so that the long ones give way first."""
    texts = [f"## {_prose(report.title)}"]
    for section in sections:
        texts.append(_fold(section.folded, blocks(section.blocks, room)))
    texts.append(marker(report))
    return "\n\n".join(filter(None, texts)) + "\n"


def blocks(given: list[Block], room: int = 2000) -> str:
    return "\n\n".join(filter(None, (_block(block, room) for block in given)))


def _block(block: Block, room: int) -> str:
    match block:
        case Heading(text):
            return f"### {_prose(text)}"
        case Link(label, text, url):
            return f"{label}: [{text}]({url})"
        case Prose(text, quoted):
            longest = min(room, 2000)
            return f"{_prose(text[:longest])} {_verbatim(quoted[:longest])}".strip()
        case Code(text, language):
            text = _short_backticks(cut(text, room))
            fence = "`" * max(3, _longest_backticks(text) + 1)
            return f"{fence}{language}\n{text}\n{fence}"
        case Table(rows):
            return _table(rows, room)
    return ""  # a plot


def _table(rows: list[list[str]], room: int) -> str:
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    length = sum(map(len, lines))
    if length > room and len(lines) > 4:  # the last runs are the ones that decide
        kept = max(2, len(lines) * room // length - 4)
        lines[4:-kept] = [f"| {len(lines) - kept - 4} more are in result.json |"]
    return "\n".join(lines)


def _fold(title: str, body: str) -> str:
    title = re.sub(r"[^\w ,./-]", "_", title[:200])
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if title else body


def _cell(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z\d ,.;:()'+=-]*", text)
    return (_prose(text) if plain else _verbatim(text)).replace("|", "\\|")


def _prose(text: str) -> str:
    pieces = _LIVE.split(" ".join(text.split()))
    pieces[::2] = [re.sub(r"[\\*_\[\]<>&~]|^[-+=]", r"\\\g<0>", piece) for piece in pieces[::2]]
    pieces[1::2] = [_verbatim(re.sub(r"^`([^`]+)`$", r"\1", piece)) for piece in pieces[1::2]]
    return "".join(pieces)


def _verbatim(text: str) -> str:
    text = _short_backticks(" ".join(text.split()))
    ticks = "`" * (_longest_backticks(text) + 1)
    gap = " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}" if text else ""


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _short_backticks(text: str) -> str:
    """GitHub's parser gives up on code that is delimited by very many of them."""
    return re.sub("`{60}(?=`)", "\\g<0> ", text)
