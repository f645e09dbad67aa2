"""Plain bisection, for a short list in which one try of each item is enough."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def first_where(items: Sequence[T], holds: Callable[[T], bool | None]) -> T | None:
    """It must hold for all items from some point on. One for which it gives None is passed over."""
    left = list(items)
    first = None
    while left:
        middle = len(left) // 2
        answer = holds(left[middle])
        if answer is None:
            del left[middle]
        elif answer:
            first = left[middle]
            left = left[:middle]
        else:
            left = left[middle + 1 :]
    return first
