"""Collectors of the nearest neighbour and of the k nearest."""

from typing import NamedTuple

import numpy as np

from ..._base.types import MAX_ID, MISSING, Array
from ..build.split import extent
from ..compiler.jit import inline, subroutine
from ..layout import BLOCK, LANES, Points, index_of
from ..search.distances import loosen, reduce, report
from ..search.traverse import Packet, row_of
from ..simd import (
    Vector,
    append,
    bits,
    cast,
    count_below,
    each_lane,
    first_lane,
    first_lanes,
    highest,
    lane_count,
    lane_numbers,
    load,
    lowest,
    minimum,
    prefetch,
    splat,
    stack_array,
    store,
    where,
)
from .sorting import sort_first

_LEVELS = 16
_HALF = BLOCK // 2
_FEW = 12  # up to this k, a block with many hits lowers the bound before they are listed


class Nearest(NamedTuple):
    """Keeps the best point so far in `worst_id`, and its distance in `radius`."""

    distances: Array  # [row, rank]
    indices: Array
    shrink: float  # scales the bound; below 1, the search is approximate

    def begin(self, packet: Packet, size: int) -> None:
        _begin(packet, size, self.distances, self.indices)

    def admit(self, packet: Packet, at: int, near: Vector, lanes: int) -> int:
        return lanes & ~_lose_ties(packet, at, near)

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        metric, ids = packet.metric, packet.tree.points.ids
        reduced = where(live, reduced, np.inf)
        least = lowest(reduced)
        bound, distance = loosen(metric, least), report(metric, least)
        close = bits(reduced <= bound)
        if close & (close - 1):
            tied = close & bits(report(metric, reduced) == distance)
            found = lowest(where(tied, load(ids, start, BLOCK), MAX_ID))
        else:
            found = ids[start + first_lane(close)]
        best, best_id = packet.radius[lane], packet.worst_id[lane]
        better = (distance < best) | ((distance == best) & (found < best_id))
        packet.worst_id[lane] = where(better, found, best_id)
        packet.radius[lane] = minimum(distance, best)
        packet.worst[lane] = minimum(least, packet.worst[lane])
        packet.bound[lane] = minimum(where(better, bound * self.shrink, np.inf), packet.bound[lane])

    def review(self, packet: Packet) -> None:
        pass

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            row = row_of(packet, lane)
            if packet.worst_id[lane] == MAX_ID:
                self.distances[row, 0], self.indices[row, 0] = np.inf, MISSING
            else:
                self.distances[row, 0] = packet.radius[lane]
                self.indices[row, 0] = index_of(packet.tree, packet.worst_id[lane])


class NearestK(NamedTuple):
    """Appends whatever is within a lane's bound to its list, and now and then tightens the bound.

    A heap would keep the bound exact, at the price of unpredictable branches for every point.
    """

    distances: Array
    indices: Array
    shrink: float
    lists: Points  # row 0: distances, once sorted; row 1: reduced distances
    limit: int  # a list is cut back when it grows this long
    room: int  # from one lane's list to the next

    def begin(self, packet: Packet, size: int) -> None:
        _begin(packet, size, self.distances, self.indices)

    def admit(self, packet: Packet, at: int, near: Vector, lanes: int) -> int:
        return lanes & ~_lose_ties(packet, at, near)

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        bound, ids = packet.bound[lane], load(packet.tree.points.ids, start, BLOCK)
        hits, k = live & bits(reduced <= bound), self.distances.shape[1]
        if k <= _FEW and lane_count(hits) > k + 1:
            bound = loosen(packet.metric, _above_k(where(hits, reduced, np.inf), k))
            hits &= bits(reduced <= bound)
            _lower_bound(self, packet, lane, bound)
        if packet.worst_id[lane] != MAX_ID:
            hits &= bits(reduced < packet.worst[lane]) | bits(ids < packet.worst_id[lane])
        _, end = _list(self, packet, lane)
        append(self.lists.coords, (1, end), reduced, hits)
        append(self.lists.ids, end, ids, hits)
        packet.held[lane] += lane_count(hits)

    def review(self, packet: Packet) -> None:
        is_bounded = load(packet.bound, 0, LANES) < np.inf
        due = bits(
            load(packet.held, 0, LANES) >= where(is_bounded, self.limit, self.distances.shape[1])
        )
        if due:
            _tighten(self, packet, due)

    def finish(self, packet: Packet, size: int) -> None:
        k, (coords, ids) = self.distances.shape[1], self.lists
        _tighten(self, packet, bits(load(packet.held, 0, LANES) > k + _LEVELS))
        _sort(self, packet, first_lanes(size, LANES))
        for lane in range(size):
            row, (start, end) = row_of(packet, lane), _list(self, packet, lane)
            found = minimum(end - start, k)
            while found and coords[0, start + found - 1] > packet.radius[lane]:
                found -= 1
            for rank in range(found):
                self.distances[row, rank] = coords[0, start + rank]
                self.indices[row, rank] = index_of(packet.tree, ids[start + rank])
            for rank in range(found, k):
                self.distances[row, rank], self.indices[row, rank] = np.inf, MISSING


