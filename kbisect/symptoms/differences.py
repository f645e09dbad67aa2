"""Lists the differences between two runs that both get to the end, the weightiest first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, islice, pairwise, zip_longest

from kbisect.agent.supervise.transcript import BAR
from kbisect.model.observation import Limits, Observation
from kbisect.symptoms import failures
from kbisect.symptoms.base import Lacks, Symptom
from kbisect.symptoms.candidates import Candidate
from kbisect.symptoms.kinds.error import Survived
from kbisect.symptoms.kinds.memory import IfMemory
from kbisect.symptoms.kinds.slower import IfSlower
from kbisect.symptoms.kinds.value import IfValue
from kbisect.symptoms.kinds.warning import Warns, new_warnings
from kbisect.symptoms.lines import Line, is_digest, place_of_lines, side_by_side
from kbisect.symptoms.places import place_of
from kbisect.symptoms.printed import PrintedNumber, Relabelled, Replaced, Spot, Swapped, quoted
from kbisect.symptoms.quantity import NOTABLE_COST, gap, is_rounding
from kbisect.symptoms.weight import LIKE_NOISE, REWORDING, ROUNDING, WHOLE, Source, Weight

_OF_A_BAR = 0.01  # what a change counts for in a progress bar, which only repeats the logs
_MOST_OF_A_KIND = 20
MOST_DIFFERENCES = 5


def candidates(good: Observation, bad: Observation, limits: Limits) -> list[Candidate]:
    if good.printed_at is None or bad.printed_at is None:  # stored before bars were kept
        good, bad = (
            replace(run, logged=tuple(n for n in run.logged if not n.startswith(BAR)))
            for run in (good, bad)
        )
    errors = list(_errors(good, bad, limits))
    own, logged = (_Output(good, bad, flag, limits) for flag in (True, False))
    found = [*errors, *own.changes(beside_errors=bool(errors)), *_warnings(good, bad, limits)]
    found += [*_changed_logs(good, bad), *logged.changes(beside_errors=bool(errors))]
    costs = (cost() for cost in (IfSlower, IfMemory) if cost.hints(good, bad))
    found += [Candidate(Weight(Source.MACHINE), cost.parts(bad)[0], type(cost)) for cost in costs]
    return sorted(found, key=lambda pair: pair.weight.order)


def _of(weight: Weight, symptom: Symptom) -> Candidate:
    return Candidate(weight, symptom, (symptom.description, symptom.place), symptom.place)


def _errors(good: Observation, bad: Observation, limits: Limits) -> Iterator[Candidate]:
    for run, other in ((bad, good), (good, bad)):
        usual = other.caught + other.ignored
        for error in run.caught + run.ignored:
            replaced = [old for old in usual if place_of(old).meets(place_of(error))]
            if any(failures.same_error(error, old) for old in usual) or (replaced and run is good):
                continue
            how = "catches" if error in run.caught else "goes on after"
            text = f"the script {how} {failures.error_text(error)}"
            symptom = Survived(
                description=text,
                limits=limits,
                like=error,
                usual=usual,
                cleared_by=frozenset(other.printed_at or ()).difference(run.printed_at or ()),
                tolerated=(good, bad),
                place=place_of(error),
            )
            if run is good:
                yield _of(Weight(), Lacks.of(symptom, f"only at the good version, {text}"))
            else:
                yield _of(Weight(size=REWORDING if replaced else WHOLE), symptom)


def _warnings(good: Observation, bad: Observation, limits: Limits) -> Iterator[Candidate]:
    for run, other in ((bad, good), (good, bad)):
        for warning in new_warnings(run, other)[:_MOST_OF_A_KIND]:
            text = failures.shorten(failures.gist(warning), 160)
            symptom = Warns(
                description=f"a new warning: {text}",
                limits=limits,
                tolerated=(good, bad),
                like=(warning,),
                at_bad=bad.warnings,
            )
            lacks = Lacks.of(symptom, f"only the good version warns: {text}")
            yield _of(Weight(Source.LIBRARY), symptom if run is bad else lacks)


def _changed_logs(good: Observation, bad: Observation) -> Iterator[Candidate]:
    for name in bad.logged_values:
        share = gap(good.values.get(name, bad.values[name]), bad.values[name])
        if share:
            size = ROUNDING if is_rounding(share) else min(share, WHOLE)
            yield Candidate(Weight(Source.LIBRARY, size), IfValue(name), "logs")


class _Output:
    """The lines that the script printed in two runs, or else those of its libraries."""

    def __init__(self, good: Observation, bad: Observation, own: bool, limits: Limits) -> None:
        self._runs = (good, bad)
        self._own = own
        self._limits = limits
        self._before, self._after = side_by_side(good, bad, own)
        self._usual = Counter(line.key for line in self._before)
        self._now = Counter(line.key for line in self._after)
        self._errors = [error for run in self._runs for error in run.caught + run.ignored]
        self._messages = {failures.gist(error.message)[:30] for error in self._errors} - {""}

    def changes(self, beside_errors: bool) -> Iterator[Candidate]:
        replaced = self._replaced()
        if beside_errors:  # an error prints lines, and keeps others from being printed
            replaced = filter(self._is_no_part_of_an_error, replaced)
        for symptom in islice(replaced, _MOST_OF_A_KIND):
            yield _of(self._weight((symptom.new or symptom.gone)[0]), symptom)
        yield from islice(self._swapped(), 1)
        spots = list(self._changed_spots())
        for old, spot in spots:
            yield from self._numbers(old, spot)
        # In a library's lines, such as a model's summary, labels change with most releases.
        moved = {
            spot.example.statement for old, spot in spots if old.numbers != spot.example.numbers
        }
        labels = (
            each for old, spot in spots if self._own for each in self._labels(old, spot, moved)
        )
        yield from islice(labels, _MOST_OF_A_KIND)

    def _weight(self, line: Line, size: float = WHOLE) -> Weight:
        source = Source.SCRIPT if self._own else Source.LIBRARY
        if self._repeats_an_error(line):
            return Weight(source, min(size, REWORDING))
        return Weight(source, size * _OF_A_BAR if line.text.startswith(BAR) else size)

    def _repeats_an_error(self, line: Line) -> bool:
        return any(start in line.text for start in self._messages)

    def _replaced(self) -> Iterator[Replaced]:
        before = self._before
        after = self._after
        usual = self._usual
        now = self._now
        keys = [line.key for line in before], [line.key for line in after]
        for kind, start, end, new_start, new_end in SequenceMatcher(None, *keys).get_opcodes():
            gone = [line for line in before[start:end] if now[line.key] < usual[line.key]]
            new = [line for line in after[new_start:new_end] if now[line.key] > usual[line.key]]
            if kind != "equal":
                for old_lines, new_lines in _pairs(gone, new):
                    yield Replaced(
                        description=_replacement(old_lines, new_lines),
                        limits=self._limits,
                        tolerated=self._runs,
                        place=place_of_lines(old_lines, new_lines),
                        own=self._own,
                        gone=old_lines,
                        new=new_lines,
                        usual=usual,
                    )

    def _is_no_part_of_an_error(self, change: Replaced) -> bool:
        lines = change.gone + change.new
        is_one_line = len(change.gone) == len(change.new) == 1
        shows_one = any(self._repeats_an_error(n) or "Traceback" in n.text for n in lines)
        at_one = any(place_of(error).meets(change.place) for error in self._errors)
        return is_one_line and not (shows_one or at_one)

    def _swapped(self) -> Iterator[Candidate]:
        order = {line.key: index for index, line in enumerate(self._before)}
        shared = (line for line in self._after if self._usual[line.key] == self._now[line.key] == 1)
        for early, late in pairwise(shared):
            if order[early.key] > order[late.key]:
                swapped = Swapped(
                    description=f"it prints {quoted(early)} before {quoted(late)}, not after it",
                    limits=self._limits,
                    tolerated=self._runs,
                    own=self._own,
                    early=early,
                    late=late,
                )
                yield _of(self._weight(early), swapped)

    def _changed_spots(self) -> Iterator[tuple[Line, Spot]]:
        """For each form, the last line, where training has got furthest, then the most changed."""
        sides: dict[object, tuple[list[Line], list[Line]]] = defaultdict(lambda: ([], []))
        for side, lines in enumerate((self._before, self._after)):
            for line in lines:
                sides[line.key][side].append(line)
        by_form: dict[str, list[tuple[Line, Spot]]] = defaultdict(list)
        for before, after in sides.values():
            earlier = range(len(after) - 1) if len(before) == len(after) else ()
            if before and after:
                for turn in (*earlier, -1):
                    old = before[turn]
                    new = after[turn]
                    if (old.numbers, old.labels) != (new.numbers, new.labels):
                        by_form[new.form].append((old, Spot(self._own, new, turn)))
        for *others, last in by_form.values():
            others.sort(key=lambda pair: -max(_gaps(pair[0], pair[1].example), default=0))
            yield from [last, *others][:MOST_DIFFERENCES]

    def _numbers(self, old: Line, spot: Spot) -> Iterator[Candidate]:
        new = spot.example
        place = place_of_lines([old])
        gaps = _gaps(old, new)
        changed = sorted((n for n, share in enumerate(gaps) if share), key=lambda n: -gaps[n])
        for position in changed[:MOST_DIFFERENCES]:
            number = PrintedNumber(spot=spot, position=position)
            is_count = old.is_whole(position) and new.is_whole(position)
            size = WHOLE if is_count else min(gaps[position], WHOLE)
            if new.is_time(position):
                if new.value(position) > NOTABLE_COST * old.value(position):
                    cost = replace(number, as_cost=True)
                    source = Source.SCRIPT if self._own else Source.MACHINE
                    yield Candidate(Weight(source), cost, new.form)
                size = LIKE_NOISE
            elif not is_count and (is_rounding(size) or _last_digit(old, new, position)):
                size = ROUNDING
            yield Candidate(self._weight(new, size), number, new.form, place)

    def _labels(self, old: Line, spot: Spot, moved: set[str]) -> Iterator[Candidate]:
        """`moved` are the statements whose numbers differ, and say more than a digest of them."""
        labels = zip_longest(old.labels, spot.example.labels, fillvalue="")
        for position, (good, bad) in enumerate(labels):
            if is_digest(bad) and spot.example.statement in moved:
                continue
            if good != bad and not any(map(_is_our_doing, (good, bad), self._runs)):
                relabelled = Relabelled(
                    description=_replacement([old], [spot.example]),
                    limits=self._limits,
                    tolerated=self._runs,
                    place=place_of_lines([old]),
                    own=True,
                    spot=spot,
                    position=position,
                    good=good,
                    bad=bad,
                )
                yield _of(self._weight(old, WHOLE if is_digest(bad) else LIKE_NOISE), relabelled)


def _is_our_doing(label: str, run: Observation) -> bool:
    """kbisect chooses the version, and in a mix of environments each package's version and path."""
    release = label.lstrip("v").split(".")[:2]
    is_version = any(version.split(".")[:2] == release for version in run.versions.values())
    return is_version or bool(run.modules)


