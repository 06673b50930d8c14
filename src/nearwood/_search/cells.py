"""Wrapping atoms into a periodic cell, and making their images. See `_kernels.lattice`."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._base import inputs, memory
from .._base.arrays import read_only
from .._base.errors import refuse_rows
from .._base.types import Array
from .._index.building import padded_width
from .._kernels import lattice
from .._kernels.layout import Points

ADVICE = "lower r"

_IMAGE_BYTES = 64
_SURELY_FIT = 2**14  # images
_FLAT = 1e-12  # the least singular value of unit vectors that still span a cell
_UNCHANGED = np.eye(3)


class Cell(NamedTuple):
    """How the caller's points are wrapped."""

    points: Array
    frame: Array
    basis: Array  # the one that they are wrapped by ...
    change: Array  # ... and the matrix that makes it from the caller's
    reach: float  # the radius to search with
    image_count: int

    def images(self, wrapped: Points) -> tuple[Array, Array]:
        """Their coordinates, and their sources with shifts along the caller's lattice vectors."""
        images, sources = np.empty((self.image_count, 3)), np.empty((self.image_count, 4), np.int64)
        count = len(self.points)
        lattice.place_images(wrapped.coords, count, self.basis, self.frame, images, sources)
        if self.change is not _UNCHANGED:
            sources[:, 1:] = sources[:, 1:] @ self.change.astype(np.int64)
        return images, sources

    def atoms(self, rows: Array) -> lattice.Atoms:
        atoms = lattice.Atoms(rows, np.empty((len(self.points), 6)))
        lattice.place_atoms(self.points, self.frame, self.change, atoms)
        return atoms


def wrap(points: Array, basis: Array, repeats: int, r: float) -> tuple[Cell, Points]:
    """`repeats` has a bit for each periodic vector. The kernel checks the points and the basis."""
    (count, dimensions), points, change = points.shape, read_only(points), _UNCHANGED
    coords, frame = np.zeros((3, padded_width(count))), np.empty(lattice.FRAME_SHAPE)
    images, reach = lattice.wrap_atoms(points, basis, repeats, r, 1.0, coords, frame)
    if images == lattice.BAD_CELL:
        basis, change, skew = _reduced(basis, repeats)
        images, reach = lattice.wrap_atoms(points, basis, repeats, r, skew, coords, frame)
    if images == lattice.BAD_CELL:
        raise ValueError("cell is too small or too large to measure; rescale it")
    if images == lattice.TOO_SMALL:
        raise ValueError("points and cell are too small to measure; rescale them")
    if images == lattice.BAD_POINTS:
        inputs.check_coordinates(points, "points")
        is_far = np.abs(points @ frame[:, :dimensions].T) > lattice.MOST_WRAPS / 4
        refuse_rows(is_far, "points", "lies so many cells away that its place in one is lost")
        inputs.explain_refusal(points, "points")
    if not count + images < _SURELY_FIT:
        _require_room(count, images, basis, r)
    wrapped = Points(coords, np.arange(coords.shape[1], dtype=np.int32))
    return Cell(points, frame, basis, change, reach, int(images)), wrapped


def _reduced(basis: Array, repeats: int) -> tuple[Array, Array, float]:
    """The shortest vectors of the same lattice, since a sheared cell needs far more images.

    Also returns the integer matrix that makes them from `basis`, and how it magnifies rounding.
    """
    inputs.check_coordinates(basis, "cell")
    rows = [row for row in range(3) if repeats >> row & 1]
    lengths = np.linalg.norm(basis[rows], axis=1, keepdims=True)
    if not lengths.all() or np.linalg.svd(basis[rows] / lengths)[1].min() < _FLAT:
        raise ValueError(
            "cell is singular: its periodic lattice vectors must be linearly independent"
        )
    change, is_shortened = np.eye(3), True
    while is_shortened:
        is_shortened = False
        for row in rows:
            short, others = change @ basis, [other for other in rows if other != row]
            # Along each other vector alone, or along the sum or the difference of the two.
            mixes = np.array([*itertools.product((-1, 0, 1), repeat=len(others))])
            mixes = mixes[mixes.any(axis=1)]
            steps = mixes @ short[others]
            times = np.rint(steps @ short[row] / np.square(steps).sum(axis=1))
            squares = np.square(short[row] - times[:, None] * steps).sum(axis=1)
            if squares.min(initial=math.inf) < 0.99 * short[row] @ short[row]:
                best, is_shortened = squares.argmin(), True
                change[row] -= times[best] * mixes[best] @ change[others]
    short, summed = change @ basis, np.abs(change) @ np.abs(basis)
    skew = (summed[rows].max(axis=1) / np.abs(short[rows]).max(axis=1)).max()
    return short, change, float(skew)


def _require_room(count: int, images: float, basis: Array, r: float) -> None:
    """Refuse, before any search, a list that is sure to be too large."""
    memory.require(int(min(1e30, images)) * _IMAGE_BYTES, f"the images within r={r:g}", ADVICE)
    if volume := abs(float(np.linalg.det(basis))):
        # However the atoms lie, on average each has as many within r as an even gas has in r / 2.
        pairs = count * (count / volume * math.pi / 6 * r * r * r - 1) / 2
        memory.require(int(min(1e30, pairs)) * 48, f"at least {pairs:,.0f} pairs", ADVICE)
