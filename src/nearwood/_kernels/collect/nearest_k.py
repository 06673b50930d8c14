"""The collector of the k nearest neighbours.

A heap would keep the bound exact, at the price of unpredictable branches for every point. Instead
each lane lists the position and the *key* of whatever is within its bound. A key is the upper half
of the reduced distance: a rounding that keeps the order, whatever the metric. Then, for eight
lanes at once as the columns of a table:

1. *Ranking* merges the new keys into the k least so far. The k-th gives a new bound.
2. *Sweeping* drops the entries that this bound has left behind.
3. *Settling* measures the rest again and sorts them exactly. It happens at the end, and earlier
   only if keys cannot tell the entries apart.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import MAX_ID, MISSING, Array
from ..compiler.jit import inline, subroutine
from ..layout import BLOCK, LANES, index_of
from ..search.distances import loosen, measure, report
from ..search.packet import NOWHERE, Packet
from ..search.views import PickedView
from ..simd import (
    Vector,
    append,
    bits,
    cast,
    each_lane,
    first_lane,
    first_lanes,
    gather,
    high_words,
    highest,
    lane_count,
    lane_numbers,
    last_lane,
    load,
    maximum,
    minimum,
    rarely,
    reinterpret,
    splat,
    stack_array,
    store,
    where,
)
from ..simd.networks import COLUMNS, transpose
from .candidates import SPARE_ROOM, Candidates
from .nearest import begin_neighbors
from .tables import height_for, merge_columns, sort_columns

NORMAL = 2**52  # added to the bits of a float, so that it is neither zero nor subnormal

_NO_KEY = np.int32(0x7FF00000)  # that of infinity


class NearestK(NamedTuple):
    distances: Array  # [row, rank]
    indices: Array
    shrink: float  # scales the bound; below 1, the search is approximate
    merges: bool  # whether the rows already hold the neighbours from other trees
    lists: Candidates

    def begin(self, packet: Packet, size: int) -> None:
        begin_neighbors(packet, size, self.distances, self.indices, self.merges)
        lists, slot, height = self.lists, packet.slot, height_for(self.lists.k)
        store(lists.held, slot, splat(np.int32(0), LANES))
        store(lists.ranked, slot, splat(np.int32(0), LANES))
        store(lists.due, slot, splat(np.int32(lists.k), LANES))
        store(lists.limit, slot, high_words(load(packet.bound, 0, LANES)))
        for row in range(0, (size + COLUMNS - 1 & -COLUMNS) * height, COLUMNS):
            store(lists.least, slot * height + row, splat(_NO_KEY, COLUMNS))

    def takes_estimates(self) -> bool:
        return True

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        lists, slot, keys = self.lists, packet.slot + lane, high_words(reduced)
        hits, held = live & bits(keys <= lists.limit[slot]), lists.held[slot]
        if rarely(packet.worst_id[lane] != MAX_ID):
            ids = load(packet.tree.points.ids, start, BLOCK)
            hits &= bits(reduced < packet.worst[lane]) | bits(ids < packet.worst_id[lane])
        append(lists.keys, slot * lists.room + held, keys, hits)
        append(lists.positions, slot * lists.room + held, lane_numbers(BLOCK) + start, hits)
        lists.held[slot] = held + lane_count(hits)

    def review(self, packet: Packet) -> None:
        lists = self.lists
        due = bits(load(lists.held, packet.slot, LANES) >= load(lists.due, packet.slot, LANES))
        while due:
            lane = first_lane(due) & -COLUMNS
            _tighten(self, packet, lane, False, False)
            due &= -1 << lane + COLUMNS

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(0, size, COLUMNS):
            _tighten(self, packet, lane, True, True)
            for column in range(minimum(COLUMNS, size - lane)):
                _write_out(self, packet, lane + column, column)

    def best_position(self, lane: int) -> int:
        lists, column = self.lists, lane % COLUMNS
        row = reinterpret(lists.order[column], np.int64) & (1 << _id_shift(lists)) - 1
        return int64(lists.words[row * COLUMNS + column]) if lists.held[lane] else NOWHERE


@inline
def list_unsorted(collector: NearestK, packet: Packet, lane: int) -> int:
    """In place of `finish`: put the positions of eight lanes' k nearest in `words`, in any order.

    Returns the most that a lane holds. Some may be a hair beyond the radius.
    """
    lists, slot = collector.lists, packet.slot + lane
    _tighten(collector, packet, lane, True, False)
    if highest(load(lists.held, slot, COLUMNS)) > lists.k:
        _keep_best(lists, packet, lane)
    longest = int64(highest(load(lists.held, slot, COLUMNS)))
    _to_table(lists, lists.positions, slot, splat(np.int32(0), COLUMNS), longest)
    return longest


@subroutine
def _tighten(collector: NearestK, packet: Packet, lane: int, is_last: bool, sorts: bool) -> None:
    """Rank, sweep and settle, as far as is needed, the eight lanes from `lane` on."""
    lists, slot = collector.lists, packet.slot + lane
    k, full, longest = lists.k, lists.room - SPARE_ROOM, highest(load(lists.held, slot, COLUMNS))
    is_blind = False
    if not is_last or longest > k + 2:
        kth = reinterpret(cast(_rank(lists, slot), np.int64) + 1 << 32, np.float64)
        _lower_bounds(
            collector, packet, lane, kth * packet.growth + load(packet.slack, lane, COLUMNS)
        )
        is_blind = _has_one_key(lists, slot)
    if is_last or is_blind or longest >= full:
        longest = _sweep(lists, slot, longest)
        if sorts or ((is_last or is_blind) and longest > k) or 2 * longest >= full + k:
            _settle(lists, packet, lane, longest)
            if is_last:
                return
            _lower_bounds(collector, packet, lane, _keep_best(lists, packet, lane))
    held = load(lists.held, slot, COLUMNS)
    store(lists.ranked, slot, held)
    store(lists.due, slot, where(held < k, k, minimum(held + maximum(k, 8), full)))


@inline
def _lower_bounds(collector: NearestK, packet: Packet, lane: int, kth: Vector) -> None:
    limit, slot, bound = collector.lists.limit, packet.slot + lane, loosen(packet.metric, kth)
    store(limit, slot, minimum(high_words(bound), load(limit, slot, COLUMNS)))
    if collector.shrink < 1.0:
        # Entries a hair beyond the radius are dropped in the end, so they justify no shortcut.
        are_within = report(packet.metric, bound) <= load(packet.radii, lane, COLUMNS)
        bound = where(are_within, bound * collector.shrink, bound)
    store(packet.bound, lane, minimum(bound, load(packet.bound, lane, COLUMNS)))


@inline
def _to_table(lists: Candidates, entries: Array, slot: int, first: Vector, rows: int) -> None:
    """Fill `words` from eight lists, each from its `first` entry on. Past its end comes padding."""
    starts = (cast(lane_numbers(COLUMNS), np.int64) + slot) * lists.room
    for row in range(0, rows, 8):
        at = minimum(first + row, load(lists.held, slot, COLUMNS))
        transpose(entries, starts + cast(at, np.int64), lists.words, row)


@inline
def _rank(lists: Candidates, slot: int) -> Vector:
    """The k-th least key of each of eight lists, or the greatest finite one if it has fewer."""
    for at in range(slot, slot + COLUMNS):
        store(lists.keys, at * lists.room + lists.held[at], splat(_NO_KEY, 8))
    height, first = height_for(lists.k), load(lists.ranked, slot, COLUMNS)
    least, count = lists.least[slot * height :], highest(load(lists.held, slot, COLUMNS) - first)
    while count > 0:
        rows = minimum(height_for(count), height)
        _to_table(lists, lists.keys, slot, first, rows)
        sort_columns(lists.words, rows)
        # The lesser of a rising and a falling column keeps the least, in a shape that merges.
        for row in range(rows):
            at, new = (height - 1 - row) * COLUMNS, load(lists.words, row * COLUMNS, COLUMNS)
            store(least, at, minimum(load(least, at, COLUMNS), new))
        merge_columns(least, height, height)
        first, count = first + rows, count - rows
    return minimum(load(least, (lists.k - 1) * COLUMNS, COLUMNS), _NO_KEY - 1)


@inline
def _has_one_key(lists: Candidates, slot: int) -> bool:
    """Whether all the least keys of some list are equal, so that ranking cannot bound it.

    That is how a tight cluster looks from afar.
    """
    height = height_for(lists.k)
    first = load(lists.least, slot * height, COLUMNS)
    last = load(lists.least, slot * height + (height - 1) * COLUMNS, COLUMNS)
    return bits((first == last) & (last < _NO_KEY)) != 0


@inline
def _sweep(lists: Candidates, first: int, longest: int) -> int:
    """Drop from eight lists what is beyond their limits. Returns the length of the longest."""
    most = 0
    for slot in range(first, first + COLUMNS):
        start, held, kept = slot * lists.room, lists.held[slot], 0
        for at in range(0, longest, 16):  # the same number of steps for all, which is predictable
            keys, positions = (
                load(lists.keys, start + at, 16),
                load(lists.positions, start + at, 16),
            )
            hits = bits(keys <= lists.limit[slot]) & first_lanes(held - at, 16)
            append(lists.keys, start + kept, keys, hits)
            append(lists.positions, start + kept, positions, hits)
            kept += lane_count(hits)
        store(lists.positions, start + kept, splat(np.int32(0), 8))
        lists.held[slot], most = kept, maximum(most, kept)
    return most


@inline
def _id_shift(lists: Candidates) -> int:
    """How many low bits of an entry of `order` hold its row."""
    return first_lane(len(lists.order) // COLUMNS)


@inline
def _id_limit(packet: Packet) -> int:
    return 2 << last_lane(packet.tree.size)


@inline
def _rows_of(lists: Candidates, rank: int) -> Vector:
    """Where in `words` and `measured` each column's entry of some rank is."""
    order = reinterpret(load(lists.order, rank * COLUMNS, COLUMNS), np.int64)
    return (cast(order, np.int32) & (1 << _id_shift(lists)) - 1) * COLUMNS + lane_numbers(COLUMNS)


