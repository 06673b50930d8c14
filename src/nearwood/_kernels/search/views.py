"""What a metric is asked to measure: points or a fan's boxes, against queries.

A view gives, for each axis, a *span* and a query coordinate. The span of a point is its
coordinate. That of a box is its near side or its far side, and the offset to it is the least or
the greatest to any point inside. Points and boxes go through the same rounded operations in the
same order, so a box's bound is never wrong by a last bit.
"""

from typing import Any, NamedTuple, TypeAlias

from numba import types

from ..._base.types import Array
from ..compiler.jit import by_type, inline, method
from ..layout import BLOCK, WIDTH, Points, block, picked
from ..simd import Vector, load, maximum, minimum, splat, where
from ..simd.networks import COLUMNS

Span: TypeAlias = Any
View: TypeAlias = Any  # one of the classes below; all have `queries[axis, lane]`


@method
def span(view: View, axis: int) -> Span:
    """What lies opposite the queries along an axis."""


@method
def query(view: View, axis: int) -> Vector:
    """The queries' coordinate on an axis."""


@method
def rounding(view: View) -> Any:
    """Which way to round: -1 for a lower bound, 1 for an upper bound, 0 for a true distance."""


class BlockView(NamedTuple):
    """One query against the `BLOCK` points from `start` on."""

    points: Points
    start: int
    queries: Array
    lane: int

    def span(self, axis: int) -> Span:
        return block(self.points, axis, self.start)

    def query(self, axis: int) -> Vector:
        return self.queries[axis, self.lane]

    def rounding(self) -> float:
        return 0.0


class PairView(BlockView):
    """`BLOCK` queries, each against a point of its own."""

    def query(self, axis: int) -> Vector:
        return load(self.queries, (axis, self.lane), BLOCK)


class PickedView(BlockView):
    """`COLUMNS` queries, each against a point of its own; `start` is a vector of positions."""

    def span(self, axis: int) -> Span:
        return picked(self.points, axis, self.start)

    def query(self, axis: int) -> Vector:
        return load(self.queries, (axis, self.lane), COLUMNS)


class NearView(NamedTuple):
    """One query against the near sides of a fan's boxes."""

    boxes: Array
    first: int  # where they begin
    queries: Array
    lane: int
    axes: int

    def span(self, axis: int) -> Span:
        low = self.first + 2 * WIDTH * axis
        return NearSide(load(self.boxes, low, WIDTH), load(self.boxes, low + WIDTH, WIDTH))

    def query(self, axis: int) -> Vector:
        return splat(self.queries[axis, self.lane], WIDTH)

    def rounding(self) -> Vector:
        return _unless_a_point(self, -1.0)


class FarView(NearView):
    """The same query against their far sides."""

    def span(self, axis: int) -> Span:
        low = self.first + 2 * WIDTH * axis
        return FarSide(load(self.boxes, low + WIDTH, WIDTH), load(self.boxes, low, WIDTH))

    def rounding(self) -> Vector:
        return _unless_a_point(self, 1.0)


@inline
def _unless_a_point(view: NearView, sign: float) -> Vector:
    """A box around copies of one point is measured exactly, so that it can tie with them."""
    signs = splat(0.0, WIDTH)
    for axis in range(view.axes):
        first, second = span(view, axis)
        signs = where(first == second, signs, sign)
    return signs


class NearSide(NamedTuple):
    low: Vector
    high: Vector

    def offset(self, x: Vector) -> Vector:
        return minimum(maximum(x, self.low), self.high) - x

    def flipped(self) -> "FarSide":
        return FarSide(self.high, self.low)


class FarSide(NamedTuple):
    high: Vector
    low: Vector

    def offset(self, x: Vector) -> Vector:
        return maximum(self.high - x, x - self.low)

    def flipped(self) -> NearSide:
        return NearSide(self.low, self.high)


@by_type
def offset(side: Span, x: Vector) -> Vector:
    """How far `x` is from a span, with either sign."""
    # The point comes second, which is the operand that x86 can take straight from memory.
    return side.instance_class.offset if _is_box(side) else lambda side, x: x - side


@by_type
def flipped(side: Span) -> Span:
    """The other side of a span."""
    return side.instance_class.flipped if _is_box(side) else lambda side: side


@by_type
def ends(side: Span) -> Span:
    """A span as a pair, also that of a point."""
    return (lambda side: side) if _is_box(side) else lambda side: (side, side)


def _is_box(kind: Any) -> bool:
    return isinstance(kind, types.BaseTuple)
