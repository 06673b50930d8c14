"""One query at a time, with the same kernel as a batch but none of its preparation.

A search takes under a microsecond, and allocating its arguments takes several. So they are kept
between calls, in a `Desk` that one call uses at a time.
"""

import functools
import math

import numpy as np

from .._base import inputs
from .._base.types import MAX_COORDINATE, MAX_ID, MISSING, Array
from .._index.snapshot import Snapshot
from .._kernels import lists
from .._kernels.collect.within import Count, Gather
from .._kernels.layout import LANES
from .._kernels.search import traverse
from .._kernels.search.traverse import ALL_POINTS, Batch
from ..results import Neighbors, no_neighbors
from . import batches, collectors

LARGEST_K = 512

_ROOM = 2**13  # for matches; a query that has more is searched twice
_NO_END = np.array([MISSING])


class Desk:
    """The arguments of a search for one query, whose coordinates go in `query`."""

    def __init__(self, axes: int, k: int) -> None:
        queries, rows = np.zeros((axes, LANES)), np.zeros(LANES, np.int32)
        self.query, self.radius, self.count = queries[:, 0], np.empty(1), np.zeros(1, np.int64)
        self.batch = Batch(queries, rows, self.radius, batches.EVERYONE, ALL_POINTS)
        self.best, self.more = no_neighbors(1, k), no_neighbors(1, k)
        self.distances, self.indices = self.best.distances[0], self.best.indices[0]
        self.to_best = collectors.nearest(self.best, MAX_ID, 1.0)
        self.to_more = collectors.nearest(self.more, MAX_ID, 1.0)
        self.counter = Count(self.count)
        rooms = (collectors.room_for_matches(_ROOM, wanted) for wanted in (False, True))
        self.gathers = [collectors.gather(self.count, _NO_END, room, 1) for room in rooms]


@functools.lru_cache(maxsize=16)
def _free_desks(axes: int, k: int) -> list[Desk]:
    return []


def _take_desk(snapshot: Snapshot, x: Array, k: int, reach: float) -> tuple[Desk, list[Desk]]:
    """A desk with the query on it, and the list to put it back on."""
    if not math.hypot(*x.tolist()) <= MAX_COORDINATE:
        inputs.check_coordinates(x[None], "x")
    if snapshot.plan.metric.embeds:
        x = snapshot.plan.metric.embed(x[None], "x")[0]
    free = _free_desks(len(x), k)
    try:
        desk = free.pop()
    except IndexError:
        desk = Desk(len(x), k)
    desk.query[...] = x
    desk.radius[0] = reach
    return desk, free


def nearest(snapshot: Snapshot, x: Array, k: int, reach: float, workers: int) -> Neighbors:
    desk, free = _take_desk(snapshot, x, k, reach)
    metric, segments = snapshot.plan.metric.compiled, snapshot.to_search(1, workers)
    traverse.search(segments[0].tree, metric, desk.to_best, desk.batch, 0, 1)
    for segment in segments[1:]:
        desk.radius[0] = min(desk.distances[-1], reach)
        traverse.search(segment.tree, metric, desk.to_more, desk.batch, 0, 1)
        if desk.more.distances[0, 0] < math.inf:
            lists.merge(*desk.best, *desk.more)
    found = Neighbors(desk.distances.copy(), desk.indices.copy())
    free.append(desk)
    return found


def count(snapshot: Snapshot, x: Array, reach: float, workers: int) -> int:
    desk, free = _take_desk(snapshot, x, 1, reach)
    found = _run(snapshot, desk, desk.counter, workers)
    free.append(desk)
    return found


def within(
    snapshot: Snapshot, x: Array, reach: float, with_distances: bool, workers: int
) -> tuple[Array, Array | None]:
    """The matches' indices and distances."""
    desk, free = _take_desk(snapshot, x, 1, reach)
    gather = desk.gathers[with_distances]
    size = _run(snapshot, desk, gather, workers)
    if size <= _ROOM:
        indices = gather.indices[:size].copy()
        distances = gather.distances[:size].copy() if with_distances else None
    else:
        indices, distances = collectors.room_for_matches(size, with_distances)
        _run(snapshot, desk, gather._replace(indices=indices, distances=distances), workers)
    free.append(desk)
    return indices, distances if with_distances else None


def _run(snapshot: Snapshot, desk: Desk, collector: Count | Gather, workers: int) -> int:
    desk.count[0] = 0
    for segment in snapshot.to_search(1, workers):
        traverse.search(segment.tree, snapshot.plan.metric.compiled, collector, desk.batch, 0, 1)
    return desk.count.item()
