"""Running the search kernel over a batch of queries.

Queries are put in order by building a tree of them, so that each packet holds neighbours, who
want the same nodes and cache lines. That beat sending each query down the points' tree, and it
adapts to queries that are far from the points or much denser.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._base import inputs, threads
from .._base.types import Array
from .._index import building
from .._index.segment import Segment
from .._kernels.build.split import Midpoint
from .._kernels.layout import BLOCK, LANES, Points, Tree
from .._kernels.search import traverse
from .._kernels.search.traverse import ALL_POINTS, Batch
from ..metrics import Metric

EVERYONE = np.empty(0, np.bool_)

_FLOAT64 = np.dtype(np.float64)
_ORDERING = Midpoint(2 * LANES)
_SLAB = 2**17
_FEW_COORDINATES = 2**20
# In blocks and boxes, times the axes: about 0.2 ms, and at worst 0.2 s.
_WORTH_A_THREAD = 600_000
_WORK_PER_PACKET = 4_000_000


def embedded(x: Array, metric: Metric) -> Array:
    if not metric.embeds:
        return x
    inputs.check_coordinates(x, "x")
    return metric.embed(x, "x")


def slabs(x: Array, radii: Array, stored: int, workers: int) -> Iterator[tuple[slice, Batch]]:
    """Check the queries, and yield runs of their rows, each as a batch in the order of its turns.

    A slab is dense enough among the `stored` points, yet quicker to order than a huge batch.
    """
    count = max(1, len(x) // max(min(2 * stored, 2**27), _SLAB * workers))
    for at in range(count):
        rows = slice(len(x) * at // count, len(x) * (at + 1) // count)
        size = rows.stop - rows.start
        try:
            queries = building.copy_points(x[rows], _FLOAT64, "x", workers)
        except inputs.BadRowError as error:
            raise inputs.BadRowError("x", rows.start + error.row, error.problem) from None
        if size > _ORDERING.leaf_size and stored > 4 * BLOCK:
            building.divide(_ORDERING, queries, size, workers)
        yield rows, Batch(*queries, radii_of(radii, rows), EVERYONE, ALL_POINTS)


def stored_queries(segment: Segment) -> Points:
    """A fresh segment's own points as queries: they are in order already. Rows are ids."""
    points = segment.static.points
    if points.coords.dtype == _FLOAT64 and not segment.static.is_borrowed:
        return points
    coords = np.zeros((len(points.coords), segment.size + BLOCK))
    coords[:, : segment.size] = points.coords[:, : segment.size]
    return Points(coords, points.ids)


def radii_of(radii: Array, rows: slice) -> Array:
    return radii if len(radii) == 1 else radii[rows]


def run(
    tree: Tree, metric: Any, collector: Callable[[], Any], batch: Batch, turns: range, workers: int
) -> None:
    """Answer some turns of a batch. `collector()` makes one, with its own scratch space."""
    start, stop, own = turns.start, turns.stop, collector()
    axes = len(batch.queries)
    may_be_long = len(turns) > 1 and axes * len(tree.points.ids) > _FEW_COORDINATES
    if not may_be_long and (workers == 1 or len(turns) <= LANES):
        while start < stop:
            start, _ = traverse.search(tree, metric, own, batch, start, stop)
        return
    # The first query tells how much work the others are, and compiles the kernel if need be.
    start, work = traverse.search(tree, metric, own, batch, start, start + 1)
    work = (work + 1) * (axes + 16)
    if LANES * work > _WORK_PER_PACKET:  # a whole packet would not hear Ctrl-C in time
        piece = max(1, _WORK_PER_PACKET // work)
    else:
        share = max((stop - start) // (16 * workers), _WORTH_A_THREAD // work)
        piece = (share // LANES + 1) * LANES

    def step(turn: int, end: int) -> int:
        return traverse.search(tree, metric, collector(), batch, turn, end)[0]

    threads.spread(step, start, stop, piece, workers)
