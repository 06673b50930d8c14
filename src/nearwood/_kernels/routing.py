"""For many machines: which pieces a point belongs to, and moving rows to and fro.

The pieces from `low` up to `high` are divided at `(low + high) // 2`. No two divisions share that
number, so it indexes their cuts, and the tree over the pieces needs no links.
"""

import numpy as np
from numba import int64

from .._base.types import MISSING, Array
from .compiler.jit import kernel
from .simd import minimum, stack_array, where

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
