"""Collectors of everything within a radius.

Their bound is the exact reduced form of the radius, so one comparison decides each point.
"""

from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH, index_of
from ..search.conditions import all_pass, countable, passing_count
from ..search.distances import boundary, report
from ..search.packet import Packet, to_far_sides
from ..simd import (
    Vector,
    append,
    bits,
    cast,
    each_lane,
    lane_count,
    load,
    minimum,
    prefetch,
    splat,
    store,
    where,
)

STAGE = 128  # matches that a lane holds before it writes them out
STAGE_ROOM = STAGE + WIDTH * BLOCK + 24

_MANY_MATCHES, _MANY_CHILDREN = 64, 6


class Count(NamedTuple):
    counts: Array  # by row; added to
    found: Array  # by slot

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)
        store(self.found, packet.slot, splat(0, LANES))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        condition, tree, slot = packet.condition, packet.tree, packet.slot + lane
        if not may_hold_a_child(children, self.found[slot]):
            return children
        whole = children & countable(condition, tree, packet.turn + lane, fan)
        whole &= bits(to_far_sides(packet, lane, fan) <= packet.bound[lane])
        for child in each_lane(whole):
            self.found[slot] += passing_count(condition, tree, fan + child)
        return children ^ whole

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        self.found[packet.slot + lane] += lane_count(live & bits(reduced <= packet.bound[lane]))

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            self.counts[packet.rows[lane]] += self.found[packet.slot + lane]


class Stage(NamedTuple):
    """The state of `Gather`, by slot."""

    wanted: Array  # how many matches there are to find
    found: Array
    held: Array  # how many are in its `STAGE_ROOM` entries of the next two
    reduced: Array
    ids: Array


class Gather(NamedTuple):
    """Writes out the matches that `Count` has made room for. Once `indices` is full, it counts."""

    cursors: Array  # by row: where its next match goes ...
    ends: Array  # ... and where its last one will end, so that its search can stop there
    indices: Array
    distances: Array  # empty if they are not wanted
    stage: Stage

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)
        store(self.stage.held, packet.slot, splat(0, LANES))
        store(self.stage.found, packet.slot, splat(0, LANES))
        for lane in range(size):
            cursor = self.cursors[packet.rows[lane]]
            self.stage.wanted[packet.slot + lane] = self.ends[packet.rows[lane]] - cursor
            if cursor < len(self.indices):
                prefetch(self.indices, cursor)
            if cursor < len(self.distances):
                prefetch(self.distances, cursor)
        _stop_finished_lanes(self, packet)

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        if len(self.distances) or not may_hold_a_child(
            children, self.stage.found[packet.slot + lane]
        ):
            return children
        fans, row = packet.tree.fans, packet.rows[lane]
        whole = children & all_pass(packet.condition, packet.tree, packet.turn + lane, fan)
        whole &= bits(to_far_sides(packet, lane, fan) <= packet.bound[lane])
        for child in each_lane(whole):
            start, end = fans.starts[fan + child], fans.ends[fan + child]
            _write_indices(self, packet, self.cursors[row], packet.tree.points.ids[start:end])
            self.cursors[row] += end - start
            self.stage.found[packet.slot + lane] += end - start
        return children ^ whole

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        stage, slot = self.stage, packet.slot + lane
        hits, end = live & bits(reduced <= packet.bound[lane]), slot * STAGE_ROOM + stage.held[slot]
        if len(self.distances):
            append(stage.reduced, end, reduced, hits)
        append(stage.ids, end, load(packet.tree.points.ids, start, BLOCK), hits)
        stage.held[slot] += lane_count(hits)
        stage.found[slot] += lane_count(hits)

    def review(self, packet: Packet) -> None:
        _stop_finished_lanes(self, packet)
        for lane in each_lane(bits(load(self.stage.held, packet.slot, LANES) >= STAGE)):
            _write_out(self, packet, lane)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in each_lane(bits(load(self.stage.held, packet.slot, LANES) > 0)):
            _write_out(self, packet, lane)


@inline
def _stop_finished_lanes(gather: Gather, packet: Packet) -> None:
    """A lane that has all its matches gets a bound that nothing is within."""
    is_done = load(gather.stage.wanted, packet.slot, LANES) <= load(
        gather.stage.found, packet.slot, LANES
    )
    store(packet.bound, 0, where(is_done, -1.0, load(packet.bound, 0, LANES)))


@inline
def _write_out(gather: Gather, packet: Packet, lane: int) -> None:
    stage, slot, row = gather.stage, packet.slot + lane, packet.rows[lane]
    start, size, cursor = slot * STAGE_ROOM, stage.held[slot], gather.cursors[row]
    gather.cursors[row], stage.held[slot] = cursor + size, 0
    _write_indices(gather, packet, cursor, stage.ids[start : start + size])
    size = minimum(size, len(gather.distances) - cursor)
    for at in range(size if size < 4 else 0):
        gather.distances[cursor + at] = report(packet.metric, stage.reduced[start + at])
    for at in range(0, size if size >= 4 else 0, 4):
        at = minimum(at, size - 4)  # the last step overlaps, so as not to write past the end
        store(
            gather.distances, cursor + at, report(packet.metric, load(stage.reduced, start + at, 4))
        )


@inline
def _write_indices(gather: Gather, packet: Packet, cursor: int, ids: Array) -> None:
    size = minimum(len(ids), len(gather.indices) - cursor)
    if size < 4 or len(packet.tree.indices):
        for at in range(size):
            gather.indices[cursor + at] = index_of(packet.tree, ids[at])
        return
    for at in range(0, size, 4):
        at = minimum(at, size - 4)
        store(gather.indices, cursor + at, cast(load(ids, at, 4), np.int64))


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
