"""Split rules: how a node's points are divided between its children."""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, method, subroutine
from ..layout import BLOCK, Points, block, coordinate, prefetch_axis
from ..simd import (
    first_lanes,
    highest,
    highest_eight,
    lowest,
    lowest_eight,
    maximum,
    minimum,
    splat,
    total,
    where,
)
from .partition import partition, select

Split = tuple[int, float, int]  # the axis, the cut, and the right child's first position

# Midpoints can peel off one point a level (1, 2, 4, ...), so deeper nodes split near the median.
# Those keep at most 3/4 of their points: 2**31 points end within `MAX_DEPTH` levels.
_MIDPOINT_LEVELS = 48
_WIDE_ENOUGH = 0.8  # of its promise, for an axis to be cut without trying others
AHEAD = 256  # positions: a pass over the points waits for memory unless it asks so far ahead
MANY_AXES = 24
_TRIES_AMONG_MANY = 2  # then the widest of those tried will do


@method
def split(  # type: ignore[empty-body]
    rule: "Midpoint | Median", points: Points, start: int, end: int, depth: int, widths: Array
) -> Split:
    """Reorder the run `start:end`, which has two points or more, into two that are not empty.

    `widths` holds an estimate of the run's extent along each axis, and may be improved.
    """


@method
def finish_leaf(
    rule: "Midpoint | Median", points: Points, start: int, end: int, depth: int
) -> None:
    """Put the points of a leaf in their final order."""


@inline
def extent(points: Points, axis: int, start: int, end: int) -> tuple[float, float]:
    """The lowest and the highest coordinate in a run."""
    live = first_lanes(end - start, BLOCK)
    keys = where(live, block(points, axis, start), coordinate(points, axis, start))
    low, high = lowest_eight(keys), highest_eight(keys)
    for at in range(start + BLOCK, end, BLOCK):
        prefetch_axis(points, axis, minimum(at + AHEAD, end))
        keys = block(points, axis, minimum(at, end - BLOCK))  # the last block overlaps
        low, high = minimum(lowest_eight(keys), low), maximum(highest_eight(keys), high)
    return lowest(low), highest(high)


class Midpoint(NamedTuple):
    """Halve the widest side of the points' own box."""

    leaf_size: int

    def split(self, points: Points, start: int, end: int, depth: int, widths: Array) -> Split:
        # Only the axis that promises most is measured, until one keeps its promise.
        axis, low, high = 0, np.inf, -np.inf
        for _ in range(MANY_AXES if len(widths) <= MANY_AXES else _TRIES_AMONG_MANY):
            tried, promised = 0, widths[0]
            for other in range(1, len(widths)):
                tried = where(widths[other] > promised, other, tried)
                promised = maximum(promised, widths[other])
            if tried == axis and low <= high:  # it is measured, and still promises most
                break
            least, most = extent(points, tried, start, end)
            widths[tried] = most - least
            is_kept = most - least >= _WIDE_ENOUGH * promised
            if is_kept or most - least > high - low:
                axis, low, high = tried, least, most
            if is_kept:
                break
        cut = 0.5 * (low + high)
        if low < cut and depth < _MIDPOINT_LEVELS:
            widths[axis] = maximum(cut - low, high - cut)
            middle = partition(points, axis, start, end, cut, 0)
            if start < middle < end:  # or else another thread is writing to the caller's rows
                return axis, cut, middle
        # Copies of one point end here too. They divide by id, which lets searches prune ties.
        margin = (end - start + 3) >> 2
        middle = select(points, axis, start, end, start + margin, end - margin)
        return axis, coordinate(points, axis, middle), middle

    def finish_leaf(self, points: Points, start: int, end: int, depth: int) -> None:
        pass


class Median(NamedTuple):
    """The textbook rules. Each node keeps its median point, between the runs of its children.

    For the search, that point counts as the first of the right child's run, and the small
    subtrees at the bottom count as leaves. So a textbook tree is searched like any other, and
    its lowest nodes exist only as the order of the points: `axes[position]` is the axis of the
    node that keeps the point at `position`.
    """

    leaf_size: int
    by_variance: bool
    axes: Array

    @property
    def slowness(self) -> int:
        """Uncompiled, beside `Midpoint`: this rule selects once for every point."""
        return 20

    def split(self, points: Points, start: int, end: int, depth: int, widths: Array) -> Split:
        middle = _place_median(self, points, start + (start > 0), end, depth)
        axis = int64(self.axes[middle])
        return axis, coordinate(points, axis, middle), middle

    def finish_leaf(self, points: Points, start: int, end: int, depth: int) -> None:
        start += start > 0
        # Walking down to each position in turn meets every node first at its own first point.
        for position in range(start, end):
            low, high, level = start, end, depth
            while True:
                middle = (low + high) >> 1
                if low == position:
                    _place_median(self, points, low, high, level)
                if middle == position:
                    break
                low, high = (low, middle) if position < middle else (middle + 1, high)
                level += 1


@subroutine
def _place_median(rule: Median, points: Points, start: int, end: int, depth: int) -> int:
    axis = _most_varied(points, start, end) if rule.by_variance else depth % len(points.coords)
    middle = (start + end) >> 1
    rule.axes[middle] = axis
    if end - start > 1:
        select(points, axis, start, end, middle, middle)
    return middle


@inline
def _most_varied(points: Points, start: int, end: int) -> int:
    # Sums about one of the points are exact on grids, where variances really do tie.
    chosen, most = 0, 0.0
    for axis in range(len(points.coords)):
        origin = coordinate(points, axis, start)
        sums = squares = splat(0.0, BLOCK)
        for at in range(start, end, BLOCK):
            # The power of two keeps the squares of huge coordinates finite.
            offsets = (block(points, axis, at) - origin) * 2.0**-32
            offsets = where(first_lanes(end - at, BLOCK), offsets, 0.0)
            sums, squares = sums + offsets, squares + offsets * offsets
        spread = (end - start) * total(squares) - total(sums) * total(sums)
        if spread > most * (1.0 + 2.0**-46):  # a lead of a few roundings is a tie
            chosen, most = axis, spread
    return chosen
