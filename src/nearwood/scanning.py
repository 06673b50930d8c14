"""Choosing and driving the scan that takes over when the tree does not prune.

The scan's answer is accepted only where its own bounds prove it. Other queries, such as those
with many ties, are left to the tree.
"""

import functools
import math

import numpy as np

from . import batches, threads
from .kernels import distances, scan, traverse
from .kernels.layout import BLOCK, LANES, MISSING, Array, Points
from .kernels.traverse import Batch, Packet
from .results import Neighbors
from .segment import IDENTITY, Segment
from .static import StaticTree

FEWEST_AXES = 7
FEWEST_QUERIES = 16

_TRIALS = 4
_GROUP_BYTES = 2**19  # of sketched queries: they stay in the cache while the points stream past
_PRODUCTS_PER_CALL = 3 * 10**10


def pays(
    segment: Segment, metric: distances.Metric, batch: Batch, count: int, k: int, shrink: float
) -> bool:
    """Try the tree on a few queries, for no longer than scanning for them would take."""
    axes = len(batch.queries)
    if type(metric) not in (distances.Euclidean, distances.Cosine) or metric.period is not None:
        return False
    if 8 * _candidates(k) > segment.size:
        return False
    # In cycles, as measured; only their proportions matter.
    scan_cost = segment.static.count / BLOCK * (axes / 2 + 14) + _candidates(k) * (3 * axes + 500)
    patience = int(scan_cost / (7 * axes + 40))
    trial = batch._replace(
        rows=np.zeros(count, np.int32), radii=batch.radii.max(keepdims=True), patience=2 * patience
    )
    collector = batches.nearest_collector(
        Neighbors(np.empty((1, k)), np.empty((1, k), np.int64)), segment.size, shrink
    )
    turns = [count * (2 * at + 1) // (2 * _TRIALS) for at in range(_TRIALS)]
    work = sum(
        traverse.search(segment.tree, metric, collector, trial, turn, turn + 1)[1] for turn in turns
    )
    return work > _TRIALS * patience


def search(
    segment: Segment, metric: distances.Metric, batch: Batch, out: Neighbors, workers: int
) -> Array:
    """Fill in the rows of `out`. Returns the turns whose answers are not proven."""
    (count, k), axes = out.indices.shape, len(batch.queries)
    centre, sketch, rows = segment.static.derived(_prepare, workers)
    queries = _sketch(Points(batch.queries, batch.rows), count, centre, workers)
    is_proven = np.empty(count, np.bool_)

    def step(start: int, stop: int) -> int:
        bounds, ids = _sift(segment, sketch, queries, batch, range(start, stop), _candidates(k))
        found = _measure(metric, rows, batch.queries, start, ids)
        # Every point that is not a candidate is at least as far as the last candidate's bound.
        floor = (
            np.sqrt(bounds[:, -1])
            if type(metric) is distances.Euclidean
            else np.minimum(bounds[:, -1] / 2, 2)
        )
        answered = batch.rows[start:stop]
        radii = batch.radii.take(answered, mode="clip")
        is_proven[start:stop] = (floor > np.minimum(found.distances[:, k - 1], radii)) | (
            ids[:, -1] == MISSING
        )
        is_found = (found.distances[:, :k] <= radii[:, None]) & found.found[:, :k]
        out.distances[answered] = np.where(is_found, found.distances[:, :k], np.inf)
        indices = segment.indices_of(np.where(is_found, found.indices[:, :k], 0))
        out.indices[answered] = np.where(is_found, indices, MISSING)
        return stop

    most = min(
        _GROUP_BYTES // (2 * axes),
        _PRODUCTS_PER_CALL // (axes * segment.static.count),
        2**15 // k,
        512,
    )
    groups = math.ceil(count / max(most, BLOCK) / workers) * workers
    threads.spread(step, 0, count, math.ceil(count / groups / LANES) * LANES, workers)
    return np.flatnonzero(~is_proven)


def _candidates(k: int) -> int:
    return k + k // 8 + 5


def _prepare(tree: StaticTree, workers: int) -> tuple[Array, scan.Sketch, Array]:
    """The centre, the sketch, and the points as rows, since columns are slow to pick from."""
    points = tree.points
    sample = points.coords[:, : tree.count : 1 + tree.count // 255]
    centre = np.median(sample.astype(np.float64), axis=1)  # an outlier would drag a mean away
    rows = points.coords.T if tree.is_borrowed else tree.embedded_rows()
    return centre, _sketch(points, tree.count, centre, workers), rows


def _sketch(points: Points, count: int, centre: Array, workers: int) -> scan.Sketch:
    blocks, pairs = -(-count // BLOCK), -(-len(centre) // 2)
    room = np.empty(blocks * pairs * BLOCK + 16, np.int32)
    aligned = room[-room.ctypes.data % 64 // 4 :][: blocks * pairs * BLOCK]
    sketch = scan.Sketch(aligned.reshape(blocks, pairs, BLOCK), np.empty(blocks * BLOCK))
    draw = functools.partial(scan.draw, points, centre, sketch)
    threads.spread(draw, 0, blocks, 1 + 2**14 // pairs, workers)
    return sketch


def _sift(
    segment: Segment, points: scan.Sketch, queries: scan.Sketch, batch: Batch, turns: range, k: int
) -> Neighbors:
    """The `k` least bounds of each query, and their points' ids."""
    size, packets = len(turns), -(-len(turns) // LANES)
    least = Neighbors(np.empty((size, k)), np.empty((size, k), np.int64))
    limit, room = batches.list_sizes(k, segment.size)
    lists = np.empty((packets, 2, LANES * room)), np.empty((packets, LANES * room), np.int32)
    state = np.empty((packets, traverse.STATE_FLOATS)), np.empty((packets, LANES), np.int32), np.empty((packets, LANES), np.int64)
    sieve = scan.Sieve(*least, *lists, limit, room, *state, distances.Metric())
    rows = np.empty(turns.stop, np.int32)
    rows[turns.start :] = np.arange(size)
    allowed = batch.allowed
    if len(allowed) and len(segment.tree.indices):
        allowed = allowed[segment.tree.indices]
    unlimited = batch._replace(rows=rows, radii=np.array([np.inf]), allowed=allowed)
    scan.sift(segment.tree._replace(indices=IDENTITY), (points, queries), unlimited, turns.start, turns.stop, sieve)
    return least


def _measure(
    metric: distances.Metric, rows: Array, queries: Array, turn: int, ids: Array
) -> Neighbors:
    """The candidates' true distances, with each row in order."""
    size, width = ids.shape
    chosen = np.zeros((size, width + -width % BLOCK), np.int32)
    chosen[:, :width] = np.where(ids == MISSING, 0, ids)
    measured = np.empty(chosen.shape)
    scan.measure_chosen(metric, scan.ChosenPoints(rows.T, chosen.ravel()), queries, turn, measured)
    measured = np.where(ids == MISSING, np.inf, measured[:, :width])
    order = np.lexsort((ids, measured))
    return Neighbors(np.take_along_axis(measured, order, 1), np.take_along_axis(ids, order, 1))
