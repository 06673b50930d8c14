"""Sorting short lists of neighbours by (distance, id), without unpredictable branches."""

import numpy as np

from ..build.partition import select
from ..compiler.jit import inline, subroutine
from ..layout import Points
from ..simd import (
    bits,
    cast,
    count_below,
    first_lanes,
    load,
    minimum,
    splat,
    stack_array,
    store,
    total,
    where,
)

TILE = 16  # a list needs this much room after its end
_RANKED = 64  # up to here, comparing all pairs in vectors beats dividing the list
_MAX_PIECES = 80  # each is at most 3/4 of the last


@subroutine
def sort_first(found: Points, start: int, end: int, count: int) -> None:
    """Bring the first `count` of a run into order. Row 0 is the key; row 1 moves with it."""
    ends = stack_array(_MAX_PIECES, np.int64)
    top, stop = 0, minimum(start + count, end)
    ends[0] = end
    while start < stop:
        end = ends[top]
        if end - start > _RANKED:
            top, margin = top + 1, (end - start) >> 2
            ends[top] = select(found, 0, start, end, start + margin, end - margin)
        else:
            _sort_by_rank(found, start, end - start)
            top, start = top - 1, end


@inline
def _sort_by_rank(found: Points, start: int, size: int) -> None:
    """Count, for each entry, the entries before it; then put it in that place."""
    coords, ids = found
    keys, ranks = stack_array(_RANKED, np.float64), stack_array(_RANKED, np.int32)
    first, second = stack_array(_RANKED, np.float64), stack_array(_RANKED, np.float64)
    old_ids = stack_array(_RANKED, ids.dtype)
    unequal = 0
    for at in range(0, size, TILE):
        tile = load(coords, (0, start + at), TILE)
        unequal |= ~bits(tile == coords[0, start]) & first_lanes(size - at, TILE)
        store(keys, at, where(first_lanes(size - at, TILE), tile, np.nan))
        store(first, at, tile)
        store(second, at, load(coords, (1, start + at), TILE))
        store(old_ids, at, load(ids, start + at, TILE))
    while True:
        sums = splat(0.0, TILE)
        for at in range(0, size, TILE):
            tile, counts = load(keys, at, TILE), splat(0.0, TILE)
            for other in range(0, size if unequal else 0, 8):
                counts += count_below(tile, keys, other, 8)
            store(ranks, at, cast(counts, np.int32))
            sums += counts
        if 2.0 * total(sums) == size * (size - 1):
            break
        # Equal keys shared a rank. Rank once more, by (that rank, id).
        unequal = 1
        for at in range(0, size, TILE):
            tile = cast(load(ranks, at, TILE), np.float64) * 2.0**46 + cast(
                load(old_ids, at, TILE), np.float64
            )
            store(keys, at, where(first_lanes(size - at, TILE), tile, np.nan))
    for at in range(size):
        to = start + ranks[at]
        coords[0, to], coords[1, to], ids[to] = first[at], second[at], old_ids[at]
