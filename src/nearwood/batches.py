"""Running the search kernel over a batch of queries.

Queries are put in order by building a tree of them, so that each packet holds neighbours, who
want the same nodes and cache lines. That beat sending each query down the points' tree, and it
adapts to queries that are far from the points or much denser.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import building, inputs, memory, threads
from .kernels import traverse
from .kernels.layout import BLOCK, LANES, Array, Points, Tree
from .kernels.nearest import Nearest, NearestK
from .kernels.sorting import TILE
from .kernels.split import Midpoint
from .kernels.traverse import ALL_POINTS, Batch
from .kernels.within import STAGE_ROOM
from .metrics import Metric
from .results import Neighbors
from .segment import Segment

EVERYONE = np.empty(0, np.bool_)
NO_DISTANCES = np.empty(0)

_FLOAT64 = np.dtype(np.float64)
_ORDERING = Midpoint(2 * LANES)
_SLAB = 2**17
_WORTH_A_THREAD = 200_000  # the kernel's work, times axes: about 0.2 ms


def embedded(x: Array, metric: Metric) -> Array:
    if not metric.embeds:
        return x
    inputs.check_coordinates(x, "x")
    return metric.embed(x, "x")


def slabs(count: int, stored: int, workers: int) -> list[slice]:
    """Cut a batch into slabs that are dense enough, yet quicker to order than the whole."""
    if count <= _SLAB:
        return [slice(0, count)]
    pieces = max(1, count // max(min(2 * stored, 2**27), _SLAB * workers))
    return [slice(count * at // pieces, count * (at + 1) // pieces) for at in range(pieces)]


def arrange(x: Array, rows: slice, stored: int, workers: int) -> Points:
    """Check some rows of `x`, and put them in the order of their turns."""
    count = rows.stop - rows.start
    try:
        queries = building.copy_points(x[rows], _FLOAT64, "x", workers)
    except inputs.BadRowError:
        inputs.check_coordinates(x, "x")
        raise
    if count > _ORDERING.leaf_size and stored > 4 * BLOCK:
        building.divide(_ORDERING, queries, count, workers)
    return queries


def stored_queries(segment: Segment) -> Points:
    """A fresh segment's own points as queries: they are in order already. Rows are ids."""
    points = segment.static.points
    if points.coords.dtype == _FLOAT64 and not segment.static.is_borrowed:
        return points
    coords = np.zeros((len(points.coords), segment.size + BLOCK))
    coords[:, : segment.size] = points.coords[:, : segment.size]
    return Points(coords, points.ids)


def batch_of(
    queries: Points, radii: Array, allowed: Array = EVERYONE, relation: int = ALL_POINTS
) -> Batch:
    return Batch(queries.coords, queries.ids, radii, allowed, relation)


def radii_of(radii: Array, rows: slice) -> Array:
    return radii if len(radii) == 1 else radii[rows]


def nearest_collector(out: Neighbors, stored: int, shrink: float, lanes: int = LANES) -> Any:
    """A collector, with its scratch space, that fills `out` from at most `stored` points."""
    count, k = out.indices.shape
    if k == 1:
        return Nearest(*out, shrink)
    limit = k + k // 2 + 16
    room = min(limit, stored) + 2 * BLOCK + TILE
    length = room * min(count, lanes)
    lists = Points(np.empty((2, length)), np.empty(length, np.int32))
    return NearestK(*out, shrink, lists, limit, room)


def allocate_matches(size: int, with_distances: bool, spare: int = 0) -> tuple[Array, Array]:
    if size > 2**20:
        advice = "use iter_radius for them in pieces, or count_radius for their number"
        memory.require((8 + 8 * with_distances + spare) * size, f"{size:,} matches", advice)
    return np.empty(size, np.int64), np.empty(size) if with_distances else NO_DISTANCES


def stage(lanes: int) -> tuple[Array, Array]:
    """The scratch space of a `Gather`."""
    return np.empty(STAGE_ROOM * lanes), np.empty(STAGE_ROOM * lanes, np.int32)


def run(
    tree: Tree, metric: Any, collector: Callable[[], Any], batch: Batch, turns: range, workers: int
) -> None:
    """Answer some turns of a batch. `collector()` makes one, with its own scratch space."""
    start, stop = turns.start, turns.stop
    if workers > 1 and len(turns) > LANES:
        # The first packet tells how much work the others are, and compiles the kernel if need be.
        start, work = traverse.search(tree, metric, collector(), batch, start, start + LANES)
        packets, work = -(-(stop - start) // LANES), (work + LANES) * (len(batch.queries) + 16)
        piece = max(packets // (16 * workers), _WORTH_A_THREAD // work, 1) * LANES

        def step(turn: int, end: int) -> int:
            return traverse.search(tree, metric, collector(), batch, turn, end)[0]

        threads.spread(step, start, stop, piece, workers)
        return
    own = collector()
    while start < stop:
        start, _ = traverse.search(tree, metric, own, batch, start, stop)
