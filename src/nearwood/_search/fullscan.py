"""Searching with no compiled code: every query against every point, in NumPy.

The distances come from the source that the kernels are compiled from, so they have the same bits.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.types import MISSING, Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.layout import picked
from .._kernels.search import distances
from ..results import Matches, Neighbors, offsets_of
from .executor import embedded
from .filters import EVERYONE, Filter
from .knn import Request
from .outputs import room_for_neighbors

_PAIRS_AT_ONCE = 2**14  # so that NumPy's temporary arrays stay in the cache
_SECONDS_PER_STEP = 2e-9  # for one pair, along one axis
_STEPS_TO_SELECT = 4
_QUERIES_TO_COPY_A_POINT = 32  # in the same time
_SLOWNESS = {distances.PNorm: 12, distances.Arc: 8}


class _AllPairs(NamedTuple):
    """A view in the sense of `_kernels.search.views`, with a lane for each [query, point]."""

    coords: Array
    queries: Array

    def span(self, axis: int) -> Array:
        return self.coords[axis]

    def query(self, axis: int) -> Array:
        return self.queries[axis, :, None]

    def rounding(self) -> float:
        return 0.0


def estimate_seconds(metric: Any, segments: Sequence[Segment], queries: int) -> float:
    steps = sum(part.size * (part.static.axis_count + _STEPS_TO_SELECT) for part in segments)
    queries = queries * _SLOWNESS.get(type(metric), 1) + _QUERIES_TO_COPY_A_POINT
    return _SECONDS_PER_STEP * steps * queries


def nearest(snapshot: Snapshot, x: Array, request: Request, own: Array | None = None) -> Neighbors:
    """`own` has, for each query, an index to leave out."""
    k, radii, _, only, _ = request
    found = room_for_neighbors(len(x), k)
    found.distances[:], found.indices[:] = np.inf, MISSING
    (coords, indices), last = _live_points(snapshot.segments), min(k, snapshot.size) - 1
    for rows, table, reach in _tables(*_embedded(snapshot, x), coords, radii):
        _strike_out(table, only, rows, indices)
        if own is not None:
            table[indices == own[rows, None]] = np.nan
        reach = np.fmin(reach, np.partition(table, last)[:, last, None])
        row, column = _in_reach(table, reach, by_distance=True)
        rank = np.arange(len(row)) - row.searchsorted(row)
        row, column, rank = row[rank < k], column[rank < k], rank[rank < k]
        found.distances[rows][row, rank] = table[row, column]
        found.indices[rows][row, rank] = indices[column]
    return found


def count_within(
    snapshot: Snapshot, x: Array, radii: Array, _workers: int, only: Filter = EVERYONE
) -> Array:
    counts, (coords, indices) = np.empty(len(x), np.int64), _live_points(snapshot.segments)
    for rows, table, reach in _tables(*_embedded(snapshot, x), coords, radii):
        _strike_out(table, only, rows, indices)
        counts[rows] = np.count_nonzero(table <= reach, axis=1)
    return counts


def within(
    snapshot: Snapshot,
    x: Array,
    radii: Array,
    sort: bool,
    with_distances: bool,
    _workers: int,
    only: Filter = EVERYONE,
) -> Matches:
    search = snapshot.segments, *_embedded(snapshot, x), radii
    return matches(*search, snapshot.next_index, with_distances, sort, only)


def matches(
    segments: Sequence[Segment],
    metric: Any,
    x: Array,
    radii: Array,
    index_limit: int,
    with_distances: bool,
    sort: bool = False,
    only: Filter = EVERYONE,
) -> Matches:
    """For queries in the space of the kernels' `metric`."""
    counts, found, measured = np.zeros(len(x), np.int64), [np.empty(0, np.int64)], [np.empty(0)]
    if segments:
        coords, indices = _live_points(segments)
        for rows, table, reach in _tables(metric, x, coords, radii):
            _strike_out(table, only, rows, indices)
            row, column = _in_reach(table, reach, by_distance=sort and with_distances)
            counts[rows] = np.bincount(row, minlength=len(table))
            found.append(indices[column])
            if with_distances:
                measured.append(table[row, column])
    lengths = np.concatenate(measured) if with_distances else None
    return Matches(np.concatenate(found), lengths, offsets_of(counts), index_limit)


def _embedded(snapshot: Snapshot, x: Array) -> tuple[Any, Array]:
    """The kernels' metric, and the queries in its space."""
    return snapshot.plan.metric.compiled, embedded(snapshot, x)


def _live_points(segments: Sequence[Segment]) -> tuple[Array, Array]:
    """`coords[axis, point]` and the points' indices, which ascend."""
    coords, indices = [], []
    for segment in segments:
        static = segment.static
        positions = np.flatnonzero(~segment.is_removed(np.arange(static.count)))
        coords.append([picked(static.points, axis, positions) for axis in range(static.axis_count)])
        indices.append(segment.indices_of(static.ids[positions]))
    order = (joined := np.concatenate(indices)).argsort()
    return np.concatenate(coords, axis=1).take(order, axis=1), joined[order]


def _tables(
    metric: Any, x: Array, coords: Array, radii: Array
) -> Iterator[tuple[slice, Array, Array]]:
    """Runs of queries, with their distances as `[query, point]` and their radii as a column."""
    reach, size = np.broadcast_to(radii, len(x))[:, None], 1 + _PAIRS_AT_ONCE // coords.shape[1]
    for rows in (slice(start, start + size) for start in range(0, len(x), size)):
        view = _AllPairs(coords, np.asarray(x[rows].T, np.float64))
        with np.errstate(all="ignore"):
            table = distances.report(metric, distances.measure(metric, view))
        yield rows, table, reach[rows]


def _strike_out(table: Array, only: Filter, rows: slice, indices: Array) -> None:
    if only is not EVERYONE:
        table[~only.of_rows(rows).passes(indices, table)] = np.nan


def _in_reach(table: Array, reach: Array, by_distance: bool) -> tuple[Array, Array]:
    """Rows and columns, in that order; or by row, then distance, then column."""
    row, column = np.divmod(np.flatnonzero(table <= reach), table.shape[1])
    return row, column[np.lexsort((table[row, column], row))] if by_distance else column
