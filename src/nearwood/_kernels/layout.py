"""The tree as flat arrays.

Points are stored in tree order, so every node covers one run of *positions*. A point's *id* is
its row in the array that the tree was built from, and its *index* is the number that the user
knows it by; the two rise together. Nodes are stored depth first: a node's left
child comes next, and its right child `node.right` places later.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from .._base.types import Array
from .compiler.jit import inline, method
from .simd import Vector, cast, gather, lane_numbers, load, minimum

BLOCK = 32  # points measured at once; `coords` and `ids` are padded by as many
LANES = 16  # queries that walk the tree together
MAX_DEPTH = 128

NODE = np.dtype(
    [
        ("cut", "<f8"),
        ("axis", "<i4"),
        ("right", "<i4"),  # 0 in a leaf
        ("start", "<i4"),
        ("end", "<i4"),
        ("lowest_id", "<i4"),
        ("depth", "<i4"),
    ],
    align=True,
)


class Points(NamedTuple):
    """`coords[axis, position]`, one padded run for each axis, and `ids[position]`."""

    coords: Array
    ids: Array

    def block(self, axis: int, start: int) -> Vector:
        return cast(load(self.coords, (axis, start), BLOCK), np.float64)

    def coordinate(self, axis: int, position: int) -> float:
        return np.float64(self.coords[axis, position])

    def moving_axes(self) -> int:
        return len(self.coords)


class BorrowedPoints(Points):
    """Points whose `coords` is the transpose of the caller's array, so it has no padding."""

    def block(self, axis: int, start: int) -> Vector:
        positions = minimum(lane_numbers(BLOCK) + start, self.coords.shape[1] - 1)
        return cast(gather(self.coords, axis, positions), np.float64)


class ChosenPoints(Points):
    """The points that `ids` lists. `coords` is the transpose of rows by id, which stay in place."""

    def block(self, axis: int, start: int) -> Vector:
        return cast(gather(self.coords, axis, load(self.ids, start, BLOCK)), np.float64)

    def coordinate(self, axis: int, position: int) -> float:
        return np.float64(self.coords[axis, self.ids[position]])

    def moving_axes(self) -> int:
        return 0


@method
def coordinate(points: Points, axis: int, position: int) -> Any:
    """One coordinate of one point, as float64."""


@method
def moving_axes(points: Points) -> Any:
    """How many rows of `coords` must move when the ids do."""


@method
def block(points: Points, axis: int, start: int) -> Vector:
    """One coordinate of the `BLOCK` points from position `start` on, as float64."""


class Tree(NamedTuple):
    points: Points
    nodes: Array
    boxes: Array  # [node, 2 * axis] is the lowest coordinate below a node, and the next the highest
    indices: Array  # by id; empty if they equal the ids
    removed: Array  # a bit for each position, in uint32 words; empty if none is removed


@inline
def index_of(tree: Tree, point_id: int) -> int:
    return tree.indices[point_id] if len(tree.indices) else int64(point_id)


@inline
def removed_from(tree: Tree, start: int) -> int:
    """The removal marks of at least `BLOCK` positions from `start` on, in a tree that has some."""
    word = start >> 5
    return (int64(tree.removed[word + 1]) << 32 | int64(tree.removed[word])) >> (start & 31)
