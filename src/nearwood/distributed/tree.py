"""`DistributedKDTree`: each method checks its arguments and writes a task graph."""

import math
from typing import Any

import dask
import dask.array as da
import numpy as np

from .. import metrics
from .._base import inputs, labels, memory, payloads, pickles
from .._learn import voting
from .._learn.ballots import NO_FILL
from ..conditions import Where
from ..results import Neighbors
from ..shape import LocalShape
from . import blocks, clusters, jobs, pieces, reading, search, shapes, state
from .conditions import Conditions
from .graph import call
from .jobs import PlannedSearch, SearchRequest
from .pinning import paired
from .values import StoredValues, store, vote

_SAMPLES_PER_PIECE = 1024
_LEAST_WEIGHT = 8  # so that even with tiny pieces, few of the points come to the client


@pickles.exported_by("nearwood.distributed")
class DistributedKDTree:
    """An exact k-d tree whose pieces live on Dask's workers.

    It is built at once, on the active Dask client or else on the local scheduler. Searches return
    lazy Dask collections, whose contents equal `nearwood.KDTree`'s answers, ties included.

    Parameters
    ----------
    points : Dask array or data frame, or array-like, of shape (n, d)
        Chunk sizes may be unknown. Indices are row numbers of the whole. Input that differs from
        one computation to the next is refused; the result of a shuffle is computed once and kept.
    values : Dask array or series, or sequence, of length n, optional
        A label for each point.
    metric : str, Minkowski or Mahalanobis, optional
        Any built-in metric of `KDTree`. By default Euclidean, unless columns are named as angles.
    period : float or array-like of shape (d,), optional
        The lengths of a periodic box.
    partition_size : int, optional
        The number of points aimed at for each piece: by default 2,097,152 in three dimensions.

    Attributes
    ----------
    dimensions : int
    metric : callable
    partition_sizes : array
        The number of points in each piece.

    Examples
    --------
    >>> import dask.array as da
    >>> points = da.arange(1000, chunks=250).reshape(-1, 1)
    >>> tree = DistributedKDTree(points, partition_size=500)
    >>> tree.query([41.75]).indices.compute()
    array([42])
    """

    def __init__(
        self,
        points: Any,
        values: Any = None,
        *,
        metric: str | metrics.Metric | None = None,
        period: Any = None,
        partition_size: int | None = None,
    ) -> None:
        self._columns, self._is_metric_assumed = labels.names_of(points, "points"), metric is None
        points, values = paired(points, "points", ("values", values))
        points = points if dask.is_dask_collection(points) else inputs.points(points)
        shape = blocks.shape(points)
        if len(shape) != 2 or not shape[1] >= 1:
            raise ValueError(f"points must have the shape (n, d), with d known, not {shape}")
        self.dimensions: int = shape[1]
        self.metric = metrics.resolve(metric, period, self.dimensions, self._columns)
        if self.metric.compiled is None:
            raise TypeError("metric must be a built-in one: a function cannot rule out a piece")
        if partition_size is None:
            partition_size = max(1, blocks.BLOCK_BYTES // (8 * self.dimensions))
        size = inputs.positive_integer(partition_size, "partition_size")
        inputs.check_count(size)

        weight = max(size / _SAMPLES_PER_PIECE, _LEAST_WEIGHT)
        convert = call(reading.coordinates, self.metric, "points")
        surveyed = reading.survey(points, "points", convert, weight)
        self._values = None if values is None else store(values, surveyed)
        self._forest = pieces.build(surveyed, self.metric, size)
        self.partition_sizes = self._forest.sizes

    def __getstate__(self) -> pickles.State:
        ours = {
            "forest": state.of_forest(self._forest),
            "values": self._values and state.of_values(self._values),
            "columns": self._columns,
            "is_metric_assumed": self._is_metric_assumed,
        }
        return pickles.versioned(super().__getstate__(), ours, tuple(f"_{name}" for name in ours))

    def __setstate__(self, given: pickles.State) -> None:
        others, ours = pickles.opened(given)
        pickles.assign(self, {"_is_metric_assumed": False, **others})
        if ours is not None:
            self._forest = state.forest_from(ours["forest"], self.metric)
            self._values = ours["values"] and state.values_from(ours["values"])
            self._columns, self._is_metric_assumed = ours["columns"], ours["is_metric_assumed"]
        elif (values := others["_values"]) is not None:  # release 0.1.0 kept a bare Dask array
            self._values = StoredValues(values, values.chunks[0], values.dtype)

    def __len__(self) -> int:
        return sum(self._forest.lengths)

    def __repr__(self) -> str:
        kind = f"{self.dimensions}-D, {self.metric.name}, {len(self.partition_sizes):,} pieces"
        return f"<DistributedKDTree: {len(self):,} points, {kind}>"

    def query(
        self,
        x: Any,
        k: int = 1,
        *,
        max_distance: Any = math.inf,
        allowed: Any = None,
        beyond: Any = None,
        where: Where | None = None,
    ) -> Neighbors:
        """Find the `k` nearest points to each of `x`.

        Parameters
        ----------
        x : Dask array or data frame, or array-like, of shape (d,) or (..., d)
        k : int
        max_distance : float, or one for each query
            Only points at most this far away count.
        allowed, beyond, where
            As for `KDTree.query`. Masks, distances and keys may be Dask arrays or series, in any
            chunks. Those of the points go by row.

        Returns
        -------
        Neighbors
            Two Dask arrays, shaped `(..., k)`. Compute both at once, or the search runs twice.

        Examples
        --------
        >>> tree = DistributedKDTree([[0], [1], [5]])
        >>> dask.compute(*tree.query([4], k=2))
        (array([1., 3.]), array([2, 1]))
        """
        k = _checked_k(k)
        only = Conditions.of(allowed, beyond, where)
        job = plan_search(self, x, SearchRequest(max_distance, "max_distance", k, only))
        return job.neighbors(job.search.nearest(k), k)

    def query_self(
        self,
        k: int = 1,
        *,
        max_distance: Any = math.inf,
        allowed: Any = None,
        beyond: Any = None,
        where: Where | None = None,
    ) -> Neighbors:
        """Find each point's `k` nearest other points.

        Parameters
        ----------
        k : int
        max_distance : float, or one for each query
            Only points at most this far away count.
        allowed, beyond, where
            As in `query`. A condition takes the points' keys alone.

        Returns
        -------
        Neighbors
            Two Dask arrays, shaped `(n, k)`, in order of row.

        Examples
        --------
        >>> tree = DistributedKDTree([[0], [1], [5]])
        >>> tree.query_self().indices.compute().ravel()
        array([1, 0, 1])
        """
        k = _checked_k(k)
        only = Conditions.of(allowed, beyond, where)
        request = SearchRequest(max_distance, "max_distance", k + 1, only)
        job = jobs.for_stored_points(self._forest, request)
        found = job.with_starts("others", search.without_self, job.search.nearest(k + 1))
        return job.neighbors(found, k)

    def count_visits(
        self,
        x: Any,
        k: int = 1,
        *,
        allowed: Any = None,
        beyond: Any = None,
        where: Where | None = None,
    ) -> da.Array:
        """Count the pieces that `query` asks for each of `x`.

        Parameters
        ----------
        x : Dask array or data frame, or array-like, of shape (d,) or (..., d)
        k : int
        allowed, beyond, where
            As in `query`.

        Returns
        -------
        Dask array of shape (...)
            Near 1 when the partition serves well.

        Examples
        --------
        >>> tree = DistributedKDTree([[0], [1], [5]])
        >>> tree.count_visits([[4]]).compute()
        array([1])
        """
        k = _checked_k(k)
        only = Conditions.of(allowed, beyond, where)
        job = plan_search(self, x, SearchRequest(math.inf, "max_distance", k, only))
        return job.array(job.search.visits(k), np.int64)

    def count_radius(
        self, x: Any, r: Any, *, allowed: Any = None, beyond: Any = None, where: Where | None = None
    ) -> da.Array:
        """Count the points at most `r` from each of `x`.

        Parameters
        ----------
        x : Dask array or data frame, or array-like, of shape (d,) or (..., d)
        r : float, or one for each query
        allowed, beyond, where
            As in `query`.

        Returns
        -------
        Dask array of shape (...)

        Examples
        --------
        >>> tree = DistributedKDTree([[0], [1], [5]])
        >>> tree.count_radius([[0], [5]], 1).compute()
        array([2, 1])
        """
        job = plan_search(self, x, SearchRequest(r, "r", 0, Conditions.of(allowed, beyond, where)))
        return job.array(job.search.counts(), np.int64)

    def query_radius(
        self, x: Any, r: Any, *, allowed: Any = None, beyond: Any = None, where: Where | None = None
    ) -> Any:
        """Find the points at most `r` from each of `x`.

        Parameters
        ----------
        x : Dask array or data frame, or array-like, of shape (d,) or (..., d)
        r : float, or one for each query
        allowed, beyond, where
            As in `query`.

        Returns
        -------
        Dask data frame
            The columns `query`, `index` and `distance`, sorted by (query, distance, index).

        Examples
        --------
        >>> tree = DistributedKDTree([[0], [1], [5]])
        >>> tree.query_radius([[4]], 3).compute()
           query  index  distance
        0      0      2       1.0
        1      0      1       3.0
        """
        only = Conditions.of(allowed, beyond, where)
        job = plan_search(self, x, SearchRequest(r, "r", 0, only, lists_matches=True))
        tables = job.with_starts("table", search.table, job.search.matches())
        no_rows = np.empty(0, np.int64)
        return job.search.graph.frame(tables, search.table(0, (no_rows, no_rows, np.empty(0))))

    def clusters(self, r: float, min_points: int = 1) -> da.Array:
        """Label the points by DBSCAN, or by default by their connected components.

        Parameters
        ----------
        r, min_points
            As for `KDTree.clusters`, whose labels these equal.

        Returns
        -------
        Dask array of shape (n,)
            In order of row.

        Examples
        --------
        >>> DistributedKDTree([[0], [5], [1]]).clusters(1).compute()
        array([0, 1, 0])
        """
        r = inputs.radii(r, "r", ()).item()
        min_points = min(inputs.positive_integer(min_points, "min_points"), len(self) + 1)
        graph, found = clusters.labels(self._forest, r, min_points)
        return graph.array(found, (self._forest.lengths,), np.dtype(np.int64))

    def local_shape(
        self, k: int | None = None, r: float | None = None, *, x: Any = None, toward: Any = None
    ) -> LocalShape:
        """Find the normal and the principal variances of the points around each stored point.

        The neighbourhoods are those of `KDTree.local_shape`, and the rest differs by rounding.

        Parameters
        ----------
        k, r, toward
            As for `KDTree.local_shape`.
        x : Dask array or data frame, or array-like, of shape (d,) or (..., d), optional
            Look around these places, and not around the stored points.

        Returns
        -------
        LocalShape
            Three Dask arrays, in order of row. Compute all that you need of them at once.

        Examples
        --------
        >>> tree = DistributedKDTree([(0, 0), (3, 4), (6, 8), (50, 50)])
        >>> tree.local_shape(r=10).normals[0].compute()
        array([-0.8,  0.6])
        """
        d, no_queries = self.dimensions, np.empty((0, self.dimensions))
        self._forest.sample_tree.local_shape(k, r, x=no_queries, toward=toward)  # for its checks
        if toward is not None:
            toward = inputs.batch(toward, "toward", d, self._columns).astype(np.float64)
        k = _checked_k(k) if k is not None and k < len(self) else 0
        request = SearchRequest(math.inf if r is None else r, "r", k, lists_moments=not k)
        if x is None:
            job = jobs.for_stored_points(self._forest, request)
        else:
            job = plan_search(self, x, request)
        found = shapes.of_nearest(job.search, k, toward) if k else shapes.within(job.search, toward)
        counts, *tables = (job.search.graph.item(at, found) for at in range(3))
        return LocalShape(
            job.array(counts, np.int64), *(job.array(table, np.float64, d) for table in tables)
        )

    def classify(
        self,
        x: Any,
        k: int = 5,
        *,
        weights: str = "uniform",
        power: float = 1,
        max_distance: Any = math.inf,
        allowed: Any = None,
        beyond: Any = None,
        where: Where | None = None,
        fill: Any = NO_FILL,
    ) -> da.Array:
        """Let the values of the `k` nearest points vote.

        Parameters
        ----------
        x : Dask array or data frame, or array-like, of shape (d,) or (..., d)
        k, weights, power, max_distance, fill
            As for `KDTree.classify`.
        allowed, beyond, where
            As in `query`.

        Returns
        -------
        Dask array of shape (...)

        Examples
        --------
        >>> tree = DistributedKDTree([[0], [1], [5]], ["oak", "oak", "ash"])
        >>> tree.classify([[4]], k=1).compute()
        array(['ash'], dtype='<U3')
        """
        inputs.choice(weights, "weights", voting.WEIGHTS)
        if self._values is None:
            raise ValueError(
                "values: this tree has none to predict from; use DistributedKDTree(points, values)"
            )
        k = min(inputs.positive_integer(k, "k"), max(len(self), 1))
        power, only = inputs.not_negative(power, "power"), Conditions.of(allowed, beyond, where)
        job = plan_search(self, x, SearchRequest(max_distance, "max_distance", k, only))
        found = job.search.nearest(k)
        graph = job.search.graph
        stored = graph.include(self._values.blocks)
        replies = job.look_up(stored, self._values.lengths, graph.item(1, found), k)
        fills, like = [] if fill is NO_FILL else [fill], np.empty(0, self._values.dtype)
        if fills:
            like = np.empty(0, payloads.common_dtype([like, payloads.as_values(fills, 1)]))
        votes = job.with_starts("vote", call(vote, weights, power, fills, like), found, replies)
        return job.array(votes, like.dtype)


def plan_search(tree: DistributedKDTree, x: Any, request: SearchRequest) -> PlannedSearch:
    """Check the queries and start a search, to which the caller adds steps. For nearwood's use."""
    if (names := labels.names_of(x, "x", tree._columns)) is not None:
        tree.metric.check_axes(tree.dimensions, names)
        if tree._is_metric_assumed:
            metrics.refuse_angles(names)
    x, request = jobs.lined_up(x, request)
    if not dask.is_dask_collection(x):
        x = inputs.batch(x, "x", tree.dimensions, None)
    *shape, dimensions = blocks.shape(x) or (0,)
    if dimensions != tree.dimensions:
        raise ValueError(
            f"x has the shape {blocks.shape(x)}, but the tree's points have {tree.dimensions} "
            f"dimensions: it must be ({tree.dimensions},) or (..., {tree.dimensions})"
        )
    rows = x if len(shape) == 1 else x.reshape(-1, dimensions)
    known = None if np.isnan(shape).any() else tuple(shape)
    return jobs.for_queries(tree._forest, rows, known, request)


def _checked_k(k: int) -> int:
    k = inputs.positive_integer(k, "k")
    memory.require(16 * k, f"k={k:,} neighbours of one query", "lower k")
    return k
