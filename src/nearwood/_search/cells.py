"""Wrapping atoms into a periodic cell, and making their images. See `_kernels.lattice`."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._base import inputs, memory
from .._base.errors import refuse_rows
from .._base.types import Array
from .._kernels import lattice
from .._kernels.layout import BLOCK

ADVICE = "lower r"

_IMAGE_BYTES = 64
_SURELY_FIT = 2**14  # images
_FLAT = 1e-12  # the least singular value of unit vectors that still span a cell


class Wrapped(NamedTuple):
    atoms: Array  # with wraps along the caller's lattice vectors
    coords: Array  # [axis, atom], padded
    reach: float  # the radius to search with
    image_count: int
    frame: Array
    basis: Array  # the one that they were wrapped by
    change: Array | None  # what makes that from the caller's, if it is another

    def images(self) -> tuple[Array, Array]:
        """Their coordinates, and their sources with shifts along the caller's lattice vectors."""
        images, sources = np.empty((self.image_count, 3)), np.empty((self.image_count, 4), np.int64)
        lattice.place_images(self.coords, len(self.atoms), self.basis, self.frame, images, sources)
        if self.change is not None:
            sources[:, 1:] = sources[:, 1:] @ self.change
        return images, sources


def wrap(points: Array, basis: Array, repeats: int, r: float) -> Wrapped:
    """`repeats` has a bit for each periodic vector. The kernel checks the points and the basis."""
    (count, dimensions), change = points.shape, None
    atoms = np.zeros((count, lattice.ATOM_COLUMNS))
    atoms[:, :dimensions] = points
    coords, frame = np.zeros((3, count + BLOCK)), np.empty(lattice.FRAME_SHAPE)
    images, reach = lattice.wrap_atoms(atoms, basis, repeats, r, 1.0, coords, frame)
    if images == lattice.BAD_CELL:
        basis, change, skew = _reduced(basis, repeats)
        images, reach = lattice.wrap_atoms(atoms, basis, repeats, r, skew, coords, frame)
        atoms[:, lattice.WRAPS] = atoms[:, lattice.WRAPS] @ change
    if images == lattice.BAD_CELL:
        raise ValueError("cell is too small or too large to measure; rescale it")
    if images == lattice.BAD_POINTS:
        inputs.check_coordinates(points, "points")
        is_far = np.abs(atoms[:, :3] @ frame[:, :3].T) > lattice.MOST_WRAPS / 2
        refuse_rows(is_far, "points", "lies so many cells away that its place in one is lost")
    if not images < _SURELY_FIT:
        _require_room(count, images, basis, r)
    return Wrapped(atoms, coords, reach, int(images), frame, basis, change)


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
    return short, change.astype(np.int64), float(skew)


def _require_room(count: int, images: float, basis: Array, r: float) -> None:
    """Refuse, before any search, a list that is sure to be too large."""
    memory.require(int(min(1e30, images)) * _IMAGE_BYTES, f"the images within r={r:g}", ADVICE)
    if volume := abs(float(np.linalg.det(basis))):
        # However the atoms lie, on average each has as many within r as an even gas has in r / 2.
        pairs = count * (count / volume * math.pi / 6 * r * r * r - 1) / 2
        memory.require(int(min(1e30, pairs)) * 48, f"at least {pairs:,.0f} pairs", ADVICE)
