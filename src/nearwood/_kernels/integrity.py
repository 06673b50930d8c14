"""Checks on arrays that came from a file. Unlike other kernels, these trust only their shapes."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from .._base.types import MAX_ID, Array
from .build.split import extent
from .compiler.jit import inline, kernel
from .layout import BLOCK, MAX_DEPTH, Points, block
from .simd import bits, first_lanes, load, lowest, maximum, minimum, where

SOUND, BAD_RUN, BAD_LINK, BAD_DEPTH, BAD_CUT, BAD_BOX, BAD_LOWEST_ID = range(7)

_COORDINATES_PER_CALL = 2**24


class StoredTree(NamedTuple):
    size: int  # the number of points
    points: Points
    nodes: Array
    boxes: Array  # [node, 2 * axis] is the lowest coordinate below a node, and the next the highest


@kernel
def mark_ids(ids: Array, count: int, seen: Array) -> None:
    """Set the bit of each id in the uint64 words of `seen`; for one out of range, bit `count`."""
    for point_id in ids:
        bit = uint64(minimum(int64(np.uint32(point_id)), count))
        seen[bit >> uint64(6)] |= uint64(1) << (bit & uint64(63))


@kernel
def check_nodes(
    tree: StoredTree, count: int, leaf_size: int, at: int, stop: int
) -> tuple[int, int]:
    """Check nodes from `at` on, until `stop` or for a while. Returns where it got to, and why.

    Each node is compared with its children and its neighbours only. If all pass and the root
    covers every position, they form one tree, stored depth first. `leaf_size` is 0 for a textbook
    tree, whose leaves here may have any size.
    """
    work, is_textbook = 0, leaf_size == 0
    while at < stop and work < _COORDINATES_PER_CALL:
        node = tree.nodes[at]
        if not 0 <= node.start < node.end <= count:
            return at, BAD_RUN
        if not 0 <= node.depth < MAX_DEPTH:
            return at, BAD_DEPTH
        if not 0 <= node.axis < len(tree.points.coords):
            return at, BAD_CUT
        if not is_textbook and (node.right == 0) != (node.end - node.start <= leaf_size):
            return at, BAD_LINK
        fault = _check_inner(tree, at, is_textbook) if node.right else _check_leaf(tree, at, count)
        if fault:
            return at, fault
        work += len(tree.points.coords) * (1 if node.right else node.end - node.start)
        at += 1
    return at, SOUND


@inline
def _check_inner(tree: StoredTree, at: int, is_textbook: bool) -> int:
    nodes, boxes, node = tree.nodes, tree.boxes, tree.nodes[at]
    left, right = at + 1, at + node.right
    if not left < right < len(nodes) or nodes[right - 1].right:
        return BAD_LINK
    middle = nodes[right].start
    are_joined = nodes[left].end == middle and node.start < middle < node.end
    if not (are_joined and nodes[left].start == node.start and nodes[right].end == node.end):
        return BAD_RUN
    if not nodes[left].depth == nodes[right].depth == node.depth + 1:
        return BAD_DEPTH
    if node.lowest_id != minimum(nodes[left].lowest_id, nodes[right].lowest_id):
        return BAD_LOWEST_ID
    for low in range(0, boxes.shape[1], 2):
        is_true = boxes[at, low] == minimum(boxes[left, low], boxes[right, low])
        is_true &= boxes[at, low + 1] == maximum(boxes[left, low + 1], boxes[right, low + 1])
        if not is_true:
            return BAD_BOX
    if is_textbook:
        divides = node.cut == tree.points.coords[node.axis, middle]
    else:
        divides = boxes[left, 2 * node.axis + 1] <= node.cut <= boxes[right, 2 * node.axis]
    return SOUND if divides else BAD_CUT


@inline
def _check_leaf(tree: StoredTree, at: int, count: int) -> int:
    node = tree.nodes[at]
    start, end = int64(node.start), int64(node.end)
    if end != (tree.nodes[at + 1].start if at + 1 < len(tree.nodes) else count):
        return BAD_RUN
    for axis in range(len(tree.points.coords)):
        low, high = tree.boxes[at, 2 * axis], tree.boxes[at, 2 * axis + 1]
        outside = on_low = on_high = 0
        for position in range(start, end, BLOCK):
            keys, live = block(tree.points, axis, position), first_lanes(end - position, BLOCK)
            outside |= live & ~bits((keys >= low) & (keys <= high))  # a NaN is outside too
            on_low |= live & bits(keys == low)
            on_high |= live & bits(keys == high)
        if outside or not on_low or not on_high:
            return BAD_BOX
    lowest_id = MAX_ID
    for position in range(start, end, BLOCK):
        live = first_lanes(end - position, BLOCK)
        ids = where(live, load(tree.points.ids, position, BLOCK), MAX_ID)
        lowest_id = minimum(lowest_id, lowest(ids))
    return SOUND if node.lowest_id == lowest_id else BAD_LOWEST_ID


@kernel
def are_medians(points: Points, axes: Array, count: int, position: int, stop: int) -> bool:
    """Whether each position's point divides the run of the textbook node that keeps it."""
    for at in range(position, stop):
        start, end, middle = 0, count, count >> 1
        while middle != at:
            start, end = where(at < middle, start, middle + 1), where(at < middle, middle, end)
            middle = (start + end) >> 1
        axis = int64(axes[at])
        cut = points.coords[axis, at]
        if not extent(points, axis, start, at)[1] <= cut <= extent(points, axis, at, end)[0]:
            return False
    return True
