"""`DistributedKDTree`: each method checks its arguments and writes a task graph."""

import math
from typing import Any

import dask
import dask.array as da
import numpy as np

from .. import metrics
from .._base import inputs, memory, payloads
from .._base.types import Array
from .._learn import voting
from .._learn.learning import NO_FILL
from ..results import Neighbors
from . import blocks, jobs, pieces, search
from .graph import call
from .jobs import Job, Request
from .values import vote

_SAMPLES_PER_PIECE = 1024
_LEAST_WEIGHT = 8  # so that even with tiny pieces, few of the points come to the client


class DistributedKDTree:
    """An exact k-d tree whose pieces live on Dask's workers.

    It is built at once, on the active Dask client or else on the local scheduler. Searches return
    lazy Dask collections, whose contents equal `nearwood.KDTree`'s answers, ties included.

    Parameters
    ----------
    points : Dask array or data frame, or array-like, of shape (n, d)
        Chunk sizes may be unknown. Indices are row numbers of the whole.
    values : Dask array or series, or sequence, of length n, optional
        A label for each point.
    metric : str or Minkowski
        Any built-in metric of `KDTree`.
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
    """

    def __init__(
        self,
        points: Any,
        values: Any = None,
        *,
        metric: str | metrics.Metric = "euclidean",
        period: Any = None,
        partition_size: int | None = None,
    ) -> None:
        self._columns = inputs.columns_of(points)
        points = points if dask.is_dask_collection(points) else inputs.points(points)
        shape = _shape(points)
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
        lengths, sample = blocks.survey(points, self.metric, "points", weight)
        self._values = None if values is None else _kept(values, lengths)
        self._forest = pieces.build(points, lengths, sample, self.metric, size)
        self.partition_sizes = self._forest.sizes

    def __len__(self) -> int:
        return sum(self._forest.lengths)

    def __repr__(self) -> str:
        kind = f"{self.dimensions}-D, {self.metric.name}, {len(self.partition_sizes):,} pieces"
        return f"<DistributedKDTree: {len(self):,} points, {kind}>"

    def query(self, x: Any, k: int = 1, *, max_distance: Any = math.inf) -> Neighbors:
        """The `k` nearest points to each of `x`, as two lazy arrays shaped `(..., k)`.

        Compute both at once, with `dask.compute(*result)`, or the search runs twice.
        `max_distance` is one number or one for each query.
        """
        k = _checked_k(k)
        job = self.plan(x, Request(max_distance, "max_distance", k))
        return job.neighbors(job.search.nearest(k), k)

    def query_self(self, k: int = 1, *, max_distance: Any = math.inf) -> Neighbors:
        """For each point, in order of row, its `k` nearest other points."""
        k = _checked_k(k)
        job = jobs.for_stored_points(self._forest, Request(max_distance, "max_distance", k + 1))
        found = job.with_starts("others", search.without_own, job.search.nearest(k + 1))
        return job.neighbors(found, k)

    def count_visits(self, x: Any, k: int = 1) -> da.Array:
        """How many pieces `query` asks for each of `x`: near 1 when the partition serves well."""
        k = _checked_k(k)
        job = self.plan(x, Request(math.inf, "max_distance", k))
        return job.array(job.search.visits(k), np.int64)

    def count_radius(self, x: Any, r: Any) -> da.Array:
        """How many points are at most `r` from each of `x`, as a lazy array shaped `(...)`."""
        job = self.plan(x, Request(r, "r"))
        return job.array(job.search.counts(), np.int64)

    def query_radius(self, x: Any, r: Any) -> Any:
        """The points at most `r` from each of `x`, as a lazy Dask data frame.

        Its columns are `query`, `index` and `distance`, and it is sorted by (query, distance,
        index). `r` is one number or one for each query.
        """
        job = self.plan(x, Request(r, "r", lists_matches=True))
        tables = job.with_starts("table", _table, job.search.matches())
        no_rows = np.empty(0, np.int64)
        return job.search.graph.frame(tables, _table(0, (no_rows, no_rows, np.empty(0))))

    def classify(
        self,
        x: Any,
        k: int = 5,
        *,
        weights: str = "uniform",
        max_distance: Any = math.inf,
        fill: Any = NO_FILL,
    ) -> da.Array:
        """The vote of the `k` nearest points' values, as a lazy array. See `KDTree.classify`."""
        inputs.choice(weights, "weights", voting.WEIGHTS)
        if self._values is None:
            raise ValueError(
                "values: this tree has none to predict from; use DistributedKDTree(points, values)"
            )
        k = min(inputs.positive_integer(k, "k"), max(len(self), 1))
        job = self.plan(x, Request(max_distance, "max_distance", k))
        found = job.search.nearest(k)
        graph = job.search.graph
        labels = job.look_up(graph.include(self._values), graph.item(1, found), k)
        fills, like = [] if fill is NO_FILL else [fill], np.empty(0, self._values.dtype)
        if fills:
            like = np.empty(0, payloads.common_dtype([like, payloads.as_values(fills, 1)]))
        votes = job.with_starts("vote", call(vote, weights, fills, like), found, labels)
        return job.array(votes, like.dtype)

    def plan(self, x: Any, request: Request) -> Job:
        """The start of every search, for the parts of nearwood that add steps of their own."""
        self.metric.check_axes(self.dimensions, inputs.columns_of(x))
        if not dask.is_dask_collection(x):
            x = inputs.batch(x, "x", self.dimensions, self._columns)
        elif blocks.is_frame(x) and x.ndim == 2:
            inputs.batch(x._meta, "x", self.dimensions, self._columns)
        *shape, dimensions = _shape(x) or (0,)
        if dimensions != self.dimensions:
            raise ValueError(
                f"x has the shape {_shape(x)}, but the tree's points have {self.dimensions} "
                f"dimensions: it must be ({self.dimensions},) or (..., {self.dimensions})"
            )
        rows = x if len(shape) == 1 else x.reshape(-1, dimensions)
        known = None if np.isnan(shape).any() else tuple(shape)
        return jobs.for_queries(self._forest, rows, known, request)


def _shape(data: Any) -> tuple[Any, ...]:
    """The shape, with NaN for a length that is not known without computing."""
    return (math.nan, *data._meta.shape[1:]) if blocks.is_frame(data) else data.shape


def _checked_k(k: int) -> int:
    k = inputs.positive_integer(k, "k")
    memory.require(16 * k, f"k={k:,} neighbours of one query", "lower k")
    return k


def _kept(values: Any, lengths: blocks.Lengths) -> da.Array:
    """The labels on the workers, in the same blocks as the points."""
    if not dask.is_dask_collection(values):
        values = payloads.as_values(values, sum(lengths))
    if values.ndim != 1:
        raise ValueError(f"values must be one label for each point, not {_shape(values)[1:]}")
    return blocks.aligned(values, lengths, "values", "points").persist()


def _table(start: int, matches: tuple[Array, Array, Array]) -> Any:
    import pandas as pd

    rows, indices, distances = matches
    return pd.DataFrame({"query": start + rows, "index": indices, "distance": distances})
