"""Takes printed lines apart into a form, numbers and labels, which are compared one by one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, repeat

from kbisect.agent.supervise import values
from kbisect.model.observation import Observation
from kbisect.symptoms.places import Place

_DIGEST = r"(?<![.,])(?!\d+e?\d*\b)(?=[a-f]*\d)[0-9a-f]{8,}"
# Words that often differ for no reason of the user's.
_LABEL = re.compile(
    # kbisect itself varies these: addresses by the warm start, and the build's files.
    r"(?P<ours>(?<=\bat )0x[0-9a-fA-F]{6,}|\b0x[57][0-9a-f]{11}\b"
    r"|\bkeras/[\w/]+\.py(?:\W+(?:line )?\d+)?)"
    r"|\bv?\d+\.\d+\.\d+[\w.+-]*"  # versions
    r"|\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d[\d.,]*|\b[0-9a-f]{8}-[0-9a-f-]{27}|\btmp\w{8}\b"
    r"|(?<![\w)\]])[~.]{0,2}/[\w.+@-]+/[\w.+@/-]*"  # paths
    r"|(?<=[A-Za-z\d])_\d+(?![A-Za-z\d])"  # Keras numbers the names that it makes up
    r"|(?<=keras)\.src(?:\.[a-z_\d]+)+(?=\.[A-Z])"  # and moves classes between private modules
    rf"|\b{_DIGEST}\b"
    r"|(?<=\[hidden) [a-z]+(?=\])"
)
_NUMBER = re.compile(rf"(?<![\w.]){values.NUMBER}")
_ABOUT_TIME = re.compile(
    r"(?i)# ?(?:[mµun]?s|secs?|seconds?|min(?:utes?)?)\b|\b(?:took|elapsed|time|duration|latency)\b"
)
_MOST_JOINED = 30


@dataclass(frozen=True)
class Line:
    """A printed line. Its `form` has `#` for each number, and lacks the labels."""

    text: str
    form: str
    numbers: tuple[str, ...]
    labels: tuple[str, ...]
    statement: str = ""  # that printed it, with the turn of its loops
    by_statement: bool = False  # other statements print this form too, and are other lines

    @property
    def key(self) -> tuple[str, str]:
        return self.form, self.statement if self.by_statement else ""

    def among(self, lines: Sequence["Line"]) -> list["Line"]:
        """The lines of another run that correspond to this one."""
        form, statement = self.key
        return [line for line in lines if line.form == form and statement in ("", line.statement)]

    def value(self, position: int) -> float:
        return values.parsed(self.numbers[position])

    def is_whole(self, position: int) -> bool:
        return self.numbers[position].lstrip("+-").replace(",", "").isdigit()

    def is_time(self, position: int) -> bool:
        """Whether the words next to this number suggest that it is a duration."""
        before, after = self.form.split("#")[position : position + 2]
        return bool(_ABOUT_TIME.search(f"{before[-25:]}#{after[:8].partition(',')[0]}"))


def is_digest(label: str) -> bool:
    return bool(re.fullmatch(_DIGEST, label))


def place_of_lines(good: Sequence[Line], bad: Sequence[Line] = ()) -> Place:
    statements = frozenset(line.statement for line in (*good, *bad) if line.statement)
    return Place(statements, frozenset((line.form, line.statement) for line in good))


def lines_of(run: Observation, own: bool) -> tuple[Line, ...]:
    """What the script itself printed, or else what its libraries did."""
    return _parsed(run.lines or (), run.printed_at or ()) if own else _parsed(run.logged, ())


def side_by_side(good: Observation, bad: Observation, own: bool) -> tuple[list[Line], list[Line]]:
    """The lines of two runs, known by their statements where that tells like lines apart."""
    sides = lines_of(good, own), lines_of(bad, own)
    known = [{line.statement for line in side} for side in sides]
    sources: dict[str, set[str]] = defaultdict(set)
    for line in chain(*sides):
        sources[line.form].add(line.statement)

    def tells_apart(statements: set[str]) -> bool:
        # The same line may come from another stack, as when Keras moves callbacks to a thread.
        moved = statements - known[0] and statements - known[1]
        return len(statements) > 1 and "" not in statements and not moved

    forms = {form for form, statements in sources.items() if tells_apart(statements)}
    before, after = ([replace(n, by_statement=n.form in forms) for n in side] for side in sides)
    return before, after


@lru_cache(maxsize=64)
def _parsed(texts: tuple[str, ...], statements: tuple[str, ...]) -> tuple[Line, ...]:
    lines = []
    for text, statement in _unwrapped(texts, [*statements, *repeat("", len(texts))]):
        labels = tuple(label[0] for label in _LABEL.finditer(text) if not label["ours"])
        plain = _LABEL.sub("", text.replace("#", "＃"))  # noqa: RUF001
        # Tables and NumPy pad their numbers to one width.
        form = _NUMBER.sub("#", plain).replace("─", " ").replace("━", " ")
        form = re.sub(r"(?<=[\[(]) | (?=[\]),])", "", " ".join(form.split()))
        lines.append(Line(text, form, tuple(_NUMBER.findall(plain)), labels, statement))
    return tuple(lines)


def _unwrapped(texts: Sequence[str], statements: Sequence[str]) -> Iterator[tuple[str, str]]:
    """An array is one line, wherever its numbers made it wrap."""
    goes_on = (*"-[.0123456789", "nan", "inf", "True", "False", "dtype")
    index = 0
    while index < len(texts):
        text = texts[index]
        end = index + 1
        while text.count("[") > text.count("]") and end < min(len(texts), index + _MOST_JOINED):
            if not texts[end].lstrip().startswith(goes_on):
                break
            text = f"{text} {texts[end]}"
            end = end + 1
        yield text, statements[index]
        index = end
