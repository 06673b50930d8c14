"""Bringing points into the space in which they are searched.

Saved trees hold embedded points, so every rounding here must stay as it is. Nothing goes through
BLAS, whose sums depend on the CPU and on the size of the batch.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.types import MAX_COORDINATE, Array
from .compiler.jit import inline, kernel, subroutine
from .simd import load, maximum, stack_array, store

# What becomes of a point once it has been wrapped: it is kept, multiplied by a factor for each axis
# or by a matrix, scaled to length 1, or taken as two angles on the unit sphere.
KEPT, SCALED, MULTIPLIED, NORMALISED, ON_SPHERE = range(5)

_NOTHING = np.empty(0)
_LONGEST_PLAIN_SUM = 128


class Embedding(NamedTuple):
    """One type serves all metrics, so one compiled form does."""

    kind: int = KEPT
    # By axis, or empty: where it starts, and after what length it repeats.
    starts: Array = _NOTHING
    lengths: Array = _NOTHING
    factors: Array = _NOTHING  # by axis, or a matrix's rows one after another
    latitude_axis: int = 0
    pole: float = 0.0

    def width(self, dimensions: int) -> int:
        """The number of coordinates of an embedded point."""
        if self.kind == MULTIPLIED:
            return len(self.factors) // dimensions
        return 3 if self.kind == ON_SPHERE else dimensions

    @property
    def slowness(self) -> float:
        return math.sqrt(len(self.factors)) / 16 if self.kind == MULTIPLIED else 1.0


@kernel
def embed_rows(embedding: Embedding, rows: Array, embedded: Array) -> int:
    """Returns the first row that cannot be embedded, or else their number."""
    for row in range(len(rows)):
        if not embed(embedding, rows[row], embedded[row]):
            return row
    return len(rows)


@kernel
def find_divisors(rows: Array, divisors: Array, scratch: Array) -> None:
    """For each row, the two numbers by which it is divided in turn, to get the length 1."""
    for row in range(len(rows)):
        divisors[row, 0], divisors[row, 1] = _scale_down(rows[row], scratch)


@subroutine
def embed(embedding: Embedding, x: Array, out: Array) -> bool:
    """Embed one finite point, and tell whether that is possible."""
    kind, factors, width = embedding.kind, embedding.factors, len(out)
    if kind == ON_SPHERE:
        latitude = x[embedding.latitude_axis]
        longitude = _wrapped(embedding, x, 1 - embedding.latitude_axis)
        to_radians = 0.5 * math.pi / embedding.pole
        ring = math.sin((embedding.pole - abs(latitude)) * to_radians)  # cos, but 0 at a pole
        out[0] = ring * math.cos(longitude * to_radians)
        out[1] = ring * math.sin(longitude * to_radians)
        out[2] = math.sin(latitude * to_radians)
        return abs(latitude) <= embedding.pole
    if kind == NORMALISED:
        largest, length = _scale_down(x, out)
        for axis in range(width):
            out[axis] /= length
        return largest > 0
    for axis in range(len(x)):
        coordinate = _wrapped(embedding, x, axis)
        if kind == MULTIPLIED:
            for column in range(width):
                term = factors[axis * width + column] * coordinate
                out[column] = out[column] + term if axis else term
        else:
            out[axis] = coordinate * factors[axis] if kind == SCALED else coordinate
    is_usable = True
    for axis in range(width if kind != KEPT else 0):
        is_usable &= abs(out[axis]) <= MAX_COORDINATE
    return is_usable


@inline
def _wrapped(embedding: Embedding, x: Array, axis: int) -> float:
    if not len(embedding.lengths):
        return x[axis]
    start, length = embedding.starts[axis], embedding.lengths[axis]
    if length == np.inf or start <= x[axis] < start + length:
        return x[axis]
    turned = x[axis] % length
    return turned - length if turned >= start + length else turned


@subroutine
def _scale_down(x: Array, scaled: Array) -> tuple[float, float]:
    """Divide by the largest size, so that no square overflows. Returns it, and the new length."""
    largest = 0.0
    for axis in range(len(x)):
        largest = maximum(abs(x[axis]), largest)
    for axis in range(len(x)):
        scaled[axis] = x[axis] / largest
    return largest, math.sqrt(_sum_of_squares(scaled))


@inline
def _sum_of_squares(x: Array) -> float:
    """Pairwise, in the order of NumPy's `sum`: a long run is the sum of its two halves."""
    ends, first_halves = stack_array(32, np.int64), stack_array(32, np.float64)
    start, end, depth = 0, len(x), 0
    while True:
        while end - start > _LONGEST_PLAIN_SUM:
            ends[depth], depth = end, depth + 1
            end = start + ((end - start) >> 1 & -8)
        total = _plain_sum_of_squares(x, start, end)
        while depth and ends[depth - 1] == end:
            depth -= 1
            total = first_halves[depth] + total
        if not depth:
            return total
        first_halves[depth - 1], start, end = total, end, ends[depth - 1]


@inline
def _plain_sum_of_squares(x: Array, start: int, end: int) -> float:
    total, whole = 0.0, start + (end - start & -8)
    if whole > start:
        squares, s = load(x, start, 8) * load(x, start, 8), stack_array(8, np.float64)
        for at in range(start + 8, whole, 8):
            squares = squares + load(x, at, 8) * load(x, at, 8)
        store(s, 0, squares)
        total = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
    for at in range(whole, end):
        total += x[at] * x[at]
    return total
