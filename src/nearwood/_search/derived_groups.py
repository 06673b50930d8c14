"""Clusters and samples from uncompiled radius searches alone.

This serves a metric that is a function, and jobs that are too small to compile for. `searches` is
the module `pysearch` or `fullscan`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import numpy as np

from .._base.types import Array
from .._index.snapshot import Snapshot
from .._kernels import unions
from .clusters import numbered

_MATCHES_AT_ONCE = 2**16


def _neighborhoods(
    searches: ModuleType, snapshot: Snapshot, r: Array, rows_from: Callable[[int], Array]
) -> Iterator[tuple[Array, Array]]:
    """Runs of pairs (row, row within `r` of it), in order of row, then distance, then index.

    `rows_from(row)` gives the ascending rows, from that one on, that are still worth asking for.
    """
    indices = snapshot.indices()
    points, size = snapshot.points(indices), 1 + _MATCHES_AT_ONCE // len(indices)
    rows = rows_from(0)[:size]
    while len(rows):
        found = searches.within(snapshot, points[rows], r, True, True, 1)
        yield rows.repeat(found.counts), indices.searchsorted(found.indices)
        rows = rows_from(rows[-1] + 1)[:size]


def _marked_from(is_marked: Array, row: int) -> Array:
    return row + np.flatnonzero(is_marked[row:])


def cores(
    searches: ModuleType, snapshot: Snapshot, r: Array, min_points: int, workers: int
) -> Array:
    if min_points == 1:
        return np.ones(snapshot.size, np.bool_)
    points = snapshot.points(snapshot.indices())
    return searches.count_within(snapshot, points, r, workers) >= min_points


def clusters(
    searches: ModuleType, snapshot: Snapshot, r: Array, min_points: int, workers: int
) -> Array:
    is_core, rows = cores(searches, snapshot, r, min_points, workers), np.arange(snapshot.size)
    parents = np.where(is_core, rows, -1).astype(np.int32)
    leaders = rows.copy()  # whose label each point takes
    for i, j in _neighborhoods(searches, snapshot, r, lambda row: rows[row:]):
        i, j = i[is_core[j]], j[is_core[j]]
        is_new = is_core[i] & (parents[i] != parents[j])
        unions.unite_pairs(parents, i[is_new], j[is_new])
        is_nearest = ~is_core[i] & (np.diff(i, prepend=-1) != 0)
        leaders[i[is_nearest]] = j[is_nearest]
    return numbered(parents, rows.astype(np.int32))[leaders]


def spaced(searches: ModuleType, snapshot: Snapshot, spacing: Array, _workers: int) -> Array:
    is_kept = np.ones(snapshot.size, np.bool_)
    for i, j in _neighborhoods(searches, snapshot, spacing, partial(_marked_from, is_kept)):
        rows, starts = np.unique(i[j > i], return_index=True)
        for row, later in zip(rows, np.split(j[j > i], starts)[1:], strict=True):
            if is_kept[row]:
                is_kept[later] = False
    return snapshot.indices()[is_kept]


def farthest(
    searches: ModuleType, snapshot: Snapshot, count: int, start: int, _workers: int
) -> Array:
    indices, gaps = snapshot.indices(), np.full(snapshot.size, np.inf)
    points, picks = snapshot.points(indices), [int(indices.searchsorted(start))]
    while len(picks) < count:
        row = picks[-1]
        found = searches.within(snapshot, points[row, None], gaps[row, None], False, True, 1)
        near = indices.searchsorted(found.indices)
        gaps[near] = np.minimum(gaps[near], found.distances)
        gaps[row] = -np.inf
        picks.append(int(gaps.argmax()))
    return indices[picks]
