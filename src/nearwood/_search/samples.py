"""Samples of a tree's points. Each pick depends on those before it, so one thread makes them."""

import numpy as np

from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._index.static import StaticTree
from .._kernels.collect.samples import PICKED, Farthest, Spaced
from .._kernels.layout import BLOCK, UnitRows
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.packet import Batch
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, read_only, walk

_NO_PICK_YET = np.finfo(np.float64).max  # wider than any gap, and every metric can report it


def spaced(snapshot: Snapshot, spacing: Array, workers: int) -> Array:
    """The ascending indices of the points that have no kept point of lower index so close."""
    segment = snapshot.whole(workers)
    positions, is_picked = _positions(segment), np.zeros(segment.size, np.bool_)
    collector = Spaced(positions, segment.copy_of_marks(), is_picked, np.zeros(1, np.int64))
    _pick(snapshot, segment, collector, spacing)
    return segment.indices_of(np.flatnonzero(is_picked))


def farthest(snapshot: Snapshot, count: int, start: int, workers: int) -> Array:
    """`count` indices, from the stored index `start` on."""
    segment = snapshot.whole(workers)
    fans, positions = segment.tree.fans, _positions(segment)
    leaves = np.flatnonzero((fans.below == 0) & (fans.ends > 0)).astype(np.int32)
    leaves = leaves[fans.starts[leaves].argsort()]
    picks = np.empty(count, np.int32)
    picks[0] = positions[segment.find(np.array([start]))[1].item()]
    collector = Farthest(
        gaps=np.full(segment.size + BLOCK, _NO_PICK_YET),
        leaves=leaves.repeat(fans.ends[leaves] - fans.starts[leaves]),
        widest=np.where(fans.ends > 0, _NO_PICK_YET, PICKED),
        winners=positions.take(fans.lowest_ids, mode="clip"),
        picks=picks,
        made=np.zeros(1, np.int64),
    )
    _pick(snapshot, segment, collector, np.array([np.inf]))
    return segment.indices_of(segment.static.ids[picks])


def _positions(segment: Segment) -> Array:
    return segment.static.positions(np.arange(segment.size, dtype=np.int32))


def _pick(snapshot: Snapshot, segment: Segment, collector: Spaced | Farthest, r: Array) -> None:
    """The collector replaces the batch's queries with its own, so the turns mean nothing."""
    tree, metric = segment.tree, snapshot.plan.metric.compiled
    if type(segment.static.points) is UnitRows:  # too slow to read
        tree = tree._replace(points=segment.static.derived(StaticTree.in_columns))
    batch = Batch(read_only(np.empty((0, segment.static.axis_count))), IN_ORDER, r)
    while not collector.is_full():
        walk(tree, metric, UNRESTRICTED[ALL_POINTS], lambda *_: collector, batch, 0, tree.size)
