"""Choosing and driving the scan that takes over when the tree does not prune."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import threads
from .._base.types import MISSING, Array
from .._index.segment import IDENTITY, Segment
from .._index.static import StaticTree
from .._kernels.collect.within import Count
from .._kernels.layout import BLOCK, LANES, ChosenPoints, Points, Tree
from .._kernels.search import distances, scan, traverse
from .._kernels.search.traverse import Batch
from ..results import Neighbors, no_neighbors
from . import collectors

_FEWEST_AXES = 7
_FEWEST_QUERIES = 16
_CACHED_BYTES = 2**22
_GROUP_BYTES = 2**19  # of sketched queries: they stay in the cache while the points stream past
_MOST_PER_GROUP = 512
_PRODUCTS_PER_CALL = 2 * 10**10


def pays(
    segment: Segment,
    metric: distances.Metric,
    batch: Batch,
    count: int,
    k: int = 0,
    shrink: float = 1.0,
) -> bool:
    """Try the tree on a few queries, for little longer than scanning for them would take.

    Without `k`, the search is for all the points within the batch's radii.
    """
    axes = len(batch.queries)
    if axes < _FEWEST_AXES or count < _FEWEST_QUERIES or 8 * _candidates(k) > segment.size:
        return False
    if type(metric) not in (distances.Euclidean, distances.Cosine) or metric.period is not None:
        return False
    # In cycles, as measured; only their proportions matter.
    scan_cost = segment.static.count / BLOCK * (0.7 * axes + 14)
    scan_cost += 3500 + 100 * axes + 350 * _candidates(k) if k else 0
    is_cached = segment.tree.points.coords.nbytes < _CACHED_BYTES
    even = int(scan_cost / ((7 * axes + 40) * (1 if is_cached else 1.7)))  # blocks and boxes
    trials = min(4 + count // 128, 16)

    counts, work = np.zeros(1, np.int64), 0
    collector = collectors.nearest(no_neighbors(1, k), segment.size, shrink) if k else Count(counts)
    for turn in (count * (2 * at + 1) // (2 * trials) for at in range(trials)):
        radius = batch.radii.take(batch.rows[turn : turn + 1], mode="clip")
        trial = batch._replace(rows=np.zeros(count, np.int32), radii=radius, patience=3 * even)
        work += traverse.search(segment.tree, metric, collector, trial, turn, turn + 1)[1]
    # A scan must measure every block that has a match, just as the tree must.
    return work - min(int(counts[0]), work // 2) > trials * even


def run(
    segment: Segment,
    metric: distances.Metric,
    collector: Callable[[int], Any],
    batch: Batch,
    count: int,
    workers: int,
) -> None:
    """`batches.run` as a scan. `collector(lanes)` makes one with scratch space for so many."""
    sketches = _sketches(segment, batch, count, workers)

    def step(start: int, stop: int) -> int:
        turns = range(start, stop)
        _sift(segment.tree, metric, collector(len(turns)), batch, sketches, turns, True)
        return stop

    # Here blocks may have to be measured, which takes some ten times as long.
    threads.spread(step, 0, count, _group(segment, count, 10, _MOST_PER_GROUP, workers), workers)


def nearest(
    segment: Segment, metric: distances.Metric, batch: Batch, out: Neighbors, workers: int
) -> Array:
    """Fill in `out` from the points with the least bounds, measuring only those.

    Returns the turns for which the bounds do not prove the answer, as happens with many ties.
    """
    (count, k), is_proven = out.indices.shape, np.empty(len(out.indices), np.bool_)
    sketches, rows = _sketches(segment, batch, count, workers), segment.static.derived(_as_rows)
    by_id, allowed = segment.tree._replace(indices=IDENTITY), batch.allowed
    if len(allowed) and len(segment.tree.indices):
        allowed = allowed[segment.tree.indices]
    group = _group(segment, count, 1, min(_MOST_PER_GROUP, 2**15 // k), workers)
    in_groups = np.arange(count, dtype=np.int32) % np.int32(group)
    unlimited = batch._replace(rows=in_groups, radii=np.array([np.inf]), allowed=allowed)

    def step(start: int, stop: int) -> int:
        least = no_neighbors(stop - start, _candidates(k))
        collector = collectors.nearest(least, segment.size, 1.0, stop - start)
        _sift(by_id, distances.Metric(), collector, unlimited, sketches, range(start, stop), False)
        measured, ids = _measure(metric, rows, batch.queries, start, least)
        answered = batch.rows[start:stop]
        radii = batch.radii.take(answered, mode="clip")
        # A point that is not a candidate is at least as far as the last candidate's bound.
        floor = least.distances[:, -1]
        floor = np.sqrt(floor) if type(metric) is distances.Euclidean else np.minimum(floor / 2, 2)
        has_all = ~least.found[:, -1]
        is_proven[start:stop] = has_all | (floor > np.minimum(measured[:, k - 1], radii))
        is_found = (measured[:, :k] <= radii[:, None]) & (ids[:, :k] != MISSING)
        indices = segment.indices_of(np.where(is_found, ids[:, :k], 0))
        out.distances[answered] = np.where(is_found, measured[:, :k], np.inf)
        out.indices[answered] = np.where(is_found, indices, MISSING)
        return stop

    threads.spread(step, 0, count, group, workers)
    return np.flatnonzero(~is_proven)


def _candidates(k: int) -> int:
    return k + k // 8 + 5


def _group(segment: Segment, count: int, effort: int, most: int, workers: int) -> int:
    """How many queries to scan for in one call: whole packets, shared evenly between threads."""
    axes, stored = len(segment.tree.points.coords), segment.static.count
    products = effort * (axes + 28) * stored
    most = min(most, _GROUP_BYTES // (2 * axes), _PRODUCTS_PER_CALL // products)
    groups = math.ceil(count / max(most, LANES) / workers) * workers
    return math.ceil(count / groups / LANES) * LANES


def _sketches(
    segment: Segment, batch: Batch, count: int, workers: int
) -> tuple[scan.Sketch, scan.Sketch]:
    centre, sketch = segment.static.derived(_centre_and_sketch, workers)
    return sketch, _sketch(Points(batch.queries, batch.rows), count, centre, workers)


def _centre_and_sketch(tree: StaticTree, workers: int) -> tuple[Array, scan.Sketch]:
    sample = tree.points.coords[:, : tree.count : 1 + tree.count // 255]
    centre = np.median(sample.astype(np.float64), axis=1)  # an outlier would drag a mean away
    return centre, _sketch(tree.points, tree.count, centre, workers)


def _as_rows(tree: StaticTree) -> Array:
    """The points once more, since single ones are slow to pick from columns."""
    return tree.points.coords.T if tree.is_borrowed else tree.embedded_rows()


def _sketch(points: Points, count: int, centre: Array, workers: int) -> scan.Sketch:
    blocks, pairs = -(-count // BLOCK), -(-len(centre) // 2)
    room = np.empty(blocks * pairs * BLOCK + 16, np.int32)
    aligned = room[-room.ctypes.data % 64 // 4 :][: blocks * pairs * BLOCK]
    sketch = scan.Sketch(aligned.reshape(blocks, pairs, BLOCK), np.empty(blocks * BLOCK))
    draw = functools.partial(scan.draw, points, centre, sketch)
    threads.spread(draw, 0, blocks, 1 + 2**14 // pairs, workers)
    return sketch


def _sift(
    tree: Tree,
    metric: distances.Metric,
    collector: Any,
    batch: Batch,
    sketches: tuple[scan.Sketch, scan.Sketch],
    turns: range,
    is_exact: bool,
) -> None:
    packets = -(-len(turns) // LANES)
    ids, counts = (np.empty((packets, LANES), dtype) for dtype in (np.int32, np.int64))
    sieve = scan.Sieve(*sketches, is_exact, np.empty((packets, traverse.STATE_FLOATS)), ids, counts)
    scan.sift(tree, metric, collector, batch, turns.start, turns.stop, sieve)


def _measure(
    metric: distances.Metric, rows: Array, queries: Array, turn: int, candidates: Neighbors
) -> Neighbors:
    """The candidates' true distances, with each row in order."""
    ids, (size, width) = candidates.indices, candidates.indices.shape
    chosen = np.zeros((size, width + -width % BLOCK), np.int32)
    chosen[:, :width] = np.where(candidates.found, ids, 0)
    measured = np.empty(chosen.shape)
    scan.measure_chosen(metric, ChosenPoints(rows.T, chosen.ravel()), queries, turn, measured)
    measured = np.where(candidates.found, measured[:, :width], np.inf)
    order = np.lexsort((ids, measured))
    return Neighbors(np.take_along_axis(measured, order, 1), np.take_along_axis(ids, order, 1))
