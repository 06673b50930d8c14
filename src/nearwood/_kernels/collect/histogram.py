"""The collector that counts pairs for many radii in one search."""

from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ..compiler.jit import inline, kernel
from ..layout import BLOCK, LANES
from ..search.distances import measure
from ..search.traverse import LATER_POINTS, Packet
from ..search.views import FarView
from ..simd import (
    Vector,
    bits,
    first_lanes,
    highest,
    lane_count,
    load,
    lowest,
    splat,
    store,
    total,
    where,
)


class Weights(NamedTuple):
    """All empty if pairs are only counted."""

    queries: Array  # by turn, padded
    points: Array  # by position, padded
    nodes: Array


class Histogram(NamedTuple):
    """Bin i is for the pairs beyond `limits[i - 1]` and within `limits[i]`; a last one is spare.

    While a node is entered, `held[0]` and `held[1]` are the first and last bin that it can fill.
    """

    limits: Array  # reduced, ascending
    counts: Array
    sums: Array
    weights: Weights

    def begin(self, packet: Packet, size: int) -> None:
        store(packet.bound, 0, splat(self.limits[len(self.limits) - 1], LANES))

    def admit(self, packet: Packet, at: int, near: Vector, lanes: int) -> int:
        tree, node, is_apart = packet.tree, packet.tree.nodes[at], True
        if packet.batch.relation == LATER_POINTS:
            lanes &= first_lanes(node.end - 1 - packet.turn, LANES)
            is_apart = node.start >= packet.turn + LANES
        far = measure(packet.metric, FarView(tree.boxes, at, packet.batch.queries, packet.turn))
        first = _bin(self.limits, lowest(where(lanes, near, np.inf)))
        last = _bin(self.limits, highest(where(lanes, far, 0.0)))
        if first < last or not is_apart:
            packet.held[0], packet.held[1] = first, last
            return lanes
        self.counts[last] += lane_count(lanes) * (node.end - node.start)
        if len(self.weights.nodes):
            ours = total(where(lanes, load(self.weights.queries, packet.turn, LANES), 0.0))
            self.sums[last] += ours * self.weights.nodes[at]
        return 0

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        at = packet.held[1]
        while live:
            nearer = live & bits(reduced <= self.limits[at - 1]) if at > packet.held[0] else 0
            self.counts[at] += lane_count(live ^ nearer)
            if len(self.weights.nodes) and live != nearer and at < len(self.limits):
                theirs = total(where(live ^ nearer, load(self.weights.points, start, BLOCK), 0.0))
                self.sums[at] += self.weights.queries[packet.turn + lane] * theirs
            live, at = nearer, at - 1

    def review(self, packet: Packet) -> None:
        pass

    def finish(self, packet: Packet, size: int) -> None:
        pass


@inline
def _bin(limits: Array, reduced: float) -> int:
    """How many limits are below a value, by a bisection that has no branches to mispredict."""
    start, size = 0, len(limits)
    while size > 1:
        half = size >> 1
        start, size = where(limits[start + half - 1] < reduced, start + half, start), size - half
    return start + (limits[start] < reduced)


@kernel
def weigh_nodes(nodes: Array, weights: Weights) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        node, weight = nodes[at], 0.0
        if node.right:
            weight = weights.nodes[at + 1] + weights.nodes[at + node.right]
        else:
            for position in range(node.start, node.end):
                weight += weights.points[position]
        weights.nodes[at] = weight
