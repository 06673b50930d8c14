"""Everything within a radius or a box.

A first pass counts and a second one writes. So the result is allocated once, at its exact size,
in the caller's order, and one that cannot fit is refused before any of it exists.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import batches, inputs, pysearch, scanning, single, threads
from .kernels import distances, lists
from .kernels.layout import BLOCK, LANES, MAX_COORDINATE, Array, Points
from .kernels.traverse import Batch
from .kernels.within import Count, Gather
from .metrics import Metric
from .results import Matches, offsets_of
from .segment import Segment
from .snapshot import Snapshot

_SORTED_PER_CALL = 2**18


class Search:
    """Batches of queries, each with the rows that it answers, against some segments."""

    def __init__(
        self,
        segments: Sequence[Segment],
        metric: Any,
        slabs: list[tuple[slice, Batch]],
        workers: int,
    ) -> None:
        self._metric, self._workers, self._rows = metric, workers, slabs[-1][0].stop
        self._parts = [
            (rows, batch, segment, scanning.pays(segment, metric, batch, rows.stop - rows.start))
            for rows, batch in slabs
            for segment in segments
        ]

    def count(self) -> Array:
        counts = np.zeros(self._rows, np.int64)
        self._run(lambda rows, _=LANES: Count(counts[rows]))
        return counts

    def gather(self, index_limit: int, with_distances: bool, spare: int = 0) -> Matches:
        """`spare` is how many more bytes the caller will need for each match."""
        offsets = offsets_of(self.count())
        indices, measured = batches.allocate_matches(int(offsets[-1]), with_distances, spare)

        cursors, ends = offsets[:-1].copy(), offsets[1:]

        def collector(rows: slice, lanes: int = LANES) -> Gather:
            return Gather(cursors[rows], ends[rows], indices, measured, *batches.stage(lanes))

        if len(indices):
            self._run(collector)
        return Matches(indices, measured if with_distances else None, offsets, index_limit)

    def _run(self, collector: Callable[..., Any]) -> None:
        for rows, batch, segment, is_scanned in self._parts:
            make, count = functools.partial(collector, rows), rows.stop - rows.start
            if is_scanned:
                scanning.run(segment, self._metric, make, batch, count, self._workers)
            else:
                batches.run(segment.tree, self._metric, make, batch, range(count), self._workers)


def _arranged(x: Array, radii: Array, stored: int, workers: int) -> list[tuple[slice, Batch]]:
    return [
        (
            rows,
            batches.batch_of(
                batches.arrange(x, rows, stored, workers), batches.radii_of(radii, rows)
            ),
        )
        for rows in batches.slabs(len(x), stored, workers)
    ]


def _search(snapshot: Snapshot, x: Array, radii: Array, workers: int) -> Search:
    metric = snapshot.plan.metric
    slabs = _arranged(batches.embedded(x, metric), radii, snapshot.size, workers)
    return Search(snapshot.to_search(len(x), workers), metric.compiled, slabs, workers)


def count(snapshot: Snapshot, x: Array, radii: Array, workers: int) -> Array:
    if snapshot.plan.metric.compiled is None:
        return pysearch.count(snapshot, x, radii)
    if len(x) == 1:
        return np.array([single.count(snapshot, x[0], radii.item(), workers)])
    return _search(snapshot, x, radii, workers).count()


def matches(
    snapshot: Snapshot, x: Array, radii: Array, sort: bool, with_distances: bool, workers: int
) -> Matches:
    if snapshot.plan.metric.compiled is None:
        found = pysearch.within(snapshot, x, radii)
        if with_distances:
            return found
        found = dataclasses.replace(found, distances=None)
    elif len(x) == 1:
        indices, measured = single.within(snapshot, x[0], radii.item(), with_distances, workers)
        found = Matches(indices, measured, np.array([0, len(indices)]), snapshot.next_index)
    else:
        found = _search(snapshot, x, radii, workers).gather(snapshot.next_index, with_distances)
    return sorted_rows(found, workers) if sort else found


def sorted_rows(found: Matches, workers: int) -> Matches:
    """Sort each query's matches in place, by distance if there are any, and then by index."""
    offsets, keys = (
        found.offsets,
        batches.NO_DISTANCES if found.distances is None else found.distances,
    )

    def step(row: int, stop: int) -> int:
        if offsets[stop] - offsets[row] > _SORTED_PER_CALL:
            stop = max(row + 1, int(offsets.searchsorted(offsets[row] + _SORTED_PER_CALL)) - 1)
        room = int(offsets[stop] - offsets[row]) + BLOCK
        scratch = Points(np.empty((2, room)), np.empty(room, np.int64))
        lists.sort_rows(offsets, keys, found.indices, scratch, row, stop)
        return stop

    pieces = min(4 * workers, 1 + len(found.indices) // 2**14)
    threads.spread(step, 0, len(found), 1 + len(found) // pieces, workers)
    return found


def pieces(
    snapshot: Snapshot, x: Array, radii: Array, sort: bool, most: int, workers: int
) -> Iterator[tuple[slice, Matches]]:
    """Runs of queries with at most `most` matches between them, or of one query that has more."""
    offsets = offsets_of(count(snapshot, x, radii, workers))  # now, so that bad input fails now
    x = x.copy()

    def generate() -> Iterator[tuple[slice, Matches]]:
        start = 0
        while start < len(x):
            fitting = (
                int(offsets.searchsorted(min(int(offsets[start]) + most, 2**62), side="right")) - 1
            )
            rows = slice(start, max(fitting, start + 1))
            yield (
                rows,
                matches(snapshot, x[rows], batches.radii_of(radii, rows), sort, True, workers),
            )
            start = rows.stop

    return generate()


def in_boxes(snapshot: Snapshot, low: Array, high: Array, workers: int) -> Matches:
    """For corners shaped `(m, d)`."""
    plan = snapshot.plan
    corners = _corners(low, high, plan.metric)
    slabs = _arranged(corners, np.zeros(1), snapshot.size, workers)
    charts = [part.charted(plan, workers) for part in snapshot.to_search(len(low), workers)]
    return Search(charts, distances.Outside(), slabs, workers).gather(snapshot.next_index, False)


def _corners(low: Array, high: Array, metric: Metric) -> Array:
    """Both corners in a row, finite, and within the first turn of each axis that wraps round."""
    inputs.refuse_rows(np.isnan(low), "low", "has a NaN")
    inputs.refuse_rows(np.isnan(high), "high", "has a NaN")
    wrapping = metric.wrapping(low.shape[1])
    wraps = np.False_ if wrapping is None else np.isfinite(wrapping[1])
    inputs.refuse_rows(
        (low > high) & ~wraps, "low", "is above high on an axis that does not wrap round"
    )
    finite = [
        np.clip(corner, -MAX_COORDINATE, MAX_COORDINATE, dtype=np.float64) for corner in (low, high)
    ]
    if wrapping is None:
        return np.hstack(finite)
    is_whole_turn = (finite[1] - finite[0] >= wrapping[1]) & np.isfinite(low) & np.isfinite(high)
    return np.hstack(
        [
            np.where(
                is_whole_turn, edge, np.where(np.isinf(corner), clipped, metric.chart(clipped))
            )
            for corner, clipped, edge in zip(
                (low, high), finite, (-MAX_COORDINATE, MAX_COORDINATE), strict=True
            )
        ]
    )
