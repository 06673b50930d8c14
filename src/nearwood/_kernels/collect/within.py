"""The collector of everything within a radius, and the kernel that writes out what it found.

The size of a result is not known until the search is over. So the search only counts, and logs
where the matches are: a few bytes for a block, or for a whole subtree. They are written out from
that log, straight to their places, once the result has been allocated.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, kernel, typed_by
from ..layout import BLOCK, LANES, Tree, index_of
from ..search.conditions import all_pass, countable, passing_count
from ..search.distances import Metric, boundary, measure, report
from ..search.packet import (
    Batch,
    Packet,
    all_far_enough,
    kind_of_tree,
    read_query,
    row_of,
    to_far_sides,
)
from ..search.views import BlockView
from ..simd import (
    Vector,
    append,
    bits,
    cast,
    each_lane,
    first_lanes,
    lane_count,
    load,
    minimum,
    prefetch,
    splat,
    stack_array,
    store,
    where,
)

# The matches of one query: the `points` of the block at `start`, as bits. A negative `start` stands
# for all the positions from `~start` up to `points`.
ENTRY = np.dtype([("turn", "<i8"), ("start", "<i4"), ("points", "<u4")], align=True)

_MANY_MATCHES, _MANY_CHILDREN = 64, 6
_COORDINATES_PER_CALL = 2**25
_BUFFER = BLOCK + 8


class Within(NamedTuple):
    """Its bound is the exact reduced form of the radius, so one comparison decides each point."""

    counts: Array  # by row; added to
    found: Array  # by slot
    log: Array  # of `ENTRY`; empty if only the counts are wanted
    logged: Array  # one number: how many entries there were. If the log is shorter, it is spoilt.

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)
        store(self.found, packet.slot, splat(0, LANES))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        condition, tree, turn = packet.condition, packet.tree, packet.turn + lane
        if not may_hold_a_child(children, self.found[packet.slot + lane]):
            return children
        whole = children & bits(to_far_sides(packet, lane, fan) <= packet.bound[lane])
        whole &= all_far_enough(condition, turn, near)
        if len(self.log):
            whole &= all_pass(condition, tree, turn, fan)
        else:
            whole &= countable(condition, tree, turn, fan)
        for child in each_lane(whole):
            self.found[packet.slot + lane] += passing_count(condition, tree, fan + child)
            _log(self, turn, ~tree.fans.starts[fan + child], int64(tree.fans.ends[fan + child]))
        return children ^ whole

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        hits = live & bits(reduced <= packet.bound[lane])
        self.found[packet.slot + lane] += lane_count(hits)
        _log(self, packet.turn + lane, start, hits)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            self.counts[packet.rows[lane]] += self.found[packet.slot + lane]

    def is_full(self) -> bool:
        return 2 * self.logged[0] > len(self.log) > 0


@inline
def _log(within: Within, turn: int, start: int, points: int) -> None:
    if len(within.log):
        logged = within.logged[0]
        entry = within.log[minimum(logged, len(within.log) - 1)]
        entry.turn, entry.start, entry.points = turn, start, points
        within.logged[0] = logged + (points != 0)


@inline
def bound_by_radius(packet: Packet, size: int) -> None:
    radius, bound = -1.0, 0.0
    for lane in range(size):
        if packet.radii[lane] != radius:
            radius = packet.radii[lane]
            bound = boundary(packet.metric, radius)
        packet.bound[lane] = bound


@inline
def may_hold_a_child(children: int, matches: int) -> bool:
    """Whether a radius seems large enough to be worth testing against the far sides of boxes."""
    return matches >= _MANY_MATCHES or lane_count(children) >= _MANY_CHILDREN


class Output(NamedTuple):
    cursors: Array  # by row: where its next match goes ...
    ends: Array  # ... and where its last one will end
    indices: Array
    distances: Array  # empty if they are not wanted


@typed_by(kind_of_tree)
@kernel
def write_matches(
    tree: Tree, metric: Metric, batch: Batch, query: Array, log: Array, out: Output, at: int
) -> int:
    """Write out a log from entry `at` on, for a while. `query` is scratch space, `[axis, 1]`."""
    written = 0
    while at < len(log) and written * len(query) < _COORDINATES_PER_CALL:
        prefetch(tree.points.ids, abs(log[minimum(at + 8, len(log) - 1)].start + 1))
        turn, start, points = log[at].turn, int64(log[at].start), int64(log[at].points)
        row, end = row_of(batch, turn), points if start < 0 else start + 1
        if len(out.distances):
            read_query(tree, batch, turn, row, query, 0)
        for first in range(~start if start < 0 else start, end, BLOCK):
            hits = first_lanes(end - first, BLOCK) if start < 0 else points
            _write_block(tree, metric, query, first, hits, out, row)
            written += BLOCK
        at += 1
    return at


@inline
def _write_block(
    tree: Tree, metric: Metric, query: Array, start: int, hits: int, out: Output, row: int
) -> None:
    cursor, size, buffer = out.cursors[row], lane_count(hits), stack_array(_BUFFER, np.float64)
    out.cursors[row] = cursor + size
    # Whole vectors overwrite what comes next, which does no harm while that is this row's too.
    has_room = size > 2 and out.ends[row] - cursor >= BLOCK and not len(tree.indices)
    if has_room:
        append(out.indices, cursor, cast(load(tree.points.ids, start, BLOCK), np.int64), hits)
    if len(out.distances):
        reduced = measure(metric, BlockView(tree.points, start, query, 0))
        if has_room:
            append(buffer, 0, reduced, hits)
            for at in range(0, size, 4):
                some = where(first_lanes(size - at, 4), load(buffer, at, 4), 0.0)
                store(out.distances, cursor + at, report(metric, some))
        else:
            store(buffer, 0, reduced)
    for at in each_lane(0 if has_room else hits):
        out.indices[cursor] = index_of(tree, tree.points.ids[start + at])
        if len(out.distances):
            out.distances[cursor] = report(metric, buffer[at])
        cursor += 1
