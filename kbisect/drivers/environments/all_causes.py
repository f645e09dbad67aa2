"""Finds one cause after another, until the pinned environment behaves as the good one."""

from dataclasses import dataclass, field, replace

from kbisect.core.answer import Differ, Unfinished
from kbisect.core.claims import Pin
from kbisect.core.ends import Brief, compare_ends
from kbisect.core.evidence import Seen
from kbisect.core.releases import works
from kbisect.drivers.environments.one_cause import Sifted, sift, smallest_pin
from kbisect.model.errors import OutOfTime
from kbisect.model.events import Emit, Notice
from kbisect.session.mixes import Mixes
from kbisect.session.tester import Pool
from kbisect.symptoms import startup
from kbisect.symptoms.kinds.automatic import IfAnything

_MOST_CAUSES = 8


@dataclass
class Mended:
    """The causes so far. The first may be unfinished."""

    causes: list[Sifted] = field(default_factory=list)
    pin: Pin | None = None
    unmended: Seen | None = None  # what the last pin did, if it was not enough
    paused: bool = False


def mend(differ: Differ, brief: Brief, mixes: Mixes, pool: Pool, emit: Emit) -> Mended:
    mended, good_run = Mended(), differ.ends.good_run
    try:
        while len(mended.causes) < _MOST_CAUSES:
            sifted = sift(differ, brief, mixes, pool, emit)
            mended.paused = isinstance(sifted.searched.result, Unfinished)
            if sifted.at_fault or not mended.causes:
                mended.causes.append(sifted)
            if not sifted.at_fault:
                break
            versions, mended.unmended = smallest_pin(sifted, mixes, pool)
            if not (seen := mended.unmended):
                break
            mixes = mixes.pinning(versions)
            passed = seen.verdict.value == "good" and works(seen.run, good_run)
            if further := _next_cause(seen, passed, brief, mixes, pool):
                emit(Notice(f"With that pinned, it still differs: {further.symptom.description}"))
                differ = replace(further, more=())
                continue
            if passed:
                mended.pin, mended.unmended = (
                    Pin(tuple(sorted(mixes.pinned.items())), seen.run),
                    None,
                )
            break
    except OutOfTime:
        if not mended.causes:
            raise
        mended.paused = True
    return mended


def _next_cause(seen: Seen, passed: bool, brief: Brief, mixes: Mixes, pool: Pool) -> Differ | None:
    """A mix that cannot be put together, or lacks a module, shows no cause."""
    run = seen.run
    if run.untestable or startup.missing_module(run) or not mixes.suspects():
        return None
    if passed and not brief.wanted.any_failure:
        return None
    wanted = IfAnything() if run.failed and seen.verdict.value != "bad" else brief.wanted
    compared = compare_ends(mixes.good, mixes.bad, replace(brief, wanted=wanted, stake=0), pool)
    is_plain = isinstance(compared, Differ) and (compared.weight.is_result or not passed)
    return compared if isinstance(compared, Differ) and is_plain else None
