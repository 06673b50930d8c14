"""The collectors of the shape of a neighbourhood: one for a radius, and one for the k nearest.

Both sum the moments of each lane's points, and then solve the whole packet's covariances at once.
"""

from typing import NamedTuple

import numpy as np

from ..._base.types import MAX_ID, Array
from ..compiler.jit import inline, kernel, subroutine
from ..eigen import diagonalise
from ..layout import LANES, WIDTH, Points, picked
from ..moments import MOMENTS, Moments, Place, added, moved, of_offsets, of_points, place_at, summed
from ..search.distances import measure, report
from ..search.packet import Packet, begin, collect, review, to_far_sides
from ..search.views import PickedView
from ..simd import (
    Vector,
    bits,
    cast,
    first_lane,
    gather,
    load,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    splat,
    stack_array,
    store,
    where,
)
from ..simd.networks import COLUMNS
from .nearest_k import NORMAL, NearestK, list_unsorted
from .tables import height_for, sort_columns
from .within import bound_by_radius, may_hold_a_child

_NOISE = 2.0**-44  # a smaller component of a normal is rounding, and must not decide its sign


class Shapes(NamedTuple):
    """Where the answers go, and the room in which they are worked out."""

    counts: Array  # by row
    eigenvalues: Array  # [row, rank]
    normals: Array  # [row, axis]
    toward: Array  # a point; empty if there is none
    moments: Array  # [moment, lane]
    basis: Array  # [9, lane]


class ShapeWithin(NamedTuple):
    shapes: Shapes
    children: Array  # [number, child]: the summary `MomentsOf`
    origins: Array  # [lane, axis]
    unsolved: Array  # [row, number]: if it has rows, it gets each query's summary, and that is all

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)
        _begin(self.shapes, packet, size)

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        if not may_hold_a_child(children, int(self.shapes.moments[0, lane])):
            return children
        whole = children & bits(to_far_sides(packet, lane, fan) <= packet.bound[lane])
        if whole:
            origin = _origin(self, packet, lane, packet.tree.fans.starts[fan + first_lane(whole)])
            _add(
                self.shapes.moments, lane, summed(moved(_taken(self.children, fan, whole), origin))
            )
        return children ^ whole

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        hits = live & bits(reduced <= packet.bound[lane])
        if hits:
            origin = _origin(self, packet, lane, start + first_lane(hits))
            _add(self.shapes.moments, lane, of_points(packet.tree.points, start, hits, origin))

    def finish(self, packet: Packet, size: int) -> None:
        if not len(self.unsolved):
            _finish(self.shapes, packet.queries, packet.rows[:size])
            return
        for lane in range(size):
            summary = self.unsolved[packet.rows[lane]]
            for moment in range(MOMENTS):
                summary[moment] = self.shapes.moments[moment, lane]
            for axis in range(3):
                summary[MOMENTS + axis] = where(summary[0] > 0.0, self.origins[lane, axis], 0.0)


class ShapeOfNearest(NamedTuple):
    """It sums in order of id, so no bit of an answer depends on how the tree is laid out."""

    shapes: Shapes
    nearest: NearestK  # which only chooses the points, and writes nothing

    def begin(self, packet: Packet, size: int) -> None:
        begin(self.nearest, packet, size)
        _begin(self.shapes, packet, size)

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        collect(self.nearest, packet, lane, start, reduced, live)

    def review(self, packet: Packet) -> None:
        review(self.nearest, packet)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(0, size, COLUMNS):
            rows = _sort_by_id(self.nearest, packet, lane)
            sums = _of_columns(packet.tree.points, self.nearest.lists.order, rows)
            for moment in range(MOMENTS):
                store(self.shapes.moments, (moment, lane), sums[moment])
        _finish(self.shapes, packet.queries, packet.rows[:size])


@kernel
def solve(shapes: Shapes, moments: Array, x: Array, queries: Array) -> None:
    """Answer `x` from `moments[moment, row]`, which is padded. `queries` is scratch space."""
    rows = stack_array(LANES, np.int64)
    for first in range(0, len(x), LANES):
        size = minimum(len(x) - first, LANES)
        for moment in range(MOMENTS):
            store(shapes.moments, (moment, 0), load(moments, (moment, first), LANES))
        for lane in range(size):
            rows[lane] = first + lane
            for axis in range(len(queries)):
                queries[axis, lane] = x[first + lane, axis]
        _finish(shapes, queries, rows[:size])


@inline
def _origin(collector: ShapeWithin, packet: Packet, lane: int, position: int) -> Place:
    """A lane's origin. If it has none yet, that becomes the point at `position`."""
    origin = collector.origins[lane]
    if collector.shapes.moments[0, lane] == 0.0:
        origin[0], origin[1], origin[2] = place_at(packet.tree.points, position)
    return origin[0], origin[1], origin[2]


@inline
def _add(moments: Array, lane: int, more: Moments) -> None:
    m = moments[:, lane]
    m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9] = added(m, more)


@inline
def _taken(children: Array, fan: int, chosen: int) -> tuple[Vector, ...]:
    """The summaries of a fan's children, of which all but the `chosen` are empty."""
    return (
        _number(children, 0, fan, chosen),
        *_three(children, 1, fan, chosen),
        *_three(children, 4, fan, chosen),
        *_three(children, 7, fan, chosen),
        *_three(children, 10, fan, chosen),
    )


