"""Neighbour lists with every periodic image, in a cell of any shape."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._base import arrays, inputs, threads
from ._base.pickles import exported_by
from ._base.types import Array
from ._search import image_pairs

__all__ = ["NeighborList", "neighbor_list"]


@exported_by("nearwood")
class NeighborList(NamedTuple):
    """Pairs of atoms: an image of atom `j[n]` is `distances[n]` from atom `i[n]`.

    Attributes
    ----------
    i, j : int64 arrays of shape (pairs,)
        Rows of the points.
    distances : float64 array of that shape
    shifts : int64 array of shape (pairs, d)
        How many times each lattice vector is added to atom `j` to make that image.
    vectors : float64 array of shape (pairs, d), or None if they were not asked for
        `points[j] - points[i] + shifts @ cell`.

    Examples
    --------
    >>> i, j, distances, shifts, _ = neighbor_list([[1], [9]], 2, [[10]])
    >>> i, j, distances, shifts
    (array([0]), array([1]), array([2.]), array([[-1]]))
    """

    i: Array
    j: Array
    distances: Array
    shifts: Array
    vectors: Any


def neighbor_list(
    points: ArrayLike,
    r: float,
    cell: ArrayLike,
    *,
    periodic: Any = True,
    full: bool = False,
    vectors: bool = False,
    workers: int | None = None,
) -> NeighborList:
    """Find the pairs of atoms that are at most `r` apart, counting every periodic image.

    Parameters
    ----------
    points : array-like or data frame of shape (n, d)
        Cartesian coordinates in one to three dimensions. They may lie outside the cell.
    r : float
        The cutoff. It may be larger than the cell, and an atom then meets its own images.
    cell : array-like of shape (d, d)
        The lattice vectors, as rows. One along which nothing repeats may be zero.
    periodic : bool, or one for each lattice vector
        Whether the atoms repeat along it.
    full : bool
        Give each pair in both directions. Otherwise it comes once, with `i <= j`.
    vectors : bool
        Whether to report the vector from each `i` to its neighbour.
    workers : int, optional
        Threads, as for `KDTree`.

    Returns
    -------
    NeighborList
        In no particular order, but the same one for the same arguments.

    Examples
    --------
    >>> copper = 3.61 * np.array([(0, 0, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0)])
    >>> found = neighbor_list(copper, 5.0, 3.61 * np.eye(3))
    >>> len(found.i), np.unique(found.distances.round(3))
    (84, array([2.553, 3.61 , 4.421]))
    """
    rows, r = inputs.points(points), inputs.radii(r, "r", ()).item()
    dimensions, workers = rows.shape[1], threads.count(inputs.workers(workers))
    basis, repeats = _basis(cell, periodic, dimensions)
    request = image_pairs.Request(basis, repeats, r, bool(full), bool(vectors), workers)
    i, j, distances, shifts, steps = image_pairs.find(rows, request)
    return NeighborList(i, j, distances, shifts, steps if vectors else None)


def _basis(cell: Any, periodic: Any, dimensions: int) -> tuple[Array, int]:
    """The periodic lattice vectors in three dimensions, and a bit for each of them."""
    if dimensions > 3:
        raise ValueError(f"points must have 1 to 3 dimensions, not {dimensions}")
    given, basis = inputs.reals(cell, "cell"), np.zeros((3, 3))
    if given.shape != (dimensions, dimensions):
        raise ValueError(
            f"cell must have the shape ({dimensions}, {dimensions}), with a lattice vector in each "
            f"row, not {given.shape}"
        )
    basis[:dimensions, :dimensions] = given
    if periodic is True:
        return basis, 2**dimensions - 1
    flags = arrays.booleans_or_integers(periodic, "periodic")
    if flags.shape not in ((), (dimensions,)):
        raise ValueError(
            f"periodic must be one boolean or {dimensions}, not of shape {flags.shape}"
        )
    listed, repeats = flags.tolist() if flags.ndim else [flags.item()] * dimensions, 0
    for axis, flag in enumerate(listed):
        if flags.dtype.kind not in "biu" or flag not in (0, 1):
            raise TypeError(f"periodic must hold booleans, not {flag!r:.60}")
        repeats |= flag << axis
        if not flag:
            inputs.check_coordinates(basis, "cell")
            basis[axis] = 0.0
    return basis, repeats
