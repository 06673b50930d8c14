"""Everything within a radius.

A first pass counts and a second one writes. So the result is allocated once, at its exact size,
in the caller's order, and one that cannot fit is refused before any of it exists.
"""

import numpy as np

from .._base import memory, threads
from .._base.types import MISSING, Array
from .._index.snapshot import Snapshot
from .._kernels import lists
from .._kernels.collect.within import Count, Gather
from .._kernels.layout import BLOCK, Points
from ..results import Matches, offsets_of
from .executor import Search
from .workspace import Workspace

_NO_DISTANCES = np.empty(0)
_NO_END = np.array([MISSING])
_SURELY_FIT = 2**20  # matches
_ROOM_FOR_ONE = 2**13
_SORTED_PER_CALL = 2**18


def count(snapshot: Snapshot, x: Array, radii: Array, workers: int) -> Array:
    return counted(Search.of(snapshot, x, radii, workers))


def within(
    snapshot: Snapshot,
    x: Array,
    radii: Array,
    sort: bool,
    with_distances: bool,
    workers: int,
    counts: Array | None = None,
) -> Matches:
    """`counts`, if the caller has them already, save the first pass."""
    search = Search.of(snapshot, x, radii, workers)
    found = gathered(search, snapshot.next_index, with_distances, counts=counts)
    return sorted_rows(found, workers) if sort else found


def counted(search: Search) -> Array:
    counts = np.zeros(search.count, np.int64)
    for segment in search.segments:
        search.run(segment, lambda room, _: Count(counts, room.integers))
    return counts


def gathered(
    search: Search,
    index_limit: int,
    with_distances: bool,
    spare: int = 0,
    counts: Array | None = None,
) -> Matches:
    """`spare` is how many more bytes the caller needs for each match."""
    if search.count == 1 and counts is None:
        # One query's matches are written as they are counted, in the hope that they are few.
        offsets, out = np.zeros(2, np.int64), _room_for_matches(_ROOM_FOR_ONE, with_distances)
        _gather(search, offsets[1:], _NO_END, out)
        if (size := offsets.item(1)) <= _ROOM_FOR_ONE:
            distances = out[1][:size].copy() if with_distances else None
            return Matches(out[0][:size].copy(), distances, offsets, index_limit)
    else:
        offsets = offsets_of(counted(search) if counts is None else counts)
    out = _room_for_matches(offsets.item(-1), with_distances, spare)
    if len(out[0]):
        _gather(search, offsets[:-1].copy(), offsets[1:], out)
    return Matches(out[0], out[1] if with_distances else None, offsets, index_limit)


def _gather(search: Search, cursors: Array, ends: Array, out: tuple[Array, Array]) -> None:
    def collect(room: Workspace, _: int) -> Gather:
        return Gather(cursors, ends, *out, room.stage())

    for segment in search.segments:
        search.run(segment, collect)


def _room_for_matches(size: int, with_distances: bool, spare: int = 0) -> tuple[Array, Array]:
    if size > _SURELY_FIT:
        advice = "use iter_radius for them in pieces, or count_radius for their number"
        memory.require((8 + 8 * with_distances + spare) * size, f"{size:,} matches", advice)
    return np.empty(size, np.int64), np.empty(size) if with_distances else _NO_DISTANCES


def sorted_rows(found: Matches, workers: int) -> Matches:
    """Sort each query's matches in place, by distance if there are any, and then by index."""
    offsets = found.offsets
    keys = _NO_DISTANCES if found.distances is None else found.distances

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
