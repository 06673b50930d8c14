"""The collector of farthest-point sampling. See `picks`.

A point's *gap* is its reduced distance to the nearest pick. Each child knows a limit on its gaps,
so a pick enters only the children in which it may narrow one. Which point has the widest is worked
out only for the children that lead.

An early pick reaches a great many leaves, and most of them will get a nearer one before they ever
lead. So it only lowers their limits to its distance from their far sides, and *waits* there. It is
measured if the leaf comes to lead, and forgotten if the limit falls below its near side.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH, Fans
from ..search.distances import Metric, loosen, report
from ..search.homes import leaf_at
from ..search.packet import Packet, to_block, to_far_sides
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
from .picks import UNUSED, put_in_lane, to_lanes

PICKED = -1.0  # the gap of a point that is in the sample, and of a child that has no other
UNKNOWN = -1

_AT_HOME = 0  # what a lane has entered before it has measured anything


class Waiting(NamedTuple):
    """The picks that leaves have not been measured against, by `[place, child]`."""

    early: int  # only so many of the first picks wait
    positions: Array
    nears: Array  # to the leaf's near side; a place is free if this is beyond the leaf's limit


class Farthest(NamedTuple):
    gaps: Array  # by position, padded; without the picks that wait
    # By child:
    widest: Array  # the limit, which is exact if no pick waits there
    winners: Array  # the position that it would pick, or `UNKNOWN`
    waiting: Waiting
    # By lane:
    walking: Array  # the position of its pick
    entered: Array  # its last fan << WIDTH | the leaves of it that it measured
    picks: Array  # positions; the caller gives the first
    made: Array  # one number: how many picks there are so far

    def begin(self, packet: Packet, size: int) -> None:
        store(packet.bound, 0, splat(UNUSED, LANES))
        store(self.entered, 0, splat(_AT_HOME, LANES))
        for lane in range(minimum(size, len(self.picks) - self.made[0])):
            position = _winner(self, packet, lane) if self.made[0] else int64(self.picks[0])
            put_in_lane(packet, lane, position)
            if bits(to_lanes(packet, lane) < self.gaps[position]) & first_lanes(lane, LANES):
                return  # its gap is out of date
            self.picks[self.made[0]], self.walking[lane] = position, position
            self.gaps[position] = PICKED
            self.made[0] += 1
            widest = highest(load(self.widest, 0, WIDTH))
            packet.bound[lane] = widest if widest > 0.0 else UNUSED
            _summarise(self, packet.tree.fans, _as_entered(leaf_at(packet.tree.fans, position)))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        fans = packet.tree.fans
        _summarise(self, fans, self.entered[lane])
        children &= bits(near < load(self.widest, fan, WIDTH))
        leaves = children & bits(load(fans.below, fan, WIDTH) == 0)
        if self.made[0] <= self.waiting.early and leaves:
            spared = _wait_in(self, packet, lane, fan, near, leaves)
            children, leaves = children ^ spared, leaves ^ spared
        self.entered[lane] = fan << WIDTH | leaves
        for leaf in each_lane(leaves):
            for line in range(0, BLOCK, 8):
                prefetch(self.gaps, fans.starts[fan + leaf] + line)
        return children

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        if packet.bound[lane] != UNUSED:
            if rarely(self.entered[lane] == _AT_HOME):
                self.entered[lane] = _as_entered(leaf_at(packet.tree.fans, start))
            _narrow(self, start, reduced, live)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            _summarise(self, packet.tree.fans, self.entered[lane])

    def is_full(self) -> bool:
        return self.made[0] == len(self.picks)


@inline
def _narrow(farthest: Farthest, start: int, reduced: Vector, live: int) -> None:
    gaps = load(farthest.gaps, start, BLOCK)
    store(farthest.gaps, start, where(live, minimum(reduced, gaps), gaps))


@inline
def _wait_in(
    farthest: Farthest, packet: Packet, lane: int, fan: int, near: Vector, leaves: int
) -> int:
    """Have a lane's pick wait in some leaves of a fan. Returns those that had a place for it."""
    _, positions, nears = farthest.waiting
    widest, left = load(farthest.widest, fan, WIDTH), leaves
    widest = where(leaves, minimum(to_far_sides(packet, lane, fan), widest), widest)
    store(farthest.widest, fan, widest)
    _put(farthest.winners, fan, leaves, np.int32(UNKNOWN))
    for place in range(len(nears)):
        free = left & bits(load(nears[place], fan, WIDTH) > widest)
        _put(nears[place], fan, free, near)
        _put(positions[place], fan, free, np.int32(farthest.walking[lane]))
        left ^= free
    _pass_up(farthest, packet.tree.fans, fan)
    return leaves ^ left


@inline
def _put(by_child: Array, fan: int, children: int, values: Vector) -> None:
    store(by_child, fan, where(children, values, load(by_child, fan, WIDTH)))


@inline
def _catch_up(farthest: Farthest, packet: Packet, lane: int, leaf: int) -> bool:
    """In a spare lane, measure the picks that wait in a leaf. Tells whether there were any."""
    fans, (_, positions, nears), were_any = packet.tree.fans, farthest.waiting, False
    for place in range(len(nears)):
        if nears[place, leaf] <= farthest.widest[leaf]:
            put_in_lane(packet, lane, positions[place, leaf])
            nears[place, leaf], were_any, end = np.inf, True, int64(fans.ends[leaf])
            for start in range(fans.starts[leaf], end, BLOCK):
                live = first_lanes(end - start, BLOCK)
                _narrow(farthest, start, to_block(packet, lane, start), live)
    if were_any:
        _summarise(farthest, fans, _as_entered(leaf))
    return were_any


@inline
def _as_entered(leaf: int) -> int:
    return (leaf & -WIDTH) << WIDTH | 1 << (leaf & (WIDTH - 1))


@inline
def _gaps_from(farthest: Farthest, start: int, end: int) -> Vector:
    return where(first_lanes(end - start, BLOCK), load(farthest.gaps, start, BLOCK), PICKED)


@inline
def _summarise(farthest: Farthest, fans: Fans, entered: int) -> None:
    """Lower the limits of some leaves of a fan to their widest gaps."""
    fan, leaves = entered >> WIDTH, entered & first_lanes(WIDTH, WIDTH)
    for leaf in each_lane(leaves):
        end, widest = int64(fans.ends[fan + leaf]), PICKED
        for start in range(fans.starts[fan + leaf], end, BLOCK):
            widest = maximum(widest, highest(_gaps_from(farthest, start, end)))
        widest = minimum(widest, farthest.widest[fan + leaf])
        farthest.widest[fan + leaf], farthest.winners[fan + leaf] = widest, UNKNOWN
    if leaves:
        _pass_up(farthest, fans, fan)


@inline
def _pass_up(farthest: Farthest, fans: Fans, fan: int) -> None:
    """Tell the children above a fan that it has changed."""
    while fan:
        child, widest = int64(fans.above[fan // WIDTH]), highest(load(farthest.widest, fan, WIDTH))
        if farthest.widest[child] == widest and farthest.winners[child] == UNKNOWN:
            return
        farthest.widest[child], farthest.winners[child], fan = widest, UNKNOWN, child & -WIDTH


@inline
def _winner(farthest: Farthest, packet: Packet, spare_lane: int) -> int:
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
            elif _catch_up(farthest, packet, spare_lane, child):
                fan = 0  # it may have lost the lead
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
