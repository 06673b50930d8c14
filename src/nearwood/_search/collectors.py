"""The memory that collectors write to. Kernels allocate nothing, so it is made for them here."""

import numpy as np

from .._base import memory
from .._base.types import Array
from .._kernels.collect.nearest import Nearest, NearestK
from .._kernels.collect.sorting import TILE
from .._kernels.collect.within import STAGE_ROOM, Gather
from .._kernels.layout import BLOCK, LANES, Points
from ..results import Neighbors

NO_DISTANCES = np.empty(0)

_SURELY_FIT = 2**20  # entries


def room_for_neighbors(count: int, k: int) -> Neighbors:
    if (size := max(count, 1) * k) > _SURELY_FIT:
        what = f"k={k:,} neighbours for each of {count:,} queries"
        lists = 30 * k * min(count, LANES)
        memory.require(16 * size + lists, what, "lower k, or ask in smaller batches")
    return Neighbors(np.empty((count, k)), np.empty((count, k), np.int64))


def room_for_matches(size: int, with_distances: bool, spare: int = 0) -> tuple[Array, Array]:
    """Indices and distances. `spare` is how many more bytes the caller needs for each match."""
    if size > _SURELY_FIT:
        advice = "use iter_radius for them in pieces, or count_radius for their number"
        memory.require((8 + 8 * with_distances + spare) * size, f"{size:,} matches", advice)
    return np.empty(size, np.int64), np.empty(size) if with_distances else NO_DISTANCES


def nearest(out: Neighbors, stored: int, shrink: float, lanes: int = LANES) -> Nearest | NearestK:
    """Fills `out` from at most `stored` points."""
    count, k = out.indices.shape
    if k == 1:
        return Nearest(*out, shrink)
    limit = k + k // 2 + min(k + 4, 16)
    room = min(limit, stored) + 2 * BLOCK + TILE
    length = room * min(count, lanes)
    lists = Points(np.empty((2, length)), np.empty(length, np.int32))
    return NearestK(*out, shrink, lists, limit, room)


def gather(cursors: Array, ends: Array, out: tuple[Array, Array], lanes: int = LANES) -> Gather:
    length = STAGE_ROOM * lanes
    return Gather(cursors, ends, *out, np.empty(length), np.empty(length, np.int32))
