"""Periodic images of atoms in three dimensions, and the pairs that they stand for.

Atoms are wrapped into the cell, and their images that can reach into it become the queries. So
that each pair is met once, the first images are the atoms themselves, which meet only later atoms,
and the others have shifts whose first number that is not zero is positive.

The search has a little slack, since wrapping rounds. Its matches are measured again, from the
caller's own coordinates, as they are written out.

A `basis` has the lattice vectors as rows, and zeros for one along which nothing repeats.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.types import MAX_COORDINATE, Array
from .compiler.jit import inline, kernel
from .layout import BLOCK, Points
from .search.distances import Euclidean, measure
from .search.views import BlockView
from .simd import (
    bits,
    each_lane,
    first_lanes,
    lane_count,
    maximum,
    minimum,
    sqrt,
    stack_array,
    where,
)

MOST_WRAPS = 2.0**36  # beyond this many cells, rounding takes a good part of one
BAD_CELL, BAD_POINTS = -1.0, -2.0

_SLACK = 2.0**-44  # some hundred roundings
_SQUARE_ENOUGH = 0.1  # the squared volume of unit vectors along the basis; 0.5 at least if reduced
# The columns of a *frame*, which has a row for each lattice vector. The first three turn a point
# into its fraction of that vector. An image is needed if its fraction lies between the other two.
_LOW, _HIGH = 3, 4
FRAME_SHAPE = (3, 5)
# The columns of `atoms`: a point, how many times each lattice vector was taken from it to wrap it,
# and its row among the caller's.
WRAPS, ROW, ATOM_COLUMNS = slice(3, 6), 6, 7


class PairColumns(NamedTuple):
    i: Array
    j: Array
    distances: Array
    shifts: Array
    vectors: Array  # no rows if they are not wanted


@kernel
def wrap_atoms(
    atoms: Array, basis: Array, repeats: int, r: float, skew: float, wrapped: Array, frame: Array
) -> tuple[float, float]:
    """Returns the number of images, or a code for what is wrong, and the radius to search with.

    Fills `wrapped[axis, atom]`, the frame, and all of `atoms` but the points. `repeats` has a bit
    for each periodic vector. `basis` may carry `skew` times the usual rounding.
    """
    if not _find_duals(basis, repeats, frame):
        return BAD_CELL, r
    size = 0.0
    for axis in range(3):
        frame[axis, _LOW], frame[axis, _HIGH] = np.inf, -np.inf
    for atom in range(len(atoms)):
        x, y, z = atoms[atom, 0], atoms[atom, 1], atoms[atom, 2]
        for axis in range(3):
            fraction = _along(frame, axis, x, y, z)
            if not (abs(atoms[atom, axis]) <= MAX_COORDINATE and abs(fraction) <= MOST_WRAPS):
                return BAD_POINTS, r
            atoms[atom, 3 + axis] = math.floor(fraction)
            size = maximum(size, abs(atoms[atom, axis]))
        a, b, c, atoms[atom, ROW] = atoms[atom, 3], atoms[atom, 4], atoms[atom, 5], atom
        for axis in range(3):
            wrapped[axis, atom] = atoms[atom, axis] - _step(basis, axis, a, b, c)
        for axis in range(3):
            fraction = _fraction(frame, axis, wrapped, atom)
            frame[axis, _LOW] = minimum(frame[axis, _LOW], fraction)
            frame[axis, _HIGH] = maximum(frame[axis, _HIGH], fraction)
    size += _length(basis, 0) + _length(basis, 1) + _length(basis, 2)
    reach, images = r + _SLACK * skew * (r + size), 0.0
    for axis in range(3):
        margin = reach * _length(frame, axis) if repeats >> axis & 1 else 0.0
        frame[axis, _LOW] -= margin
        frame[axis, _HIGH] += margin
    for atom in range(len(atoms)):
        forward = 0.0  # the shifts along the later vectors that are positive, ...
        every = 1.0  # ... and all of them
        for axis in range(2, -1, -1):
            first, last = _shift_range(frame, axis, wrapped, atom)
            forward, every = forward + last * every, every * (last - first + 1.0)
        images += 1.0 + forward
    return images, reach


@inline
def _find_duals(basis: Array, repeats: int, frame: Array) -> bool:
    """By the inverse of the unit vectors' Gram matrix. Tells whether the basis is fit for that."""
    units, cosines = stack_array(9, np.float64), stack_array(3, np.float64)
    for row in range(3):
        length = _length(basis, row) if repeats >> row & 1 else 1.0
        if not 1.0 / MAX_COORDINATE <= length <= MAX_COORDINATE:
            return False
        for axis in range(3):
            units[3 * row + axis] = basis[row, axis] / length
    for row in range(3):  # between the other two
        a, b = (row + 1) % 3 * 3, (row + 2) % 3 * 3
        cosines[row] = (
            units[a] * units[b] + units[a + 1] * units[b + 1] + units[a + 2] * units[b + 2]
        )
    p, q, s = cosines[0], cosines[1], cosines[2]
    determinant = 1.0 + 2.0 * p * q * s - p * p - q * q - s * s
    for row in range(3):
        a, b = (row + 1) % 3, (row + 2) % 3
        p, q, s = cosines[row], cosines[a], cosines[b]
        scale = 1.0 / (determinant * _length(basis, row)) if repeats >> row & 1 else 0.0
        for axis in range(3):
            others = (p * q - s) * units[3 * a + axis] + (p * s - q) * units[3 * b + axis]
            frame[row, axis] = ((1.0 - p * p) * units[3 * row + axis] + others) * scale
    return determinant >= _SQUARE_ENOUGH


@inline
def _along(rows: Array, row: int, x: float, y: float, z: float) -> float:
    return rows[row, 0] * x + rows[row, 1] * y + rows[row, 2] * z


