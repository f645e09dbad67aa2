"""Keeps all of a run's output comparable with another run's, in bounded memory.

Lines that differ only in their numbers form a series. A long series keeps its first and last lines,
and a checksum of those between. So a flood never pushes another line out of sight.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter, deque
from itertools import groupby
from typing import NamedTuple

from ..wire.excerpts import head

_EDGE = 250  # lines at each end of a series
_LATER_EDGE = 5  # the same, for series that begin once `_MANY_LINES` are kept
_MANY_LINES = 2000
_MOST_SERIES_OF_STATEMENT = 100
_MOST_SERIES = 2000
_LONGEST = 400
_KNOWN_BY = 1000  # characters by which the probe tells who printed a line
BAR = "━"  # starts the line that stands for a finished progress bar
# A backend logs these as it starts, so they come and go with the warm start.
_NATIVE_LOG = r"^(?:[IWEF]\d{4} \d\d:|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+: [IWEF] ).*"
# Keras's progress bar gives its values more exactly through events.
NOISE = re.compile(rf"(?m){_NATIVE_LOG}|^ *\d+/(?:\d+|Unknown) .*(?:s/step|ETA:).*")
_CHATTER = re.compile(
    _NATIVE_LOG + r"|To enable the following instr|WARNING: All log messages before|\s*\[\[\{\{"
)
# Keras's and tqdm's: the count, the total, and what follows the speed.
_BARS = re.compile(
    r"^ *(\d+)/(\d+|Unknown) .*(?:s/step|ETA: \S+)(.*)"
    r"|(?:\| *(\d+)/(\d+)|\dit) \[[\d:<?]+, +[\d.?]+\w*/\w+(.*)\]"
)
_WITHOUT_NUMBERS = dict.fromkeys(map(ord, "0123456789.-+e"))


class _Kept(NamedTuple):
    number: int  # of the line in the whole output
    text: str
    statement: str


def checksum(number: int) -> str:
    """In a form that is never read as a number."""
    return f"c{number:08x}0"


class _Series:
    """Lines that are alike."""

    def __init__(self, edge: int) -> None:
        self._edge = edge
        self._first: list[_Kept] = []
        self._rest: list[str] = []
        self._places: deque[tuple[int, str]] = deque(maxlen=edge)  # of the last of those
        self._folded = 0
        self._checksum = 0

    def add(self, texts: list[str], number: int, statement: str) -> None:
        """Takes lines that follow each other, from that number on."""
        room = self._edge - len(self._first)
        if room:
            self._first += [
                _Kept(n, text, statement) for n, text in enumerate(texts[:room], number)
            ]
        self._rest += texts[room:]
        end = number + len(texts)
        for each in range(max(number + room, end - self._edge), end):
            self._places.append((each, statement))
        if len(self._rest) > 4 * self._edge:
            self._fold()

    def _fold(self) -> None:
        between = self._rest[: -self._edge]
        del self._rest[: -self._edge]
        self._folded += len(between)
        if between:
            text = "\n".join(between) + "\n"
            self._checksum = zlib.crc32(text.encode(errors="replace"), self._checksum)

    def kept(self) -> list[_Kept]:
        self._fold()
        last = [_Kept(n, text, at) for text, (n, at) in zip(self._rest, self._places)]
        if not self._folded:
            return self._first + last
        example = self._first[-1]
        like = head(re.sub(r"\d+", "N", example.text), 60)
        summary = f"[{self._folded} more lines like: {like}] {checksum(self._checksum)}"
        return [*self._first, example._replace(text=summary), *last]


class Transcript:
    """The lines of a run, sorted into the script's own and its libraries'."""

    def __init__(self) -> None:
        self._series: dict[object, _Series] = {}
        self._series_of_statement: Counter[str] = Counter()
        self._is_of_library: dict[object, bool] = {}  # for each series; warnings have none
        self._count = 0
        self._room = _MANY_LINES
        self._foreign: dict[str, bool] = {}  # and whether it is part of a warning
        self._statements: dict[str, deque[str]] = {}  # of the lines that are still to arrive
        self._full_bar = ""  # held back, since it may be drawn once more

    def not_own(self, line: str, is_warning: bool) -> None:
        self._foreign[line.strip()] = is_warning

    def own(self, line: str, statement: str) -> None:
        self._statements.setdefault(line.strip(), deque()).append(statement)

    def add(self, text: str) -> None:
        lines = text.split("\n")
        shapes = text.translate(_WITHOUT_NUMBERS).split("\n")
        start = 0
        for shape, alike in groupby(shapes):
            end = start + len(list(alike))
            self._add_alike(shape[:_LONGEST], lines[start:end])
            start = end

    def _add_alike(self, shape: str, lines: list[str]) -> None:
        is_plain = not self._statements and not self._full_bar and len(lines) > 1
        if is_plain and shape.strip() and self._is_of_library.get(shape.strip()) is False:
            self._keep(shape.strip(), list(map(_cut, lines)), "")  # a flood is taken in bulk
            return
        for line in lines:
            self._add_line(shape.strip(), line)

    def _add_line(self, shape: str, line: str) -> None:
        text = line.strip()
        statement = self._statement_of(text[:_KNOWN_BY])
        if not text or (not statement and self._foreign.get(text[:_KNOWN_BY])):
            return  # warnings are compared apart
        if shape not in self._series:
            if _CHATTER.match(line):
                return
            bar = _BARS.search(line)
            if bar:
                self._add_bar(bar)
                return
        self._keep_full_bar()
        is_of_library = not statement and text[:_KNOWN_BY] in self._foreign
        self._keep(self._series_for(shape, statement, is_of_library), [_cut(line)], statement)

    def _statement_of(self, text: str) -> str:
        waiting = self._statements.get(text)
        if not waiting:
            return ""
        if len(waiting) == 1:
            del self._statements[text]
        return waiting.popleft()

    def _add_bar(self, bar: re.Match[str]) -> None:
        """How often a progress bar is drawn, and the times in it, depend on the machine."""
        done, total, values = bar.groups("")[:3] if bar[1] else bar.groups("")[3:]
        if done == total:
            self._full_bar = f"{BAR} {done}/{total}{values}"
        else:
            self._keep_full_bar()

    def _keep_full_bar(self) -> None:
        if self._full_bar:
            shape = self._full_bar.translate(_WITHOUT_NUMBERS)
            self._keep(self._series_for(shape, "", True), [_cut(self._full_bar)], "")
            self._full_bar = ""

    def _series_for(self, shape: str, statement: str, is_of_library: bool) -> object:
        """A statement whose lines differ in their words too gets one series for all later ones."""
        if statement and self._is_of_library.get(shape):
            shape += " (the script's)"
        if shape in self._series:
            return shape
        source = re.sub(r"@\w+", "", statement), is_of_library
        most = _MOST_SERIES_OF_STATEMENT if statement else _MOST_SERIES // 4
        is_full = self._series_of_statement[str(source)] >= most
        key = source if is_full or len(self._series) >= _MOST_SERIES else shape
        if key not in self._series:
            self._series_of_statement[str(source)] += 1
            self._series[key] = _Series(_EDGE if self._room > 0 else _LATER_EDGE)
            self._is_of_library[key] = is_of_library
        return key

    def _keep(self, key: object, texts: list[str], statement: str) -> None:
        self._series[key].add(texts, self._count, statement)
        self._count += len(texts)
        self._room -= len(texts)

    def sorted_lines(self) -> dict[str, list[str]]:
        """The facts `lines`, `printed_at` and `logged`."""
        self._keep_full_bar()
        own: list[_Kept] = []
        logged: list[_Kept] = []
        for key, series in self._series.items():
            (logged if self._is_of_library[key] else own).extend(series.kept())
        own.sort(key=lambda line: line.number)
        logged.sort(key=lambda line: line.number)
        return {
            "lines": [line.text for line in own],
            "printed_at": [line.statement for line in own],
            "logged": [line.text for line in logged],
        }


def _cut(line: str) -> str:
    text = line.strip()
    if len(text) <= _LONGEST:
        return text
    start = head(text, _LONGEST)
    return f"{start} … {checksum(zlib.crc32(text[len(start) :].encode(errors='replace')))}"
