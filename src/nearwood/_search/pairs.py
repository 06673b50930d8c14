"""Close pairs, within one tree or between two: one tree's points are the queries of the other."""

from typing import NamedTuple

import numpy as np

from .._base import threads
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.collect import histogram
from .._kernels.layout import BLOCK, LANES
from .._kernels.search import distances, traverse
from .._kernels.search.traverse import ALL_POINTS, LATER_POINTS, Batch
from ..results import Pairs
from . import batches, pysearch
from .radius import Search

Weights = tuple[Array, Array]  # for each stored point of either side, in order of index

_NO_WEIGHTS = histogram.Weights(np.empty(0), np.empty(0), np.empty(0))
_MOST_TALLIES = 2**20
_PAIRS_AT_ONCE = 2**15


def check_comparable(ours: Snapshot, theirs: Snapshot) -> None:
    a, b = ours.plan, theirs.plan
    if a.dimensions != b.dimensions:
        raise ValueError(f"other has {b.dimensions} dimensions, and this tree has {a.dimensions}")
    if a.metric != b.metric:
        raise ValueError(
            f"other must have the same metric and period: {b.metric} is not {a.metric}"
        )
    if None not in (a.columns, b.columns) and a.columns != b.columns:
        raise ValueError(f"other has the columns {b.columns}, and this tree has {a.columns}")


class _Join(NamedTuple):
    """Our points as the queries of a tree. Rows are positions, so results are written in order."""

    ours: Segment
    theirs: Segment
    metric: distances.Metric
    batch: Batch
    workers: int

    @classmethod
    def of(cls, ours: Snapshot, theirs: Snapshot | None, radius: Array, workers: int) -> "_Join":
        asking = ours.whole(workers)
        asked, relation = (theirs.whole(workers), ALL_POINTS) if theirs else (asking, LATER_POINTS)
        queries, rows = batches.stored_queries(asking).coords, np.arange(ours.size, dtype=np.int32)
        batch = Batch(queries, rows, radius, batches.EVERYONE, relation)
        return cls(asking, asked, ours.plan.metric.compiled, batch, workers)

    def search(self) -> Search:
        slabs = [(slice(0, self.ours.size), self.batch)]
        return Search([self.theirs], self.metric, slabs, self.workers)


def find(
    ours: Snapshot, theirs: Snapshot | None, radius: Array, with_distances: bool, workers: int
) -> Pairs:
    """Without `theirs`, each pair of our own points once."""
    if not _is_compiled(ours, theirs):
        i, j, measured = _find_in_python(ours, theirs, radius)
        return Pairs(i, j, measured if with_distances else None)
    join = _Join.of(ours, theirs, radius, workers)
    found = join.search().gather(0, with_distances, spare=8)
    i, j = join.ours.indices_of(join.ours.static.ids).repeat(found.counts), found.indices

    def put_lower_first(start: int, stop: int) -> int:
        a, b = i[start:stop], j[start:stop]
        a[:], b[:] = np.minimum(a, b), np.maximum(a, b)
        return stop

    if theirs is None:
        threads.spread(put_lower_first, 0, len(i), _PAIRS_AT_ONCE, workers)
    return Pairs(i, j, found.distances)


def count(
    ours: Snapshot, theirs: Snapshot | None, radii: Array, weights: Weights | None, workers: int
) -> Array:
    """For ascending radii, the pairs within each that are beyond the one before."""
    if not len(radii):
        return np.empty(0, np.int64 if weights is None else np.float64)
    if not _is_compiled(ours, theirs):
        i, j, measured = _find_in_python(ours, theirs, radii[-1:])
        if weights is None:
            return np.bincount(radii.searchsorted(measured), minlength=len(radii))
        i, j = ours.indices().searchsorted(i), (theirs or ours).indices().searchsorted(j)
        products = weights[0][i] * weights[1][j]
        return np.bincount(radii.searchsorted(measured), products, len(radii)).astype(np.float64)
    join = _Join.of(ours, theirs, radii[-1:], workers)
    if weights is None and len(radii) == 1:  # this takes whole nodes for each query on its own
        return join.search().count().sum(keepdims=True)
    return _histogram(join, radii, weights)


def _histogram(join: _Join, radii: Array, weights: Weights | None) -> Array:
    tree, size, limits = join.theirs.tree, join.ours.size, np.empty(len(radii))
    distances.boundaries(join.metric, radii, limits)
    weighing = _NO_WEIGHTS
    if weights is not None:
        sides = zip(weights, (join.ours, join.theirs), strict=True)
        queries, points = (np.pad(given[side.static.ids], (0, BLOCK)) for given, side in sides)
        weighing = histogram.Weights(queries, points, np.empty(len(tree.nodes)))
        histogram.weigh_nodes(tree.nodes, weighing)
    # Each piece has tallies of its own, and the threads do not change the pieces, or the sums.
    piece = LANES * max(64, size // (LANES * min(256, 1 + _MOST_TALLIES // len(radii))))
    counts = np.zeros((size // piece + 1, len(radii) + 16), np.int64)
    sums = np.zeros(counts.shape)

    def step(turn: int, stop: int) -> int:
        at = turn // piece
        collector = histogram.Histogram(limits, counts[at], sums[at], weighing)
        return traverse.search(tree, join.metric, collector, join.batch, turn, stop)[0]

    threads.spread(step, 0, size, piece, join.workers)
    return (counts if weights is None else sums).sum(axis=0)[: len(radii)]


def _is_compiled(ours: Snapshot, theirs: Snapshot | None) -> bool:
    return bool(ours.plan.metric.compiled and ours.size and (theirs or ours).size)


def _find_in_python(ours: Snapshot, theirs: Snapshot | None, radius: Array) -> Pairs:
    own = ours.indices()
    found = pysearch.within(theirs or ours, ours.points(own), radius)
    i, j = own.repeat(found.counts), found.indices
    kept = slice(None) if theirs else i < j
    return Pairs(i[kept], j[kept], found.distances[kept])
