"""The collector that counts pairs for many radii in one search."""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH
from ..search.conditions import all_pass
from ..search.packet import Packet, to_far_sides
from ..simd import (
    Vector,
    bits,
    each_lane,
    high_words,
    highest,
    lane_count,
    load,
    lowest,
    maximum,
    minimum,
    reinterpret,
    splat,
    stack_array,
    store,
    total,
    where,
)
from .within import may_hold_a_child


class Bins(NamedTuple):
    """Bin i is for the pairs beyond `limits[i - 1]` and within `limits[i]`.

    To find a bin without a long search, the upper halves of floats are cut into equal *cells*.
    """

    limits: Array  # reduced, ascending
    origin: int  # the upper half at which cell 0 starts; that cell also has all that is lower
    shift: int  # a cell spans 2 ** shift upper halves
    firsts: Array  # by cell: the first bin that it reaches into; one more entry ends the last


class Weights(NamedTuple):
    """All empty if pairs are only counted."""

    queries: Array  # by turn
    points: Array  # by position, padded
    children: Array


class Histogram(NamedTuple):
    bins: Bins
    weights: Weights
    counts: Array  # by bin; added to
    sums: Array
    found: Array  # by slot

    def begin(self, packet: Packet, size: int) -> None:
        store(packet.bound, 0, splat(self.bins.limits[len(self.bins.limits) - 1], LANES))
        store(self.found, packet.slot, splat(0, LANES))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        """Take whole the children that lie in one bin."""
        if not may_hold_a_child(children, self.found[packet.slot + lane]):
            return children
        fans, far = packet.tree.fans, to_far_sides(packet, lane, fan)
        nears, fars = stack_array(WIDTH, np.float64), stack_array(WIDTH, np.float64)
        store(nears, 0, near)
        store(fars, 0, far)
        within = children & bits(far <= packet.bound[lane])
        within &= all_pass(packet.condition, packet.tree, packet.turn + lane, fan)
        for child in each_lane(within):
            at = _bin(self.bins, nears[child])
            is_whole = fars[child] <= self.bins.limits[at]
            size = int64(fans.ends[fan + child] - fans.starts[fan + child])
            self.counts[at] += where(is_whole, size, 0)
            if len(self.weights.points) and is_whole:
                self.sums[at] += _weight(self, packet, lane) * self.weights.children[fan + child]
            children ^= int64(is_whole) << child
        return children

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        bins, is_weighted = self.bins, len(self.weights.points) > 0
        live &= bits(reduced <= packet.bound[lane])
        self.found[packet.slot + lane] += lane_count(live)
        first = last = 0
        if lane_count(live) > 3:
            keys = high_words(reduced)
            first = bins.firsts[_cell(bins, lowest(keys))]
            last = bins.firsts[_cell(bins, highest(keys)) + 1]
        if 2 * (last - first) + 3 < lane_count(live):  # few bins: one comparison for each
            for at in range(first, last + 1):
                inside = live & bits(reduced <= bins.limits[at])
                self.counts[at] += lane_count(inside)
                if is_weighted and inside:
                    theirs = total(where(inside, load(self.weights.points, start, BLOCK), 0.0))
                    self.sums[at] += _weight(self, packet, lane) * theirs
                live ^= inside
            return
        values = stack_array(BLOCK, np.float64)
        store(values, 0, reduced)
        for point in each_lane(live):
            at = _bin(bins, values[point])
            self.counts[at] += 1
            if is_weighted:
                self.sums[at] += _weight(self, packet, lane) * self.weights.points[start + point]


@inline
def _weight(histogram: Histogram, packet: Packet, lane: int) -> float:
    return histogram.weights.queries[packet.turn + lane]


@inline
def _cell(bins: Bins, upper_half: int) -> int:
    return minimum(maximum(int64(upper_half) - bins.origin, 0) >> bins.shift, len(bins.firsts) - 2)


@inline
def _bin(bins: Bins, reduced: float) -> int:
    """The bin of a value that is within the last limit. Most cells lie in a single one."""
    cell = _cell(bins, reinterpret(reduced, np.int64) >> 32)
    first, last = int64(bins.firsts[cell]), int64(bins.firsts[cell + 1])
    while first < last:
        middle = first + last >> 1
        is_beyond = reduced > bins.limits[middle]
        first, last = where(is_beyond, middle + 1, first), where(is_beyond, last, middle)
    return first
