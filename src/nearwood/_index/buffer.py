"""Where points that are inserted a few at a time wait until there are enough for a build.

Rows are only ever appended. So snapshots share one buffer, and each knows how many of them it has.
To a search, those are a tree of a single leaf.
"""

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
_new = tuple.__new__  # twice as quick as a named tuple's own constructor


class Buffer:
    """For rows of one dtype, from the index `first` on, with values like `no_values`."""

    def __init__(self, plan: Plan, dtype: np.dtype, first: int, no_values: Array | None) -> None:
        self._metric, self._dtype = plan.metric, dtype
        self._room = room = min(_MOST_ROWS, max(_MOST_COORDINATES // plan.dimensions, MOST_AT_ONCE))
        like = plan.metric.embed(np.empty((0, plan.dimensions), dtype), "points")
        coords = np.zeros((like.shape[1], room + BLOCK), like.dtype)
        self._embedded = coords.T
        self._rows = np.empty((room, plan.dimensions), dtype) if plan.metric.embeds else coords.T
        self._indices = np.arange(first, first + room)
        self._values = None
        if no_values is not None:
            self._values = np.empty((room, *no_values.shape[1:]), no_values.dtype)
        self._rest = Points(coords, _IDS), _ONE_LEAF, _fans(len(coords), room), self._indices
        self._open_end = {0: True}

    def append(self, start: int, rows: Array, values: Array | None) -> Tree | None:
        """Add rows after the first `start`, and return them all. `None` if they do not go there."""
        end = start + len(rows)
        if end > self._room or rows.dtype != self._dtype:
            return None
        inputs.check_coordinates(rows, "points")
        embedded = self._metric.embed(rows, "points") if self._metric.embeds else None
        # Of the copies of a tree, only the first to come may go on from here. `pop` is atomic.
        if not self._open_end.pop(start, False):
            return None
        self._rows[start:end] = rows
        if embedded is not None:
            self._embedded[start:end] = embedded
        if self._values is not None:
            self._values[start:end] = values
        self._open_end[end] = True
        return _new(Tree, (end, *self._rest))

    def contents(self, count: int) -> Contents:
        values = None if self._values is None else self._values[:count].copy()
        return Contents(self._rows[:count], self._indices[:count].copy(), values)


def _fans(axes: int, room: int) -> Fans:
    """Every query is at home in the leaf, so its box is never asked for."""
    below, starts, ends, lowest_ids = np.zeros((4, WIDTH), np.int32)
    ends[0], lowest_ids[1:] = room, MAX_ID
    boxes, walls = np.full(2 * axes * WIDTH, np.nan), np.array([-np.inf, np.inf] * axes)
    return Fans(below, starts, ends, lowest_ids, below[:1], boxes, walls)
