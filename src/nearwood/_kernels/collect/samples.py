"""Collectors that pick a sample of a tree's own points, where each pick depends on those before.

So they choose their own queries. `begin` fills a packet with picks that are certain, because they
have been measured against the others in that packet. The walk then tells the points around them.
"""

from typing import NamedTuple

from numba import int64

from ..._base.types import MAX_ID, Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH, Points, Tree, coordinate
from ..search.conditions import marks_from
from ..search.distances import Metric, boundary, loosen, measure, report
from ..search.packet import Packet
from ..search.views import BlockView
from ..simd import (
    Vector,
    bits,
    first_lane,
    first_lanes,
    gather,
    highest,
    load,
    lowest,
    minimum,
    rarely,
    splat,
    store,
    where,
)

PICKED = -1.0  # the gap of a point that is in the sample, and of a child that has no other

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
    """

    # By position:
    gaps: Array  # padded
    leaves: Array  # the child that holds it
    # By child:
    widest: Array
    winners: Array  # the position that it would pick
    picks: Array  # positions; the caller gives the first
    made: Array  # one number: how many picks there are so far

    def begin(self, packet: Packet, size: int) -> None:
        store(packet.bound, 0, splat(_UNUSED, LANES))
        for lane in range(minimum(size, len(self.picks) - self.made[0])):
            widest, position = _best_of_fan(self, packet.tree, packet.metric, 0)
            position = where(self.made[0] == 0, int64(self.picks[0]), position)
            nearer = bits(_try_in_lane(packet, lane, position) < self.gaps[position])
            if nearer & first_lanes(lane, LANES):  # its gap is out of date
                return
            self.picks[self.made[0]], self.gaps[position] = position, PICKED
            self.made[0] += 1
            packet.bound[lane] = widest if widest > 0.0 else _UNUSED
            _choose_again(self, packet.tree, packet.metric, int64(self.leaves[position]))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        return children & bits(near < load(self.widest, fan, WIDTH))

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        gaps = load(self.gaps, start, BLOCK)
        nearer = live & bits(reduced < gaps)
        if nearer and packet.bound[lane] != _UNUSED:
            store(self.gaps, start, where(nearer, reduced, gaps))
            leaf = int64(self.leaves[start])
            winner = self.winners[leaf] - start
            if 0 <= winner < BLOCK and nearer >> winner & 1:
                _choose_again(self, packet.tree, packet.metric, leaf)

    def is_full(self) -> bool:
        return self.made[0] == len(self.picks)


@inline
def _choose_again(farthest: Farthest, tree: Tree, metric: Metric, child: int) -> None:
    """Find a leaf's winner anew, and that of each child above it that had the same one."""
    loser, end = farthest.winners[child], int64(tree.fans.ends[child])
    widest, winner = PICKED, int64(loser)
    for start in range(tree.fans.starts[child], end, BLOCK):
        gaps = where(first_lanes(end - start, BLOCK), load(farthest.gaps, start, BLOCK), PICKED)
        gap, lane = _best(metric, gaps, load(tree.points.ids, start, BLOCK))
        if widest == PICKED or _wins(tree, metric, gap, start + lane, widest, winner):
            winner = start + lane
        widest = max(widest, gap)
    while True:
        farthest.widest[child], farthest.winners[child] = widest, winner
        fan, child = child & -WIDTH, int64(tree.fans.above[child // WIDTH])
        if not fan or farthest.winners[child] != loser:
            return
        widest, winner = _best_of_fan(farthest, tree, metric, fan)


@inline
def _best_of_fan(farthest: Farthest, tree: Tree, metric: Metric, fan: int) -> tuple[float, int]:
    ids = gather(tree.points.ids, (), load(farthest.winners, fan, WIDTH))
    widest, child = _best(metric, load(farthest.widest, fan, WIDTH), ids)
    return widest, int64(farthest.winners[fan + child])


@inline
def _best(metric: Metric, gaps: Vector, ids: Vector) -> tuple[float, int]:
    """The widest gap, and the lane with the lowest id among those that report as much."""
    widest = highest(gaps)
    close = bits(loosen(metric, gaps) >= widest)
    if widest == PICKED:
        return widest, 0
    if rarely(close & (close - 1) != 0):
        close &= bits(report(metric, gaps) == report(metric, widest))
        close &= bits(ids == lowest(where(close, ids, MAX_ID)))
    return widest, first_lane(close)


@inline
def _wins(tree: Tree, metric: Metric, gap: float, position: int, best: float, winner: int) -> bool:
    ours, theirs, ids = report(metric, gap), report(metric, best), tree.points.ids
    return gap != PICKED and (ours > theirs or (ours == theirs and ids[position] < ids[winner]))