@inline
def _settle(lists: Candidates, packet: Packet, lane: int, longest: int) -> None:
    """Fill `order` and `ordered` with eight lists, sorted by (distance, id)."""
    points, slot, height = packet.tree.points, packet.slot + lane, height_for(longest)
    held, shift = load(lists.held, slot, COLUMNS), _id_shift(lists)
    leading = -(_id_limit(packet) << shift)
    _to_table(lists, lists.positions, slot, splat(np.int32(0), COLUMNS), longest)
    nearest = splat(np.inf, COLUMNS)
    for row in range(longest):
        positions = load(lists.words, row * COLUMNS, COLUMNS)
        reduced = measure(packet.metric, PickedView(points, positions, packet.queries, lane))
        distances = where(held > row, report(packet.metric, reduced), np.inf)
        store(lists.measured, row * COLUMNS, distances)
        nearest = minimum(distances, nearest)
    for row in range(longest):
        # The leading bits of the excess over the nearest still differ when all are far away.
        excess = reinterpret(load(lists.measured, row * COLUMNS, COLUMNS) - nearest, np.int64)
        ids = cast(gather(points.ids, (), load(lists.words, row * COLUMNS, COLUMNS)), np.int64)
        entries = reinterpret((excess & leading | ids << shift) + (row + NORMAL), np.float64)
        store(lists.order, row * COLUMNS, where(held > row, entries, np.inf))
    for row in range(longest, height):
        store(lists.order, row * COLUMNS, splat(np.inf, COLUMNS))
    sort_columns(lists.order, height)
    # Distances that differ only after their leading bits may now be out of order.
    unsorted, before = 0, splat(0.0, COLUMNS)
    for rank in range(longest):
        distances = gather(lists.measured, (), _rows_of(lists, rank))
        store(lists.ordered, rank * COLUMNS, distances)
        unsorted |= bits((distances < before) & (held > rank))
        before = distances
    for column in each_lane(unsorted):
        _finish_sorting(lists.ordered[column:], lists.order[column:], lists.held[slot + column])


