"""A tree in which the points of each group lie together, for searches under `Same`.

Where many groups are mixed through space, no range of keys prunes, and a query passes thousands of
strangers for each point of its own group. So the key becomes one more axis, on which groups are
farther apart than any two points. Between a query and its own group that axis adds exactly 0,
so the distances are the same, and the usual builder and traversal do the rest.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import MAX_COORDINATE, Array
from .._index import static
from .._index.segment import Segment
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.keyed import SAME
from .executor import Collect, Search

_KEY_BITS = 24  # as many as float32 holds
# In blocks and fans: a query in such a tree, and building it, for each point.
_WORK_TO_QUERY, _WORK_TO_BUILD = 6, 3
_LARGE_SHARE = 1 / 16  # of the points; a scan of all is as quick as a walk through so many
_SAMPLE = 256


def apart_if_quicker(search: Search, collect: Collect) -> Search:
    """The same search, perhaps in such trees. A few queries with `collect` tell if that pays."""
    same = next((clause for clause in search.only.clauses if clause.test == SAME), None)
    if same is None or not search.count:
        return search
    size = search.segments[0].tree.size
    even = _WORK_TO_QUERY + _WORK_TO_BUILD * size // search.count
    if search.may_scan:
        some, others = (keys[:: 1 + len(keys) // _SAMPLE] for keys in same[1:])
        if np.mean(some[:, None] == others) > _LARGE_SHARE:
            return search
    if search.sample_work(collect, 4 * even) <= even:
        return search

    keys = [same.point_keys] * len(search.segments)
    workers, (x, _, radii) = search.workers, search.batch
    segments, metric, step = in_groups(search.segments, keys, search.metric, workers)
    x = np.column_stack([x, _coordinates(same.query_keys[: len(x)], step)])
    apart = Search(segments, metric, x, radii, workers, search.k, search.only)
    apart.may_scan = False  # its estimates would be lost in the new axis
    if search.relation != ALL_POINTS:
        apart.for_own_points(search.relation, segments[0].static.ids)
    return apart


def in_groups(
    segments: Sequence[Segment], keys: Sequence[Array], metric: Any, workers: int
) -> tuple[list[Segment], Any, float]:
    """Segments in such trees, each by its own keys; their metric; and the unit of the new axis."""
    step = _step(segments)

    def rebuilt(segment: Segment, by_index: Array) -> Segment:
        coordinates = _coordinates(segment.by_position(by_index), step)
        return segment.in_tree(static.with_axis(segment.static, coordinates, workers))

    if metric.period is not None:
        metric = metric._replace(period=np.append(metric.period, np.inf))
    return list(map(rebuilt, segments, keys)), metric, step


def _step(segments: Sequence[Segment]) -> float:
    """A power of two that is larger than the points' extent, if their dtypes have room for that."""
    widest = max(np.diff(segment.static.box)[::2].max() for segment in segments)
    dtypes = (segment.static.points.coords.dtype for segment in segments)
    room = min(MAX_COORDINATE, *(float(np.finfo(dtype).max) for dtype in dtypes))
    return 2.0 ** math.frexp(min(max(4 * widest, 2.0**-100), room / 2**_KEY_BITS / 2))[1]


def _coordinates(keys: Array, step: float) -> Array:
    """The keys of `Same` are spread over all of int64, so their leading bits tell groups apart."""
    return (keys >> 64 - _KEY_BITS) * step
