"""Close pairs, within one tree or between two: one tree's points are the queries of the other."""

import functools

import numpy as np

from . import batches, pysearch
from .kernels import build
from .kernels.layout import BLOCK, Array
from .kernels.traverse import ALL_POINTS, LATER_POINTS
from .kernels.within import Weigh
from .radius import Search
from .results import Pairs
from .snapshot import Snapshot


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


def find(ours: Snapshot, theirs: Snapshot | None, radius: Array, workers: int) -> Pairs:
    """Without `theirs`, each pair of our own points once."""
    if not _is_compiled(ours, theirs):
        return _find_in_python(ours, theirs, radius)
    found = _search(ours, theirs, radius, workers).gather(0, spare=16)
    segment = ours.whole(workers)
    i, j = segment.indices_of(segment.static.ids).repeat(found.counts), found.indices
    if theirs is None:
        i, j = np.minimum(i, j), np.maximum(i, j, out=j)
    return Pairs(i, j, found.distances)


def count(
    ours: Snapshot,
    theirs: Snapshot | None,
    radii: Array,
    weights: tuple[Array, Array] | None,
    workers: int,
) -> Array:
    """`weights` has one for each stored point of either side, in order of index."""
    if not _is_compiled(ours, theirs):
        i, j, distances = _find_in_python(ours, theirs, radii.max(initial=0, keepdims=True))
        products = np.ones(len(i), np.int64)
        if weights is not None:
            ranks = ours.indices().searchsorted(i), (theirs or ours).indices().searchsorted(j)
            products = weights[0][ranks[0]] * weights[1][ranks[1]]
        return np.array([products[distances <= radius].sum() for radius in radii], products.dtype)
    radius = np.empty(1)
    search = _search(ours, theirs, radius, workers)
    if weights is not None:
        queries, stored = ours.whole(workers).static, (theirs or ours).whole(workers).static
        query_weights, by_position = (
            weights[0][queries.ids],
            np.pad(weights[1][stored.ids], (0, BLOCK)),
        )
        node_weights, sums = np.empty(len(stored.nodes)), np.empty(ours.size)
        build.weigh_nodes(stored.nodes, by_position, node_weights)
        weigh = functools.partial(Weigh, weights=by_position, node_weights=node_weights)
    totals = np.zeros(len(radii), np.int64 if weights is None else np.float64)
    for at in range(len(radii)):
        radius[0] = radii[at]
        if weights is None:
            totals[at] = search.count().sum()
        else:
            search.run(weigh, sums)
            totals[at] = (sums * query_weights).sum()
    return totals


def _is_compiled(ours: Snapshot, theirs: Snapshot | None) -> bool:
    return bool(ours.plan.metric.compiled and ours.size and (theirs or ours).size)


def _search(ours: Snapshot, theirs: Snapshot | None, radius: Array, workers: int) -> Search:
    """Rows are our points' positions, so that the result is written from front to back."""
    queries = batches.stored_queries(ours.whole(workers))
    queries = queries._replace(ids=np.arange(ours.size, dtype=np.int32))
    batch = batches.batch_of(queries, radius, relation=ALL_POINTS if theirs else LATER_POINTS)
    tree = (theirs or ours).whole(workers).tree
    return Search([tree], ours.plan.metric.compiled, [(slice(0, ours.size), batch)], workers)


def _find_in_python(ours: Snapshot, theirs: Snapshot | None, radius: Array) -> Pairs:
    own = ours.indices()
    found = pysearch.within(theirs or ours, ours.points(own), radius)
    i, j = own.repeat(found.counts), found.indices
    kept = slice(None) if theirs else i < j
    return Pairs(i[kept], j[kept], found.distances[kept])
