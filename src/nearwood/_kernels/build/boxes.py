"""Fitting a box to each node. A box has the low and the high end of each axis in turn."""

import numpy as np
from numba import int64

from ..._base.types import MAX_COORDINATE, MAX_ID, Array
from ..compiler.jit import inline, kernel
from ..layout import BLOCK, Points, prefetch_block
from ..simd import (
    cast,
    first_lanes,
    load,
    lowest,
    maximum,
    minimum,
    stack_array,
    store,
    total,
    where,
)
from .split import AHEAD, extent

_STRIP = 8  # axes of a row that are read at once, so it must have as many


@kernel
def fit_boxes(points: Points, nodes: Array, boxes: Array, first: int, last: int) -> None:
    """Fill in the box and the lowest id of `nodes[first:last]`; later nodes must have theirs."""
    for at in range(first, last):  # the leaves forwards, which the CPU knows how to fetch ahead
        node = nodes[at]
        if not node.right:
            start, end = int64(node.start), int64(node.end)
            prefetch_block(points, minimum(start + AHEAD, points.coords.shape[1] - BLOCK))
            for axis in range(len(points.coords)):
                boxes[at, 2 * axis], boxes[at, 2 * axis + 1] = extent(points, axis, start, end)
            node.lowest_id = _lowest_id(points.ids, start, end)
    _join_boxes(nodes, boxes, first, last)


@kernel
def fit_and_copy(
    rows: Array, ids: Array, own: Array, nodes: Array, boxes: Array, first: int, last: int
) -> bool:
    """`fit_boxes` for rows by id, which are copied to `own` by position while they are at hand.

    A row has at least `BLOCK` axes. Tells whether all the coordinates are surely usable.
    """
    axes, sizes = rows.shape[1], 0.0
    for at in range(first, last):
        node = nodes[at]
        if node.right:
            continue
        start, end = int64(node.start), int64(node.end)
        _empty(boxes[at])
        for tile in range(start, end, BLOCK):
            stop = minimum(tile + BLOCK, end)
            for position in range(tile, stop):
                row = ids[position]
                for next_axis in range(0, axes, BLOCK):
                    axis = minimum(next_axis, axes - BLOCK)
                    store(own, (position, axis), load(rows, (row, axis), BLOCK))
            sizes += _widen(boxes[at], own, tile, stop, 1)
        node.lowest_id = _lowest_id(ids, start, end)
    _join_boxes(nodes, boxes, first, last)
    return sizes <= MAX_COORDINATE


@kernel
def fit_rows(rows: Array, step: int, box: Array) -> bool:
    """The box of every `step`-th row. Tells whether those are surely usable."""
    _empty(box)
    sizes = 0.0
    for first in range(0, len(rows), BLOCK * step):
        sizes += _widen(box, rows, first, minimum(first + BLOCK * step, len(rows)), step)
    return sizes <= MAX_COORDINATE


@kernel
def cuts_hold(nodes: Array, boxes: Array) -> bool:
    """Whether each node's cut lies between the boxes of its children."""
    for at in range(len(nodes)):
        node, low = nodes[at], 2 * nodes[at].axis
        if node.right and not boxes[at + 1, low + 1] <= node.cut <= boxes[at + node.right, low]:
            return False
    return True


@inline
def _empty(box: Array) -> None:
    for low in range(0, len(box), 2):
        box[low], box[low + 1] = np.inf, -np.inf


@inline
def _widen(box: Array, rows: Array, first: int, stop: int, step: int) -> float:
    """Take in a few rows, and return the sum of their coordinates' sizes."""
    axes, size = rows.shape[1], 0.0
    lows, highs = stack_array(_STRIP, np.float64), stack_array(_STRIP, np.float64)
    for next_axis in range(0, axes, _STRIP):
        axis = minimum(next_axis, axes - _STRIP)  # the last strip overlaps
        low = high = load(rows, (first, axis), _STRIP)
        sizes, row = abs(low), first + step
        while row < stop:
            x = load(rows, (row, axis), _STRIP)
            low, high, sizes, row = minimum(x, low), maximum(x, high), sizes + abs(x), row + step
        store(lows, 0, cast(low, np.float64))
        store(highs, 0, cast(high, np.float64))
        for lane in range(_STRIP):
            side = 2 * (axis + lane)
            box[side] = minimum(lows[lane], box[side])
            box[side + 1] = maximum(highs[lane], box[side + 1])
        size += float(total(sizes))
    return size


@inline
def _lowest_id(ids: Array, start: int, end: int) -> int:
    least = MAX_ID
    for position in range(start, end, BLOCK):
        live = first_lanes(end - position, BLOCK)
        least = minimum(least, lowest(where(live, load(ids, position, BLOCK), MAX_ID)))
    return least


@inline
def _join_boxes(nodes: Array, boxes: Array, first: int, last: int) -> None:
    for at in range(last - 1, first - 1, -1):
        node = nodes[at]
        if node.right:
            left, right = at + 1, at + node.right
            node.lowest_id = minimum(nodes[left].lowest_id, nodes[right].lowest_id)
            for low in range(0, boxes.shape[1], 2):
                boxes[at, low] = minimum(boxes[left, low], boxes[right, low])
                boxes[at, low + 1] = maximum(boxes[left, low + 1], boxes[right, low + 1])
