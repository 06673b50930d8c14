"""Close pairs, within one tree or between two: one tree's points are the queries of the other."""

import numpy as np

from .._base import threads
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels import summaries
from .._kernels.collect.histogram import Bins, Histogram, Weights
from .._kernels.layout import BLOCK, LANES
from .._kernels.search import distances
from .._kernels.search.conditions import LATER_POINTS
from ..results import Pairs
from . import radius
from .executor import Search, of_own_points
from .workspace import Workspace

_NO_WEIGHTS = Weights(np.empty(0), np.empty(0), np.empty(0))
_MOST_TALLIES = 2**20
_PAIRS_AT_ONCE = 2**15
_BINADES = 48  # of reduced distance, below the largest limit, that get cells of their own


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
    ours: Snapshot, theirs: Snapshot | None, r: Array, with_distances: bool, workers: int
) -> Pairs:
    """Without `theirs`, each pair of our own points once."""
    asking, search = _join(ours, theirs, r, workers)
    found = radius.gathered(search, 0, with_distances, spare=8)
    i, j = asking.indices_of(asking.static.ids).repeat(found.counts), found.indices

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

    `weights` has a number for each stored point of either side, in order of index.
    """
    asking, search = _join(ours, theirs, radii[-1:], workers)
    if weights is None and len(radii) == 1:
        return radius.counted(search).sum(keepdims=True)
    (asked,), bins = search.segments, _bins(search.metric, radii)
    weighing = _NO_WEIGHTS if weights is None else _weights(asking, asked, *weights)
    # Each piece has tallies of its own, and the threads do not change the pieces, or the sums.
    piece = LANES * max(32, ours.size // (LANES * min(256, 1 + _MOST_TALLIES // len(radii))))
    counts = np.zeros((ours.size // piece + 1, len(radii) + 16), np.int64)
    sums = np.zeros(counts.shape)

    def collect(room: Workspace, turn: int) -> Histogram:
        return Histogram(bins, weighing, counts[turn // piece], sums[turn // piece], room.integers)

    search.run(asked, collect, piece=piece)
    return (counts if weights is None else sums).sum(axis=0)[: len(radii)]


def _join(
    ours: Snapshot, theirs: Snapshot | None, r: Array, workers: int
) -> tuple[Segment, Search]:
    """Our points as queries. Their rows are their positions, so results are written in order."""
    if theirs is None:
        return of_own_points(ours, LATER_POINTS, r, workers)
    asking, metric = ours.whole(workers), ours.plan.metric.compiled
    x = asking.static.in_columns().coords[:, : ours.size].T
    return asking, Search([theirs.whole(workers)], metric, x, r, workers, is_ordered=True)


def _bins(metric: distances.Metric, radii: Array) -> Bins:
    limits = np.empty(len(radii))
    distances.boundaries(metric, radii, limits)
    halves = limits.view(np.int64) >> 32
    top = int(halves[np.isfinite(limits)].max(initial=0))
    origin = max(int(halves[0]), top - (_BINADES << 20))
    shift = (max(top - origin, 0) // min(1024 + 32 * len(radii), 2**22)).bit_length()
    edges = origin + (np.arange((max(top - origin, 0) >> shift) + 3) << shift)
    firsts = np.minimum(halves.searchsorted(edges), len(radii) - 1).astype(np.int32)
    firsts[0], firsts[-1] = 0, len(radii) - 1
    return Bins(limits, origin, shift, firsts)


def _weights(asking: Segment, asked: Segment, ours: Array, theirs: Array) -> Weights:
    points, fans = np.pad(theirs[asked.static.ids], (0, BLOCK)), asked.tree.fans
    children = np.empty(len(fans.below))
    summaries.summarise(fans, summaries.TotalWeight(points), children)
    return Weights(ours[asking.static.ids], points, children)
