"""What a metric is asked to measure: a block of points or a node's box, against queries.

A view gives, for each axis, a *span* and a query coordinate. The span of a point is its
coordinate. The span of a box is (low, high), and `gap` to it is the least gap to any point
inside; flipped to (high, low), the same formula gives the greatest. Points and boxes go through
the same rounded operations in the same order, so a box's bound is never wrong by a last bit.
"""

from typing import Any, NamedTuple, TypeAlias

from numba import types

from ..._base.types import Array
from ..compiler.jit import by_type, inline, method
from ..layout import BLOCK, LANES, Points, block
from ..simd import Vector, load, maximum

Span: TypeAlias = Any
View: TypeAlias = Any  # one of the classes below; all have `queries[axis, turn]`


@method
def span(view: View, axis: int) -> Span:
    """What lies opposite the queries along an axis."""


@method
def query(view: View, axis: int) -> Vector:
    """The queries' coordinate on an axis."""


@method
def leeway(view: View) -> Any:
    """Which way a metric may err: -1 for a lower bound, 1 for an upper bound, 0 for a point."""


class BlockView(NamedTuple):
    """One query against `BLOCK` points: a lane for each point."""

    points: Points
    start: int
    queries: Array
    turn: int

    def span(self, axis: int) -> Span:
        return block(self.points, axis, self.start)

    def query(self, axis: int) -> Vector:
        return self.queries[axis, self.turn]

    def leeway(self) -> float:
        return 0.0


class PairView(BlockView):
    """`BLOCK` queries, each against a point of its own."""

    def query(self, axis: int) -> Vector:
        return load(self.queries, (axis, self.turn), BLOCK)


class NearView(NamedTuple):
    """`LANES` queries against the near side of a box: a lane for each query."""

    boxes: Array
    node: int
    queries: Array
    turn: int

    def span(self, axis: int) -> Span:
        return self.boxes[self.node, 2 * axis], self.boxes[self.node, 2 * axis + 1]

    def query(self, axis: int) -> Vector:
        return load(self.queries, (axis, self.turn), LANES)

    def leeway(self) -> float:
        return 0.0 if _is_a_point(self) else -1.0


class FarView(NearView):
    """The same queries against the far side of the box."""

    def span(self, axis: int) -> Span:
        return self.boxes[self.node, 2 * axis + 1], self.boxes[self.node, 2 * axis]

    def leeway(self) -> float:
        return 0.0 if _is_a_point(self) else 1.0


@inline
def _is_a_point(view: NearView) -> bool:
    differing = 0
    for low in range(0, view.boxes.shape[1], 2):
        differing += view.boxes[view.node, low] < view.boxes[view.node, low + 1]
    return differing == 0


@by_type
def gap(side: Span, x: Vector) -> Vector:
    """How far `x` is from a span."""
    if isinstance(side, types.BaseTuple):
        return lambda side, x: maximum(maximum(side[0] - x, x - side[1]), 0.0)
    return lambda side, x: abs(side - x)


@by_type
def flipped(side: Span) -> Span:
    """The other side of a span."""
    if isinstance(side, types.BaseTuple):
        return lambda side: (side[1], side[0])
    return lambda side: side


@by_type
def ends(side: Span) -> Span:
    """A span as a pair, also that of a point."""
    if isinstance(side, types.BaseTuple):
        return lambda side: side
    return lambda side: (side, side)
