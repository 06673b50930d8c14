"""Clusters and samples of the stored points."""

from __future__ import annotations

import numpy as np

from .._base import inputs
from .._base.types import Array
from .._search import grouping
from .holder import Holder


class Grouping(Holder):
    def clusters(self, r: float, min_points: int = 1, *, workers: int | None = None) -> Array:
        """Label the points by DBSCAN, or by default by their connected components.

        A point is a *core* if at least `min_points` points, itself included, are within `r`. Cores
        within `r` of each other are in one cluster. Any other point takes the label of its nearest
        core within `r`, or else -1. No list of neighbours is stored, so any `r` will do.

        Parameters
        ----------
        r : float
            The greatest distance between neighbours.
        min_points : int
            With 1, every point is a core, and two points share a cluster if a chain of steps of
            at most `r` joins them.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        int64 array of shape (n,)
            A label for each of `tree.indices`. Clusters are numbered from 0, in order of their
            lowest core index.

        Examples
        --------
        >>> import nearwood
        >>> tree = nearwood.KDTree([[0], [1], [2], [10], [20], [21]])
        >>> tree.clusters(1)
        array([0, 0, 0, 1, 2, 2])
        >>> tree.clusters(1, min_points=3)
        array([ 0,  0,  0, -1, -1, -1])
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        checked = inputs.radii(r, "r", ()), inputs.positive_integer(min_points, "min_points")
        if not snapshot.size:
            return np.empty(0, np.int64)
        return grouping.clusters(snapshot, *checked, workers)

    def thin(self, spacing: float, *, workers: int | None = None) -> Array:
        """Choose a subset in which no two points are within `spacing` of each other.

        Going by index, a point is kept unless a kept one is at most `spacing` away. So every point
        that is left out has a kept one that close, and `thin(0)` drops exact copies.

        Parameters
        ----------
        spacing : float
            Kept points are farther apart than this.
        workers : int, optional
            Threads, if not the tree's own setting. In under seven dimensions they only tidy a
            changed tree.

        Returns
        -------
        int64 array
            The indices of the kept points, ascending.

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [1], [2], [3], [4.5]]).thin(1)
        array([0, 2, 4])
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        checked = inputs.radii(spacing, "spacing", ())
        if not snapshot.size:
            return np.empty(0, np.int64)
        return grouping.spaced(snapshot, checked, workers)

    def farthest(self, n: int, *, start: int | None = None, workers: int | None = None) -> Array:
        """Choose `n` points, each of them the farthest from all that were chosen before it.

        Ties go to the lowest index, and no index comes twice.

        Parameters
        ----------
        n : int
            How many to choose, from 1 to the number of stored points.
        start : int, optional
            The index of the first; by default the lowest.
        workers : int, optional
            Threads to tidy a changed tree with. The choice itself is made on one.

        Returns
        -------
        int64 array of shape (n,)
            Indices in the order in which they were chosen, so that the first `m` are `farthest(m)`.

        Examples
        --------
        >>> import nearwood
        >>> tree = nearwood.KDTree([[0], [1], [4], [9], [10]])
        >>> tree.farthest(3), tree.farthest(3, start=2)
        (array([0, 4, 2]), array([2, 4, 0]))
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        n = inputs.positive_integer(n, "n")
        if n > snapshot.size:
            raise ValueError(
                f"n must be at most the number of points, {snapshot.size:,}, not {n:,}"
            )
        if start is None:
            first = snapshot.whole(workers).indices_of(np.array(0))
        else:
            first = inputs.indices(start, "start")
            if first.ndim:
                raise TypeError(f"start must be one index, not an array of shape {first.shape}")
            snapshot.points(first)  # refuses an index that is not stored
        return grouping.farthest(snapshot, n, int(first), workers)
