"""Sketches of points, for the scan.

Each point, taken from a common centre, is a length and a direction, and the direction is rounded
to 16-bit integers. Points in columns are sketched a block at a time, and long rows one by one.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..build.copies import to_rows
from ..compiler.jit import inline, kernel
from ..layout import BLOCK, Points, block, coordinate
from ..simd import (
    Vector,
    bits,
    cast,
    first_lanes,
    load,
    minimum,
    prefetch,
    reinterpret,
    splat,
    sqrt,
    stack_array,
    store,
    total,
    where,
)

UNIT = 32_000.0  # a direction's length: rounded, it fits int16, and a dot product fits int32
ROUNDER = 1.5 * 2.0**52  # a sum with this has no fraction

_SHORTEST = 1e-140  # a shorter point has no direction to speak of
_STRIP = 16  # axes of a row that are read at once


class Sketch(NamedTuple):
    centre: Array
    directions: Array  # [block, pair of axes, point in the block], two int16 in each int32
    lengths: Array  # by position, in whole blocks
    whole: Array  # by block: the points whose coordinates are all whole numbers, as bits
    longest: float = np.inf  # no length is greater; finite only if all are much alike


@kernel
def sketch_blocks(points: Points, sketch: Sketch, first: int, stop: int) -> int:
    for number in range(first, stop):
        sketch_block(points, number * BLOCK, sketch, number)
    return stop


@kernel
def sketch_rows(rows: Array, sketch: Sketch, words: Array, first: int, stop: int) -> int:
    """The same for long rows by position. `words` has a row of zeros for each point of a block."""
    halves, pairs, in_order = words.view(np.int16), words.shape[1], stack_array(1, np.int32)[:0]
    for number in range(first, stop):
        sketch.whole[number] = 0
        for lane in range(BLOCK):
            row = minimum(number * BLOCK + lane, len(rows) - 1)
            sketch.whole[number] |= int64(_has_whole_coordinates(rows[row])) << lane
            sketch.lengths[number * BLOCK + lane] = _sketch_row(
                rows, row, sketch.centre, halves[lane]
            )
        for pair in range(0, pairs, BLOCK):
            to_rows(words, in_order, pair, minimum(pair + BLOCK, pairs), sketch.directions[number])
    return stop


@inline
def _has_whole_coordinates(row: Array) -> bool:
    axis = 0
    while (
        axis < len(row)
        and bits(_is_whole(_strip(row, minimum(axis, len(row) - _STRIP)))) == 2**_STRIP - 1
    ):
        axis += _STRIP
    return axis >= len(row)


@inline
def _sketch_row(rows: Array, at: int, centre: Array, direction: Array) -> float:
    """Write a point's direction, and return its length."""
    row, last, ahead = rows[at], len(centre) - _STRIP, minimum(at + 2, len(rows) - 1)
    gaps = _strip(row, last) - load(centre, last, _STRIP)
    squares = where(first_lanes(-len(centre) % _STRIP, _STRIP), 0.0, gaps * gaps)  # it overlaps
    for axis in range(0, last, _STRIP):
        prefetch(rows, (ahead, axis))
        gaps = _strip(row, axis) - load(centre, axis, _STRIP)
        squares += gaps * gaps
    length = sqrt(total(squares))
    scale = _scale(length)
    for next_axis in range(0, len(centre), _STRIP):
        axis = minimum(next_axis, last)
        prefetch(rows, (ahead, axis + _STRIP // 2))
        gaps = _strip(row, axis) - load(centre, axis, _STRIP)
        store(direction, axis, cast(_rounded(gaps * scale), np.int16))
    return length


@inline
def _strip(row: Array, axis: int) -> Vector:
    return cast(load(row, axis, _STRIP), np.float64)


@kernel
def sample_points(points: Points, count: int, sample: Array) -> None:
    """Fill the columns of `sample` with evenly spaced points."""
    for at in range(sample.shape[1]):
        for axis in range(len(sample)):
            sample[axis, at] = coordinate(points, axis, at * count // sample.shape[1])


@inline
def sketch_block(points: Points, start: int, sketch: Sketch, number: int) -> None:
    centre, square, whole = sketch.centre, splat(0.0, BLOCK), -1
    for axis in range(len(centre)):
        x = block(points, axis, start)
        square += (x - centre[axis]) * (x - centre[axis])
        if whole:
            whole &= bits(_is_whole(x))
    sketch.whole[number] = whole
    length = sqrt(square)
    store(sketch.lengths, number * BLOCK, length)
    scale = _scale(length)
    for axis in range(0, len(centre), 2):
        word = _rounded((block(points, axis, start) - centre[axis]) * scale) & 0xFFFF
        if axis + 1 < len(centre):
            word |= _rounded((block(points, axis + 1, start) - centre[axis + 1]) * scale) << 16
        store(sketch.directions, (number, axis >> 1, 0), cast(word, np.int32))


@inline
def _is_whole(x: Vector) -> Vector:
    return abs(x) + ROUNDER - ROUNDER == abs(x)


@inline
def _scale(length: Vector) -> Vector:
    return where(length > _SHORTEST, UNIT / length, 0.0)


@inline
def _rounded(x: Vector) -> Vector:
    """Integers whose low bits are those of the nearest whole numbers."""
    return reinterpret(x + ROUNDER, np.int64)