@inline
def _finish_sorting(distances: Array, order: Array, count: int) -> None:
    """Sort one column by (distance, order), by insertion while that is quick, and else as Shell."""
    gap, patience = 1, 8 * count
    while gap:
        step = gap * COLUMNS
        for place in range(step, count * COLUMNS, COLUMNS):
            at, entry = place, (distances[place], order[place])
            while at >= step and entry < (distances[at - step], order[at - step]):
                distances[at], order[at] = distances[at - step], order[at - step]
                at, patience = at - step, patience - 1
            distances[at], order[at] = entry
            if patience < 0:
                break
        if patience < 0:
            gap, patience = count >> 1, MISSING
        else:
            gap = 1 if gap == 2 else gap * 5 // 11


@inline
def _keep_best(lists: Candidates, packet: Packet, lane: int) -> Vector:
    """Cut eight settled lists to k entries, and return the reduced distance of each one's k-th."""
    points, slot, k = packet.tree.points, packet.slot + lane, lists.k
    held, positions = load(lists.held, slot, COLUMNS), splat(np.int32(0), COLUMNS)
    row = stack_array(COLUMNS, np.int32)
    for rank in range(k):
        positions = gather(lists.words, (), _rows_of(lists, rank))
        store(row, 0, positions)
        for column in range(COLUMNS):
            at = (slot + column) * lists.room + rank
            lists.keys[at], lists.positions[at] = 0, row[column]  # no sweep drops a key of 0
    store(lists.held, slot, minimum(held, k))
    reduced = measure(packet.metric, PickedView(points, positions, packet.queries, lane))
    worst, worst_id = where(held >= k, reduced, np.inf), gather(points.ids, (), positions)
    store(packet.worst, lane, worst)
    store(packet.worst_id, lane, cast(where(held >= k, worst_id, MAX_ID), np.int64))
    return worst


