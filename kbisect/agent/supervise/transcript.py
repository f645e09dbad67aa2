"""Keeps the lines of a run that are worth comparing with another run's."""

from __future__ import annotations

import re
from collections import defaultdict, deque

from ..wire.excerpts import head

_FIRST = _LAST = 500
_LONGEST = 400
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


class Transcript:
    """The first and the last lines, sorted into the script's own and its libraries'."""

    def __init__(self) -> None:
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_LAST)
        self._foreign: dict[str, bool] = {}  # and whether it is part of a warning
        self._statements: dict[str, deque[str]] = defaultdict(deque)  # that printed each text
        self._after_full_bar = False

    def add(self, text: str) -> None:
        lines = text.splitlines()
        while lines and len(self._first) < _FIRST:
            room = _FIRST - len(self._first)
            self._keep(lines[:room], self._first)
            del lines[:room]
        self._keep(lines[-_LAST:], self._last)

    def _keep(self, lines: list[str], kept: list[str] | deque[str]) -> None:
        """How often a progress bar is drawn, and the times in it, depend on the machine."""
        for line in lines:
            if not line.strip() or _CHATTER.match(line):
                continue
            bar = _BARS.search(line)
            if bar is None:
                kept.append(line)
                self._after_full_bar = False
                continue
            done, total, values = bar.groups("")[:3] if bar[1] else bar.groups("")[3:]
            if done == total:
                if self._after_full_bar and kept:
                    kept.pop()
                kept.append(f"{BAR} {done}/{total}{values}")
            self._after_full_bar = done == total

    def not_own(self, line: str, is_warning: bool) -> None:
        self._foreign[line.strip()] = is_warning

    def own(self, line: str, statement: str) -> None:
        self._statements[line.strip()].append(statement)

    def sorted_lines(self) -> dict[str, list[str]]:
        """The facts `lines`, `printed_at` and `logged`."""
        first, last = ([line.strip() for line in part] for part in (self._first, self._last))
        queues = {text: queue.copy() for text, queue in self._statements.items()}

        def statement(line: str, from_end: bool) -> str:
            queue = queues.get(line[:1000])
            return (queue.pop() if from_end else queue.popleft()) if queue else ""

        statements = [statement(line, False) for line in first]
        statements += reversed([statement(line, True) for line in reversed(last)])
        facts: dict[str, list[str]] = {"lines": [], "printed_at": [], "logged": []}
        for line, printed_at in zip(first + last, statements):
            is_warning = False if line.startswith(BAR) else self._foreign.get(line[:1000])
            if is_warning is None:
                facts["lines"].append(head(line, _LONGEST))
                facts["printed_at"].append(printed_at)
            elif not is_warning:  # those are compared apart
                facts["logged"].append(head(line, _LONGEST))
        return facts
