"""The candidates between two ends."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from kbisect.search.nodes import Nodes, members, single, size, without


class Graph:
    """The ancestry of a range, with one numbered node for each distinct build.

    `parents` lists the commits after `old`, oldest first; the last one is the new end.

    `same` maps a commit to a parent that ships the same files. The two share one node, so the
    child is never a suspect and a verdict on either holds for both.
    """

    def __init__(
        self, old: str, parents: Mapping[str, Sequence[str]], same: Mapping[str, str] | None = None
    ) -> None:
        self.old = old
        self.new = next(reversed(list(parents)))
        self.parents = parents
        self.ids: list[str] = []
        self.ancestors: list[Nodes] = []  # each node is among its own
        self._node: dict[str, int] = {}
        self.above: list[list[int]] = []  # the parents of each node
        self._steps: list[tuple[int | None, list[int]]] = []

        # Side branches may have forked before the old end.
        forks = dict.fromkeys(
            p for of_commit in parents.values() for p in of_commit if p not in parents
        )
        forks.pop(old, None)
        for fork in forks:
            self._add(fork, [])
        self._add(old, list(forks))
        for commit, its_parents in parents.items():
            if same and commit in same:
                self._node[commit] = self._node[same[commit]]
            else:
                self._add(commit, its_parents)

        self.descendants = [single(node) for node in range(len(self.ids))]
        for node in reversed(range(len(self.ids))):
            for parent in self.above[node]:
                self.descendants[parent] |= self.descendants[node]
        self.candidates = without(self.ancestors[self[self.new]], self.ancestors[self[old]])

    @classmethod
    def chain(cls, ids: Sequence[str]) -> "Graph":
        return cls(ids[0], {child: [parent] for parent, child in pairwise(ids)})

    def _add(self, commit: str, parents: Sequence[str]) -> None:
        node = self._node[commit] = len(self.ids)
        above = [self._node[parent] for parent in parents]
        lineage = single(node)
        for parent in above:
            lineage |= self.ancestors[parent]
        main = max(above, key=lambda parent: size(self.ancestors[parent]), default=None)
        inherited = 0 if main is None else self.ancestors[main]
        self._steps.append(
            (main, list(members(without(lineage, inherited))) if above[1:] else [node])
        )
        self.above.append(above)
        self.ids.append(commit)
        self.ancestors.append(lineage)

    def __contains__(self, commit: str) -> bool:
        return commit in self._node

    def __getitem__(self, commit: str) -> int:
        return self._node[commit]

    def alike(self, commit: str) -> tuple[str, ...]:
        """The commits that share its node, itself included."""
        return tuple(other for other, node in self._node.items() if node == self[commit])

    def position(self, commit: str) -> float:
        """How far along it lies: 0 at the old end and 1 at the new one."""
        return size(self.ancestors[self[commit]] & self.candidates) / max(1, size(self.candidates))

    def names(self, nodes: Nodes) -> tuple[str, ...]:
        return tuple(self.ids[node] for node in members(nodes))

    def totals(self, values: Sequence[float]) -> list[float]:
        """For each node, the sum of the values of its ancestors, in one pass."""
        totals: list[float] = []
        for main, added in self._steps:
            total = 0.0 if main is None else totals[main]
            for node in added:
                total += values[node]
            totals.append(total)
        return totals
