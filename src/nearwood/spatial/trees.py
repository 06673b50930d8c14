"""`cKDTree` and `KDTree`: each method translates its arguments, asks the engine, and converts.

Private names here begin with two underscores, so that a subclass is free to use any of its own.
"""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

import copy
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _internal
from .._base import inputs, pickles
from .._base.types import Array
from ..metrics import Minkowski
from ..tree import KDTree as NativeTree
from . import arguments, containers, nodes, ranks

_MOST_NORMS = 16
_NOT_PICKLED = (
    "tree",
    "indices",
    *(f"_cKDTree__{name}" for name in ("engine", "norms", "shown", "root")),
)


@pickles.exported_by("nearwood.spatial")
class cKDTree:
    """A k-d tree with the interface of `scipy.spatial.cKDTree`.

    Parameters
    ----------
    data : array-like of shape (n, m)
        Searches use a copy, so a later change to the array changes no answer.
    leafsize : int
        The most points in a leaf of `tree`. Searches use the engine's own size.
    compact_nodes, balanced_tree : bool
        Have no effect.
    copy_data : bool
        Make the attribute `data` a copy, even if the caller's array could serve.
    boxsize : float or array-like of shape (m,), optional
        The lengths of a periodic box that starts at 0; 0 for an axis that does not wrap round.

    Attributes
    ----------
    data : array of shape (n, m)
    n, m, leafsize : int
    boxsize : array of shape (m,), or None

    Examples
    --------
    >>> cKDTree([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]).query((8.5, 1))
    (0.5, 4)
    """

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        rows = arguments.coordinates(data, "data")
        if rows.ndim != 2 or not rows.shape[1]:
            raise ValueError(f"data must be of shape (n, m), not {rows.shape}")
        self.data = np.array(rows, np.float64, order="C", copy=True if copy_data else None)
        self.n, self.m = rows.shape
        self.leafsize = arguments.leaf_size(leafsize)
        self.boxsize = None if boxsize is None else arguments.box(boxsize, self.data)
        period = None if self.boxsize is None else arguments.period(self.boxsize)
        try:
            self.__engine = NativeTree(self.data, metric="euclidean", period=period, workers=1)
        except inputs.BadRowError as error:
            raise arguments.not_finite(error) from None
        self.__norms: dict[float, NativeTree] = {}

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int = 1,
    ) -> tuple[Any, Any]:
        """The distances and indices of the nearest points to each of `x`.

        Parameters
        ----------
        x : array-like of shape (..., m)
        k : int or list of int
            How many neighbours, or which ones, counting from 1.
        eps : float
            Above 0, a neighbour may be up to `1 + eps` times as far as the true one.
        p : float
            The norm, from 1 to infinity.
        distance_upper_bound : float
            Only points that are strictly nearer count.
        workers : int
            Threads; -1 is every core.

        Returns
        -------
        distances, indices
            Shaped `(..., k)`, or `(...)` for `k=1`; `inf` and `n` where there is no neighbour.

        Examples
        --------
        >>> cKDTree([[0], [1], [5]]).query([0], k=[1, 3])
        (array([0., 5.]), array([0, 2]))
        """
        engine, x = self.__measuring(p, eps), arguments.queries(x, self.m)
        columns = None
        if type(k) is not int and not (np.isscalar(k) or getattr(k, "ndim", None) == 0):
            columns = arguments.ranks(k, self.n)
        count = arguments.whole_number(k, "k") if columns is None else int(columns.max()) + 1
        reach = arguments.below(distance_upper_bound)
        threads, eps = arguments.workers(workers), arguments.scalar(eps, "eps") or 0
        try:
            if columns is None:
                distances, indices = engine.query(
                    x, count, max_distance=reach, eps=eps, workers=threads
                )
            else:
                search = functools.partial(
                    engine.query, max_distance=reach, eps=eps, workers=threads
                )
                distances, indices = ranks.pick(search, x, columns)
        except inputs.BadRowError as error:
            raise arguments.not_finite(error) from None
        if distance_upper_bound == 0:
            distances[:], indices[:] = math.inf, self.n
        elif reach < math.inf or count > self.n:
            np.minimum(indices, self.n, out=indices)
        if count > 1 or columns is not None:
            return distances, indices
        if x.ndim > 1:
            return distances[..., 0], indices[..., 0]
        # SciPy's two classes differ in the type of a lone index.
        return distances.item(), indices[0] if isinstance(self, KDTree) else indices.item()

    def query_ball_point(
        self,
        x: ArrayLike,
        r: Any,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """The indices of the points at most `r` from `x`: a list, or an object array of lists.

        Parameters
        ----------
        x : array-like of shape (..., m)
        r : float, or one for each query
        p, workers
            As in `query`.
        eps : float
            Has no effect: the answer is exact.
        return_sorted : bool, optional
            Whether each list ascends. By default those of a batch do.
        return_length : bool
            Give the lengths of the lists instead.

        Returns
        -------
        list of int, or an object array of shape (...) that holds such lists

        Examples
        --------
        >>> cKDTree([[0], [1], [5]]).query_ball_point([[1], [4]], 1).tolist()
        [[0, 1], [2]]
        """
        engine, x = self.__measuring(p, eps), arguments.queries(x, self.m)
        sort = x.ndim > 1 if return_sorted is None else return_sorted
        threads = arguments.workers(workers)
        try:
            r = arguments.radius_of_one(r) if x.ndim == 1 else r
            if return_length:
                return engine.count_radius(x, r, workers=threads)
            if x.ndim == 1:  # SciPy answers in a few microseconds, so take the short cut
                indices = _internal.ball(engine, x, r)
                if sort:
                    indices.sort()
                return indices.tolist()
            matches = engine.query_radius(x, r, sort=sort, distances=False, workers=threads)
        except inputs.BadRowError as error:
            raise arguments.not_finite(error) from None
        return containers.array_of_lists(matches, x.shape[:-1])

    def query_ball_tree(
        self, other: cKDTree, r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """For each point, the points of `other` that are at most `r` away.

        Parameters
        ----------
        other : cKDTree or KDTree
            A tree from `nearwood.spatial`.
        r : float
        p, eps
            As in `query_ball_point`.

        Returns
        -------
        list of lists of int
            For each of this tree's points, ascending indices into `other`.

        Examples
        --------
        >>> cKDTree([[0], [5]]).query_ball_tree(cKDTree([[1], [-1]]), 1)
        [[0, 1], []]
        """
        theirs, r = self.__comparable(other).__measuring(p, eps), arguments.distance(r, "r")
        return containers.lists(theirs.query_radius(self.__points(), r, sort=True, distances=False))

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """The pairs of points that are at most `r` apart.

        Parameters
        ----------
        r : float
        p, eps
            As in `query_ball_point`.
        output_type : {"set", "ndarray"}

        Returns
        -------
        set of tuples, or an array of shape (pairs, 2)
            Each pair once, as `(i, j)` with `i < j`.

        Examples
        --------
        >>> cKDTree([[0], [1], [5]]).query_pairs(2)
        {(0, 1)}
        """
        is_set = inputs.choice(output_type, "output_type", ("set", "ndarray")) == "set"
        pairs = self.__measuring(p, eps).pairs(arguments.distance(r, "r"), distances=False)
        return containers.pair_set(pairs, self.n) if is_set else containers.pair_array(pairs)

    def count_neighbors(
        self,
        other: cKDTree,
        r: ArrayLike,
        p: float = 2.0,
        weights: Any = None,
        cumulative: bool = True,
    ) -> Any:
        """How many pairs of a point of this tree and one of `other` are at most `r` apart.

        Parameters
        ----------
        other : cKDTree or KDTree
            A tree from `nearwood.spatial`, which may be this one.
        r : float or one-dimensional array-like
        p : float
            As in `query`.
        weights : tuple of two arrays, optional
            A weight for each point of either tree, or `None` for ones. A pair counts as the
            product. One array will do if `other` is this tree.
        cumulative : bool
            If false, count only the pairs beyond the radius before; `r` must then ascend.

        Returns
        -------
        number, or an array shaped like `r`
            Integers, or floats if there are `weights`.

        Examples
        --------
        >>> cKDTree([[0], [5]]).count_neighbors(cKDTree([[1], [2]]), [1, 3])
        array([1, 3])
        """
        ours, theirs = self.__measuring(p), self.__comparable(other).__measuring(p)
        given = inputs.limits(r, "r")
        if given.ndim > 1:
            raise ValueError(f"r must be one number or one-dimensional, not of shape {given.shape}")
        radii = inputs.radii(given, "r", given.shape)
        if not cumulative and (radii[1:] < radii[:-1]).any():
            raise ValueError("r must be non-decreasing when cumulative is false")
        sides = arguments.weights(weights, (self.n, other.n), other is self)
        if other is self and (sides is None or np.array_equal(*sides)):
            # Each pair counts both ways round, and each point with itself: half the search.
            own = None if sides is None else sides[0]
            totals = 2 * ours.count_pairs(radii, weights=own, cumulative=cumulative)
            totals[: None if cumulative else 1] += self.n if own is None else own @ own
        else:
            totals = ours.count_pairs(radii, theirs, weights=sides, cumulative=cumulative)
        return totals if given.ndim else totals.item() if sides is None else totals[0]

    def sparse_distance_matrix(
        self, other: cKDTree, max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """The distances of at most `max_distance` from this tree's points to those of `other`.

        Parameters
        ----------
        other : cKDTree or KDTree
            A tree from `nearwood.spatial`.
        max_distance : float
        p : float
            As in `query`.
        output_type : {"dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray"}
            "ndarray" gives records with the fields `i`, `j` and `v`.

        Returns
        -------
        sparse matrix of shape (n, other.n), dict or array
            Distances of 0 are stored.

        Examples
        --------
        >>> cKDTree([[0], [5]]).sparse_distance_matrix(cKDTree([[1]]), 2, output_type="dict")
        {(0, 0): 1.0}
        """
        inputs.choice(output_type, "output_type", containers.MATRIX_TYPES)
        ours, theirs = self.__measuring(p), self.__comparable(other).__measuring(p)
        pairs = ours.pairs(arguments.distance(max_distance, "max_distance"), theirs)
        return containers.matrix(pairs, (self.n, other.n), output_type)

    @functools.cached_property
    def mins(self) -> Array:
        """The lowest coordinate on each axis."""
        return self.__points().min(axis=0) if self.n else np.zeros(self.m)

    @functools.cached_property
    def maxes(self) -> Array:
        """The highest coordinate on each axis."""
        return self.__points().max(axis=0) if self.n else np.zeros(self.m)

    @property
    def tree(self) -> Any:
        """The root node."""
        return self.__root

    @functools.cached_property
    def indices(self) -> Array:
        """The points in the order of the leaves of `tree`."""
        return self.__root.indices

    @property
    def size(self) -> int:
        """The number of nodes in `tree`."""
        return max(2 * self.__shown.leaves - 1, 1)

    def __getstate__(self) -> pickles.State:
        return pickles.versioned(super().__getstate__(), {"tree": self.__engine}, _NOT_PICKLED)

    def __setstate__(self, state: pickles.State) -> None:
        others, ours = pickles.opened(state)
        self.__engine = _internal.engine_of_drop_in(others) if ours is None else ours["tree"]
        self.__norms = {}
        pickles.assign(self, others)

    @functools.cached_property
    def __shown(self) -> NativeTree:
        """The tree that nodes show. It has the caller's leaf size, which would slow searches."""
        return NativeTree(self.__points(), leaf_size=self.leafsize, workers=1)

    @functools.cached_property
    def __root(self) -> nodes.cKDTreeNode:
        return nodes.cKDTreeNode(self.__shown, self.__shown.root)

    def __points(self) -> Array:
        """The points as they were at the build, which `data` may no longer be."""
        return self.__engine.points[:]

    def __measuring(self, p: float, eps: float = 0.0) -> NativeTree:
        """The engine for a norm. All share one set of arrays. `eps` is only checked."""
        if type(eps) is not float or eps:
            inputs.not_negative(arguments.scalar(eps, "eps"), "eps")
        if type(p) is not float:
            p = arguments.scalar(p, "p")
        if p == 2:
            return self.__engine
        engine = self.__norms.get(p)
        if engine is None:
            engine = copy.copy(self.__engine)
            engine.metric = Minkowski(p)
            if len(self.__norms) < _MOST_NORMS:
                self.__norms[p] = engine
        return engine

    def __comparable(self, other: cKDTree) -> cKDTree:
        if not isinstance(other, cKDTree):
            kind = f"{type(other).__module__}.{type(other).__name__}"
            raise TypeError(f"other must be a tree from nearwood.spatial, not a {kind}")
        if other.m != self.m:
            raise ValueError(f"other has {other.m} dimensions, and this tree has {self.m}")
        if other.__engine.period != self.__engine.period:
            raise ValueError(f"other has the boxsize {other.boxsize}, and this tree {self.boxsize}")
        return other


@pickles.exported_by("nearwood.spatial")
class KDTree(cKDTree):
    """A k-d tree with the interface of `scipy.spatial.KDTree`.

    It differs from `cKDTree` in the default `leafsize` and in the classes of its nodes.

    Parameters
    ----------
    data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize
        As for `cKDTree`.

    Examples
    --------
    >>> KDTree([(2, 3), (5, 4), (9, 6)]).query([(5, 3), (9, 8)])
    (array([1., 2.]), array([1, 2]))
    """

    node, leafnode, innernode = nodes.node, nodes.leafnode, nodes.innernode

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)

    @functools.cached_property
    def tree(self) -> Any:
        """The root node: a `KDTree.innernode` or a `KDTree.leafnode`."""
        return nodes.wrapped(super().tree)
