"""The ways in which printed lines can differ: one comes or goes, two swap, or a part changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbisect.model.observation import Limits, Observation, Sign
from kbisect.symptoms import failures
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.kinds.error import errors_before
from kbisect.symptoms.lines import Line, lines_of, place_of_lines
from kbisect.symptoms.quantity import Number, Quantity


def quoted(line: Line) -> str:
    return f"`{failures.shorten(line.text, 120)}`"


@dataclass(frozen=True)
class Spot:
    """One of the lines that a run prints."""

    own: bool
    example: Line  # as the bad end prints it
    occurrence: int  # among its like; -1 is the last

    def line(self, run: Observation) -> Line | None:
        lines = self.example.among(lines_of(run, self.own))
        return lines[self.occurrence] if len(lines) > max(self.occurrence, 0) else None


@dataclass(frozen=True, kw_only=True)
class OfLines(Symptom):
    """A symptom in what the script printed, or in what its libraries did."""

    own: bool
    depends_on_seed = True

    def sign(self, run: Observation) -> Sign | None:
        return Sign("differs")

    def can_judge(self, run: Observation) -> bool:
        return run.lines is not None and run.as_long_as(self.limits)

    def blind(self, run: Observation) -> str | None:
        return None if self.is_like_good(run) else errors_before(self, run)

    def otherwise(self, run: Observation) -> str | None:
        return None if self.is_like_good(run) else "prints something else there"

    def is_like_good(self, run: Observation) -> bool:
        return True

    def repeats_an_end(self, run: Observation) -> bool:
        printed = [line.text for line in lines_of(run, self.own)]
        return any(printed == [n.text for n in lines_of(end, self.own)] for end in self.tolerated)


@dataclass(frozen=True, kw_only=True)
class Replaced(OfLines):
    """At one place, the bad end prints `new` where the good end prints `gone`. One may be empty."""

    gone: tuple[Line, ...]
    new: tuple[Line, ...]
    usual: Counter[tuple[str, str]]  # how often the good end prints each line

    def shown(self, run: Observation) -> str | None:
        if not self.new:
            return None if self.is_like_good(run) else f"does not print {quoted(self.gone[0])}"
        lines = lines_of(run, self.own)
        surplus = (each for new in self.new for each in new.among(lines)[self.usual[new.key] :])
        return next((f"prints {quoted(line)}" for line in surplus), None)

    def is_like_good(self, run: Observation) -> bool:
        lines = lines_of(run, self.own)
        return all(len(old.among(lines)) >= self.usual[old.key] for old in self.gone)


@dataclass(frozen=True, kw_only=True)
class Relabelled(OfLines):
    """A word in a line, such as a name or a path, is `bad` in place of `good`."""

    spot: Spot
    position: int
    good: str
    bad: str
    reads_one_value = True

    def _label(self, run: Observation) -> str | None:
        line = self.spot.line(run)
        return "".join(line.labels[self.position :][:1]) if line else None

    def shown(self, run: Observation) -> str | None:
        line = self.spot.line(run)
        return f"prints {quoted(line)}" if line and self._label(run) == self.bad else None

    def is_like_good(self, run: Observation) -> bool:
        return self._label(run) == self.good


@dataclass(frozen=True, kw_only=True)
class Swapped(OfLines):
    """The bad end prints `early` before `late`, and the good end prints it after."""

    early: Line
    late: Line

    def _places(self, run: Observation) -> list[int]:
        lines = lines_of(run, self.own)
        return [lines.index(n) for line in (self.early, self.late) for n in line.among(lines)[:1]]

    def shown(self, run: Observation) -> str | None:
        places = self._places(run)
        return self.description if places[1:] and places[0] < places[1] else None

    def blind(self, run: Observation) -> str | None:
        both = f"does not print both {quoted(self.early)} and {quoted(self.late)}"
        return None if self._places(run)[1:] else both


@dataclass(frozen=True, kw_only=True)
class PrintedNumber(Quantity):
    """One number in a line."""

    spot: Spot
    position: int
    as_cost: bool = False

    @property
    def timed(self) -> bool:
        return self.as_cost

    @property
    def unit(self) -> str:
        return failures.shorten(self.spot.example.form, 80)

    @property
    def is_whole(self) -> bool:
        return self.spot.example.is_whole(self.position)

    def can_read(self, run: Observation) -> bool:
        return run.lines is not None

    def read(self, run: Observation) -> float | None:
        line = self.spot.line(run)
        return line.value(self.position) if line else None

    def apart(self, good: Sequence[float], bad: Sequence[float]) -> bool | None:
        """A number that looks like a time is an ordinary one only if it never varies."""
        varies = len(set(good)) > 1 or len(set(bad)) > 1
        if varies and self.spot.example.is_time(self.position) and not self.as_cost:
            return False
        return super().apart(good, bad)

    def symptom(
        self, good: Sequence[Observation], bad: Sequence[Observation], limits: Limits
    ) -> Number:
        lines = [self.spot.line(runs[0]) or self.spot.example for runs in (good, bad)]
        example = replace(lines[1], by_statement=self.spot.example.by_statement)
        as_printed = replace(self, spot=replace(self.spot, example=example))
        number = Quantity.symptom(as_printed, good, bad, limits)
        return number if number.unsteady else replace(number, place=place_of_lines(lines[:1]))

    def change(self, old: Observation, new: Observation) -> str:
        was = self.spot.line(old) or self.spot.example
        return f"it prints {quoted(self.spot.example)} in place of {quoted(was)}"

    def show(self, value: float) -> str:
        return f"{value:.12g}"

    def describe(self, good: Sequence[float], bad: Sequence[float]) -> str:
        return f"it prints {quoted(self.spot.example)}, with {super().describe(good, bad)}"
