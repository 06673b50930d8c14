"""Samples of a tree's points. Each pick depends on those before it, so one thread makes them."""

import numpy as np

from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._index.static import StaticTree
from .._kernels.collect.samples import PICKED, UNKNOWN, Farthest, Spaced
from .._kernels.layout import BLOCK, LANES, UnitRows
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.packet import Batch
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, read_only, walk

_NO_PICK_YET = np.finfo(np.float64).max  # wider than any gap, and every metric can report it


def spaced(snapshot: Snapshot, spacing: Array, workers: int) -> Array:
    """The ascending indices of the points that have no kept point of lower index so close."""
    segment = snapshot.whole(workers)
    positions, is_picked = np.empty(segment.size, np.int32), np.zeros(segment.size, np.bool_)
    positions[segment.static.ids] = np.arange(segment.size, dtype=np.int32)
    collector = Spaced(positions, segment.copy_of_marks(), is_picked, np.zeros(1, np.int64))
    _pick(snapshot, segment, collector, spacing)
    return segment.indices_of(np.flatnonzero(is_picked))


def farthest(snapshot: Snapshot, count: int, start: int, workers: int) -> Array:
    """`count` indices, from the stored index `start` on."""
    segment = snapshot.whole(workers)
    fans, picks = segment.tree.fans, np.empty(count, np.int32)
    picks[0] = (segment.static.ids == segment.find(np.array([start]))[1].item()).argmax()
    collector = Farthest(
        gaps=np.full(segment.size + BLOCK, _NO_PICK_YET),
        widest=np.where(fans.ends > 0, _NO_PICK_YET, PICKED),
        winners=np.full(len(fans.ends), UNKNOWN, np.int32),
        entered=np.empty(LANES, np.int64),
        picks=picks,
        made=np.zeros(1, np.int64),
    )
    _pick(snapshot, segment, collector, np.array([np.inf]))
    return segment.indices_of(segment.static.ids[picks])


def _pick(snapshot: Snapshot, segment: Segment, collector: Spaced | Farthest, r: Array) -> None:
    """The collector replaces the batch's queries with its own, so the turns mean nothing."""
    tree, metric = segment.tree, snapshot.plan.metric.compiled
    if type(segment.static.points) is UnitRows:  # too slow to read
        tree = tree._replace(points=segment.static.derived(StaticTree.in_columns))
    batch = Batch(read_only(np.empty((0, segment.static.axis_count))), IN_ORDER, r)
    while not collector.is_full():
        walk(tree, metric, UNRESTRICTED[ALL_POINTS], lambda *_: collector, batch, 0, tree.size)