def _pairs(
    gone: Sequence[Line], new: Sequence[Line]
) -> Iterator[tuple[tuple[Line, ...], tuple[Line, ...]]]:
    """Neighbouring lines may have changed at different commits, so each statement stands alone."""
    if len(gone) == len(new):
        yield from (((old,), (line,)) for old, line in zip(gone, new, strict=True))
        return
    olds, news = (
        [tuple(group) for _, group in groupby(lines, lambda line: line.statement)]
        for lines in (gone, new)
    )
    for lines in news:
        same = [old for old in olds if old[0].statement == lines[0].statement or len(news) == 1]
        olds = [old for old in olds if old not in same]
        yield sum(same, ()), lines
    yield from ((old, ()) for old in olds)


def _replacement(gone: Sequence[Line], new: Sequence[Line]) -> str:
    def some(lines: Sequence[Line]) -> str:
        return quoted(lines[0]) + (f" and {len(lines) - 1} more" if lines[1:] else "")

    if not new:
        return f"it does not print {some(gone)}"
    return f"it prints {some(new)}" + (f" in place of {some(gone)}" if gone else "")


def _gaps(old: Line, new: Line) -> list[float]:
    return [gap(old.value(n), new.value(n)) for n in range(len(new.numbers))]


def _last_digit(old: Line, new: Line, position: int) -> bool:
    decimals = len(new.numbers[position].partition(".")[2])
    unit = 10.0**-decimals
    close = abs(old.value(position) - new.value(position)) < 1.5 * unit
    return decimals >= 3 and new.numbers[position][-decimals:].isdigit() and close
