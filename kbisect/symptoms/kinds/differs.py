"""`--bad-if differs`: whatever the ends print differently, and chance does not explain."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import IntEnum
from itertools import pairwise

from kbisect.model.observation import Limits, Observation
from kbisect.symptoms import failures
from kbisect.symptoms.base import BadIf, Lacks, Symptom
from kbisect.symptoms.kinds.error import Survived, new_errors
from kbisect.symptoms.kinds.memory import IfMemory
from kbisect.symptoms.kinds.slower import IfSlower
from kbisect.symptoms.kinds.value import IfValue
from kbisect.symptoms.kinds.warning import Warns, new_warnings
from kbisect.symptoms.lines import Line, lines_of
from kbisect.symptoms.printed import PrintedNumber, Replaced, Swapped, quoted
from kbisect.symptoms.quantity import Quantity

_ROUNDING = 1e-4  # of a value
_NOTABLY_LONGER = 1.3
_MOST_OF_A_KIND = 20


class IfDiffers(BadIf):
    """Asks for any difference between the ends' output."""

    usage = "differs"


class Rank(IntEnum):
    """Which differences are searched first."""

    OWN = 0
    LOGGED = 1
    COST = 2
    ROUNDING = 3


@dataclass(frozen=True)
class Candidate:
    """A difference between one run of each end. Further runs tell whether it is chance."""

    rank: Rank
    what: Symptom | Quantity
    topic: object  # of several numbers on one topic, one is enough


def candidates(
    good: Observation, bad: Observation, limits: Limits, ranks: Collection[Rank] = tuple(Rank)
) -> list[Candidate]:
    errors = list(_errors(good, bad, limits))
    found = [Candidate(Rank.OWN, symptom, symptom.description) for symptom in errors]
    for own, rank in ((True, Rank.OWN), (False, Rank.LOGGED)):
        changes = list(_changed_lines(good, bad, own, limits))
        if errors:  # the lines that it prints, and those that it keeps from being printed
            changes = [
                c for c in changes if isinstance(c, Swapped) or _apart_from_errors(c, good, bad)
            ]
        found += [Candidate(rank, each, each.description) for each in changes[:_MOST_OF_A_KIND]]
        found += _changed_numbers(good, bad, own, rank)
        if own:
            found += [
                Candidate(Rank.LOGGED, s, s.description) for s in _warnings(good, bad, limits)
            ]
            found += _changed_logs(good, bad)
    found += [
        Candidate(Rank.COST, c().parts(bad)[0], c)
        for c in (IfSlower, IfMemory)
        if c.hints(good, bad)
    ]
    return sorted((each for each in found if each.rank in ranks), key=lambda each: each.rank)


def _errors(good: Observation, bad: Observation, limits: Limits) -> Iterator[Symptom]:
    for run, other in ((bad, good), (good, bad)):
        usual = other.caught + other.ignored
        for error in new_errors(run.caught + run.ignored, usual):
            how = "catches" if error in run.caught else "goes on after"
            text = f"the script {how} {failures.error_text(error)}"
            symptom = Survived(
                description=text, limits=limits, like=error, usual=usual, tolerated=(good, bad)
            )
            lacks = f"only at the good version, {text}"
            yield (
                symptom if run is bad else Lacks(description=lacks, limits=limits, missing=symptom)
            )


def _apart_from_errors(change: Replaced, good: Observation, bad: Observation) -> bool:
    messages = [e.message for run in (good, bad) for e in run.caught + run.ignored]
    said = " ".join(line.text for line in change.gone + change.new)
    repeats_one = any(failures.gist(message)[:30] in said for message in messages)
    return len(change.gone) == len(change.new) == 1 and not (repeats_one or "Traceback" in said)


def _warnings(good: Observation, bad: Observation, limits: Limits) -> Iterator[Symptom]:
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
            lacks = f"only the good version warns: {text}"
            yield (
                symptom if run is bad else Lacks(description=lacks, limits=limits, missing=symptom)
            )


