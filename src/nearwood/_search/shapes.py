"""The shapes of neighbourhoods."""

import numpy as np

from .._base import memory
from .._base.types import Array
from .._index.snapshot import Snapshot
from .._index.static import StaticTree
from .._kernels import summaries
from .._kernels.collect.shape import ShapeOfNearest, Shapes, ShapeWithin
from .._kernels.layout import LANES
from .._kernels.moments import MOMENTS, SUMMARY, MomentsOf
from .._kernels.search.conditions import ALL_POINTS
from ..results import Neighbors
from ..shape import LocalShape
from . import reducing
from .executor import Search, embedded
from .workspace import Workspace, bytes_for_candidates

_STEPS_TO_FINISH = 4  # a query's share of the eigenvectors, in the time of a block


def local_shape(
    snapshot: Snapshot, x: Array | None, k: int, radius: Array, toward: Array, workers: int
) -> LocalShape:
    """Around `(m, d)` queries, or else around the stored points. With `k=0`, only by radius."""
    axes, count = snapshot.plan.dimensions, snapshot.size if x is None else len(x)
    queries = np.empty((0, axes)) if x is None else embedded(snapshot, x)
    memory.require(count * (8 + 16 * axes), f"{count:,} shapes", "pass x in smaller batches")
    found = LocalShape(np.zeros(count, np.int64), np.empty((count, axes)), np.empty((count, axes)))
    if not snapshot.size or not count:
        found.eigenvalues[:] = found.normals[:] = np.nan
        return found
    segment, k = snapshot.whole(workers), k if k < snapshot.size else 0
    search = Search([segment], snapshot.plan.metric.compiled, queries, radius, workers, k)
    if x is None:
        search.for_own_points(ALL_POINTS, segment.static.ids)

    def shapes(room: Workspace) -> Shapes:
        return Shapes(*found, toward, *room.part(_tables))

    if k:
        size = bytes_for_candidates(k, count) * min(workers, count)
        memory.require(size, f"the search for k={k:,} neighbours", "lower k, or give r alone")
        rows = Neighbors(found.eigenvalues, found.normals)  # which it only fetches ahead
        reducing.run(
            search,
            lambda room, _: ShapeOfNearest(shapes(room), room.nearest(rows, k, 1.0, count)),
            _STEPS_TO_FINISH + 8 + k,
        )
    else:
        children = segment.static.derived(_moments)
        reducing.run(
            search,
            lambda room, _: ShapeWithin(shapes(room), children, room.part(_origins)),
            _STEPS_TO_FINISH + segment.size**0.5,
        )
    return found


def _tables(slots: int, _: int) -> tuple[Array, Array]:
    return np.empty((MOMENTS, LANES)), np.empty((9, LANES))


def _origins(slots: int, _: int) -> Array:
    return np.empty((LANES, 3))


def _moments(tree: StaticTree) -> Array:
    children = np.empty((SUMMARY, len(tree.fans.below)))
    summaries.summarise(tree.fans, MomentsOf(tree.points), children.T)
    return children
