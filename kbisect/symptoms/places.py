"""Where in a probe the ends differ. A run that gets there has a behaviour, and any other a skip."""

from dataclasses import dataclass

from kbisect.agent.hooks.statements import name_of
from kbisect.model.observation import Raised


@dataclass(frozen=True)
class Place:
    """Some statements of the user's, and perhaps certain lines that they print."""

    statements: frozenset[str] = frozenset()
    lines: frozenset[tuple[str, str]] = frozenset()
    callers: frozenset[str] = frozenset()  # the statements that were under way

    def meets(self, other: "Place") -> bool:
        """One statement may print several lines, each with a history of its own."""
        if self.lines and other.lines:
            return bool(self.lines & other.lines)
        return bool(
            self.statements & (other.statements | other.callers) or self.callers & other.statements
        )


def place_of(error: Raised | None) -> Place:
    """The statement that raised, with those that only print or check its result."""
    path = ""
    levels = [frozenset[str]()]
    for frame in (frame for frame in (error.frames if error else ()) if frame.mine):
        lines = (frame.statement or frame.line, *frame.feeds)
        names = [f"{path} {name_of(frame.file, line, frame.turn)}".lstrip() for line in lines]
        path = names[0]
        levels.append(frozenset(names))
    return Place(levels[-1], callers=frozenset().union(*levels[:-1]))
