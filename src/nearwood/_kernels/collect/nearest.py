"""The collector of the one nearest neighbour."""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import MAX_ID, MISSING, Array
from ..compiler.jit import inline
from ..layout import BLOCK, index_of
from ..search.distances import loosen, reduce, report
from ..search.packet import Packet
from ..simd import Vector, bits, first_lane, load, lowest, minimum, prefetch, rarely, where


class Nearest(NamedTuple):
    """The best point so far is the one that others must beat: `packet.worst_id`."""

    distances: Array  # [row, rank]
    indices: Array
    shrink: float  # scales the bound; below 1, the search is approximate
    best: Array  # by lane: that point's distance, or the radius until there is one

    def begin(self, packet: Packet, size: int) -> None:
        begin_neighbors(packet, size, self.distances, self.indices)
        for lane in range(size):
            self.best[lane] = packet.radii[lane]

    def takes_repeats(self) -> bool:
        return True

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        metric, ids = packet.metric, packet.tree.points.ids
        if rarely(live != 2**BLOCK - 1):
            reduced = where(live, reduced, np.inf)
        least = lowest(reduced)
        bound, distance = loosen(metric, least), report(metric, least)
        close = bits(reduced <= bound)
        if rarely(close & (close - 1) != 0):
            tied = close & bits(report(metric, reduced) == distance)
            found = lowest(where(tied, load(ids, start, BLOCK), MAX_ID))
        else:
            found = ids[start + first_lane(close)]
        best, best_id = self.best[lane], packet.worst_id[lane]
        better = (distance < best) | ((distance == best) & (found < best_id))
        self.best[lane] = minimum(distance, best)
        packet.worst_id[lane] = where(better, int64(found), best_id)
        packet.worst[lane] = minimum(least, packet.worst[lane])
        packet.bound[lane] = minimum(where(better, bound * self.shrink, np.inf), packet.bound[lane])

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            row = packet.rows[lane]
            if packet.worst_id[lane] == MAX_ID:
                self.distances[row, 0], self.indices[row, 0] = np.inf, MISSING
            else:
                self.distances[row, 0] = self.best[lane]
                self.indices[row, 0] = index_of(packet.tree, packet.worst_id[lane])


@inline
def begin_neighbors(packet: Packet, size: int, distances: Array, indices: Array) -> None:
    """Bound each lane by its radius, and start fetching the rows that its answer will go to."""
    metric, last = packet.metric, minimum(distances.shape[1], 16) - 1
    for lane in range(size):
        packet.bound[lane] = loosen(metric, reduce(metric, packet.radii[lane]))
        # Rows are scattered, and a store that misses the cache holds up all later ones.
        row = packet.rows[lane]
        prefetch(distances, (row, 0))
        prefetch(distances, (row, last))
        prefetch(indices, (row, 0))
        prefetch(indices, (row, last))
