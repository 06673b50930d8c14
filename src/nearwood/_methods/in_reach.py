"""The searches for everything within a radius or a box."""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments as arguments
from .._base import inputs, labels
from .._base.types import Array
from .._index.snapshot import Snapshot
from .._kernels.few_queries import COUNT, LIST, SORTED_LIST
from .._search import boxes, pairs, small
from .._search.routes import route, within_in_pieces
from ..conditions import Where
from ..results import Matches, Pairs
from .holder import Holder


class InReach(Holder):
    def query_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        sort: bool = False,
        distances: bool = True,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Matches:
        """Find the points at most `r` from each of `x`.

        Parameters
        ----------
        x : array-like of shape (d,) or (..., d)
            One point or a batch.
        r : float, or one for each query
            The radius. A point at exactly this distance matches.
        sort : bool
            Order each query's matches by (distance, index), or without `distances`, by index.
        distances : bool
            Whether to report distances. Without them the search is quicker.
        allowed, beyond, where, workers
            As in `query`.

        Returns
        -------
        Matches
            Those of query `q` are `matches[q]`.

        Raises
        ------
        MemoryError
            If the result cannot fit in memory; `iter_radius` gives it in pieces.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> matches = KDTree([[0], [1], [5]]).query_radius([[1], [9]], 1, sort=True)
        >>> matches.counts
        array([2, 0])
        >>> matches[0]
        Neighbors(distances=array([0., 1.]), indices=array([1, 0]))
        """
        snapshot, workers = self._snapshot, workers if workers is None else inputs.workers(workers)
        array = arguments.batch(snapshot.plan, x)
        reach = arguments.reach(x, array, r)
        if beyond is None and where is None:
            mask = None if allowed is None else inputs.allowed(allowed, snapshot.next_index)
            kind = SORTED_LIST if sort else LIST
            if found := small.answer(snapshot, kind, 1, array, reach, mask, bool(distances)):
                return Matches(*found)
        shape, radii, workers = array.shape[:-1], np.atleast_1d(reach), self._threads(workers)
        only = arguments.filter_for(snapshot, x, shape, allowed, beyond, where)
        rows = array.reshape(-1, array.shape[-1])
        return route(snapshot).within(snapshot, rows, radii, sort, bool(distances), workers, only)

    def iter_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        max_matches: int = 2**22,
        sort: bool = False,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Iterator[tuple[slice, Matches]]:
        """Give the result of `query_radius` in pieces of bounded size.

        Parameters
        ----------
        x, r, sort, allowed, beyond, where, workers
            As in `query_radius`.
        max_matches : int
            The most matches in a piece, unless a single query has more.

        Returns
        -------
        iterator of (slice, Matches)
            A run of the queries, and their matches.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> tree = KDTree([[0], [1], [5]])
        >>> for rows, matches in tree.iter_radius([[0], [5]], 1, max_matches=2, sort=True):
        ...     print(rows.start, matches.indices)
        0 [0 1]
        1 [2]
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        rows, shape = arguments.queries(snapshot.plan, x)
        radii = arguments.radii(x, shape, r)
        only = arguments.filter_for(snapshot, x, shape, allowed, beyond, where)
        most = inputs.positive_integer(max_matches, "max_matches")
        return within_in_pieces(snapshot, rows, radii, sort, most, workers, only)

    def count_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Array:
        """Count the points at most `r` from each of `x`, without storing them.

        Parameters
        ----------
        x, r, allowed, beyond, where, workers
            As in `query_radius`.

        Returns
        -------
        int64 array of shape (...)
            One number for one point.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [1], [5]]).count_radius([[1], [9]], [1, 4])
        array([2, 1])
        """
        snapshot, workers = self._snapshot, workers if workers is None else inputs.workers(workers)
        array = arguments.batch(snapshot.plan, x)
        reach = arguments.reach(x, array, r)
        if beyond is None and where is None:
            mask = None if allowed is None else inputs.allowed(allowed, snapshot.next_index)
            if (counts := small.answer(snapshot, COUNT, 1, array, reach, mask, True)) is not None:
                return counts
        shape, radii, workers = array.shape[:-1], np.atleast_1d(reach), self._threads(workers)
        only = arguments.filter_for(snapshot, x, shape, allowed, beyond, where)
        rows = array.reshape(-1, array.shape[-1])
        return route(snapshot).count_within(snapshot, rows, radii, workers, only).reshape(shape)[()]

    def query_box(self, low: ArrayLike, high: ArrayLike, *, workers: int | None = None) -> Matches:
        """Find the points with `low <= p <= high`, for one box or a batch.

        Parameters
        ----------
        low, high : array-like of shape (d,) or (..., d)
            The corners, which may be infinite. On a longitude, a right ascension or a periodic
            axis, `low > high` wraps round, and an infinite bound stands for the axis's end: ±180,
            or 0 and 360, or 0 and the period. On such an axis a point counts if any of its images
            is in the box, without rounding. So a point on the seam is at both ends.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        Matches
            Those of each box, without distances.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> tree = KDTree([(10, 179), (10, 0), (10, -179)], metric="geographic")
        >>> np.sort(tree.query_box((0, 170), (20, -170)).indices)
        array([0, 2])
        """
        snapshot = self._snapshot
        if not type(low) is type(high) is np.ndarray:
            labels.check_paired(low, "low", high, "high")
        low = arguments.batch(snapshot.plan, low, "low")
        high = arguments.batch(snapshot.plan, high, "high")
        return boxes.search(snapshot, low, high, self._threads(workers))

    def pairs(
        self,
        r: float,
        other: Self | None = None,
        *,
        distances: bool = True,
        workers: int | None = None,
    ) -> Pairs:
        """Find the pairs of points that are at most `r` apart.

        Parameters
        ----------
        r : float
            The greatest distance.
        other : KDTree, optional
            A tree with the same metric, from which each pair's `j` comes.
        distances : bool
            Whether to report distances. Without them the search is quicker.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        Pairs
            In no particular order. Without `other`, each pair comes once, with `i < j`.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [1], [5]]).pairs(2)
        Pairs(i=array([0]), j=array([1]), distances=array([1.]))
        """
        (ours, theirs), radii = self._sides(other), inputs.radii(r, "r", ())
        return route(ours, theirs).pairs(
            ours, theirs, radii, bool(distances), self._threads(workers)
        )

    def count_pairs(
        self,
        radii: ArrayLike,
        other: Self | None = None,
        *,
        weights: Any = None,
        cumulative: bool = True,
        workers: int | None = None,
    ) -> Array:
        """Count the `pairs` within each radius, without storing them.

        Parameters
        ----------
        radii : float or array-like
            In any order.
        other, workers
            As in `pairs`.
        weights : array-like, or a pair of them if there is an `other` tree, optional
            A number for each of `tree.indices`. A pair of points counts as the product of theirs.
        cumulative : bool
            If false, a pair counts only for the least radius that it is within.

        Returns
        -------
        array shaped like `radii`
            Integers, or floats if there are `weights`.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [1], [5]]).count_pairs([1, 4, 5])
        array([1, 2, 3])
        """
        ours, theirs = self._sides(other)
        given = inputs.limits(radii, "radii")
        weights = arguments.pair_weights(weights, ours, theirs)
        flat = inputs.radii(given, "radii", given.shape)
        order = np.argsort(flat, kind="stable")
        if not len(flat):
            return np.empty(given.shape, np.int64 if weights is None else np.float64)
        count = route(ours, theirs).count_pairs
        bins = count(ours, theirs, flat[order], weights, self._threads(workers))
        bins[order] = bins.cumsum() if cumulative else bins.copy()
        return bins.reshape(given.shape)[()]

    def _sides(self, other: Self | None) -> tuple[Snapshot, Snapshot | None]:
        ours = self._snapshot
        if other is None:
            return ours, None
        if not isinstance(other, Holder):
            raise TypeError(f"other must be a nearwood.KDTree, not {type(other).__name__}")
        theirs = other._snapshot
        pairs.check_comparable(ours, theirs)
        return ours, theirs
