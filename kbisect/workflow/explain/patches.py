"""Which hunks are enough, and does the bad end pass without them?"""

from collections.abc import Sequence

from kbisect.history.hunks import Piece, as_patch, joined, pieces_of
from kbisect.history.shipped_files import ships
from kbisect.model.result import Section
from kbisect.model.target import Target
from kbisect.model.units import plural
from kbisect.search.reduction import reduce
from kbisect.store.results import PATCH
from kbisect.workflow.explain.case import Case


def _patched(base: Target, pieces: Sequence[Piece], label: str) -> Target:
    return Target(base.id, "patch", f"{base.name} {label}", patch=as_patch(pieces))


def _shipped(case: Case) -> list[Piece]:
    pieces = pieces_of(case.repository, case.culprit.id, case.searched.trace)
    return sorted((piece for piece in pieces if ships(piece.path)), key=lambda piece: piece.order)


def smallest_change(case: Case) -> tuple[list[Piece], Section]:
    shipped = _shipped(case)

    def suffice(subsets: Sequence[list[Piece]]) -> list[bool]:
        labels = ("+".join(str(shipped.index(piece) + 1) for piece in each) for each in subsets)
        targets = [
            _patched(case.parent, subset, f"with part {label}"[:40])
            for subset, label in zip(subsets, labels, strict=True)
        ]
        return [seen.verdict.value == case.like_culprit for seen in case.test(targets)]

    ran = [piece for piece in shipped if piece.ran]
    smallest = reduce(shipped, ran, suffice, case.pool.slots)
    effect = "give the same symptom" if case.broke else "fix it"
    if len(shipped) == 1:
        text = "The commit makes only this change to the package."
    else:
        text = (
            f"Applied to the commit before it, {len(smallest)} of the commit's "
            f"{plural(len(shipped), 'change')} to the package {effect}. None can be left out."
        )
    return smallest, Section("The smallest change", text, diff=joined(smallest))


def mend_bad_end(case: Case, smallest: list[Piece], saved: bool) -> tuple[str, Section]:
    bad = case.ends.bad
    title, doing = "Does undoing it help?", "Undoing"
    if not case.broke:
        title, doing = "Does the fix work on the bad version?", "Applying"
    # The rest of the commit may depend on the smallest change, or cause the symptom too.
    for what, pieces in (("that change", smallest), ("the whole commit", _shipped(case))):
        changes = [piece.reversed() for piece in pieces] if case.broke else pieces
        target = _patched(bad, changes, f"{doing.lower()} {plural(len(pieces), 'part')}")
        (seen,) = case.test([target])
        if seen.verdict.value == "good":
            text = f"Yes. {doing} {what} makes {bad.name} pass." + (
                f" The patch is saved as {PATCH}." if saved else ""
            )
            partly = " The smallest change alone does not." if pieces is not smallest else ""
            return target.patch, Section(title, text + partly)
    if seen.run.build_error:
        text = f"Unknown. {doing} the commit on {bad.name} conflicts with other changes"
    elif seen.verdict.value == "bad":
        text = f"No. {doing} the commit leaves {bad.name} with the symptom"
    else:
        text = f"Unknown. {doing} the commit makes {bad.name} fail in another way"
    return "", Section(title, f"{text} ({seen.verdict.detail}). There may be a second cause.")
