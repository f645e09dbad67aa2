"""What `watch` remembers from one look to the next, in `watch.json`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kbisect.core.answer import Finding
from kbisect.model.records import dump, load
from kbisect.model.report import Part
from kbisect.model.result import Status
from kbisect.model.target import Target
from kbisect.store import results

FILE = "watch.json"
_MOST_FIXED = 20  # that are remembered


@dataclass
class Breakage:
    """One culprit, from the look that found it until a release has its fix."""

    key: str  # a digest of its change, which stays the same if the branch is rewritten
    culprit: Target
    findings: list[Finding]
    part: Part  # its report, as it was found
    last_seen: Target  # the latest head that had it
    requirement: str = ""  # which avoids it
    is_fixed: bool = False
    fix: Target | None = None
    fix_released_in: str = ""


@dataclass
class Memory:
    name: str = ""  # tells this watch's issues from those of another
    project: str = ""
    upstream: str = ""  # "owner/name" on GitHub
    start: Target | None = None
    last_good: Target | None = None
    head: Target | None = None  # of the last look that was finished
    head_run: str = ""  # which run of the journal that look rested on
    status: Status | None = None
    packages: dict[str, str] = field(default_factory=dict)  # with which the last good commit worked
    breakages: list[Breakage] = field(default_factory=list)

    @property
    def open(self) -> list[Breakage]:
        return [breakage for breakage in self.breakages if not breakage.is_fixed]

    @property
    def fixed(self) -> list[Breakage]:
        return [breakage for breakage in self.breakages if breakage.is_fixed]


def recall(folder: Path) -> Memory:
    """A memory that is lost or damaged costs only a longer search."""
    try:
        stored: dict[str, Any] = json.loads((folder / FILE).read_bytes())
        return load(Memory, stored)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return Memory()


def remember(memory: Memory, folder: Path) -> None:
    for breakage in memory.fixed[:-_MOST_FIXED]:
        memory.breakages.remove(breakage)
    results.write(folder / FILE, json.dumps(dump(memory)))
