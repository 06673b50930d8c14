"""Allocating results, or refusing those that cannot fit."""

import numpy as np

from .._base import memory
from .._base.types import Array
from ..results import Neighbors

NO_DISTANCES = np.empty(0)

_SURELY_FIT = 2**20  # neighbours or matches


def room_for_neighbors(count: int, k: int) -> Neighbors:
    if (count or 1) * k > _SURELY_FIT:
        what = f"k={k:,} neighbours for each of {count:,} queries"
        memory.require(16 * max(count, 1) * k, what, "lower k, or ask in smaller batches")
    return Neighbors(np.empty((count, k)), np.empty((count, k), np.int64))


def room_for_matches(size: int, with_distances: bool, spare: int = 0) -> tuple[Array, Array]:
    """Indices and distances. `spare` is how many more bytes the caller needs for each match."""
    if size > _SURELY_FIT:
        advice = "use iter_radius for them in pieces, or count_radius for their number"
        memory.require((8 + 8 * with_distances + spare) * size, f"{size:,} matches", advice)
    return np.empty(size, np.int64), np.empty(size) if with_distances else NO_DISTANCES
