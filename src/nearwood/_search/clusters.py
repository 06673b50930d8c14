"""DBSCAN in three searches: for the cores, for the links between them, and for the borders."""

import functools

import numpy as np

from .._base import threads
from .._base.types import MISSING, Array
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._kernels import unions
from .._kernels.collect.clusters import MIXED, SPARSE, Cores, Links
from .._kernels.layout import BLOCK
from .._kernels.search.conditions import ALL_POINTS
from . import switching
from .executor import Search, of_own_points
from .outputs import room_for_neighbors

_LABELS_PER_CALL = 2**20
_COORDINATES_AT_ONCE = 2**17
_NO_COUNTS = np.empty(0, np.int64)


def labels(snapshot: Snapshot, r: Array, min_points: int, workers: int) -> Array:
    """A label for each point, in order of index."""
    segment, search = of_own_points(snapshot, ALL_POINTS, r, workers)
    parents = _unlinked_cores(segment, search, min_points)
    shared = np.full(len(segment.tree.fans.below) + BLOCK, MIXED, np.int32)
    switching.run(search, lambda room, _: Links(parents, shared, room.integers), looks_back=True)
    found = numbered(parents, segment.static.ids)
    if min_points > 2 and found.max() >= 0:  # with 2, a core's neighbours are all cores
        _label_borders(segment, search, parents[: segment.size], found)
    return found


def cores(snapshot: Snapshot, r: Array, min_points: int, workers: int) -> Array:
    """Whether each point, in order of index, has `min_points` within `r`."""
    segment, search = of_own_points(snapshot, ALL_POINTS, r, workers)
    is_core = np.empty(segment.size, np.bool_)
    is_core[segment.static.ids] = _unlinked_cores(segment, search, min_points)[:-BLOCK] >= 0
    return is_core


def numbered(parents: Array, ids: Array) -> Array:
    """By id, the number of each member's set, or -1. Sets are in order of their lowest ids."""
    found, numbers = np.empty(len(ids), np.int64), np.zeros(len(ids) + 1, np.int32)
    for step in (
        functools.partial(unions.write_roots, parents, ids, found),
        functools.partial(unions.number_roots, found, numbers),
    ):
        threads.spread(step, 0, len(ids), _LABELS_PER_CALL, 1)
    return found


def lowest_linked(count: int, first: Array, second: Array) -> Array:
    """For each number below `count`, the lowest that a chain of the given pairs leads to."""
    numbers, lowest = np.arange(count, dtype=np.int32), np.empty(count, np.int64)
    unions.unite_pairs(parents := numbers.copy(), first, second)
    unions.write_roots(parents, numbers, lowest, 0, count)
    return lowest


def _unlinked_cores(segment: Segment, search: Search, min_points: int) -> Array:
    """`parents` in which each core is a set of its own."""
    parents = np.arange(segment.size + BLOCK, dtype=np.int32)
    if min_points > segment.size:
        parents.fill(SPARSE)
    elif min_points > 1:
        switching.run(search, lambda room, _: Cores(room.counter(_NO_COUNTS), min_points, parents))
    return parents


def _label_borders(segment: Segment, search: Search, parents: Array, found: Array) -> None:
    """Give the other points the labels of their nearest cores, by hiding all but the cores."""
    is_other = parents < 0
    marks, packed = segment.copy_of_marks(), np.packbits(is_other, bitorder="little")
    marks.view(np.uint8)[: len(packed)] = packed
    only_cores = segment._replace(
        tree=segment.tree._replace(indices=IDENTITY),  # so that it answers with ids
        size=segment.size - int(np.count_nonzero(is_other)),
        removed=marks,
        remembered={},
    )
    sparse = np.flatnonzero(parents == SPARSE)

    def step(start: int, stop: int) -> int:
        positions = sparse[start:stop]
        x, out = segment.static.points_at(positions), room_for_neighbors(len(positions), 1)
        asking = Search([only_cores], search.metric, x, search.batch.radii, 1, 1, is_ordered=True)
        asking.run(only_cores, lambda room, _: room.nearest(out, 1, 1.0, len(x)))
        is_border = out.indices[:, 0] != MISSING
        found[segment.static.ids[positions[is_border]]] = found[out.indices[is_border, 0]]
        return stop

    piece = max(_COORDINATES_AT_ONCE // (segment.static.axis_count + 8), 512)
    threads.spread(step, 0, len(sparse), piece, search.workers)
