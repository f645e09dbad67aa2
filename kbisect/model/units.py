"""Durations, sizes and counts as people type and read them."""

import re
from collections.abc import Sequence

from kbisect.model.errors import BadInput

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_PART = re.compile(
    r"(\d+\.?\d*|\.\d+)\s*(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|$)\s*"
)


def parse_duration(typed: str | float, option: str) -> float:
    text = str(typed).strip().lower()
    parts = _PART.findall(text)
    seconds = sum(float(number) * _SECONDS[unit[:1]] for number, unit in parts)
    # "1h30" could mean 30 minutes or 30 seconds.
    ambiguous = len(parts) > 1 and not parts[-1][1]
    if _PART.sub("", text) or ambiguous or seconds <= 0:
        raise BadInput(
            f"{option} {typed!r} is not a length of time.\n"
            f"Write it like {option} 90s, {option} 10m, {option} 1.5h or {option} 1h30m."
        )
    return seconds


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listing(names: Sequence[str], most: int, separator: str = ", ") -> str:
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
