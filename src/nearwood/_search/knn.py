"""The k nearest neighbours of a batch, over all the segments of a snapshot."""

import functools
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels import lists
from .._kernels.search.traverse import OTHER_POINTS, Batch
from ..results import Neighbors
from . import batches, collectors, pysearch, scanning, single

_TOO_SMALL_TO_MATTER = 2000


class Request(NamedTuple):
    """The checked arguments of a search."""

    k: int
    radii: Array
    eps: float
    allowed: Array
    workers: int


def nearest(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    """For `(..., d)` queries, neighbours shaped `(..., k)`."""
    k, radii, eps, allowed, workers = request
    is_plain = k <= single.LARGEST_K and not eps and not len(allowed)
    if x.size == x.shape[-1] and is_plain and snapshot.size and snapshot.plan.metric.compiled:
        if x.ndim == 1:
            return single.nearest(snapshot, x, k, radii.item(), workers)
        found = single.nearest(snapshot, x.ravel(), k, radii.item(), workers)
    else:
        found = _nearest_to_rows(snapshot, x.reshape(-1, x.shape[-1]), request)
    shape = (*x.shape[:-1], k)
    return Neighbors(found.distances.reshape(shape), found.indices.reshape(shape))


def _nearest_to_rows(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    k, radii, _, allowed, workers = request
    metric, found = snapshot.plan.metric, collectors.room_for_neighbors(len(x), k)
    if metric.compiled is None or not snapshot.size or not len(x):
        return pysearch.nearest(snapshot, x, k, radii, allowed)
    if _is_worth_restricting(snapshot, len(x), allowed):
        everyone = request._replace(allowed=batches.EVERYONE)
        return _nearest_to_rows(snapshot.restricted(allowed, workers), x, everyone)
    first, *others = snapshot.to_search(len(x), workers)
    for rows, batch in batches.slabs(batches.embedded(x, metric), radii, snapshot.size, workers):
        best = Neighbors(found.distances[rows], found.indices[rows])
        batch = batch._replace(allowed=allowed) if len(allowed) else batch
        _search(snapshot, first, batch, request, best)
        for segment in others:
            more = collectors.room_for_neighbors(*best.indices.shape)
            closer = batch._replace(radii=np.minimum(best.distances[:, -1], batch.radii))
            _search(snapshot, segment, closer, request, more)
            lists.merge(*best, *more)
    return found


def nearest_others(snapshot: Snapshot, request: Request) -> Neighbors:
    """For each stored point, in order of index, its neighbours among the others."""
    k, radii, _, allowed, workers = request
    found = collectors.room_for_neighbors(snapshot.size, k)
    if snapshot.plan.metric.compiled is None or not snapshot.size:
        own = snapshot.indices()
        return pysearch.nearest(snapshot, snapshot.points(own), k, radii, allowed, own)
    if _is_worth_restricting(snapshot, snapshot.size, allowed):
        own, one_more = snapshot.indices(), request._replace(k=k + 1)
        return _nearest_to_rows(snapshot, snapshot.points(own), one_more).without(own)
    segment = snapshot.whole(workers)
    batch = Batch(*batches.stored_queries(segment), radii, allowed, OTHER_POINTS)
    _search(snapshot, segment, batch, request, found)
    return found


def _is_worth_restricting(snapshot: Snapshot, queries: int, allowed: Array) -> bool:
    """A mask prunes no node, so for a large batch a tree of the allowed points is quicker."""
    is_large = len(allowed) > 0 and 200 * queries > snapshot.size > _TOO_SMALL_TO_MATTER
    return is_large and bool(np.count_nonzero(allowed) < 0.9 * len(allowed))


def _search(
    snapshot: Snapshot, segment: Segment, batch: Batch, request: Request, out: Neighbors
) -> None:
    metric, k, count = snapshot.plan.metric, request.k, len(out.indices)
    shrink = (1.0 + request.eps) ** -metric.degree if request.eps else 1.0

    collector = functools.partial(collectors.nearest, out, segment.size, shrink)
    runs = [range(count)]
    if scanning.pays(segment, metric.compiled, batch, count, k, shrink):
        runs = _runs(scanning.nearest(segment, metric.compiled, batch, out, request.workers))
    for turns in runs:
        batches.run(segment.tree, metric.compiled, collector, batch, turns, request.workers)


def _runs(turns: Array) -> list[range]:
    """Ascending numbers as ranges."""
    pieces = np.split(turns, np.flatnonzero(np.diff(turns) > 1) + 1)
    return [range(int(piece[0]), int(piece[-1]) + 1) for piece in pieces if len(piece)]