@inline
def _three(children: Array, first: int, fan: int, chosen: int) -> tuple[Vector, ...]:
    return (
        _number(children, first, fan, chosen),
        _number(children, first + 1, fan, chosen),
        _number(children, first + 2, fan, chosen),
    )


@inline
def _number(children: Array, number: int, fan: int, chosen: int) -> Vector:
    return where(chosen, load(children, (number, fan), WIDTH), 0.0)


@inline
def _sort_by_id(nearest: NearestK, packet: Packet, lane: int) -> int:
    """Fill the table `order` with the ids and positions of eight lanes' points, and then infinity.

    Returns how many rows may hold a point.
    """
    lists, points = nearest.lists, packet.tree.points
    rows, radii = list_unsorted(nearest, packet, lane), load(packet.radii, lane, COLUMNS)
    held, is_limited = load(lists.held, packet.slot + lane, COLUMNS), packet.radii[0] < np.inf
    for row in range(rows):
        positions = load(lists.words, row * COLUMNS, COLUMNS)
        ids = cast(gather(points.ids, (), positions), np.int64)
        entries = reinterpret((ids << 31 | cast(positions, np.int64)) + NORMAL, np.float64)
        if is_limited:
            reduced = measure(packet.metric, PickedView(points, positions, packet.queries, lane))
            entries = where(report(packet.metric, reduced) <= radii, entries, np.inf)
        store(lists.order, row * COLUMNS, where(held > row, entries, np.inf))
    for row in range(rows, height_for(rows)):
        store(lists.order, row * COLUMNS, splat(np.inf, COLUMNS))
    sort_columns(lists.order, height_for(rows))
    return rows


@inline
def _of_columns(points: Points, order: Array, rows: int) -> Moments:
    zero = splat(0.0, COLUMNS)
    sums, origin = of_offsets(zero, zero, zero, zero), _places(points, load(order, 0, COLUMNS))
    for row in range(rows):
        entries = load(order, row * COLUMNS, COLUMNS)
        (x, y, z), counts = _places(points, entries), where(entries < np.inf, 1.0, zero)
        x, y, z = (x - origin[0]) * counts, (y - origin[1]) * counts, (z - origin[2]) * counts
        sums = added(sums, of_offsets(counts, x, y, z))
    return sums


@inline
def _places(points: Points, entries: Vector) -> Place:
    positions = cast(reinterpret(entries, np.int64) & MAX_ID, np.int32)  # 0 for infinity
    z = picked(points, 2, positions) if len(points.coords) == 3 else splat(0.0, COLUMNS)
    return picked(points, 0, positions), picked(points, 1, positions), z


@inline
def _begin(shapes: Shapes, packet: Packet, size: int) -> None:
    """Empty the sums, and start fetching the scattered rows that the answers will go to."""
    for moment in range(MOMENTS):
        store(shapes.moments, (moment, 0), splat(0.0, LANES))
    for lane in range(size if len(shapes.counts) else 0):
        row, last = packet.rows[lane], len(packet.queries) - 1
        prefetch(shapes.counts, row)
        for table in (shapes.eigenvalues, shapes.normals):
            prefetch(table, (row, 0))
            prefetch(table, (row, last))


@subroutine
def _finish(shapes: Shapes, queries: Array, rows: Array) -> None:
    """From the lanes' moments to their answers."""
    moments, axes = shapes.moments, len(queries)
    counts, matrix, normal = load(moments, (0, 0), LANES), moments[4:], shapes.basis[3 * axes - 3 :]
    share = 1.0 / maximum(counts, 1.0)
    for moment in range(1, MOMENTS):
        store(moments, (moment, 0), load(moments, (moment, 0), LANES) * share)
    for p in range(3):
        for q in range(p, 3):
            entry = p if p == q else 2 + p + q
            means = load(moments, (1 + p, 0), LANES) * load(moments, (1 + q, 0), LANES)
            store(matrix, (entry, 0), load(matrix, (entry, 0), LANES) - means)
    diagonalise(matrix, shapes.basis, axes)
    last = facing = splat(0.0, LANES)
    for axis in range(axes):
        part = load(normal, (axis, 0), LANES)
        part = where(abs(part) > _NOISE, part, 0.0)
        store(normal, (axis, 0), part)
        last = where(part == 0.0, last, part)
        if len(shapes.toward):
            facing = facing + part * (shapes.toward[axis] - load(queries, (axis, 0), LANES))
    sign = where(where(facing == 0.0, last, facing) < 0.0, -1.0, 1.0)
    blank = where(counts < axes, np.nan, 0.0)  # adding 0 also makes 0 of -0
    for axis in range(axes):
        store(matrix, (axis, 0), load(matrix, (axis, 0), LANES) + blank)
        store(normal, (axis, 0), load(normal, (axis, 0), LANES) * sign + blank)
    for lane in range(len(rows)):
        row = rows[lane]
        shapes.counts[row] = moments[0, lane]
        for axis in range(axes):
            shapes.eigenvalues[row, axis] = matrix[axis, lane]
            shapes.normals[row, axis] = normal[axis, lane]
