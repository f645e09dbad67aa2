"""Finds a short script that tells a culprit from its parent as the user's probe does."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto

from kbisect.core.answer import Finding
from kbisect.followups.shrink import code, drafts, edits, layout
from kbisect.followups.shrink.trials import Kept, Trials
from kbisect.model.errors import OutOfTime
from kbisect.session.opening import Session

MOST_RUNS = 60
_FOR_CONFIRMING = 12  # of those
# Below so many lines, a reader gains less from one more edit than its runs cost.
_SHORT = 20
_RUNS_FOR_SHORT = 18


class Refusal(Enum):
    """Why there is no reproducer."""

    FLAKY = auto()
    UNCHECKABLE = auto()
    NOT_SHOWN = auto()
    BUDGET = auto()


@dataclass(frozen=True)
class OwnFault:
    """There is no reproducer, and recording the probe went wrong."""

    what: str


@dataclass(frozen=True)
class Shrunk:
    """A reproducer that was run on both sides."""

    script: str
    as_test: str
    reads: list[str]  # the user's files and variables, unless it stands alone
    runs: int
    is_whole: bool = True  # it was last run as it stands, in new interpreters
    misjudged: tuple[str, ...] = ()  # versions at which it does not do as the probe did
    needs_data: bool = False  # it was seen to run without the bug on made-up data
    checks_data: bool = False  # its check holds a value that comes from what it reads
    own_fault: str = ""

    @property
    def stands_alone(self) -> bool:
        return not self.reads


def shrink(finding: Finding, session: Session) -> Shrunk | Refusal | OwnFault:
    if finding.certainty.flaky or session.options.flaky:
        return Refusal.FLAKY
    try:
        trials = Trials.of(finding, session)
        if trials is None:
            return Refusal.UNCHECKABLE
        first = _first_version(trials)
    except OutOfTime:
        return Refusal.BUDGET
    shrunk = None
    if first:
        versions = [first]
        try:
            _reduce(versions, trials)
            shrunk = _confirmed(versions, trials)
        except OutOfTime:
            shrunk = replace(_shrunk(versions[-1], trials), is_whole=False)
    if shrunk is None:
        return OwnFault(trials.own_fault) if trials.own_fault else Refusal.NOT_SHOWN
    return shrunk


def _first_version(trials: Trials) -> Kept | None:
    for draft in trials.drafts():
        kept = trials.attempt(draft)
        if kept is None:
            continue
        if kept.check and len(list(filter(code.is_observation, draft.body))) > 1:
            narrowed = drafts.up_to(draft, kept.check.expression)
            *before, last = narrowed.body
            sliced = replace(narrowed, body=[*code.relevant(before, code.used(last)), last])
            return trials.attempt(sliced, like=kept) or replace(kept, draft=narrowed)
        return kept
    return None


def _reduce(versions: list[Kept], trials: Trials) -> None:
    """Tries each group of edits at once. A group that fails is halved, after the other groups."""
    body = edits.numbered(versions[-1].draft.body)

    def keeps(smaller: code.Body) -> bool:
        kept = trials.attempt(replace(versions[-1].draft, body=smaller), like=versions[-1])
        if kept:
            versions.append(kept)
        return bool(kept)

    tidy = deepcopy(body)
    code.without_unused(tidy)
    if code.text_of(tidy) != code.text_of(body) and keeps(tidy):
        body = tidy
    # A setting of the user's is posted only if the bug needs it.
    for edit in edits.of_settings(body):
        smaller = edits.applied(body, [edit])
        if smaller and keeps(smaller):
            body = smaller
    pending = deque(filter(None, edits.groups(body)))
    trials.announce(versions[-1])
    while pending and _is_worth_another_run(versions[-1], trials):
        group = pending.popleft()
        smaller = edits.applied(body, group)
        if smaller and code.text_of(smaller) == code.text_of(body):
            continue
        if smaller and keeps(smaller):
            body = smaller
            trials.announce(versions[-1])
        elif group[1:]:
            pending += [group[: len(group) // 2], group[len(group) // 2 :]]


def _is_worth_another_run(kept: Kept, trials: Trials) -> bool:
    if trials.lines(kept) <= _SHORT:
        return trials.runs < _RUNS_FOR_SHORT
    return trials.runs < MOST_RUNS - _FOR_CONFIRMING - 1


def _confirmed(versions: list[Kept], trials: Trials) -> Shrunk | None:
    """Runs the last draft as a user would, and falls back on the first if that fails."""
    lesser = None
    for kept in [versions[-1], *versions[:-1][:1]]:
        kept = trials.fitted_to_working_versions(kept)
        if not trials.passes_whole(kept):
            continue
        misjudged = trials.misjudged(kept)
        if not misjudged:
            return _shrunk(kept, trials)
        lesser = lesser or replace(_shrunk(kept, trials), misjudged=tuple(misjudged))
    return lesser


def _shrunk(kept: Kept, trials: Trials) -> Shrunk:
    return Shrunk(
        script=trials.script(kept),
        as_test=layout.as_test(trials.final_body(kept), kept.check, trials.setting),
        reads=kept.reads,
        runs=trials.runs,
        needs_data=trials.ran_without_bug,
        checks_data=bool(kept.reads and kept.check),
        own_fault=trials.own_fault,
    )