@inline
def _write_out(collector: NearestK, packet: Packet, lane: int, column: int) -> None:
    lists, row, k = collector.lists, packet.rows[lane], collector.distances.shape[1]
    found = minimum(int64(lists.held[packet.slot + lane]), k)
    while found and lists.ordered[(found - 1) * COLUMNS + column] > packet.radii[lane]:
        found -= 1
    distances, indices = collector.distances[row], collector.indices[row]
    if not collector.merges:
        for rank in range(found):
            distances[rank], indices[rank] = _neighbor(lists, packet, rank, column)
        for rank in range(found, k):
            distances[rank], indices[rank] = np.inf, MISSING
        return
    # The row is sorted, so count the old neighbours that stay, and then fill it from the back.
    # A trial may have left these very neighbours there, and none must come twice.
    old = new = size = 0
    while new < found and size < k:
        ours, theirs = _neighbor(lists, packet, new, column), (distances[old], indices[old])
        new, old, size = new + (ours <= theirs), old + (theirs <= ours), size + 1
    for rank in range(k - 1, size - 1 if size > old else k, -1):
        distances[rank], indices[rank] = distances[rank - size + old], indices[rank - size + old]
    while new:
        ours, theirs = _neighbor(lists, packet, new - 1, column), (-1.0, 0)
        if old:
            theirs = distances[old - 1], indices[old - 1]
        new, old, size = new - (theirs <= ours), old - (ours <= theirs), size - 1
        distances[size], indices[size] = ours if theirs <= ours else theirs


@inline
def _neighbor(lists: Candidates, packet: Packet, rank: int, column: int) -> tuple[float, int]:
    entry = reinterpret(lists.order[rank * COLUMNS + column], np.int64) - NORMAL
    point_id = entry >> _id_shift(lists) & _id_limit(packet) - 1
    return lists.ordered[rank * COLUMNS + column], index_of(packet.tree, point_id)