def _changed_lines(
    good: Observation, bad: Observation, own: bool, limits: Limits
) -> Iterator[Replaced | Swapped]:
    before, after = lines_of(good, own), lines_of(bad, own)
    forms = [line.form for line in before], [line.form for line in after]
    usual, now = Counter(forms[0]), Counter(forms[1])
    common = {
        "limits": limits,
        "tolerated": (good, bad),
        "own": own,
        "further": IfDiffers(),
    }
    for _, start, end, new_start, new_end in SequenceMatcher(None, *forms).get_opcodes():
        if forms[0][start:end] == forms[1][new_start:new_end]:
            continue
        gone = tuple(line for line in before[start:end] if now[line.form] < usual[line.form])
        new = tuple(line for line in after[new_start:new_end] if now[line.form] > usual[line.form])
        # Neighbouring lines may have changed at different commits.
        one_by_one = [((old,), (line,)) for old, line in zip(gone, new, strict=False)]
        for old_lines, new_lines in one_by_one if len(gone) == len(new) else [(gone, new)]:
            text = _replacement(old_lines, new_lines)
            yield Replaced(description=text, gone=old_lines, new=new_lines, usual=usual, **common)  # type: ignore[arg-type]
    places = {form: index for index, form in reversed(list(enumerate(forms[0])))}
    shared = [line for line in after if usual[line.form] == now[line.form] == 1]
    swaps = (pair for pair in pairwise(shared) if places[pair[0].form] > places[pair[1].form])
    if swap := next(swaps, None):
        text = f"it prints {quoted(swap[0])} before {quoted(swap[1])}, not after it"
        yield Swapped(description=text, early=swap[0], late=swap[1], **common)  # type: ignore[arg-type]


def _replacement(gone: Sequence[Line], new: Sequence[Line]) -> str:
    def some(lines: Sequence[Line]) -> str:
        return quoted(lines[0]) + f" and {len(lines) - 1} more" * (len(lines) > 1)

    if not new:
        return f"it does not print {some(gone)}"
    return f"it prints {some(new)}" + (f" in place of {some(gone)}" if gone else "")


def _changed_numbers(
    good: Observation, bad: Observation, own: bool, rank: Rank
) -> Iterator[Candidate]:
    by_form: dict[str, tuple[list[Line], list[Line]]] = defaultdict(lambda: ([], []))
    for side, run in enumerate((good, bad)):
        for line in lines_of(run, own):
            by_form[line.form][side].append(line)
    for form, (before, after) in by_form.items():
        # The last such line, where training has got furthest, and the one that differs most.
        places = [-1] if before and after else []
        if len(before) == len(after) > 1 and form.count("#"):
            places.append(max(range(len(after)), key=lambda n: max(_gaps(before[n], after[n]))))
        for occurrence in places:
            old, new = before[occurrence], after[occurrence]
            gaps = _gaps(old, new)
            for position in sorted(range(len(gaps)), key=lambda n: -gaps[n])[:4]:
                number = PrintedNumber(
                    own=own, example=new, occurrence=occurrence, position=position
                )
                if number.timed:
                    if new.value(position) > _NOTABLY_LONGER * old.value(position):
                        yield Candidate(rank if own else Rank.COST, number, form)
                elif gaps[position]:
                    rounding = gaps[position] < _ROUNDING or _last_digit(old, new, position)
                    yield Candidate(Rank.ROUNDING if rounding else rank, number, form)


def _changed_logs(good: Observation, bad: Observation) -> Iterator[Candidate]:
    for name in bad.logged_values:
        if gap := _gap(good.values.get(name, bad.values[name]), bad.values[name]):
            yield Candidate(
                Rank.ROUNDING if gap < _ROUNDING else Rank.LOGGED, IfValue(name), "logs"
            )


def _gaps(old: Line, new: Line) -> list[float]:
    return [_gap(old.value(n), new.value(n)) for n in range(len(new.numbers))]


def _gap(old: float, new: float) -> float:
    """As a share of the larger value."""
    if str(old) == str(new) or old == new:
        return 0.0
    return abs(new - old) / max(abs(old), abs(new)) if math.isfinite(new - old) else 1.0


def _last_digit(old: Line, new: Line, position: int) -> bool:
    decimals = len(new.numbers[position].partition(".")[2])
    unit = 10.0**-decimals
    close = abs(old.value(position) - new.value(position)) < 1.5 * unit
    return decimals >= 3 and new.numbers[position][-decimals:].isdigit() and close
