"""What a search tells its display while it works."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kbisect.model.observation import Verdict
from kbisect.model.target import Target


@dataclass(frozen=True)
class Notice:
    """Worth a line of its own."""

    text: str


@dataclass(frozen=True)
class Note(Notice):
    """A notice that belongs in the report too."""


@dataclass(frozen=True)
class Step(Notice):
    """What the search does from now on."""


@dataclass(frozen=True)
class AboutFiles(Notice):
    """A notice about a file of the user's. It belongs on the last screen, and in no report."""

    path: str


@dataclass(frozen=True)
class Activity:
    """What is going on now; the next one replaces it."""

    text: str


@dataclass(frozen=True)
class Output:
    """Whole lines that a probe printed."""

    text: str


@dataclass(frozen=True)
class Ran:
    """A run has ended."""

    target: Target
    verdict: Verdict | None  # None until the symptom is known
    happened: str
    seconds: float


@dataclass(frozen=True)
class Progress:
    """How much of the search is left."""

    suspects: int
    noun: str
    runs_left: int
    seconds_left: float


Event = Notice | Activity | Output | Ran | Progress
Emit = Callable[[Event], None]


class Notes:
    """Passes events on, and keeps each note for the report. A repeated note is dropped."""

    def __init__(self, emit: Emit) -> None:
        self.texts: list[str] = []
        self.names: dict[str, str] = {}  # what the user calls the cells of their notebook
        self._emit = emit

    def as_user_sees(self, text: str) -> str:
        if "<cell" in text:
            for name, theirs in self.names.items():
                text = text.replace(name, theirs)
        return text

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            event = replace(event, text=self.as_user_sees(event.text))
        elif isinstance(event, Ran):
            event = replace(event, happened=self.as_user_sees(event.happened))
        if isinstance(event, Note):
            if event.text in self.texts:
                return
            self.texts.append(event.text)
        self._emit(event)
