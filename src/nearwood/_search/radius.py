"""Everything within a radius.

A first pass counts and a second one writes. So the result is allocated once, at its exact size,
in the caller's order, and one that cannot fit is refused before any of it exists.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base import threads
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels import lists
from .._kernels.collect.within import Count, Gather
from .._kernels.layout import BLOCK, LANES, Points
from .._kernels.search.traverse import Batch
from ..results import Matches, offsets_of
from . import batches, collectors, pysearch, scanning, single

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

    def gather(
        self, index_limit: int, with_distances: bool, spare: int = 0, counts: Array | None = None
    ) -> Matches:
        offsets = offsets_of(self.count() if counts is None else counts)
        out = collectors.room_for_matches(int(offsets[-1]), with_distances, spare)
        cursors, ends = offsets[:-1].copy(), offsets[1:]

        def collector(rows: slice, lanes: int = LANES) -> Gather:
            return collectors.gather(cursors[rows], ends[rows], out, lanes)

        if offsets[-1]:
            self._run(collector)
        return Matches(out[0], out[1] if with_distances else None, offsets, index_limit)

    def _run(self, collector: Callable[..., Any]) -> None:
        for rows, batch, segment, is_scanned in self._parts:
            make, count = functools.partial(collector, rows), rows.stop - rows.start
            if is_scanned:
                scanning.run(segment, self._metric, make, batch, count, self._workers)
            else:
                batches.run(segment.tree, self._metric, make, batch, range(count), self._workers)


def _search(snapshot: Snapshot, x: Array, radii: Array, workers: int) -> Search:
    metric = snapshot.plan.metric
    slabs = list(batches.slabs(batches.embedded(x, metric), radii, snapshot.size, workers))
    return Search(snapshot.to_search(len(x), workers), metric.compiled, slabs, workers)


def count(snapshot: Snapshot, x: Array, radii: Array, workers: int) -> Array:
    if snapshot.plan.metric.compiled is None:
        return pysearch.count(snapshot, x, radii)
    if len(x) == 1:
        return np.array([single.count(snapshot, x[0], radii.item(), workers)])
    return _search(snapshot, x, radii, workers).count()


def matches(
    snapshot: Snapshot,
    x: Array,
    radii: Array,
    sort: bool,
    with_distances: bool,
    workers: int,
    counts: Array | None = None,
) -> Matches:
    """`counts`, if the caller has them already, save the first pass."""
    if snapshot.plan.metric.compiled is None:
        found = pysearch.within(snapshot, x, radii)
        if with_distances:
            return found
        found = dataclasses.replace(found, distances=None)
    elif len(x) == 1:
        indices, measured = single.within(snapshot, x[0], radii.item(), with_distances, workers)
        found = Matches(indices, measured, np.array([0, len(indices)]), snapshot.next_index)
    else:
        search = _search(snapshot, x, radii, workers)
        found = search.gather(snapshot.next_index, with_distances, counts=counts)
    return sorted_rows(found, workers) if sort else found


def sorted_rows(found: Matches, workers: int) -> Matches:
    """Sort each query's matches in place, by distance if there are any, and then by index."""
    offsets = found.offsets
    keys = collectors.NO_DISTANCES if found.distances is None else found.distances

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
    x = x.copy()
    offsets = offsets_of(count(snapshot, x, radii, workers))  # now, so that bad input fails now
    most = min(most, int(offsets[-1]))

    def generate() -> Iterator[tuple[slice, Matches]]:
        start = 0
        while start < len(x):
            fitting = int(offsets.searchsorted(offsets[start] + most, side="right")) - 1
            rows = slice(start, max(fitting, start + 1))
            reach, counts = batches.radii_of(radii, rows), np.diff(offsets[start : rows.stop + 1])
            yield rows, matches(snapshot, x[rows], reach, sort, True, workers, counts)
            start = rows.stop

    return generate()
