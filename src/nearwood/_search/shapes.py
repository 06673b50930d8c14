"""The shapes of neighbourhoods."""

from collections.abc import Sequence

import numpy as np

from .._base import memory
from .._base.arrays import read_only
from .._base.types import Array
from .._index.snapshot import Snapshot
from .._index.static import StaticTree
from .._kernels import summaries
from .._kernels.collect.shape import ShapeOfNearest, Shapes, ShapeWithin, solve
from .._kernels.layout import LANES
from .._kernels.moments import MOMENTS, SUMMARY, MomentsOf, moved
from .._kernels.search.conditions import ALL_POINTS
from ..results import Neighbors
from ..shape import LocalShape
from . import reducing
from .executor import Search, embedded, of_own_points
from .workspace import Workspace, bytes_for_candidates

NO_VIEWPOINT = np.empty(0)

_NO_SUMMARIES = np.empty((0, SUMMARY))
_FEW_POINTS = 1024
_STEPS_TO_FINISH = 4  # a query's share of the eigenvectors, in the time of a block


def local_shape(
    snapshot: Snapshot, x: Array | None, k: int, radius: Array, toward: Array, workers: int
) -> LocalShape:
    """Around `(m, d)` queries, or else around the stored points. With `k=0`, only by radius."""
    axes, count = snapshot.plan.dimensions, snapshot.size if x is None else len(x)
    x = None if x is None else embedded(snapshot, x)
    found = _room_for_shapes(count, axes)
    if not snapshot.size or not count:
        found.counts[:], found.eigenvalues[:], found.normals[:] = 0, np.nan, np.nan
        return found
    k = min(k, snapshot.size)
    if k == snapshot.size > _FEW_POINTS:  # k limits nothing, and a radius can take nodes whole
        k = 0
    if x is None:
        _, search = of_own_points(snapshot, ALL_POINTS, radius, workers, k, by_id=True)
    else:
        segments, metric = [snapshot.whole(workers)], snapshot.plan.metric.compiled
        search = Search(segments, metric, x, radius, workers, k)
    if k:
        _of_nearest(search, found, toward)
    else:
        _within(search, found, toward, _NO_SUMMARIES)
    return found


def summaries_within(snapshot: Snapshot, x: Array, radius: Array, workers: int) -> Array:
    """For a tree with some of the points: each query's moments and their origin, as a row."""
    found, segment = np.empty((len(x), SUMMARY)), snapshot.whole(workers)
    search = Search([segment], snapshot.plan.metric.compiled, x, radius, workers)
    _within(search, _room_for_shapes(0, x.shape[1]), NO_VIEWPOINT, found)
    return found


def of_summaries(x: Array, parts: Sequence[tuple[Array, Array]], toward: Array) -> LocalShape:
    """The shapes around all of `x`. Each part has some of its rows and their `summaries_within`."""
    found = _room_for_shapes(*x.shape)
    moments, origins = np.zeros((MOMENTS, len(x) + LANES)), np.zeros((3, len(x)))
    for rows, part in parts:
        is_first = moments[0, rows] == 0
        origins[:, rows[is_first]] = part[is_first, MOMENTS:].T
        moments[:, rows] += moved(part.T, origins[:, rows])
    shapes = Shapes(*found, toward, *_tables(LANES, 0))
    solve(shapes, moments, read_only(x), np.zeros((x.shape[1], LANES)))
    return found


def _room_for_shapes(count: int, axes: int) -> LocalShape:
    memory.require(count * (8 + 16 * axes), f"{count:,} shapes", "pass x in smaller batches")
    return LocalShape(np.empty(count, np.int64), np.empty((count, axes)), np.empty((count, axes)))


def _of_nearest(search: Search, found: LocalShape, toward: Array) -> None:
    k, count = search.k, search.count
    size = bytes_for_candidates(k, count) * min(search.workers, count)
    memory.require(size, f"the search for k={k:,} neighbours", "lower k, or give r alone")
    # `NearestK` writes nothing here, but it prefetches its rows. So give it those that we write.
    rows = Neighbors(found.eigenvalues, found.normals)

    def collect(room: Workspace, _: int) -> ShapeOfNearest:
        shapes = Shapes(*found, toward, *room.part(_tables))
        return ShapeOfNearest(shapes, room.nearest(rows, k, 1.0, count))  # type: ignore[arg-type]

    reducing.run(search, collect, _STEPS_TO_FINISH + 8 + k)


def _within(search: Search, found: LocalShape, toward: Array, unsolved: Array) -> None:
    (segment,) = search.segments
    children = segment.static.derived(_moments)

    def collect(room: Workspace, _: int) -> ShapeWithin:
        shapes = Shapes(*found, toward, *room.part(_tables))
        return ShapeWithin(shapes, children, room.part(_origins), unsolved)

    reducing.run(search, collect, _STEPS_TO_FINISH + segment.size**0.5)


def _tables(slots: int, _: int) -> tuple[Array, Array]:
    tables = memory.aligned_empty((MOMENTS + 9) * slots, np.float64).reshape(-1, slots)
    return tables[:MOMENTS], tables[MOMENTS:]


def _origins(slots: int, _: int) -> Array:
    return np.zeros((slots, 3))


def _moments(tree: StaticTree) -> Array:
    children = np.empty((SUMMARY, len(tree.fans.below)))
    summaries.summarise(tree.fans, MomentsOf(tree.points), children.T)
    return children