@inline
def _length(rows: Array, row: int) -> float:
    return sqrt(_along(rows, row, rows[row, 0], rows[row, 1], rows[row, 2]))


@inline
def _fraction(frame: Array, axis: int, wrapped: Array, atom: int) -> float:
    return _along(frame, axis, wrapped[0, atom], wrapped[1, atom], wrapped[2, atom])


@inline
def _step(basis: Array, axis: int, a: float, b: float, c: float) -> float:
    """One coordinate of `(a, b, c) @ basis`."""
    return a * basis[0, axis] + b * basis[1, axis] + c * basis[2, axis]


@inline
def _shift_range(frame: Array, axis: int, wrapped: Array, atom: int) -> tuple[float, float]:
    """The least and the most times that a lattice vector is taken from an atom for an image."""
    fraction = _fraction(frame, axis, wrapped, atom)
    return np.ceil(fraction - frame[axis, _HIGH]), np.floor(fraction - frame[axis, _LOW])


@kernel
def place_images(
    wrapped: Array, count: int, basis: Array, frame: Array, images: Array, sources: Array
) -> None:
    """Fill `images[image]`, and `sources[image]` with its atom and its three shifts."""
    at = count
    for atom in range(count):
        _place(wrapped, basis, (atom, 0, 0, 0), images, sources, atom)
        a_last = _shift_range(frame, 0, wrapped, atom)[1]
        b_first, b_last = _shift_range(frame, 1, wrapped, atom)
        c_first, c_last = _shift_range(frame, 2, wrapped, atom)
        for a in range(int64(a_last) + 1):
            for b in range(int64(b_first) if a else 0, int64(b_last) + 1):
                for c in range(int64(c_first) if a or b else 1, int64(c_last) + 1):
                    _place(wrapped, basis, (atom, a, b, c), images, sources, at)
                    at += 1


@inline
def _place(
    wrapped: Array, basis: Array, source: tuple[int, ...], images: Array, sources: Array, at: int
) -> None:
    atom, a, b, c = source
    sources[at, 0], sources[at, 1], sources[at, 2], sources[at, 3] = atom, a, b, c
    for axis in range(3):
        images[at, axis] = wrapped[axis, atom] - _step(basis, axis, a, b, c)


@kernel
def match_few(
    wrapped: Array, count: int, images: Array, reach: float, log: Array
) -> tuple[int, int]:
    """Log matches as `Within` does, for atoms too few to be worth a tree.

    Returns the number of entries, and of matches.
    """
    points, metric, at, found = Points(wrapped, log), Euclidean(None, 2.0), 0, 0  # no id is read
    for image in range(len(images)):
        for start in range(where(image < count, image + 1, 0), count, BLOCK):
            reduced = measure(metric, BlockView(points, start, images.T, image))
            hits = bits(reduced <= reach * reach) & first_lanes(count - start, BLOCK)
            entry = log[at]
            entry.turn, entry.start, entry.points = image, start, hits
            at, found = at + (hits != 0), found + lane_count(hits)
    return at, found


@kernel
def write_pairs(
    atoms: Array,
    basis: Array,
    r: float,
    sources: Array,
    log: Array,
    is_full: bool,
    out: PairColumns,
    at: int,
) -> int:
    """Write the matches in a log that are within `r`, from row `at` on. Returns the next row."""
    for entry in log:
        image, start, points = entry.turn, int64(entry.start), int64(entry.points)
        ours = sources[image, 0]
        x, y, z, i = atoms[ours, 0], atoms[ours, 1], atoms[ours, 2], int64(atoms[ours, ROW])
        own_a, own_b = atoms[ours, 3] + sources[image, 1], atoms[ours, 4] + sources[image, 2]
        own_c, end = atoms[ours, 5] + sources[image, 3], points if start < 0 else start + 1
        for first in range(~start if start < 0 else start, end, BLOCK):
            for lane in each_lane(first_lanes(end - first, BLOCK) if start < 0 else points):
                theirs = first + lane
                a, b, c = (
                    own_a - atoms[theirs, 3],
                    own_b - atoms[theirs, 4],
                    own_c - atoms[theirs, 5],
                )
                dx = atoms[theirs, 0] - x + _step(basis, 0, a, b, c)
                dy = atoms[theirs, 1] - y + _step(basis, 1, a, b, c)
                dz = atoms[theirs, 2] - z + _step(basis, 2, a, b, c)
                distance, j = sqrt(dx * dx + dy * dy + dz * dz), int64(atoms[theirs, ROW])
                if distance <= r:
                    low, high, sign = minimum(i, j), maximum(i, j), where(i <= j, 1.0, -1.0)
                    _write(out, at, (low, high), distance, sign, (a, b, c), (dx, dy, dz))
                    if is_full:
                        _write(out, at + 1, (high, low), distance, -sign, (a, b, c), (dx, dy, dz))
                    at += 1 + is_full
    return at


@inline
def _write(
    out: PairColumns,
    at: int,
    pair: tuple[int, int],
    distance: float,
    sign: float,
    shift: tuple[float, ...],
    vector: tuple[float, ...],
) -> None:
    out.i[at], out.j[at], out.distances[at] = pair[0], pair[1], distance
    out.shifts[at, 0] = int64(sign * shift[0])
    out.shifts[at, 1] = int64(sign * shift[1])
    out.shifts[at, 2] = int64(sign * shift[2])
    if len(out.vectors):  # adding zero turns -0.0 into 0.0
        out.vectors[at, 0] = sign * vector[0] + 0.0
        out.vectors[at, 1] = sign * vector[1] + 0.0
        out.vectors[at, 2] = sign * vector[2] + 0.0
