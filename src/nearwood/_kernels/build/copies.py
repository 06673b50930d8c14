"""Copying points between rows, as callers have them, and columns, as searches read them."""

import numpy as np
from numba import int64

from ..._base.types import MAX_COORDINATE, Array
from ..compiler.jit import inline, kernel
from ..layout import BLOCK, Points, block
from ..simd import Vector, cast, load, maximum, minimum, prefetch, splat, store, total, transposed

# Transposed at a time. These stay in the cache, and fill whole lines of it on both sides.
_TILE_COORDINATES, _FEWEST_TILE_ROWS = 1024, 16


@kernel
def copy_rows(
    rows: Array, order: Array, coords: Array, ids: Array, start: int, are_last: bool
) -> bool:
    """Copy rows into `Points` from position `start` on. Tell whether all are surely usable.

    Without an `order`, all the rows are copied, and their positions are their ids.
    Some are checked by the sum of their sizes, so huge ones can raise a false alarm.
    """
    count = len(order) if len(order) else len(rows)
    are_usable, step = True, _tile_rows(coords)
    for first in range(0, count, step):
        stop = minimum(first + step, count)
        if not _to_columns(rows, order, first, stop, coords, start):
            are_usable = False
        for at in range(first, stop):
            ids[start + at] = order[at] if len(order) else start + at
    for axis in range(len(coords) if are_last else 0):
        for padding in range(start + count, len(ids)):
            coords[axis, padding] = 0.0
    for padding in range(start + count, len(ids) if are_last else 0):
        ids[padding] = 0
    return are_usable


@inline
def _to_columns(
    rows: Array, order: Array, first: int, stop: int, coords: Array, shift: int
) -> bool:
    """Copy a few rows, each `shift` places on. Tell whether all are surely usable."""
    axes, are_usable, sizes = len(coords), True, splat(0.0, 4)
    if axes < 4 or stop - first < 4:
        for axis in range(axes):
            for at in range(first, stop):
                coords[axis, shift + at] = x = rows[_listed(order, at), axis]
                are_usable &= abs(float(x)) <= MAX_COORDINATE  # not as float32
        return are_usable
    for next_axis in range(0, axes, 4):
        for next_row in range(first, stop, 4):
            axis, at = minimum(next_axis, axes - 4), minimum(next_row, stop - 4)  # the last overlap
            a, b, c, d = transposed(
                _from_row(rows, order, at, axis, stop - first),
                _from_row(rows, order, at + 1, axis, stop - first),
                _from_row(rows, order, at + 2, axis, stop - first),
                _from_row(rows, order, at + 3, axis, stop - first),
            )
            store(coords, (axis, shift + at), a)
            store(coords, (axis + 1, shift + at), b)
            store(coords, (axis + 2, shift + at), c)
            store(coords, (axis + 3, shift + at), d)
            sizes = sizes + cast((abs(a) + abs(b)) + (abs(c) + abs(d)), np.float64)
    return total(sizes) <= MAX_COORDINATE


@inline
def _from_row(rows: Array, order: Array, at: int, axis: int, ahead: int) -> Vector:
    """Four coordinates of a row. Those of a row so far `ahead` are fetched meanwhile."""
    last = (len(order) if len(order) else len(rows)) - 1
    prefetch(rows, (_listed(order, minimum(at + ahead, last)), axis))
    return load(rows, (_listed(order, at), axis), 4)


@kernel
def copy_columns(coords: Array, order: Array, rows: Array, start: int, end: int) -> int:
    """The way back: each position goes to the row that `order` has for it, or else to its own."""
    step = _tile_rows(coords)
    for first in range(start, end, step):
        to_rows(coords, order, first, minimum(first + step, end), rows)
    return end


@inline
def to_rows(coords: Array, order: Array, first: int, stop: int, rows: Array) -> None:
    """`copy_columns` for a few positions."""
    axes = len(coords)
    if axes < 4 or stop - first < 4:
        for at in range(first, stop):
            for axis in range(axes):
                rows[_listed(order, at), axis] = coords[axis, at]
        return
    for next_axis in range(0, axes, 4):
        for next_row in range(first, stop, 4):
            axis, at = minimum(next_axis, axes - 4), minimum(next_row, stop - 4)
            a, b, c, d = transposed(
                _from_column(coords, axis, at, stop - first),
                _from_column(coords, axis + 1, at, stop - first),
                _from_column(coords, axis + 2, at, stop - first),
                _from_column(coords, axis + 3, at, stop - first),
            )
            store(rows, (_listed(order, at), axis), a)
            store(rows, (_listed(order, at + 1), axis), b)
            store(rows, (_listed(order, at + 2), axis), c)
            store(rows, (_listed(order, at + 3), axis), d)


@inline
def _from_column(coords: Array, axis: int, at: int, ahead: int) -> Vector:
    prefetch(coords, (axis, minimum(at + ahead, coords.shape[1] - 1)))
    return load(coords, (axis, at), 4)


@inline
def _tile_rows(coords: Array) -> int:
    return maximum(_TILE_COORDINATES // len(coords) & -_FEWEST_TILE_ROWS, _FEWEST_TILE_ROWS)


@inline
def _listed(order: Array, at: int) -> int:
    return int64(order[at]) if len(order) else at


@kernel
def copy_blocks(points: Points, columns: Array, start: int, end: int) -> int:
    """Copy any kind of points into padded float64 columns, in whole blocks."""
    for first in range(start, end, BLOCK):
        for axis in range(len(columns)):
            store(columns, (axis, first), block(points, axis, first))
    return end
