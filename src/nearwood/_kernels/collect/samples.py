"""Collectors that pick a sample of a tree's own points, where each pick depends on those before.

So they choose their own queries. `begin` fills a packet with picks that are certain, because they
have been measured against the others in that packet. The walk then tells the points around them.
"""

from typing import NamedTuple

from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH, Fans, Points, coordinate
from ..search.conditions import marks_from
from ..search.distances import Metric, boundary, loosen, measure, report
from ..search.packet import Packet
from ..search.views import BlockView
from ..simd import (
    Vector,
    bits,
    each_lane,
    first_lane,
    first_lanes,
    highest,
    load,
    maximum,
    minimum,
    prefetch,
    rarely,
    splat,
    store,
    where,
)

PICKED = -1.0  # the gap of a point that is in the sample, and of a child that has no other
UNKNOWN = -1

_AT_HOME = 0  # what a lane has entered before it has measured anything
_UNUSED = -1.0  # the bound of a lane with no pick
_IDS_PER_PACKET = 2**12


@inline
def _try_in_lane(packet: Packet, lane: int, position: int) -> Vector:
    """Make a point a lane's query. Returns its reduced distances to the queries of all lanes."""
    queries, points = packet.queries, packet.tree.points
    for axis in range(len(queries)):
        queries[axis, lane] = coordinate(points, axis, position)
    return measure(packet.metric, BlockView(Points(queries, points.ids), 0, queries, lane))


class Spaced(NamedTuple):
    """Going by id, picks each point that no earlier pick covers with its radius."""

    positions: Array  # by id
    covered: Array  # a bit for each position, in uint32 words
    is_picked: Array  # by id
    next_id: Array  # one number

    def begin(self, packet: Packet, size: int) -> None:
        bound, lane, at = boundary(packet.metric, packet.radii[0]), 0, int64(self.next_id[0])
        stop = minimum(at + _IDS_PER_PACKET, len(self.positions))
        while lane < size and at < stop:
            position = int64(self.positions[at])
            if not marks_from(self.covered, position) & 1:
                near = bits(_try_in_lane(packet, lane, position) <= bound)
                self.is_picked[at] = is_clear = near & first_lanes(lane, LANES) == 0
                lane += is_clear
            at += 1
        self.next_id[0] = at
        store(packet.bound, 0, where(first_lanes(lane, LANES), splat(bound, LANES), _UNUSED))

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        hits = (live & bits(reduced <= packet.bound[lane])) << (start & 31)
        self.covered[start >> 5] |= hits
        self.covered[(start >> 5) + 1] |= hits >> 32

    def is_full(self) -> bool:
        return self.next_id[0] == len(self.positions)


class Farthest(NamedTuple):
    """Picks the point with the widest *gap*: the reduced distance to its nearest pick.

    Each child knows its widest gap, so a pick enters only the children in which it narrows one.
    Which point has that gap is worked out only for the children that lead.
    """

    gaps: Array  # by position, padded
    # By child:
    widest: Array
    winners: Array  # the position that it would pick, or `UNKNOWN`
    entered: Array  # by lane: its last fan << WIDTH | the leaves of it that it measured
    picks: Array  # positions; the caller gives the first
    made: Array  # one number: how many picks there are so far

    def begin(self, packet: Packet, size: int) -> None:
        store(packet.bound, 0, splat(_UNUSED, LANES))
        store(self.entered, 0, splat(_AT_HOME, LANES))
        for lane in range(minimum(size, len(self.picks) - self.made[0])):
            position = _winner(self, packet) if self.made[0] else int64(self.picks[0])
            nearer = bits(_try_in_lane(packet, lane, position) < self.gaps[position])
            if nearer & first_lanes(lane, LANES):  # its gap is out of date
                return
            self.picks[self.made[0]], self.gaps[position] = position, PICKED
            self.made[0] += 1
            widest = highest(load(self.widest, 0, WIDTH))
            packet.bound[lane] = widest if widest > 0.0 else _UNUSED
            _summarise(self, packet.tree.fans, _leaf_at(packet.tree.fans, position))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        fans = packet.tree.fans
        _summarise(self, fans, self.entered[lane])
        children &= bits(near < load(self.widest, fan, WIDTH))
        leaves = children & bits(load(fans.below, fan, WIDTH) == 0)
        self.entered[lane] = fan << WIDTH | leaves
        for leaf in each_lane(leaves):
            for line in range(0, BLOCK, 8):
                prefetch(self.gaps, fans.starts[fan + leaf] + line)
        return children

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        if packet.bound[lane] != _UNUSED:
            if rarely(self.entered[lane] == _AT_HOME):
                self.entered[lane] = _leaf_at(packet.tree.fans, start)
            gaps = load(self.gaps, start, BLOCK)
            store(self.gaps, start, where(live, minimum(reduced, gaps), gaps))

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            _summarise(self, packet.tree.fans, self.entered[lane])

    def is_full(self) -> bool:
        return self.made[0] == len(self.picks)


