"""Trees that are cut by key first, for the searches in which ranges of keys prune badly.

*Groups*, for `Same`. Where many groups are mixed through space, a query passes thousands of
strangers for each point of its own. So the key becomes one more axis, on which groups are farther
apart than any two points. Between a query and its own group that axis adds exactly 0, so the
distances are the same, and the usual builder and traversal do the rest.

*Layers*, for the other tests. A leaf on the border of two regions has a box that is too large for
either, and each leaf may have keys on both sides of a window of time but none within it. So each
range of keys gets subtrees of its own, with boxes that fit it.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.keys import common
from .._base.types import MAX_COORDINATE, Array
from .._index import static
from .._index.segment import Segment
from .._kernels.layout import BLOCK
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.keyed import SAME, holds
from ..conditions import Clause
from .executor import Collect, Search

_KEY_BITS = 24  # as many as float32 holds
# In blocks and fans: a query among groups, one among layers, and building either, for each point.
_WORK_TO_QUERY, _WORK_IN_LAYERS, _WORK_TO_BUILD = 6, 18, 3
_LARGE_SHARE = 1 / 16  # of the points; a scan of all is as quick as a walk through so many
_COMMON_SHARE = 1 / 12  # of the points; a smaller region gains less from a layer than that costs
_DEPTH_OF_LAYERS = 0.7  # all together, as a share of the points' widest side
_FEWEST_QUERIES = 32  # fewer could measure every point sooner than such a tree is built
_SAMPLE = 256


def apart_if_quicker(search: Search, collect: Collect) -> Search:
    """The same search, perhaps in such trees. A few queries with `collect` tell if that pays."""
    clauses = search.only.clauses
    if not clauses or search.count < _FEWEST_QUERIES:
        return search
    building = _WORK_TO_BUILD * search.segments[0].tree.size // search.count
    if clauses[0].test == SAME:
        even, same, clauses = _WORK_TO_QUERY + building, clauses[0], clauses[1:]
        is_scanned = search.may_scan and _share_that_passes([same]) > _LARGE_SHARE
        if not is_scanned and search.sample_work(collect, 4 * even) > even:
            search = _among_groups(search, same)
    even = _WORK_IN_LAYERS + building
    if not clauses or (work := search.sample_work(collect, 64 * even)) <= even:
        return search
    share, best = _share_that_passes(clauses), search
    if search.may_scan and share > _LARGE_SHARE:
        return search
    for clause in clauses:
        edges = _edges(clause.point_keys, share)
        if len(edges):
            layered = _among_layers(search, clause, edges, share)
            if (less := layered.sample_work(collect, 64 * even)) < work:
                best, work = layered, less
                if less < 4 * even:
                    break
    return best


def _sample(keys: Array, size: int) -> Array:
    """At random, since rows often come in a cycle."""
    return keys[np.random.default_rng(len(keys) + size).integers(len(keys), size=size)]


def _share_that_passes(clauses: Sequence[Clause]) -> float:
    passes = (
        holds(test, _sample(ours, 2 * _SAMPLE)[:, None], _sample(theirs, _SAMPLE))
        for test, ours, theirs in clauses
    )
    return float(np.mean(functools.reduce(np.logical_and, passes)))


def _edges(keys: Array, share: float) -> Array:
    """The keys that part layers: the common ones, and more if only a small `share` passes."""
    layers = math.ceil(1 / max(share, BLOCK / len(keys))) if share < _LARGE_SHARE else 1
    ordered = np.sort(_sample(keys, 4 * max(layers, _SAMPLE)))
    gap, step = int(_COMMON_SHARE * len(ordered)), -(-len(ordered) // layers)
    return np.union1d(common(ordered, gap), ordered[step::step])


def _among_groups(search: Search, same: Clause) -> Search:
    keys, x = [same.point_keys] * len(search.segments), search.batch.queries
    segments, metric, step = in_groups(search.segments, keys, search.metric, search.workers)
    x = np.column_stack([x, _coordinates(same.query_keys[: len(x)], step)])
    return _moved(search, segments, metric, x, is_ordered=False)


def _among_layers(search: Search, clause: Clause, edges: Array, share: float) -> Search:
    """Only the first segment is rebuilt. The others are much smaller."""
    first, *others = search.segments
    own = first.by_position(clause.point_keys)
    layers = edges.searchsorted(own, "left") + edges.searchsorted(own, "right")
    step = _step([first], 2 * len(edges))
    if share > _LARGE_SHARE:  # a query enters most layers, so the first cuts had better be in space
        step = min(step, _DEPTH_OF_LAYERS * _widest([first]) / max(np.ptp(layers), 1))
    layered = first.in_tree(static.in_layers(first.static, layers * step, search.workers))
    moved = _moved(search, [layered, *others], search.metric, search.batch.queries, is_ordered=True)
    if search.relation == ALL_POINTS:
        rows = search.batch.rows  # in the order that the planes of the old tree gave
        if len(rows) and share <= _LARGE_SHARE:  # and layer by layer, which spares the cache
            wanted = edges.searchsorted(clause.query_keys[rows])
            rows = rows[wanted.astype(np.min_scalar_type(len(edges))).argsort(kind="stable")]
        moved.batch = moved.batch._replace(rows=rows)
    return moved


def _moved(
    search: Search, segments: Sequence[Segment], metric: Any, x: Array, is_ordered: bool
) -> Search:
    rest = search.batch.radii, search.workers, search.k, search.only, is_ordered
    moved = Search(segments, metric, x, *rest)
    moved.may_scan = False  # few points pass, and its estimates would be lost in a new axis
    if search.relation != ALL_POINTS:
        moved.for_own_points(search.relation, segments[0].static.ids)
    return moved


def in_groups(
    segments: Sequence[Segment], keys: Sequence[Array], metric: Any, workers: int
) -> tuple[list[Segment], Any, float]:
    """Segments in such trees, each by its own keys; their metric; and the unit of the new axis."""
    step = _step(segments, 2**_KEY_BITS)

    def rebuilt(segment: Segment, by_index: Array) -> Segment:
        coordinates = _coordinates(segment.by_position(by_index), step)
        return segment.in_tree(static.with_axis(segment.static, coordinates, workers))

    if metric.period is not None:
        metric = metric._replace(period=np.append(metric.period, np.inf))
    return list(map(rebuilt, segments, keys)), metric, step


def _widest(segments: Sequence[Segment]) -> float:
    return max(np.diff(segment.static.box)[::2].max() for segment in segments)


def _step(segments: Sequence[Segment], steps: int) -> float:
    """A power of two above the points' extent, if their dtypes have room for so many `steps`."""
    dtypes = (segment.static.points.coords.dtype for segment in segments)
    room = min(MAX_COORDINATE, *(float(np.finfo(dtype).max) for dtype in dtypes))
    return 2.0 ** math.frexp(min(max(4 * _widest(segments), 2.0**-100), room / steps / 2))[1]


def _coordinates(keys: Array, step: float) -> Array:
    """The keys of `Same` are spread over all of int64, so their leading bits tell groups apart."""
    return (keys >> 64 - _KEY_BITS) * step
