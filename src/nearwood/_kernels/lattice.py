"""Periodic images of atoms in three dimensions, and the pairs that they stand for.

Atoms are wrapped into the cell, and their images that can reach into it become the queries. So
that each pair is met once, an atom itself meets only later atoms, and an image is made only if the
first of its shifts that is not zero is positive. The atoms take the first turns, then the images.

The search has a little slack, since wrapping rounds. Its matches are measured again, from the
caller's own coordinates, as they are written out.

A `basis` has the lattice vectors as rows, and zeros for one along which nothing repeats.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.types import MAX_COORDINATE, TINY_COORDINATE, Array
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
BAD_CELL, BAD_POINTS, TOO_SMALL = -1.0, -2.0, -3.0

_SLACK = 2.0**-44  # some hundred roundings
_SQUARE_ENOUGH = 0.1  # the squared volume of unit vectors along the basis; 0.5 at least if reduced
# The columns of a *frame*, which has a row for each lattice vector. The first three turn a point
# into its fraction of that vector. An image is needed if its fraction lies between the other two.
_LOW, _HIGH = 3, 4
FRAME_SHAPE = (3, 5)


class Atoms(NamedTuple):
    """By position."""

    rows: Array  # among the caller's
    # The caller's point, and then how many times each lattice vector was taken from it to wrap it:
    places: Array


class PairColumns(NamedTuple):
    i: Array
    j: Array
    distances: Array
    shifts: Array
    vectors: Array  # no rows if they are not wanted


@kernel
def wrap_atoms(
    points: Array, basis: Array, repeats: int, r: float, skew: float, wrapped: Array, frame: Array
) -> tuple[float, float]:
    """Returns the number of images, or a code for what is wrong, and the radius to search with.

    Fills `wrapped[axis, atom]` and the frame. `repeats` has a bit for each periodic vector.
    `basis` may carry `skew` times the usual rounding.
    """
    if not _find_duals(basis, repeats, frame):
        return BAD_CELL, r
    size = 0.0
    for axis in range(3):
        frame[axis, _LOW], frame[axis, _HIGH] = np.inf, -np.inf
    for atom in range(len(points)):
        x, y, z = _point(points, atom)
        a, b, c = _wraps(frame, x, y, z)
        is_usable = abs(x) <= MAX_COORDINATE and abs(y) <= MAX_COORDINATE
        is_usable = is_usable and abs(z) <= MAX_COORDINATE
        if not (is_usable and abs(a) + abs(b) + abs(c) <= MOST_WRAPS):
            return BAD_POINTS, r
        size = maximum(size, maximum(abs(x), maximum(abs(y), abs(z))))
        wrapped[0, atom] = x - _step(basis, 0, a, b, c)
        wrapped[1, atom] = y - _step(basis, 1, a, b, c)
        wrapped[2, atom] = z - _step(basis, 2, a, b, c)
        for axis in range(3):
            fraction = _fraction(frame, axis, wrapped, atom)
            frame[axis, _LOW] = minimum(frame[axis, _LOW], fraction)
            frame[axis, _HIGH] = maximum(frame[axis, _HIGH], fraction)
    size += _length(basis, 0) + _length(basis, 1) + _length(basis, 2)
    if 0.0 < size < TINY_COORDINATE:
        return TOO_SMALL, r
    reach, images = r + _SLACK * skew * (r + size), 0.0
    for axis in range(3):
        margin = reach * _length(frame, axis) if repeats >> axis & 1 else 0.0
        frame[axis, _LOW] -= margin
        frame[axis, _HIGH] += margin
    for atom in range(len(points)):
        forward = 0.0  # the shifts along the later vectors that are positive, ...
        every = 1.0  # ... and all of them
        for axis in range(2, -1, -1):
            first, last = _shift_range(frame, axis, wrapped, atom)
            forward, every = forward + last * every, every * (last - first + 1.0)
        images += forward
    return images, reach


@kernel
def place_atoms(points: Array, frame: Array, change: Array, atoms: Atoms) -> None:
    """Fill `atoms.places`. `change` makes the basis of the frame from the caller's."""
    rows, places = atoms
    for at in range(len(places)):
        x, y, z = _point(points, rows[at])
        a, b, c = _wraps(frame, x, y, z)
        places[at, 0], places[at, 1], places[at, 2] = x, y, z
        for axis in range(3):
            places[at, 3 + axis] = _step(change, axis, a, b, c)


