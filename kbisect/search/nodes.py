"""Sets of a graph's nodes, as ints with one bit for each, which keeps long ranges fast.

`a | b` is their union, `a & b` what they share, and 0 the empty set.
"""

from collections.abc import Iterable
from functools import lru_cache

Nodes = int


def single(node: int) -> Nodes:
    return 1 << node


def set_of(nodes: Iterable[int]) -> Nodes:
    return sum(1 << node for node in set(nodes))


def holds(nodes: Nodes, node: int) -> bool:
    return bool(nodes >> node & 1)


def without(nodes: Nodes, others: Nodes) -> Nodes:
    return nodes & ~others


@lru_cache(maxsize=256)
def members(nodes: Nodes) -> tuple[int, ...]:
    """Oldest first."""
    return tuple([index for index, bit in enumerate(reversed(f"{nodes:b}")) if bit == "1"])


def size(nodes: Nodes) -> int:
    return nodes.bit_count()


def newest(nodes: Nodes) -> int:
    """-1 for the empty set, as with `oldest`."""
    return nodes.bit_length() - 1


def oldest(nodes: Nodes) -> int:
    return newest(nodes & -nodes)
