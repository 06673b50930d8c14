"""Where points that are inserted a few at a time wait until there are enough for a build.

Rows are only ever appended. So snapshots share one buffer, and each has those below its next index.
To a search, those are a tree of a single leaf.
"""

from typing import Any, NamedTuple

import numpy as np

from .._base import inputs
from .._base.types import MAX_ID, Array
from .._kernels.layout import BLOCK, PLANE, WIDTH, Fans, Points, Tree
from .segment import Contents
from .static import Plan

MOST_AT_ONCE = 32  # rows

# Scanning a full buffer takes about as long as searching one more tree.
_MOST_ROWS, _MOST_COORDINATES = 1024, 4096
_IDS = np.arange(_MOST_ROWS + BLOCK, dtype=np.int32)
_ONE_LEAF = np.zeros(1, PLANE)


class Waiting(NamedTuple):
    """The rows of a buffer that one snapshot has. They are looked up as those of a segment are."""

    first: int
    rows: Array
    values: Array | None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.rows.dtype

    def find(self, indices: Array) -> tuple[Array, Array]:
        ids = indices - self.first
        is_here = ids.view(np.uint64) < len(self.rows)
        return is_here, ids[is_here]

    def rows_of(self, ids: Array) -> Array:
        return self.rows[ids]

    def contents(self) -> Contents:
        indices = np.arange(self.first, self.first + len(self.rows))
        return Contents(self.rows, indices, None if self.values is None else self.values.copy())


class Buffer:
    """For at `most` so many rows of one dtype, from the index `first` on, and their values."""

    def __init__(
        self, plan: Plan, dtype: np.dtype, first: int, no_values: Array | None, most: int
    ) -> None:
        self.first, self._metric, self._dtype = first, plan.metric, dtype
        room = min(most, _MOST_ROWS, max(_MOST_COORDINATES // plan.dimensions, MOST_AT_ONCE))
        like = plan.metric.embed(np.empty((0, plan.dimensions), dtype), "points")
        coords = np.zeros((like.shape[1], room + BLOCK), like.dtype)
        self._room, self._embedded = room, coords.T
        self._rows = np.empty((room, plan.dimensions), dtype) if plan.metric.embeds else coords.T
        self._values = None
        if no_values is not None:
            self._values = np.empty((room, *no_values.shape[1:]), no_values.dtype)
        fans, indices = _fans(len(coords), room), np.arange(first, first + room)
        self.tree = Tree(room, Points(coords, _IDS), _ONE_LEAF, fans, indices)
        self._open_end = {0: True}

    def append(self, next_index: int, rows: Array, values: Array | None) -> bool:
        """Add rows from an index on. Tell whether they could go there."""
        start = next_index - self.first
        end = start + len(rows)
        if end > self._room or rows.dtype != self._dtype:
            return False
        inputs.check_coordinates(rows, "points")
        embedded = self._metric.embed(rows, "points") if self._metric.embeds else None
        # Of the copies of a tree, only the first to come may go on from here. `pop` is atomic.
        if not self._open_end.pop(start, False):
            return False
        self._rows[start:end] = rows
        if embedded is not None:
            self._embedded[start:end] = embedded
        if self._values is not None:
            self._values[start:end] = values
        self._open_end[end] = True
        return True

    def below(self, next_index: int) -> Waiting:
        count = next_index - self.first
        values = None if self._values is None else self._values[:count]
        return Waiting(self.first, self._rows[:count], values)


def _fans(axes: int, room: int) -> Fans:
    """Every query is at home in the leaf, so its box is never asked for."""
    below, starts, ends, lowest_ids = np.zeros((4, WIDTH), np.int32)
    ends[0], lowest_ids[1:] = room, MAX_ID
    boxes, walls = np.full(2 * axes * WIDTH, np.nan), np.array([-np.inf, np.inf] * axes)
    return Fans(below, starts, ends, lowest_ids, below[:1], boxes, walls)
