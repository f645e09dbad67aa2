"""Shrinks a set of changes to one from which nothing more can be left out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def reduce(
    items: Sequence[T],
    likely: Sequence[T],
    suffice: Callable[[Sequence[list[T]]], list[bool]],
    slots: int = 1,
) -> list[T]:
    """All the items suffice and none do not. No subset is asked about twice."""
    known: dict[tuple[T, ...], bool] = {(): False, tuple(items): True}

    def first_sufficient(subsets: list[list[T]]) -> int | None:
        for index, subset in enumerate(subsets):
            if tuple(subset) not in known:
                batch = [subset for subset in subsets[index:] if tuple(subset) not in known][:slots]
                known.update(zip(map(tuple, batch), suffice(batch), strict=True))
            if known[tuple(subset)]:
                return index
        return None

    kept = [item for item in items if item in likely]
    if first_sufficient([kept]) is None:
        kept = list(items)
    # Among a handful of items, dropping halves rarely works and costs as much as dropping one.
    chunk = len(kept) // 2 if len(kept) > 6 else 1
    while True:
        before = len(kept)
        order = sorted(kept, key=lambda item: item in likely)
        groups = [order[start : start + chunk] for start in range(0, len(order), chunk)]
        while groups:
            rests = [[item for item in kept if item not in group] for group in groups]
            index = first_sufficient(rests)
            if index is None:
                break
            kept = rests[index]
            groups = groups[index + 1 :]
        if chunk == 1 and len(kept) == before:
            return kept
        chunk = max(1, min(chunk, len(kept)) // 2)
