"""What is done with a stored answer. Each follow-up is a folder here, and a line in the list.

Its `__init__.py` has the two functions of `Code`. It does not search again, and if it fails, only
its own part of the result is lost.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from kbisect.core.answer import Answer
    from kbisect.model.report import Part
    from kbisect.session.opening import Session


class Code(Protocol):
    def follow(self, answer: "Answer", session: "Session") -> "Part":
        """Its part of the result. The answer has a culprit."""

    def unasked(self, answer: "Answer", session: "Session") -> "Part | None":
        """What it adds to any answer when nobody asks for it, such as an offer to run it."""


@dataclass(frozen=True)
class FollowUp:
    name: str  # one word: its folder, its command, and its option and keyword of `run`
    help: str = ""  # without one, it has no command
    key: str = ""  # of result.json; its command exits with 1 if that stays null
    needs_commit: bool = False  # and not only a release

    @property
    def code(self) -> Code:
        """Imported late, to keep `kbisect --help` quick."""
        return cast(Code, import_module(f"{__name__}.{self.name}"))


FOLLOW_UPS = (
    FollowUp(
        "explain",
        "Find out which lines of the commit did it, and when it happens.",
        needs_commit=True,
    ),
    FollowUp("models"),
    FollowUp(
        "workaround",
        "Write a file to import, which takes the bug out of your version.",
        key="workaround",
        needs_commit=True,
    ),
    FollowUp(
        "shrink",
        "Write a short script with the same bug and none of your data.",
        key="reproducer",
    ),
)
WITH_COMMANDS = tuple(follow_up for follow_up in FOLLOW_UPS if follow_up.help)
