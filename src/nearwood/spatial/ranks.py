"""Neighbours of chosen ranks, as `query(x, k=[1, 2000])` asks, with memory for those alone."""

import math
from collections.abc import Callable

import numpy as np

from .._base import memory
from .._base.row_errors import renumbered
from .._base.types import Array
from ..results import Neighbors

_NEIGHBORS_AT_ONCE = 2**18


def pick(search: Callable[[Array, int], Neighbors], x: Array, columns: Array) -> Neighbors:
    """Some columns of `search(x, k)`, which is called for a slab of the queries at a time."""
    k, count = int(columns.max()) + 1, math.prod(x.shape[:-1])
    size = max(_NEIGHBORS_AT_ONCE // k, 1)
    if count <= size:
        return Neighbors(*(part.take(columns, axis=-1) for part in search(x, k)))
    shape = (count, len(columns))
    memory.require(
        16 * math.prod(shape), f"{shape[1]:,} ranks of {count:,} queries", "ask for fewer"
    )
    rows, distances, indices = x.reshape(count, -1), np.empty(shape), np.empty(shape, np.int64)
    for start in range(0, count, size):
        slab = slice(start, start + size)
        with renumbered(start):
            distances[slab], indices[slab] = pick(search, rows[slab], columns)
    return Neighbors(distances.reshape(*x.shape[:-1], -1), indices.reshape(*x.shape[:-1], -1))
