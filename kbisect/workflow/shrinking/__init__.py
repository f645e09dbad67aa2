"""Finds a short script that tells a culprit from its parent as the user's probe does."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto

from kbisect.model.errors import OutOfTime
from kbisect.session.catalog import Catalog
from kbisect.session.parts import Session
from kbisect.shrink import code, drafts, edits, layout
from kbisect.workflow.endings import Searched
from kbisect.workflow.shrinking.trials import Kept, Trials

MOST_RUNS = 60
_FOR_CONFIRMING = 8  # of those
# Below so many lines, a reader gains less from one more edit than its runs cost.
_SHORT, _RUNS_FOR_SHORT = 20, 18


class Refusal(Enum):
    """Why there is no reproducer."""

    FLAKY = auto()
    UNCHECKABLE = auto()
    NOT_SHOWN = auto()
    BUDGET = auto()


@dataclass(frozen=True)
class Shrunk:
    """A reproducer that was run on both sides."""

    script: str
    as_test: str
    stands_alone: bool
    reads: list[str]  # the user's files, if it does not
    runs: int
    is_whole: bool = True  # it was last run as it stands, in new interpreters
    fits_ends: bool = True  # it also passes at the good end, and fails at the bad end


def shrink(searched: Searched, catalog: Catalog, session: Session) -> Shrunk | Refusal:
    if searched.certainty.flaky or session.options.flaky:
        return Refusal.FLAKY
    try:
        trials = Trials.of(searched, catalog, session)
        if trials is None:
            return Refusal.UNCHECKABLE
        first = _first_version(trials)
    except OutOfTime:
        return Refusal.BUDGET
    if first is None:
        return Refusal.NOT_SHOWN
    versions = [first]
    try:
        _reduce(versions, trials)
        return _confirmed(versions, trials)
    except OutOfTime:
        return replace(_shrunk(versions[-1], trials), is_whole=False)


def _first_version(trials: Trials) -> Kept | None:
    for draft in trials.drafts():
        if trials.runs > MOST_RUNS // 2:
            break
        if kept := trials.attempt(draft):
            if kept.check and len(list(filter(code.is_observation, draft.body))) > 1:
                narrowed = drafts.up_to(draft, kept.check.expression)
                *before, last = narrowed.body
                sliced = replace(narrowed, body=[*code.relevant(before, code.used(last)), last])
                kept = trials.attempt(sliced) or replace(kept, draft=narrowed)
            return kept
    return None


def _reduce(versions: list[Kept], trials: Trials) -> None:
    """Tries each group of edits at once. A group that fails is halved, after the other groups."""
    body = edits.numbered(versions[-1].draft.body)
    code.without_unused(tidy := deepcopy(body))
    if code.text_of(tidy) != code.text_of(body) and (
        kept := trials.attempt(replace(versions[-1].draft, body=tidy))
    ):
        versions.append(kept)
        body = tidy
    pending = deque(filter(None, edits.groups(body)))
    trials.announce(versions[-1])
    while pending and trials.runs < MOST_RUNS - _FOR_CONFIRMING - 1:
        if trials.lines(versions[-1]) <= _SHORT and trials.runs >= _RUNS_FOR_SHORT:
            break
        group = pending.popleft()
        smaller = edits.applied(body, group)
        if smaller and code.text_of(smaller) == code.text_of(body):
            continue
        if smaller and (kept := trials.attempt(replace(versions[-1].draft, body=smaller))):
            versions.append(kept)
            body = smaller
            trials.announce(kept)
        elif group[1:]:
            pending += [group[: len(group) // 2], group[len(group) // 2 :]]


def _confirmed(versions: list[Kept], trials: Trials) -> Shrunk | Refusal:
    """Runs the last draft as a user would, and falls back on the first if that fails."""
    lesser = None
    for kept in [versions[-1], *versions[:-1][:1]]:
        if trials.passes_whole(kept):
            if trials.fits_ends(kept):
                return _shrunk(kept, trials)
            lesser = lesser or kept
    return replace(_shrunk(lesser, trials), fits_ends=False) if lesser else Refusal.NOT_SHOWN


def _shrunk(kept: Kept, trials: Trials) -> Shrunk:
    as_test = layout.as_test(trials.final_body(kept), kept.check, trials.setting)
    return Shrunk(trials.script(kept), as_test, not kept.reads, kept.reads, trials.runs)
