"""Collectors of everything within a radius. Their bound is exact, so they never rank or report
in order to decide."""

from typing import NamedTuple

from ..._base.types import MAX_ID, Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, Tree, index_of, removed_from
from ..search.distances import boundary, measure, report
from ..search.traverse import LATER_POINTS, Packet, row_of
from ..search.views import FarView
from ..simd import (
    Vector,
    append,
    bits,
    each_lane,
    first_lanes,
    lane_count,
    load,
    minimum,
    prefetch,
    splat,
    store,
    where,
)

STAGE = 256  # matches that a lane holds before it writes them out
STAGE_ROOM = STAGE + BLOCK + 8
_MANY = 48


class Count(NamedTuple):
    counts: Array  # by row

    def begin(self, packet: Packet, size: int) -> None:
        _set_bounds(packet, size)

    def admit(self, packet: Packet, at: int, near: Vector, lanes: int) -> int:
        lanes, whole = _divide(packet, at, lanes, load(packet.held, 0, LANES))
        node = packet.tree.nodes[at]
        if whole:
            held = load(packet.held, 0, LANES)
            size = node.end - node.start - _removed(packet.tree, node.start, node.end)
            store(packet.held, 0, where(whole, held + size, held))
        return lanes

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        packet.held[lane] += lane_count(live & bits(reduced <= packet.bound[lane]))

    def review(self, packet: Packet) -> None:
        pass

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            self.counts[row_of(packet, lane)] += packet.held[lane]


class Gather(NamedTuple):
    """Writes out the matches that `Count` has made room for.

    Once `indices` is full, it only counts.
    """

    cursors: Array  # by row: where its next match goes ...
    ends: Array  # ... and where its last one will end, so that its search can stop there
    indices: Array
    distances: Array  # empty if they are not wanted
    staged: Array  # `STAGE_ROOM` reduced distances for each lane ...
    staged_ids: Array  # ... and as many ids

    def begin(self, packet: Packet, size: int) -> None:
        _set_bounds(packet, size)
        for lane in range(size):
            row = row_of(packet, lane)
            cursor = self.cursors[row]
            packet.worst_id[lane] = minimum(self.ends[row] - cursor, MAX_ID)  # how many are to come
            if cursor < len(self.indices):
                prefetch(self.indices, cursor)
            if cursor < len(self.distances):
                prefetch(self.distances, cursor)

    def admit(self, packet: Packet, at: int, near: Vector, lanes: int) -> int:
        lanes &= bits(load(packet.worst_id, 0, LANES) > 0)
        must_measure = len(self.distances) or len(packet.tree.removed)
        found = splat(0, LANES) if must_measure else load(packet.held, 0, LANES)
        lanes, whole = _divide(packet, at, lanes, found)
        tree, node = packet.tree, packet.tree.nodes[at]
        for lane in each_lane(whole):
            row = row_of(packet, lane)
            shift = self.cursors[row] - node.start
            for position in range(node.start, minimum(node.end, len(self.indices) - shift)):
                self.indices[shift + position] = index_of(tree, tree.points.ids[position])
            self.cursors[row] = shift + node.end
        return lanes

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        hits = live & bits(reduced <= packet.bound[lane])
        end = (packet.slot + lane) * STAGE_ROOM + packet.held[lane]
        append(self.staged, end, reduced, hits)
        append(self.staged_ids, end, load(packet.tree.points.ids, start, BLOCK), hits)
        packet.held[lane] += lane_count(hits)
        packet.worst_id[lane] -= lane_count(hits)

    def review(self, packet: Packet) -> None:
        for lane in each_lane(bits(load(packet.held, 0, LANES) >= STAGE)):
            _write_out(self, packet, lane)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in each_lane(bits(load(packet.held, 0, LANES) > 0)):
            _write_out(self, packet, lane)


@inline
def _write_out(gather: Gather, packet: Packet, lane: int) -> None:
    row = row_of(packet, lane)
    start = (packet.slot + lane) * STAGE_ROOM
    end, shift = start + packet.held[lane], gather.cursors[row] - start
    gather.cursors[row], packet.held[lane] = shift + end, 0
    end = minimum(end, len(gather.indices) - shift)
    for at in range(start, end):
        gather.indices[shift + at] = index_of(packet.tree, gather.staged_ids[at])
    if len(gather.distances):
        for at in range(start, end, 8):
            reduced = where(first_lanes(end - at, 8), load(gather.staged, at, 8), 0.0)
            store(gather.staged, at, report(packet.metric, reduced))
        for at in range(start, end):
            gather.distances[shift + at] = gather.staged[at]


@inline
def _removed(tree: Tree, start: int, end: int) -> int:
    count = 0
    for at in range(start, end if len(tree.removed) else start, BLOCK):
        count += lane_count(removed_from(tree, at) & first_lanes(end - at, BLOCK))
    return count


@inline
def _set_bounds(packet: Packet, size: int) -> None:
    radius, bound = -1.0, 0.0
    for lane in range(size):
        if packet.radius[lane] != radius:
            radius = packet.radius[lane]
            bound = boundary(packet.metric, radius)
        packet.bound[lane] = bound


@inline
def _divide(packet: Packet, at: int, lanes: int, found: Vector) -> tuple[int, int]:
    """Tell the lanes that must enter a node from those that match all its points.

    The far side is tested only for lanes that have `found` many: a small radius holds no node.
    """
    tree, batch, node = packet.tree, packet.batch, packet.tree.nodes[at]
    whole = lanes & bits(found >= _MANY)
    if batch.relation == LATER_POINTS:
        lanes &= first_lanes(node.end - 1 - packet.turn, LANES)
        whole &= first_lanes(node.start - packet.turn, LANES)
    if not whole:
        return lanes, 0
    far = measure(packet.metric, FarView(tree.boxes, at, batch.queries, packet.turn))
    whole &= bits(far <= load(packet.bound, 0, LANES))
    return lanes & ~whole, whole
