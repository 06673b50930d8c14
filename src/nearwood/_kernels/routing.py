"""For many machines: which pieces a point belongs to or can reach, and moving rows to and fro.

The pieces from `low` up to `high` are divided at `(low + high) // 2`. No two divisions share that
number, so it indexes their cuts, and the tree over the pieces needs no links.
"""

import numpy as np
from numba import int64

from .._base.types import MISSING, Array
from .compiler.jit import kernel
from .layout import LANES, MAX_DEPTH
from .search.distances import Metric, measure, report
from .search.views import NearView
from .simd import bits, each_lane, first_lanes, load, minimum, stack_array, where

_TILE = 256


@kernel
def find_homes(
    x: Array, first_row: int, axes: Array, cuts: Array, cut_rows: Array, homes: Array
) -> None:
    """Send each point right where its (coordinate, row) is at least the cut's."""
    highs = stack_array(_TILE, np.int32)
    for start in range(0, len(x), _TILE):
        size, left = minimum(_TILE, len(x) - start), len(cuts) - 1
        for at in range(size):
            homes[start + at], highs[at] = 0, len(cuts)
        while left:  # a level at a time and with no branch, so that many points are in flight
            for at in range(size):
                row = start + at
                low, high = homes[row], highs[at]
                middle = (low + high) >> 1
                coordinate, cut = x[row, axes[middle]], cuts[middle]
                is_later = first_row + row >= cut_rows[middle]
                right = (coordinate > cut) | ((coordinate == cut) & is_later)
                homes[row], highs[at] = where(right, middle, low), where(right, high, middle)
            left >>= 1


@kernel
def group(keys: Array, cursors: Array, order: Array) -> None:
    """One pass of a counting sort. With an empty `order`, the cursors only count."""
    for row in range(len(keys)):
        if len(order):
            order[cursors[keys[row]]] = row
        cursors[keys[row]] += 1


@kernel
def deal(keys: Array, x: Array, cursors: Array, dealt: Array) -> None:
    """Move whole rows as `group` moves their numbers. A gather for each key was far slower."""
    for row in range(len(keys)):
        to = cursors[keys[row]]
        cursors[keys[row]] = to + 1
        for axis in range(x.shape[1]):
            dealt[to, axis] = x[row, axis]


@kernel
def group_by_reach(
    metric: Metric,
    boxes: Array,
    lowest_rows: Array,
    x: Array,
    radii: Array,
    last_rows: Array,
    asked: Array,
    packet: Array,
    cursors: Array,
    order: Array,
) -> None:
    """Like `group`, but a query goes to each piece that may hold a point up to (radius, last row).

    The piece that it has `asked` already is left out. A piece's box has the piece's number, and a
    division's comes `len(cursors)` after its own. The bound is the one that a tree prunes with.
    `radii`, `last_rows` and `asked` have an entry for each query, or one for all.
    """
    pieces = len(cursors)
    lows, highs = stack_array(MAX_DEPTH, np.int64), stack_array(MAX_DEPTH, np.int64)
    waiting = stack_array(MAX_DEPTH, np.int64)
    lane_radii, lane_rows = stack_array(LANES, np.float64), stack_array(LANES, np.int64)
    for turn in range(0, len(x), LANES):
        for lane in range(LANES):
            row = minimum(turn + lane, len(x) - 1)
            lane_radii[lane] = radii[minimum(row, len(radii) - 1)]
            lane_rows[lane] = last_rows[minimum(row, len(last_rows) - 1)]
            for axis in range(len(packet)):
                packet[axis, lane] = x[row, axis]
        radius, last_row = load(lane_radii, 0, LANES), load(lane_rows, 0, LANES)
        lows[0], highs[0], waiting[0] = 0, pieces, first_lanes(len(x) - turn, LANES)
        top = 1
        while top:
            top -= 1
            low, high, lanes = lows[top], highs[top], waiting[top]
            middle = (low + high) >> 1
            node = low if middle == low else pieces + middle
            near = report(metric, measure(metric, NearView(boxes, node, packet, 0)))
            is_early = bits(last_row >= lowest_rows[node])
            lanes &= bits(near < radius) | (bits(near <= radius) & is_early)
            if lanes and middle > low:
                highs[top], waiting[top] = middle, lanes
                lows[top + 1], highs[top + 1], waiting[top + 1] = middle, high, lanes
                top += 2
                continue
            for lane in each_lane(lanes):
                row = turn + lane
                if asked[minimum(row, len(asked) - 1)] != low:
                    if len(order):
                        order[cursors[low]] = row
                    cursors[low] += 1


@kernel
def put_lists(
    distances: Array, indices: Array, rows: Array, new: Array, new_indices: Array, missing: int
) -> None:
    """Write neighbour lists into some rows. In `new_indices`, `missing` stands for `MISSING`."""
    for at in range(len(rows)):
        row = rows[at]
        for slot in range(new.shape[1]):
            index = int64(new_indices[at, slot])
            distances[row, slot] = new[at, slot]
            indices[row, slot] = where(index == missing, MISSING, index)
