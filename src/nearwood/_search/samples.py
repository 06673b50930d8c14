"""Samples of a tree's points. Each pick depends on those before it, so one thread makes them."""

from typing import Any

import numpy as np

from .._base.arrays import read_only
from .._base.types import Array
from .._index import static
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._kernels.collect.farthest import PICKED, UNKNOWN, Farthest, Waiting
from .._kernels.collect.spacing import Covering, Spaced
from .._kernels.layout import BLOCK, LANES
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.packet import Batch
from ..metrics import Metric
from . import scanning
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, Search, walk

_NO_PICK_YET = np.finfo(np.float64).max  # wider than any gap, and every metric can report it
_PLACES = 2  # for picks that wait in a leaf
_POINTS_PER_EARLY_PICK = 4096  # later picks reach few leaves, and many of those will come to lead
_ROUNDS, _FEWEST_PER_ROUND, _COORDINATES_PER_ROUND = 256, 256, 2**18
_PRODUCTS_PER_CALL = 2**29  # of picks, points and axes: about 0.2 s


def spaced(snapshot: Snapshot, spacing: Array, workers: int) -> Array:
    """The ascending indices of the points that have no kept point of lower index so close."""
    segment, metric = snapshot.whole(workers), snapshot.plan.metric.compiled
    if segment.static.axis_count < scanning.FEWEST_AXES:
        is_picked = _spaced_by_walks(segment, metric, spacing)
    else:
        is_picked = _spaced_in_rounds(segment, metric, spacing, workers)
    return segment.indices_of(np.flatnonzero(is_picked))


def _spaced_by_walks(segment: Segment, metric: Any, spacing: Array) -> Array:
    is_picked, next_id = np.zeros(segment.size, np.bool_), np.zeros(1, np.int64)
    positions, covered = static.positions_by_id(segment.static), segment.copy_of_marks()
    _pick(segment, metric, Spaced(positions, covered, is_picked, next_id), spacing)
    return is_picked


def _spaced_in_rounds(segment: Segment, metric: Any, spacing: Array, workers: int) -> Array:
    """With many axes, a pick may have to meet every point, which is work for the scan and threads.

    So each round thins the next uncovered points among themselves, and then searches for its picks.
    """
    count, axes = segment.size, segment.static.axis_count
    positions = static.positions_by_id(segment.static)
    is_picked, covering = np.zeros(count, np.bool_), Covering(np.zeros(count, np.bool_))
    size, start = max(min(count // _ROUNDS, _COORDINATES_PER_ROUND // axes), _FEWEST_PER_ROUND), 0
    plan = static.Plan(axes, None, Metric(), "midpoint", static.BUCKET)
    while start < count:
        is_open = ~covering.is_covered[positions[start : start + 16 * size]]
        ids = start + np.flatnonzero(is_open)[:size]
        start = int(ids[-1]) + 1 if len(ids) == size else start + len(is_open)
        if len(ids):
            x = segment.static.points_at(positions[ids])
            few = Segment.of(static.build(x, plan, 1), IDENTITY, None)
            is_picked[ids] = is_kept = _spaced_by_walks(few, metric, spacing)
            if start < count:
                search = Search([segment], metric, x[is_kept], spacing, workers)
                search.run(segment, lambda *_: covering)
    return is_picked


def farthest(snapshot: Snapshot, count: int, start: int, workers: int) -> Array:
    """`count` indices, from the stored index `start` on."""
    segment = snapshot.whole(workers)
    ends, picks = segment.tree.fans.ends, np.empty(count, np.int32)
    picks[0] = (segment.static.ids == segment.find(np.array([start]))[1].item()).argmax()
    # With small leaves, waiting would take too much memory.
    places = min(_PLACES, segment.size // (2 * len(ends))), len(ends)
    early = segment.size // _POINTS_PER_EARLY_PICK
    collector = Farthest(
        gaps=np.full(segment.size + BLOCK, _NO_PICK_YET),
        widest=np.where(ends > 0, _NO_PICK_YET, PICKED),
        winners=np.full(len(ends), UNKNOWN, np.int32),
        waiting=Waiting(early, np.empty(places, np.int32), np.full(places, np.inf)),
        walking=np.empty(LANES, np.int32),
        entered=np.empty(LANES, np.int64),
        picks=picks,
        made=np.zeros(1, np.int64),
    )
    _pick(segment, snapshot.plan.metric.compiled, collector, np.array([np.inf]))
    return segment.indices_of(segment.static.ids[picks])


def _pick(segment: Segment, metric: Any, collector: Spaced | Farthest, r: Array) -> None:
    """The collector chooses the queries. The number of turns only limits the picks of one call."""
    tree, axes = segment.to_walk(), segment.static.axis_count
    batch, condition = Batch(read_only(np.empty((0, axes))), IN_ORDER, r), UNRESTRICTED[ALL_POINTS]
    # With many axes each pick may meet every point, and a call must end soon to hear Ctrl-C.
    most = 1 + _PRODUCTS_PER_CALL // (axes * tree.size)
    turns = tree.size if axes < scanning.FEWEST_AXES else min(most, tree.size)
    while not collector.is_full():
        walk(tree, metric, condition, lambda *_: collector, batch, 0, turns)
