"""Small calls: the same kernels as a large batch, with none of its preparation.

A search for one query takes under a microsecond, and assembling its arguments takes several. So
they are kept between calls, in a `Tray`: the queries are copied onto it, and the answers off it.

Each function gives `None` for a call that needs more than that, which then goes the long way.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import MISSING, Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.collect.within import Output, Within, write_matches
from .._kernels.search import traverse
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.packet import Batch, kind_of_search
from ..results import Matches, Neighbors
from . import eligibility, scanning, workspace
from .eligibility import NO_MASK, UNRESTRICTED
from .executor import IN_ORDER, prepared, read_only
from .merging import merge_in
from .outputs import room_for_matches, room_for_neighbors

_MOST_QUERIES = 128
_LARGEST_K = 128
_MOST_AXES = 64
_MOST_PRODUCTS = 2**30  # of queries, points and axes: even a search that prunes nothing ends soon

_EVERY_POINT = UNRESTRICTED[ALL_POINTS]
_new = tuple.__new__  # twice as quick as a named tuple's own constructor


class Tray:
    """The arguments of a search for the `k` nearest, or with 0 for all within a radius."""

    def __init__(self, axes: int, k: int) -> None:
        room, self.scratch = workspace.borrow(axes)
        self.x, self.radii = np.zeros((_MOST_QUERIES, axes)), np.empty(_MOST_QUERIES)
        self.batch = Batch(read_only(self.x), IN_ORDER, self.radii)
        self.given_radii: Array | None = None  # what `radii` was last filled from
        if k:
            self.best, self.more = (room_for_neighbors(_MOST_QUERIES, k) for _ in range(2))
            self.to_best = room.nearest(self.best, k, 1.0, _MOST_QUERIES)
            self.to_more = room.nearest(self.more, k, 1.0, _MOST_QUERIES)
        else:
            self.counts, self.logged = np.zeros(_MOST_QUERIES, np.int64), np.zeros(1, np.int64)
            self.counter = room.counter(self.counts)
            self.logger = Within(self.counts, room.integers, room.log(), self.logged)
            self.offsets = np.zeros(_MOST_QUERIES + 1, np.int64)
            self.starts, self.ends = self.offsets[:-1], self.offsets[1:]
            self.query = np.empty((axes, 1))

    def run(self, segment: Segment, metric: Any, collector: Any, count: int, k: int) -> bool:
        """Search one segment, and tell whether that went through."""
        search = segment.remembered.get(kind := (type(metric), type(collector)))
        if search is None:  # if it is not loaded yet, the long way decides whether to compile it
            search = traverse.search.forms.get(
                kind_of_search(segment.tree, metric, _EVERY_POINT, collector)
            )
            if search is None:
                return False
            segment.remembered[kind] = search
        eligible = None
        if segment.size < segment.tree.size or (k and segment.static.copies):
            eligible = eligibility.of(segment, ALL_POINTS, NO_MASK, k)
        condition = eligible.condition if eligible else _EVERY_POINT
        turn, work = search(
            segment.tree, metric, condition, collector, self.batch, self.scratch, 0, count, MISSING
        )
        if eligible:
            eligible.charge(segment, work)
        return turn == count

    def further(self, metric: Any, k: int, segment: Segment, radii: Array) -> Neighbors | None:
        """The neighbours in one more segment, within a radius for each query."""
        self.radii[: len(radii)], self.given_radii = radii, None
        return self.more if self.run(segment, metric, self.to_more, len(radii), k) else None


@functools.lru_cache(maxsize=16)
def _idle(axes: int, k: int) -> list[Tray]:
    return []


def _load(
    segments: Sequence[Segment], x: Array, count: int, radii: Array, k: int
) -> tuple[Tray, list[Tray]] | None:
    """A tray with the queries on it, and the list to put it back on."""
    axes, products = x.shape[-1], x.size * segments[0].size if segments else 0
    most = _MOST_PRODUCTS if axes < scanning.FEWEST_AXES else scanning.FEWEST_PRODUCTS
    if not (0 < products < most and count <= _MOST_QUERIES and axes <= _MOST_AXES):
        return None
    idle = _idle(axes, k)
    try:
        tray = idle.pop()
    except IndexError:
        tray = Tray(axes, k)
    tray.x[0 if x.ndim == 1 else slice(count)] = x
    if radii is not tray.given_radii:
        tray.radii[: _MOST_QUERIES if len(radii) == 1 else count] = tray.given_radii = radii
    return tray, idle


def nearest(snapshot: Snapshot, x: Array, k: int, radii: Array, workers: int) -> Neighbors | None:
    """For the caller's `(d,)` or `(m, d)` queries."""
    rows, count = (0, 1) if x.ndim == 1 else (slice(len(x)), len(x))
    metric = snapshot.plan.metric.compiled
    if k > _LARGEST_K or count > _MOST_QUERIES or metric is None:
        return None
    if snapshot.plan.metric.embeds:
        segments, _, x = prepared(snapshot, x.reshape(count, x.shape[-1]), workers)
    else:
        segments = snapshot.to_search(count, workers)
    if not (loaded := _load(segments, x, count, radii, k)):
        return None
    tray, idle = loaded
    distances, indices = tray.best
    is_done = tray.run(segments[0], metric, tray.to_best, count, k)
    if is_done and len(segments) > 1:
        best = _new(Neighbors, (distances[:count], indices[:count]))
        is_done = merge_in(best, segments[1:], radii, functools.partial(tray.further, metric, k))
    found = _new(Neighbors, (distances[rows].copy(), indices[rows].copy())) if is_done else None
    idle.append(tray)
    return found


def count(segments: Sequence[Segment], metric: Any, x: Array, radii: Array) -> Array | None:
    if not (loaded := _load(segments, x, len(x), radii, 0)):
        return None
    (tray, idle), is_done = loaded, True
    tray.counts.fill(0)
    for segment in segments:
        is_done = is_done and tray.run(segment, metric, tray.counter, len(x), 0)
    counts = tray.counts[: len(x)].copy() if is_done else None
    idle.append(tray)
    return counts


def within(
    segments: Sequence[Segment],
    metric: Any,
    x: Array,
    radii: Array,
    index_limit: int,
    with_distances: bool,
) -> Matches | None:
    if not (loaded := _load(segments, x, count := len(x), radii, 0)):
        return None
    tray, idle = loaded
    tray.counts.fill(0)
    tray.logged[0], log, logs, start = 0, tray.logger.log, [], 0
    for segment in segments:
        if not tray.run(segment, metric, tray.logger, count, 0) or tray.logged.item() >= len(log):
            idle.append(tray)
            return None
        logs.append((segment.tree, log[start : (start := tray.logged.item())]))
    np.add.accumulate(tray.counts, out=tray.ends)
    offsets, tray.counts[:] = tray.offsets[: count + 1].copy(), tray.starts  # now the cursors
    indices, distances = room_for_matches(offsets.item(count), with_distances)
    out = _new(Output, (tray.counts, tray.ends, indices, distances))
    for tree, part in logs:
        at = 0
        while at < len(part):
            at = write_matches(tree, metric, tray.batch, tray.query, part, out, at)
    idle.append(tray)
    return Matches(indices, distances if with_distances else None, offsets, index_limit)
