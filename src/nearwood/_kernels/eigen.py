"""Eigenvalues and eigenvectors of small symmetric matrices, one in each lane, by Jacobi's method.

A closed form would be quicker, but it loses half its digits where two eigenvalues are close, as
they are on every line and every even plane. No lane's result depends on another's.
"""

import numpy as np

from .._base.types import Array
from .compiler.jit import inline, subroutine
from .layout import LANES
from .simd import Vector, bits, load, maximum, splat, sqrt, store, where

_NEGLIGIBLE = 2.0**-53  # beside the trace
_MOST_SWEEPS = 16  # four or five are usual


@subroutine
def diagonalise(matrix: Array, basis: Array, axes: int) -> None:
    """Rotate covariances until their diagonals hold the eigenvalues, in descending order.

    `matrix[entry, lane]` has xx, yy, zz, xy, xz and yz. In `basis[3 * i + axis, lane]` comes the
    eigenvector of eigenvalue i. With two `axes`, z is left out.
    """
    trace = maximum(_row(matrix, 0) + _row(matrix, 1) + _row(matrix, 2), 0.0)
    unit = where(trace > 0.0, trace, 1.0)  # so that no square overflows or vanishes
    for entry in range(6):
        store(matrix, (entry, 0), _row(matrix, entry) / unit)
    for entry in range(9):
        store(basis, (entry, 0), splat(np.float64(entry & 3 == 0), LANES))
    pairs, settled = 3 if axes == 3 else 1, 0
    for step in range(pairs * _MOST_SWEEPS):
        pair = step % pairs
        settled = 0 if _rotate(matrix, basis, pair >> 1, 1 + (pair > 0)) else settled + 1
        if settled == pairs:
            break
    for pair in range(pairs):
        _order(matrix, basis, pair & 1, 1 + (pair & 1))
    for axis in range(axes):
        store(matrix, (axis, 0), maximum(_row(matrix, axis), 0.0) * trace)


@inline
def _row(table: Array, entry: int) -> Vector:
    return load(table, (entry, 0), LANES)


@inline
def _rotate(matrix: Array, basis: Array, p: int, q: int) -> bool:
    """Make the entry between axes p and q zero. Tells whether any lane needed that."""
    between, other = _row(matrix, 2 + p + q), 3 - p - q
    is_needed = abs(between) > _NEGLIGIBLE
    if not bits(is_needed):
        return False
    gap, twice = _row(matrix, q) - _row(matrix, p), between + between
    sign = where(gap < 0.0, -1.0, 1.0)
    tangent = where(is_needed, twice / (gap + sign * sqrt(gap * gap + twice * twice)), 0.0)
    cosine = 1.0 / sqrt(tangent * tangent + 1.0)
    sine, change = tangent * cosine, tangent * between
    store(matrix, (p, 0), _row(matrix, p) - change)
    store(matrix, (q, 0), _row(matrix, q) + change)
    store(matrix, (2 + p + q, 0), where(is_needed, 0.0, between))
    _turn(matrix, 2 + p + other, 2 + q + other, cosine, sine)
    for axis in range(3):
        _turn(basis, 3 * p + axis, 3 * q + axis, cosine, sine)
    return True


@inline
def _turn(table: Array, first: int, second: int, cosine: Vector, sine: Vector) -> None:
    a, b = _row(table, first), _row(table, second)
    store(table, (first, 0), cosine * a - sine * b)
    store(table, (second, 0), sine * a + cosine * b)


@inline
def _order(matrix: Array, basis: Array, p: int, q: int) -> None:
    swaps = _row(matrix, p) < _row(matrix, q)
    _swap(matrix, p, q, swaps)
    for axis in range(3):
        _swap(basis, 3 * p + axis, 3 * q + axis, swaps)


@inline
def _swap(table: Array, first: int, second: int, swaps: Vector) -> None:
    a, b = _row(table, first), _row(table, second)
    store(table, (first, 0), where(swaps, b, a))
    store(table, (second, 0), where(swaps, a, b))
