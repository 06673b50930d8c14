"""A tree as flat arrays. docs/architecture.md has the glossary.

Points are stored in tree order, so every node covers one run of *positions*. A build makes a
binary tree of *nodes*, stored depth first: a node's left child comes next, and its right child
`node.right` places later. Searches use two things that are derived from it: its *planes* lead a
query to its home leaf, and its *fans* gather the nodes eight at a time.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from .._base.types import MAX_COORDINATE, Array
from .compiler.jit import inline, method
from .simd import Vector, cast, gather, lane_numbers, load, maximum, minimum, prefetch

BLOCK = 32  # points measured at once; `coords` and `ids` are padded by as many
LANES = 32  # queries that are searched together
WIDTH = 8  # children of a fan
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
# What is kept of a node. A leaf has no cut, so those bytes hold where it starts, and the child of
# a fan at which the search begins for a query that falls in it.
PLANE = np.dtype(
    {
        "names": ["cut", "start", "home", "axis", "right"],
        "formats": ["<f8", "<i4", "<i4", "<i4", "<i4"],
        "offsets": [0, 0, 4, 8, 12],
    },
    align=True,
)


class Points(NamedTuple):
    """`coords[axis, position]`, one padded run for each axis, and `ids[position]`."""

    coords: Array
    ids: Array

    def block(self, axis: int, start: int) -> Vector:
        return cast(load(self.coords, (axis, start), BLOCK), np.float64)

    def picked(self, axis: int, positions: Vector) -> Vector:
        return cast(gather(self.coords, (axis,), positions), np.float64)

    def coordinate(self, axis: int, position: int) -> float:
        return np.float64(self.coords[axis, position])

    def moving(self) -> "Points":
        return self


class RowPoints(Points):
    """Points whose `coords` is the transpose of rows by position, so it has no padding."""

    def block(self, axis: int, start: int) -> Vector:
        return picked(self, axis, minimum(lane_numbers(BLOCK) + start, self.coords.shape[1] - 1))


class BorrowedPoints(RowPoints):
    """Those rows are the caller's array, of any strides."""


class ChosenPoints(Points):
    """For a build: the points that `ids` lists. `coords` is the transpose of rows by id.

    The rows stay in place, and are not yet checked. So NaN and the like are read as numbers.
    """

    def block(self, axis: int, start: int) -> Vector:
        raw = gather(self.coords, (axis,), load(self.ids, start, BLOCK))
        return _in_range(cast(raw, np.float64))

    def coordinate(self, axis: int, position: int) -> float:
        return _in_range(np.float64(self.coords[axis, self.ids[position]]))

    def moving(self) -> Points:
        return Points(self.ids[:0].reshape((0, 0)), self.ids)


@inline
def _in_range(x: Vector) -> Vector:
    return minimum(maximum(x, -MAX_COORDINATE), MAX_COORDINATE)


class UnitRows(NamedTuple):
    """Rows by id that are scaled to length 1 as they are read, which saves a copy of them."""

    coords: Array
    ids: Array
    divisors: Array  # [step, position]: those of `metrics.unit_divisors`

    def block(self, axis: int, start: int) -> Vector:
        raw = cast(gather(self.coords, (axis,), load(self.ids, start, BLOCK)), np.float64)
        return raw / load(self.divisors, (0, start), BLOCK) / load(self.divisors, (1, start), BLOCK)

    def picked(self, axis: int, positions: Vector) -> Vector:
        raw = cast(gather(self.coords, (axis,), gather(self.ids, (), positions)), np.float64)
        return raw / gather(self.divisors, (0,), positions) / gather(self.divisors, (1,), positions)

    def coordinate(self, axis: int, position: int) -> float:
        raw = np.float64(self.coords[axis, self.ids[position]])
        return raw / self.divisors[0, position] / self.divisors[1, position]


@method
def coordinate(points: Points, axis: int, position: int) -> Any:
    """One coordinate of one point, as float64."""


@method
def moving(points: Points) -> Any:
    """What a build must reorder: the ids, and all the rows of `coords` or none."""


@method
def block(points: Points, axis: int, start: int) -> Vector:
    """One coordinate of the `BLOCK` points from position `start` on, as float64."""


@method
def picked(points: Points, axis: int, positions: Vector) -> Vector:
    """One coordinate of the points at any positions, as float64."""


@inline
def prefetch_axis(points: Points, axis: int, start: int) -> None:
    if points.coords.shape[1] == len(points.ids):  # only padded columns are read as blocks
        prefetch(points.coords, (axis, start))
        prefetch(points.coords, (axis, start + 8))
        prefetch(points.coords, (axis, start + 16))
        prefetch(points.coords, (axis, start + 24))


@inline
def prefetch_block(points: Points, start: int) -> None:
    if points.coords.shape[1] != len(points.ids):
        return
    for axis in range(len(points.coords)):
        prefetch_axis(points, axis, start)
        prefetch(points.coords, (axis, start + 31))
    prefetch(points.ids, start)
    prefetch(points.ids, start + 16)


class Fans(NamedTuple):
    """Nodes of up to `WIDTH` children, whose boxes one vector tests together.

    Children are numbered through the whole tree, and a fan goes by the number of its first. The
    root is fan 0, and each fan comes before those below it. An unused child has no points.
    """

    # By child:
    below: Array  # the fan of its own children; 0 for a leaf
    starts: Array  # its run of positions
    ends: Array
    lowest_ids: Array
    # By fan // WIDTH:
    above: Array  # the child that leads to this fan
    boxes: Array  # [axis, low or high, child], flat; NaN for an unused child
    # [axis, low or high], flat: all other points are on or beyond one of these. The root has no
    # other points, and its walls stand a little way outside its own.
    walls: Array


class Tree(NamedTuple):
    size: int  # the number of points
    points: Points
    planes: Array
    fans: Fans
    indices: Array  # by id; empty if they equal the ids


@inline
def index_of(tree: Tree, point_id: int) -> int:
    return tree.indices[point_id] if len(tree.indices) else int64(point_id)
