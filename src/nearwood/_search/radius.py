"""Everything within a radius.

The search counts the matches and logs where they are. So the result is allocated once, at its
exact size, in the caller's order, and one that cannot fit is refused before any of it exists.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import threads
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels import lists
from .._kernels.collect.within import ENTRY, Output, Within, write_matches
from .._kernels.layout import BLOCK
from ..results import Matches, offsets_of
from . import scanning
from .by_key import apart_if_quicker
from .executor import Search, prepared
from .filters import EVERYONE, Filter
from .outputs import NO_DISTANCES, room_for_matches
from .workspace import Workspace

_MOST_LOGGED = 2**23  # entries that are kept until the result exists; the rest are found again
_SORTED_PER_CALL, _WORTH_A_THREAD = 2**18, 2**14


def count(
    snapshot: Snapshot, x: Array, radii: Array, workers: int, only: Filter = EVERYONE
) -> Array:
    return counted(_search(*prepared(snapshot, x, workers), radii, workers, only))


def within(
    snapshot: Snapshot,
    x: Array,
    radii: Array,
    sort: bool,
    with_distances: bool,
    workers: int,
    only: Filter = EVERYONE,
) -> Matches:
    search = _search(*prepared(snapshot, x, workers), radii, workers, only)
    found = gathered(search, snapshot.next_index, with_distances)
    return sorted_rows(found, workers) if sort else found


def _search(
    segments: Sequence[Segment], metric: Any, x: Array, radii: Array, workers: int, only: Filter
) -> Search:
    search = Search(segments, metric, x, radii, workers, 0, only)
    return apart_if_quicker(search, lambda room, _: room.counter(np.zeros(len(x), np.int64)))


def matches(
    segments: Sequence[Segment],
    metric: Any,
    x: Array,
    radii: Array,
    index_limit: int,
    with_distances: bool,
    workers: int,
) -> Matches:
    """For queries in the space of the kernels' `metric`."""
    return gathered(Search(segments, metric, x, radii, workers), index_limit, with_distances)


def counted(search: Search) -> Array:
    counts = np.zeros(search.count, np.int64)
    for segment in search.segments:
        search.run(segment, lambda room, _: room.counter(counts))
    return counts


def gathered(search: Search, index_limit: int, with_distances: bool, spare: int = 0) -> Matches:
    """`spare` is how many more bytes the caller needs for each match."""
    counts = np.zeros(search.count, np.int64)
    logs = [_logged(search, segment, counts) for segment in search.segments]
    offsets = offsets_of(counts)
    room = room_for_matches(offsets.item(-1), with_distances, spare)
    counts[:] = offsets[:-1]  # they become the cursors
    out = Output(counts, offsets[1:], *room)
    for segment, parts in zip(search.segments, logs, strict=True):
        threads.each(functools.partial(_write, search, segment, out), parts, search.workers)
    return Matches(out.indices, out.distances if with_distances else None, offsets, index_limit)


def _logged(search: Search, segment: Segment, counts: Array) -> list[Array | tuple[range, int]]:
    """Add to the counts, and return the logs. One that is not kept leaves its turns and length."""
    parts: list[Array | tuple[range, int]] = []
    kept = 0

    def collect(room: Workspace, _: int) -> Within:
        return Within(counts, room.integers, room.log(), np.zeros(1, np.int64))

    def harvest(collector: Within, turns: range) -> None:
        nonlocal kept
        if length := collector.logged.item():
            kept += length
            is_kept = length < len(collector.log) and kept <= _MOST_LOGGED
            parts.append(copy_of_log(collector.log[:length]) if is_kept else (turns, length))

    search.run(segment, collect, harvest)
    return parts


def copy_of_log(log: Array) -> Array:
    return log.view(np.int64).copy().view(ENTRY)  # NumPy would copy records one field at a time


def _write(search: Search, segment: Segment, out: Output, part: Array | tuple[range, int]) -> None:
    if isinstance(part, tuple):
        unused, (turns, length) = np.zeros(search.count, np.int64), part

        def collect(room: Workspace, _: int) -> Within:
            log = np.empty(2 * length + 2, ENTRY)
            return Within(unused, room.integers, log, np.zeros(1, np.int64))

        def harvest(collector: Within, done: range) -> None:
            logged = collector.logged.item()
            fits = logged < len(collector.log)
            _write(search, segment, out, collector.log[:logged] if fits else (done, logged))

        search.run(segment, collect, harvest, turns)
        return
    at, query = 0, np.empty((search.batch.queries.shape[1], 1))
    tree = scanning.tree_to_read(segment, 0)
    while at < len(part):
        at = write_matches(tree, search.metric, search.batch, query, part, out, at)


def sorted_rows(found: Matches, workers: int) -> Matches:
    """Sort each query's matches in place, by distance if there are any, and then by index."""
    offsets = found.offsets
    keys = NO_DISTANCES if found.distances is None else found.distances

    def sort(row: int, stop: int, size: int) -> int:
        scratch = np.empty((2, size + BLOCK)), np.empty(size + BLOCK, np.int64)
        lists.sort_rows(offsets, keys, found.indices, *scratch, row, stop)
        return stop

    def step(row: int, stop: int) -> int:
        if offsets[stop] - offsets[row] > _SORTED_PER_CALL:
            stop = max(row + 1, int(offsets.searchsorted(offsets[row] + _SORTED_PER_CALL)) - 1)
        return sort(row, stop, int(offsets[stop] - offsets[row]))

    if (pieces := 1 + len(found.indices) // _WORTH_A_THREAD) == 1:
        sort(0, len(offsets) - 1, len(found.indices))
    else:
        threads.spread(step, 0, len(found), 1 + len(found) // min(pieces, 4 * workers), workers)
    return found
