"""The first versions of a reproducer to try, the most promising one first."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain

from kbisect.followups.shrink import code, inlining, replaying, slicing
from kbisect.followups.shrink.code import Body
from kbisect.followups.shrink.feeding import feeding
from kbisect.followups.shrink.recorded import recording_of
from kbisect.followups.shrink.slicing import Spot
from kbisect.model.observation import Observation, Sign
from kbisect.probe.model import Probe

_SHORT = 30  # lines


@dataclass(frozen=True)
class Draft:
    """A program whose last statement fails, or else observes what differs."""

    body: Body
    stands_alone: bool = True

    @property
    def observes(self) -> bool:
        return any(map(code.is_observation, self.body))


def drafts(
    probe: Probe, test: str, sign: Sign, recorded: Observation, prints: Collection[Spot]
) -> Iterator[Draft]:
    """`prints` are the statements that print the symptom. The user's own code is always tried."""
    program: Body = []
    with suppress(SyntaxError, ValueError, RecursionError):
        program = inlining.flattened(probe, test)
    replays = _replays(program, sign, recorded, prints)
    slices = _slices(program, sign, recorded, prints, made_up=True)
    in_order = (slices, replays) if _reads_well(program, sign, prints) else (replays, slices)
    for body in chain(*in_order):
        yield Draft(body)
    for body in _slices(program, sign, recorded, prints, made_up=False):
        yield Draft(body, stands_alone=False)


def _reads_well(program: Body, sign: Sign, prints: Collection[Spot]) -> bool:
    """The user's own check says best what is wrong, if it is short and needs no test runner."""
    if len(code.text_of(program).splitlines()) >= _SHORT or "pytest" in code.used(*program):
        return False
    if sign.kind == "differs":
        if any(isinstance(statement, ast.FunctionDef) for statement in program):
            return False  # a replay has only the calls that these functions made
        printing = [
            statement
            for statement in program
            if any(code.holds(statement, *spot) for spot in prints)
        ]
        return bool(printing) and all(map(slicing.names_what_it_prints, printing))
    return sign.kind == "raises" and _raised_by_user(sign)


def _raised_by_user(sign: Sign) -> bool:
    last = sign.error.frames[-1] if sign.error and sign.error.frames else None
    return not last or last.mine or "testing" in last.file or "unittest" in last.file


def _own_frames(sign: Sign) -> list[Spot]:
    frames = sign.error.frames if sign.error else ()
    return [(frame.file, frame.line) for frame in frames if frame.mine]


def _replays(
    program: Body, sign: Sign, recorded: Observation, prints: Collection[Spot]
) -> Iterator[Body]:
    raises = sign.kind == "raises" and not _raised_by_user(sign)
    error = sign.error if raises else None
    steps = recorded.steps if recorded.stopped == "symptom" or raises else 0
    body = replaying.replayed(recording_of(recorded), program, error, max(steps, raises))
    if not body:
        return
    if raises or sign.kind in ("warns", "hangs"):
        yield from _whole_and_sliced(_failing(body, sign, recorded))
        return
    looking = _own_frames(sign)[-1:] if sign.kind == "raises" else prints
    is_known = looking and program and sign.kind != "nan"
    yield replaying.observing_results(
        body, feeding(program, looking, recording_of(recorded)) if is_known else None
    )


def _slices(
    program: Body, sign: Sign, recorded: Observation, prints: Collection[Spot], made_up: bool
) -> Iterator[Body]:
    body = deepcopy(program)
    if not body:
        return
    spots = _own_frames(sign)
    slicing.as_it_ran(body, recording_of(recorded), [*spots, *prints])
    if made_up:
        slicing.with_made_up_data(body, recording_of(recorded))
    if sign.kind == "raises":
        body = slicing.ending_in_error(body, spots)
    if sign.kind in ("raises", "warns", "hangs"):
        yield from _whole_and_sliced(_failing(body, sign, recorded))
        return
    was_stopped_in_fit = recorded.stopped == "symptom" and recorded.fitted
    if prints and not was_stopped_in_fit:
        body = slicing.observing(body, prints)
    else:
        body = slicing.observing_training(body, recorded.epochs if recorded.stopped else 0)
    marks = list(filter(code.is_observation, body))
    if marks:
        body = body[: body.index(marks[-1]) + 1]
        kept = code.relevant(
            [statement for statement in body if statement not in marks], code.used(*marks)
        )
        if len(kept) + len(marks) < len(body):
            yield [statement for statement in body if statement in kept or statement in marks]
        yield body


def _failing(body: Body, sign: Sign, recorded: Observation) -> Body:
    """Makes a warning or a hang end the program."""
    if sign.kind == "warns":
        words = re.match(r"[\w ]*", sign.text.partition(": ")[2].lstrip())
        start = (words[0] if words else "")[:40]
        return [*code.parse(f"warnings.filterwarnings('error', {start!r})"), *body]
    if sign.kind == "hangs":
        seconds = max(5, round((recorded.limits.timeout or 0) * 0.8))
        return [*code.parse(f"faulthandler.dump_traceback_later({seconds}, exit=True)"), *body]
    return body


def _whole_and_sliced(body: Body) -> Iterator[Body]:
    """Yields only what the last statement depends on, and then the whole body."""
    *before, last = body
    guards = [statement for statement in before if "faulthandler" in code.used(statement)]
    kept = guards + code.relevant(before, code.used(last))
    if len(kept) < len(before):
        yield [*kept, last]
    yield body


def up_to(draft: Draft, expression: str) -> Draft:
    """Ends with the observation behind this expression, and has no other."""
    marks = list(filter(code.is_observation, draft.body))
    parts = {ast.unparse(node) for node in ast.walk(code.expression(expression))}
    mark = next((mark for mark in marks if ast.unparse(code.observed(mark)) in parts), marks[-1])
    before = [
        statement for statement in draft.body[: draft.body.index(mark)] if statement not in marks
    ]
    return replace(draft, body=[*before, mark])


def expecting_error(body: Body, error: str) -> Body:
    """For a check that the bad version lacks: the last statement has to raise."""
    kind = error if hasattr(builtins, error) else "Exception"
    (guarded,) = code.parse(
        f"try: pass\nexcept {kind}: pass\nelse: raise AssertionError('No {error} was raised.')"
    )
    guarded.body = body[-1:]  # type: ignore[attr-defined]
    return [*body[:-1], guarded]
