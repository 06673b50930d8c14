"""The steps of a build. Each works on its own run of points or nodes, so threads can share them."""

import numpy as np
from numba import int64

from ..._base.types import MAX_COORDINATE, MAX_ID, Array
from ..compiler.jit import kernel
from ..layout import BLOCK, MAX_DEPTH, Points, block
from ..simd import first_lanes, load, lowest, maximum, minimum, stack_array, store, where
from .split import Median, Midpoint, extent, finish_leaf, split

_TILE = 1024  # coordinates transposed at a time, so that their rows stay in the cache


@kernel
def copy_rows(rows: Array, points: Points, start: int, are_last: bool) -> bool:
    """Copy `rows` into `points` from position `start` on. Tell whether all are usable."""
    coords, ids = points
    usable = True
    step = maximum(_TILE // len(coords), 16)
    for first in range(0, len(rows), step):
        tile = range(first, minimum(first + step, len(rows)))
        for axis in range(len(coords)):
            for row in tile:
                coords[axis, start + row] = rows[row, axis]
                usable &= abs(float(rows[row, axis])) <= MAX_COORDINATE  # not as float32
        for row in tile:
            ids[start + row] = start + row
    for padding in range(start + len(rows), len(ids) if are_last else 0):
        ids[padding] = 0
        for axis in range(len(coords)):
            coords[axis, padding] = 0.0
    return usable


@kernel
def copy_columns(points: Points, rows: Array, start: int, end: int) -> None:
    """The way back: copy the points at some positions into the rows of their ids."""
    for first in range(start, end, 16):
        for axis in range(rows.shape[1]):
            for position in range(first, minimum(first + 16, end)):
                rows[points.ids[position], axis] = points.coords[axis, position]


@kernel
def copy_blocks(points: Points, columns: Array, start: int, end: int) -> int:
    """Copy any kind of points into padded float64 columns, in whole blocks."""
    for first in range(start, end, BLOCK):
        for axis in range(len(columns)):
            store(columns, (axis, first), block(points, axis, first))
    return end


@kernel
def grow(
    rule: Midpoint | Median,
    points: Points,
    start: int,
    end: int,
    depth: int,
    once: bool,
    nodes: Array,
    widths: Array,
) -> int:
    """Write the subtree of a run to `nodes`, and return how many there are.

    `widths` has a row for each level, and the first is the root's: see `split`. With `once`, only
    the root is split, and that row is then its children's.
    """
    parents = stack_array(MAX_DEPTH, np.int64)  # the nodes whose right child is still to come
    top = count = 0
    while True:
        node = nodes[count]
        node.start, node.end, node.depth = start, end, depth
        node.axis, node.cut, node.right = 0, 0.0, 0
        count += 1
        if end - start > rule.leaf_size and not (once and count > 1):
            node.axis, node.cut, end = split(rule, points, start, end, depth, widths[top])
            for axis in range(widths.shape[1]):
                widths[top + 1, axis] = widths[top, axis]
            parents[top] = count - 1
            top, depth = top + 1, depth + 1
            continue
        if not once:
            finish_leaf(rule, points, start, end, depth)
        if top == 0:
            return count
        top -= 1
        parent = nodes[parents[top]]
        parent.right = count - parents[top]
        start, end, depth = end, int64(parent.end), parent.depth + 1


@kernel
def fit_boxes(points: Points, nodes: Array, boxes: Array, first: int, last: int) -> None:
    """Fill in the box and the lowest id of `nodes[first:last]`; later nodes must have theirs."""
    for at in range(first, last):  # the leaves forwards, which the CPU knows how to fetch ahead
        node = nodes[at]
        if node.right:
            continue
        start, end = int64(node.start), int64(node.end)
        for axis in range(len(points.coords)):
            boxes[at, 2 * axis], boxes[at, 2 * axis + 1] = extent(points, axis, start, end)
        node.lowest_id = MAX_ID
        for position in range(start, end, BLOCK):
            live = first_lanes(end - position, BLOCK)
            ids = where(live, load(points.ids, position, BLOCK), MAX_ID)
            node.lowest_id = minimum(node.lowest_id, lowest(ids))
    for at in range(last - 1, first - 1, -1):
        node = nodes[at]
        if node.right:
            left, right = at + 1, at + node.right
            node.lowest_id = minimum(nodes[left].lowest_id, nodes[right].lowest_id)
            for low in range(0, boxes.shape[1], 2):
                boxes[at, low] = minimum(boxes[left, low], boxes[right, low])
                boxes[at, low + 1] = maximum(boxes[left, low + 1], boxes[right, low + 1])