@inline
def _point(points: Array, row: int) -> tuple[float, float, float]:
    y = points[row, 1] if points.shape[1] > 1 else 0.0
    return points[row, 0], y, points[row, 2] if points.shape[1] > 2 else 0.0


@inline
def _wraps(frame: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    a, b, c = _along(frame, 0, x, y, z), _along(frame, 1, x, y, z), _along(frame, 2, x, y, z)
    return np.floor(a), np.floor(b), np.floor(c)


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
    at = 0
    for atom in range(count):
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
def sweep(
    wrapped: Array, count: int, images: Array, reach: float, axis: int, window: float, log: Array
) -> tuple[int, int]:
    """Log matches as `Within` does, for atoms too few to be worth a tree.

    Only those within `window` along `axis` are measured, so they must ascend along it unless the
    window is infinite. Returns the number of entries, and of matches.
    """
    points, keys, at, found = Points(wrapped, log), wrapped[axis], 0, 0  # no id is read
    for turn in range(count + len(images)):
        queries, lane = (wrapped, turn) if turn < count else (images.T, turn - count)
        start = turn + 1 if turn < count else _first_from(keys, count, queries[axis, lane] - window)
        while start < count and keys[start] <= queries[axis, lane] + window:
            reduced = measure(Euclidean(None, 2.0), BlockView(points, start, queries, lane))
            hits = bits(reduced <= reach * reach) & first_lanes(count - start, BLOCK)
            entry = log[at]
            entry.turn, entry.start, entry.points = turn, start, hits
            at, found, start = at + (hits != 0), found + lane_count(hits), start + BLOCK
    return at, found


@inline
def _first_from(keys: Array, count: int, least: float) -> int:
    """The start of a block before which all keys are below `least`."""
    start = 0
    while start + BLOCK < count and keys[start + BLOCK] < least:
        start += BLOCK
    return start


@kernel
def write_pairs(
    atoms: Atoms,
    basis: Array,
    r: float,
    sources: Array,
    log: Array,
    is_full: bool,
    out: PairColumns,
    at: int,
) -> int:
    """Write the matches in a log that are within `r`, from row `at` on. Returns the next row."""
    rows, places = atoms
    for entry in log:
        ours, start, points = entry.turn, int64(entry.start), int64(entry.points)
        own_a = own_b = own_c = 0.0
        if ours >= len(places):
            source = sources[ours - len(places)]
            ours, own_a, own_b, own_c = source[0], source[1], source[2], source[3]
        x, y, z, i = places[ours, 0], places[ours, 1], places[ours, 2], int64(rows[ours])
        own_a, own_b = own_a + places[ours, 3], own_b + places[ours, 4]
        own_c, end = own_c + places[ours, 5], points if start < 0 else start + 1
        for first in range(~start if start < 0 else start, end, BLOCK):
            for lane in each_lane(first_lanes(end - first, BLOCK) if start < 0 else points):
                theirs = first + lane
                a, b, c = (
                    own_a - places[theirs, 3],
                    own_b - places[theirs, 4],
                    own_c - places[theirs, 5],
                )
                dx = places[theirs, 0] - x + _step(basis, 0, a, b, c)
                dy = places[theirs, 1] - y + _step(basis, 1, a, b, c)
                dz = places[theirs, 2] - z + _step(basis, 2, a, b, c)
                distance, j = sqrt(dx * dx + dy * dy + dz * dz), int64(rows[theirs])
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
    _write_axis(out, at, 0, sign * shift[0], sign * vector[0])
    if out.shifts.shape[1] > 1:
        _write_axis(out, at, 1, sign * shift[1], sign * vector[1])
    if out.shifts.shape[1] > 2:
        _write_axis(out, at, 2, sign * shift[2], sign * vector[2])


@inline
def _write_axis(out: PairColumns, at: int, axis: int, shift: float, step: float) -> None:
    out.shifts[at, axis] = int64(shift)
    if len(out.vectors):
        out.vectors[at, axis] = step + 0.0  # which turns -0.0 into 0.0
