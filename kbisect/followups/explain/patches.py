"""Which hunks are enough, and does the bad end pass without them?"""

from collections.abc import Sequence
from dataclasses import dataclass

from kbisect.core.answer import Finding
from kbisect.core.claims import Judged
from kbisect.core.evidence import request_like, try_like
from kbisect.history.hunks import Piece, as_patch
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.search.reduction import reduce
from kbisect.session.tester import Tester


@dataclass(frozen=True)
class Undoing:
    """The bad end with the culprit undone, or with the fix applied."""

    patch: str
    is_whole_commit: bool
    judged: Judged


def _patched(base: Target, pieces: Sequence[Piece], label: str) -> Target:
    return Target(base.id, "patch", f"{base.name} {label}", patch=as_patch(pieces))


def smallest_change(finding: Finding, shipped: list[Piece], tester: Tester) -> list[Piece]:
    """The fewest of the culprit's hunks that have its effect on its parent."""
    assert finding.culprit
    parent = finding.culprit.parent
    like_culprit = "bad" if finding.route.broke else "good"

    def with_only(pieces: list[Piece]) -> Target:
        numbers = "+".join(str(shipped.index(piece) + 1) for piece in pieces)
        return _patched(parent, pieces, f"with part {numbers}"[:40])

    def suffice(subsets: Sequence[list[Piece]]) -> list[bool]:
        requests = [request_like(finding, with_only(subset)) for subset in subsets]
        tried = try_like(finding, requests, tester)
        return [judged.verdict.value == like_culprit for judged in tried]

    ran = [piece for piece in shipped if piece.ran]
    return reduce(shipped, ran, suffice, tester.slots)


def mend_bad_end(
    finding: Finding, smallest: list[Piece], shipped: list[Piece], tester: Tester
) -> Undoing:
    # The rest of the commit may depend on the smallest change, or cause the symptom too.
    for pieces in (smallest, shipped):
        parts = plural(len(pieces), "part")
        if finding.route.broke:
            undone = [piece.reversed() for piece in pieces]
            target = _patched(finding.ends.bad, undone, f"undoing {parts}")
        else:
            target = _patched(finding.ends.bad, pieces, f"applying {parts}")
        (judged,) = try_like(finding, [request_like(finding, target)], tester)
        if judged.is_good:
            break
    return Undoing(target.patch, pieces is not smallest, judged)
