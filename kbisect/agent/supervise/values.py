"""Finds the named numbers in printed lines."""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterator

from .transcript import NOISE

NUMBER = (
    r"[-+]?(?:\d{1,3}(?:,\d{3})+(?![\d,])(?:\.\d+)?|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    r"|(?i:nan|inf(?:inity)?)\b)"
)
# It starts at the separator, which makes it fast on output without numbers.
_NUMBER = re.compile(
    r"[:=][ \t]*(?:<?tf\.Tensor(?:\(|:[^>]*?numpy=)|(?:np\.\w+|\w*[aA]rray|tensor)\()?\[?"
    rf"({NUMBER})(?![\d:]|\.\d|,\d|-\d|x[0-9a-f])"
)
_NAME = re.compile(r"""(?:([^\W\d][\w/@.-]*) )?([^\W\d][\w/@.-]*)["']?[ \t]*$""")
_DIGITS = str.maketrans("123456789", "0" * 9)
_ZEROS = re.compile("00+")
_NUMBERED_NAME = re.compile(r"""[A-Za-z_@/][-\w]*0[\w/@.-]*["']?[ \t]*[:=]""")


def parsed(number: str) -> float:
    return float(number.replace(",", ""))


def named(lines: str) -> Iterator[tuple[str, str, float]]:
    """Each number with its name, and with the word before that, as in "test accuracy: 0.9"."""
    lines = NOISE.sub("", lines)
    for number in _NUMBER.finditer(lines):
        before = lines[max(0, number.start() - 80) : number.start()]
        name = _NAME.search(before.rpartition("\n")[2])
        if name:
            yield name[1], name[2], parsed(number[1])


def condensed(lines: str) -> list[tuple[str, int]]:
    """The last of the lines that differ only in their numbers, with how many there are."""
    texts = lines.split("\n")
    forms = _ZEROS.sub("0", lines.translate(_DIGITS)).split("\n")
    counts = Counter(forms)
    if any(map(_NUMBERED_NAME.search, counts)):  # loss_1 and loss_2 have one form
        return [(lines, 1)]
    last = dict(zip(forms, range(len(forms))))
    return [(texts[index], counts[forms[index]]) for index in sorted(last.values())]