@inline
def _begin(packet: Packet, size: int, distances: Array, indices: Array) -> None:
    metric, last = packet.metric, minimum(distances.shape[1], 16) - 1
    for lane in range(size):
        packet.bound[lane] = loosen(metric, reduce(metric, packet.radius[lane]))
        # Rows are scattered, and a store that misses the cache holds up all later ones.
        row = row_of(packet, lane)
        prefetch(distances, (row, 0))
        prefetch(distances, (row, last))
        prefetch(indices, (row, 0))
        prefetch(indices, (row, last))


@inline
def _lose_ties(packet: Packet, at: int, near: Vector) -> int:
    """The lanes for which a node can at best tie, and lose by id. It spares them all duplicates."""
    later = load(packet.worst_id, 0, LANES) < packet.tree.nodes[at].lowest_id
    return bits(later & (near >= load(packet.worst, 0, LANES)))


@inline
def _above_k(reduced: Vector, k: int) -> float:
    """A value that at least k of a block reach, and not many more: from the lesser of each two."""
    values = stack_array(BLOCK, np.float64)
    store(values, 0, reduced)
    lesser = minimum(load(values, 0, _HALF), load(values, _HALF, _HALF))
    store(values, 0, lesser)
    return highest(where(count_below(lesser, values, 0, _HALF) < k, lesser, 0.0))


@subroutine
def _tighten(collector: NearestK, packet: Packet, lanes: int) -> None:
    """Lower each lane's bound to the first of a few levels that has k entries below it.

    Each step is done for all the lanes before the next, so that the CPU can overlap them.
    """
    (coords, ids), k = collector.lists, collector.distances.shape[1]
    lows, bounds = stack_array(LANES, np.float64), stack_array(LANES, np.float64)
    for lane in each_lane(lanes):
        start, end = _list(collector, packet, lane)
        lows[lane], bounds[lane] = extent(collector.lists, 1, start, end)
        store(coords, (1, end), splat(np.inf, 8))

    steps = cast(lane_numbers(_LEVELS) + 1, np.float64) * (1.0 / _LEVELS)
    for lane in each_lane(lanes):
        levels, counts = lows[lane] + (bounds[lane] - lows[lane]) * steps, splat(0.0, _LEVELS)
        start, end = _list(collector, packet, lane)
        for at in range(start, end, 8):
            counts += count_below(levels, coords, (1, at), 8)
        bounds[lane] = loosen(packet.metric, lowest(where(counts >= k, levels, bounds[lane])))

    crowded = 0  # the lanes with too many ties for the levels to tell apart
    for lane in each_lane(lanes):
        start, end = _list(collector, packet, lane)
        kept = start
        for at in range(start, end, BLOCK):
            reduced, some_ids = load(coords, (1, at), BLOCK), load(ids, at, BLOCK)
            hits = bits(reduced <= bounds[lane]) & first_lanes(end - at, BLOCK)
            append(coords, (1, kept), reduced, hits)
            append(ids, kept, some_ids, hits)
            kept += lane_count(hits)
        packet.held[lane] = kept - start
        _lower_bound(collector, packet, lane, bounds[lane])
        crowded |= bits(2 * (kept - start) >= k + collector.limit) << lane

    if crowded:
        _sort(collector, packet, crowded)
    for lane in each_lane(crowded):
        last, packet.held[lane] = _list(collector, packet, lane)[0] + k - 1, k
        packet.worst[lane], packet.worst_id[lane] = coords[1, last], ids[last]
        _lower_bound(collector, packet, lane, loosen(packet.metric, coords[1, last]))


@inline
def _lower_bound(collector: NearestK, packet: Packet, lane: int, bound: float) -> None:
    # Entries a hair beyond the radius are dropped in the end, so they justify no approximation.
    if collector.shrink < 1.0 and report(packet.metric, bound) <= packet.radius[lane]:
        bound *= collector.shrink
    packet.bound[lane] = minimum(bound, packet.bound[lane])


@inline
def _sort(collector: NearestK, packet: Packet, lanes: int) -> None:
    lists = collector.lists
    for lane in each_lane(lanes):
        start, end = _list(collector, packet, lane)
        for at in range(start, end, 8):
            store(lists.coords, (0, at), report(packet.metric, load(lists.coords, (1, at), 8)))
    for lane in each_lane(lanes):
        start, end = _list(collector, packet, lane)
        sort_first(lists, start, end, collector.distances.shape[1])


@inline
def _list(collector: NearestK, packet: Packet, lane: int) -> tuple[int, int]:
    """Where a lane's list starts and ends."""
    start = (packet.slot + lane) * collector.room
    return start, start + packet.held[lane]
