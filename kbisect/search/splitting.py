"""Chooses the commits that split the suspects' weight most evenly."""

from collections import defaultdict
from collections.abc import Mapping

from kbisect.search.graph import Graph, members

# A stretch that fails alike throughout is sampled until no gap exceeds this share of it.
_STRETCH_SAMPLING = 1 / 4


def split(
    graph: Graph,
    weights: list[float],
    suspects: int,
    untested: int,
    skips: Mapping[int, str],
    running: int,
    count: int,
) -> list[int]:
    """Up to `count` untested nodes.

    Skipped and running commits cut the suspects into zones, and each pick divides a zone. That
    finds the edges of a broken stretch by bisection, and keeps parallel runs apart.
    """
    skipped = sum(1 << node for node in skips) & suspects
    cuts = skipped | (running & suspects)
    zones: dict[tuple[int, int], list[int]] = defaultdict(list)
    for node in members(suspects & ~skipped):
        below = graph.ancestors[node] & cuts & ~(1 << node)
        zones[below, graph.descendants[node] & cuts].append(node)

    free = untested & ~running
    edges, interiors = [], []
    for (below, above), nodes in zones.items():
        if not any(free >> node & 1 for node in nodes):
            continue
        nearest = (below.bit_length() - 1, (above & -above).bit_length() - 1)
        if not all(node in skips for node in nearest):
            edges.append(nodes)
        elif (
            skips[nearest[0]] != skips[nearest[1]]
            or len(nodes) > _STRETCH_SAMPLING * suspects.bit_count()
            or suspects.bit_count() <= 2 / _STRETCH_SAMPLING
        ):
            interiors.append(nodes)

    # An edge is likelier to work than a commit between two broken ones.
    open_zones = edges or interiors
    mass = [sum(weights[node] for node in nodes) for nodes in open_zones]
    room = [sum(free >> node & 1 for node in nodes) for nodes in open_zones]
    shares = [0] * len(open_zones)
    for _ in range(min(count, sum(room))):
        roomy = (zone for zone in range(len(shares)) if shares[zone] < room[zone])
        shares[max(roomy, key=lambda zone: mass[zone] / (shares[zone] + 1))] += 1
    return [
        node
        for nodes, share in zip(open_zones, shares, strict=True)
        if share
        for node in _quantiles(graph, weights, nodes, free, share)
    ]


def _quantiles(
    graph: Graph, weights: list[float], zone: list[int], free: int, count: int
) -> list[int]:
    inside = [0.0] * len(weights)
    for node in zone:
        inside[node] = weights[node]
    below, total = graph.totals(inside), sum(inside)
    left = [node for node in zone if free >> node & 1]
    picks = []
    for part in range(1, count + 1):
        goal = total * part / (count + 1)
        picks.append(min((abs(below[node] - goal), node) for node in left)[1])
        left.remove(picks[-1])
    return picks
