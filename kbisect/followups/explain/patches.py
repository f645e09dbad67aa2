"""Which hunks are enough, and does the bad end pass without them?"""

from collections.abc import Sequence
from dataclasses import dataclass

from kbisect.core.evidence import Seen
from kbisect.followups.explain.case import Case
from kbisect.history.hunks import Piece, as_patch, pieces_of
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.search.reduction import reduce


@dataclass(frozen=True)
class Smallest:
    """The fewest of the culprit's changes that have its effect."""

    pieces: list[Piece]
    out_of: int


@dataclass(frozen=True)
class Undoing:
    """The bad end with the culprit undone, or with the fix applied."""

    patch: str
    is_whole_commit: bool
    seen: Seen


def _patched(base: Target, pieces: Sequence[Piece], label: str) -> Target:
    return Target(base.id, "patch", f"{base.name} {label}", patch=as_patch(pieces))


def _shipped(case: Case) -> list[Piece]:
    pieces = pieces_of(case.repository, case.culprit.id, case.searched.trace)
    return sorted((piece for piece in pieces if piece.ships), key=lambda piece: piece.order)


def smallest_change(case: Case) -> Smallest:
    shipped = _shipped(case)

    def suffice(subsets: Sequence[list[Piece]]) -> list[bool]:
        labels = ("+".join(str(shipped.index(piece) + 1) for piece in each) for each in subsets)
        targets = [
            _patched(case.parent, subset, f"with part {label}"[:40])
            for subset, label in zip(subsets, labels, strict=True)
        ]
        return [seen.verdict.value == case.like_culprit for seen in case.test(targets)]

    ran = [piece for piece in shipped if piece.ran]
    return Smallest(reduce(shipped, ran, suffice, case.pool.slots), len(shipped))


def mend_bad_end(case: Case, smallest: list[Piece]) -> Undoing:
    # The rest of the commit may depend on the smallest change, or cause the symptom too.
    for pieces in (smallest, _shipped(case)):
        changes = [piece.reversed() for piece in pieces] if case.broke else pieces
        label = f"{'undoing' if case.broke else 'applying'} {plural(len(pieces), 'part')}"
        target = _patched(case.ends.bad, changes, label)
        (seen,) = case.test([target])
        if seen.verdict.value == "good":
            break
    return Undoing(target.patch, pieces is not smallest, seen)
