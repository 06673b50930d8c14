"""The collector of the one nearest neighbour."""

from typing import NamedTuple

import numpy as np

from ..._base.types import MAX_ID, MISSING, Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, index_of
from ..search.distances import loosen, reduce, report
from ..search.packet import NOWHERE, Packet
from ..simd import (
    Vector,
    bits,
    first_lane,
    load,
    lowest,
    minimum,
    prefetch,
    rarely,
    splat,
    store,
    where,
)


class Nearest(NamedTuple):
    """Ids and reported distances are looked at only between points that are too close to call."""

    distances: Array  # [row, rank]
    indices: Array
    shrink: float  # scales the bound; below 1, the search is approximate
    merges: bool  # whether the rows already hold the neighbours from other trees
    # By lane, of the best point so far:
    reduced: Array
    positions: Array

    def begin(self, packet: Packet, size: int) -> None:
        begin_neighbors(packet, size, self.distances, self.indices, self.merges)
        store(self.reduced, 0, splat(np.inf, LANES))
        store(self.positions, 0, splat(0, LANES))

    def takes_repeats(self) -> bool:
        return True

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        if rarely(live != 2**BLOCK - 1):
            reduced = where(live, reduced, np.inf)
        least, best, kept = lowest(reduced), self.reduced[lane], self.positions[lane]
        bound = loosen(packet.metric, least)
        close = bits(reduced <= bound)
        position, is_better = start + first_lane(close), bound < best
        is_close = (least <= loosen(packet.metric, best)) & (position != kept) & ~is_better
        if rarely(is_close | (close & (close - 1) != 0)):
            position, is_better = _break_tie(self, packet, lane, start, reduced, close), True
        self.positions[lane] = where(is_better, position, kept)
        self.reduced[lane] = minimum(least, best)
        # A point a hair beyond the radius is dropped in the end, so it justifies no shortcut.
        if rarely(self.shrink < 1.0) and report(packet.metric, least) <= packet.radii[lane]:
            bound *= self.shrink
        packet.bound[lane] = minimum(bound, packet.bound[lane])

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            row, distance = packet.rows[lane], report(packet.metric, self.reduced[lane])
            index = index_of(packet.tree, packet.tree.points.ids[self.positions[lane]])
            is_found = (distance <= packet.radii[lane]) & (self.reduced[lane] < np.inf)
            found = where(is_found, distance, np.inf), where(is_found, index, MISSING)
            if not self.merges or found < (self.distances[row, 0], self.indices[row, 0]):
                self.distances[row, 0], self.indices[row, 0] = found

    def best_position(self, lane: int) -> int:
        return where(self.reduced[lane] < np.inf, self.positions[lane], NOWHERE)


@inline
def _break_tie(
    nearest: Nearest, packet: Packet, lane: int, start: int, reduced: Vector, close: int
) -> int:
    """The position of the first by (distance, id) of a block's `close` points and the best so far.

    From here on, the search prunes ties with that point too.
    """
    metric, ids, kept = packet.metric, packet.tree.points.ids, nearest.positions[lane]
    least, best = lowest(reduced), nearest.reduced[lane]
    distance, to_beat = report(metric, least), report(metric, best)
    tied = close & bits(report(metric, reduced) == distance)
    found = lowest(where(tied, load(ids, start, BLOCK), MAX_ID))
    wins = (best == np.inf) | (distance < to_beat) | ((distance == to_beat) & (found < ids[kept]))
    position = where(wins, start + first_lane(tied & bits(load(ids, start, BLOCK) == found)), kept)
    packet.worst[lane], packet.worst_id[lane] = minimum(least, best), ids[position]
    return position


@inline
def begin_neighbors(
    packet: Packet, size: int, distances: Array, indices: Array, merges: bool
) -> None:
    """Bound each lane by its radius, and start fetching the rows that its answer will go to."""
    metric, last = packet.metric, minimum(distances.shape[1], 16) - 1
    for lane in range(size):
        row = packet.rows[lane]
        if merges:
            packet.radii[lane] = minimum(distances[row, distances.shape[1] - 1], packet.radii[lane])
        packet.bound[lane] = loosen(metric, reduce(metric, packet.radii[lane]))
        # Rows are scattered, and a store that misses the cache holds up all later ones.
        prefetch(distances, (row, 0))
        prefetch(distances, (row, last))
        prefetch(indices, (row, 0))
        prefetch(indices, (row, last))