@inline
def _leaf_at(fans: Fans, position: int) -> int:
    """The leaf that holds a position, in the form of `Farthest.entered`."""
    fan = 0
    while True:
        holds = bits(load(fans.starts, fan, WIDTH) <= position)
        holds &= bits(load(fans.ends, fan, WIDTH) > position)
        below = int64(fans.below[fan + first_lane(holds)])
        if not below:
            return fan << WIDTH | holds
        fan = below


@inline
def _gaps_from(farthest: Farthest, start: int, end: int) -> Vector:
    return where(first_lanes(end - start, BLOCK), load(farthest.gaps, start, BLOCK), PICKED)


@inline
def _summarise(farthest: Farthest, fans: Fans, entered: int) -> None:
    """Find the widest gaps of some leaves of a fan anew, and those of the children above them."""
    fan, leaves = entered >> WIDTH, entered & first_lanes(WIDTH, WIDTH)
    for leaf in each_lane(leaves):
        end, widest = int64(fans.ends[fan + leaf]), PICKED
        for start in range(fans.starts[fan + leaf], end, BLOCK):
            widest = maximum(widest, highest(_gaps_from(farthest, start, end)))
        farthest.widest[fan + leaf], farthest.winners[fan + leaf] = widest, UNKNOWN
    while fan and leaves:
        child, widest = int64(fans.above[fan // WIDTH]), highest(load(farthest.widest, fan, WIDTH))
        if farthest.widest[child] == widest and farthest.winners[child] == UNKNOWN:
            return
        farthest.widest[child], farthest.winners[child], fan = widest, UNKNOWN, child & -WIDTH


@inline
def _winner(farthest: Farthest, packet: Packet) -> int:
    """The position with the widest gap. Goes down for a winner that it lacks, and then back up."""
    fans, ids, fan = packet.tree.fans, packet.tree.points.ids, 0
    while True:
        gaps, winners = load(farthest.widest, fan, WIDTH), load(farthest.winners, fan, WIDTH)
        leading = _tied_with(packet.metric, gaps, highest(gaps))
        unknown = leading & bits(winners == UNKNOWN)
        if unknown:
            child = fan + first_lane(unknown)
            if fans.below[child]:
                fan = int64(fans.below[child])
            else:
                farthest.winners[child] = _winner_of_leaf(farthest, packet, child)
            continue
        winner = int64(farthest.winners[fan + first_lane(leading)])
        for other in each_lane(leading & (leading - 1)):
            winner = _earlier(ids, winner, int64(farthest.winners[fan + other]))
        if not fan:
            return winner
        child = int64(fans.above[fan // WIDTH])
        farthest.winners[child], fan = winner, child & -WIDTH


@inline
def _winner_of_leaf(farthest: Farthest, packet: Packet, leaf: int) -> int:
    end, winner = int64(packet.tree.fans.ends[leaf]), int64(UNKNOWN)
    for start in range(packet.tree.fans.starts[leaf], end, BLOCK):
        gaps = _gaps_from(farthest, start, end)
        for lane in each_lane(_tied_with(packet.metric, gaps, farthest.widest[leaf])):
            is_first = winner == UNKNOWN
            winner = (
                start + lane if is_first else _earlier(packet.tree.points.ids, winner, start + lane)
            )
    return winner


@inline
def _earlier(ids: Array, first: int, second: int) -> int:
    return where(ids[first] < ids[second], first, second)


@inline
def _tied_with(metric: Metric, gaps: Vector, widest: float) -> int:
    """The lanes that report the same distance as the widest gap does."""
    tied = bits(loosen(metric, gaps) >= widest)
    if rarely(tied != bits(gaps == widest)):
        tied &= bits(report(metric, gaps) == report(metric, widest))
    return tied
