"""Close pairs, within one tree or between two: one tree's points are the queries of the other."""

import numpy as np

from . import batches, pysearch, threads
from .kernels import distances, histogram, traverse
from .kernels.layout import BLOCK, LANES, Array
from .kernels.traverse import ALL_POINTS, LATER_POINTS, Batch
from .radius import Search
from .results import Pairs
from .snapshot import Snapshot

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


def find(
    ours: Snapshot, theirs: Snapshot | None, radius: Array, with_distances: bool, workers: int
) -> Pairs:
    """Without `theirs`, each pair of our own points once."""
    if not _is_compiled(ours, theirs):
        i, j, measured = _find_in_python(ours, theirs, radius)
        return Pairs(i, j, measured if with_distances else None)
    found = _search(ours, theirs, radius, workers).gather(0, with_distances, spare=8)
    segment = ours.whole(workers)
    i, j = segment.indices_of(segment.static.ids).repeat(found.counts), found.indices

    def put_lower_first(start: int, stop: int) -> int:
        a, b = i[start:stop], j[start:stop]
        a[:], b[:] = np.minimum(a, b), np.maximum(a, b)
        return stop

    if theirs is None:
        threads.spread(put_lower_first, 0, len(i), _PAIRS_AT_ONCE, workers)
    return Pairs(i, j, found.distances)


def count(
    ours: Snapshot,
    theirs: Snapshot | None,
    radii: Array,
    weights: tuple[Array, Array] | None,
    workers: int,
) -> Array:
    """For ascending radii, the pairs within each that are beyond the one before.

    `weights` has one for each stored point of either side, in order of index.
    """
    if not _is_compiled(ours, theirs) or not len(radii):
        i, j, measured = (
            _find_in_python(ours, theirs, radii[-1:]) if len(radii) else np.empty((3, 0), int)
        )
        products = None
        if weights is not None:
            ranks = ours.indices().searchsorted(i), (theirs or ours).indices().searchsorted(j)
            products = weights[0][ranks[0]] * weights[1][ranks[1]]
        totals = np.bincount(radii.searchsorted(measured), products, len(radii))
        return totals if weights is None else totals.astype(np.float64)
    if weights is None and len(radii) == 1:  # this takes whole nodes for each query on its own
        return _search(ours, theirs, radii, workers).count().sum(keepdims=True)
    return _histogram(ours, theirs, radii, weights, workers)


def _histogram(
    ours: Snapshot,
    theirs: Snapshot | None,
    radii: Array,
    weights: tuple[Array, Array] | None,
    workers: int,
) -> Array:
    metric, stored = ours.plan.metric.compiled, (theirs or ours).whole(workers)
    limits, batch = np.empty(len(radii)), _batch(ours, theirs, radii[-1:], workers)
    distances.boundaries(metric, radii, limits)
    weighing = _NO_WEIGHTS
    if weights is not None:
        sides = zip(weights, (ours.whole(workers), stored), strict=True)
        queries, points = (np.pad(given[side.static.ids], (0, BLOCK)) for given, side in sides)
        weighing = histogram.Weights(queries, points, np.empty(len(stored.tree.nodes)))
        histogram.weigh_nodes(stored.tree.nodes, weighing)
    # Each piece has tallies of its own, and the threads do not change the pieces, or the sums.
    piece = LANES * max(64, ours.size // (LANES * min(256, 1 + _MOST_TALLIES // len(radii))))
    counts = np.zeros((ours.size // piece + 1, len(radii) + 16), np.int64)
    sums = np.zeros(counts.shape)

    def step(turn: int, stop: int) -> int:
        collector = histogram.Histogram(
            limits, counts[turn // piece], sums[turn // piece], weighing
        )
        return traverse.search(stored.tree, metric, collector, batch, turn, stop)[0]

    threads.spread(step, 0, ours.size, piece, workers)
    return (counts if weights is None else sums).sum(axis=0)[: len(radii)]


def _is_compiled(ours: Snapshot, theirs: Snapshot | None) -> bool:
    return bool(ours.plan.metric.compiled and ours.size and (theirs or ours).size)


def _batch(ours: Snapshot, theirs: Snapshot | None, radius: Array, workers: int) -> Batch:
    """Rows are our points' positions, so that a result is written from front to back."""
    queries = batches.stored_queries(ours.whole(workers)).coords
    rows = np.arange(ours.size, dtype=np.int32)
    return Batch(queries, rows, radius, batches.EVERYONE, ALL_POINTS if theirs else LATER_POINTS)


def _search(ours: Snapshot, theirs: Snapshot | None, radius: Array, workers: int) -> Search:
    slabs = [(slice(0, ours.size), _batch(ours, theirs, radius, workers))]
    return Search([(theirs or ours).whole(workers)], ours.plan.metric.compiled, slabs, workers)


def _find_in_python(ours: Snapshot, theirs: Snapshot | None, radius: Array) -> Pairs:
    own = ours.indices()
    found = pysearch.within(theirs or ours, ours.points(own), radius)
    i, j = own.repeat(found.counts), found.indices
    kept = slice(None) if theirs else i < j
    return Pairs(i[kept], j[kept], found.distances[kept])
