"""A scan of all points, for data in which no tree prunes.

Each point, taken from a common centre, is a length and a direction, and the direction is rounded
to 16-bit integers. Their dot product is exact, and the rounding moves it by a known amount at
most, so it gives a true lower bound on a squared distance. `sift` keeps the points with the least
bounds, and `measure_chosen` measures those as any search would.
"""

from typing import NamedTuple

import numpy as np

from .distances import Metric, measure, report
from .jit import kernel
from .layout import BLOCK, Array, Points, block
from .nearest import NearestK
from .simd import (
    PRODUCT_ROWS,
    Vector,
    bits,
    cast,
    dot_products,
    first_lanes,
    gather,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    stack_array,
    store,
    where,
)
from .traverse import Packet, available, begin, collect, finish, related
from .views import BlockView

_UNIT = 32_000.0  # a direction's length: rounded, it fits int16, and a dot product fits int32
_ROUNDER = 1.5 * 2.0**52
_SHORTEST = 1e-140  # a shorter point has no direction to speak of ...
_UNDERFLOW = 1e-260  # ... which this much makes up for
_TILE = PRODUCT_ROWS * BLOCK


class Sketch(NamedTuple):
    directions: Array  # [block, pair of axes, point in the block], two int16 in each int32
    lengths: Array  # by position, in whole blocks


class ChosenPoints(Points):
    """`coords` is the transpose of rows by id, and the points are those that `ids` lists."""

    def block(self, axis: int, start: int) -> Vector:
        return cast(gather(self.coords, axis, load(self.ids, start, BLOCK)), np.float64)


@kernel
def draw(points: Points, centre: Array, sketch: Sketch, first: int, stop: int) -> int:
    """Sketch the blocks from `first` to `stop`."""
    axes = len(centre)
    for number in range(first, stop):
        start, square = number * BLOCK, splat(0.0, BLOCK)
        for axis in range(axes):
            offset = block(points, axis, start) - centre[axis]
            square += offset * offset
        length = sqrt(square)
        store(sketch.lengths, start, length)
        scale, word = where(length > _SHORTEST, _UNIT / length, 0.0), splat(np.int32(0), BLOCK)
        for axis in range(axes):
            scaled = (block(points, axis, start) - centre[axis]) * scale
            rounded = cast(scaled + _ROUNDER - _ROUNDER, np.int32)
            word = word | rounded << 16 if axis & 1 else rounded & 0xFFFF
            store(sketch.directions, (number, axis >> 1, 0), word)
    return stop


@kernel
def sift(points: Sketch, queries: Sketch, collector: NearestK, packet: Packet) -> None:
    """Collect the least lower bounds for the queries of one wide packet, in rows 0, 1, ..."""
    tree, batch, size = packet.tree, packet.batch, len(packet.bound)
    axes, count = len(batch.queries), tree.nodes[0].end
    # Rounding moves a direction by at most half a unit along each axis.
    error = _UNIT * sqrt(np.float64(axes)) + 0.25 * axes + 1.0
    keep = 1.0 - (axes + 16) * 2.0**-49  # for the rounding of floats, here and in the metric
    dots = stack_array(_TILE, np.int32)
    begin(collector, packet, size)
    for start in range(0, count, BLOCK):
        present = available(tree, batch.allowed, start, first_lanes(count - start, BLOCK))
        lengths = load(points.lengths, start, BLOCK)
        squares, factors = lengths * lengths * keep - _UNDERFLOW, lengths * (2.0 / _UNIT**2)
        for first in range(0, size, PRODUCT_ROWS):
            turn = packet.turn + first
            panels = (queries.directions, turn // BLOCK), (points.directions, start // BLOCK)
            dot_products(panels[0], turn % BLOCK, panels[1], BLOCK, dots)
            for lane in range(first, minimum(first + PRODUCT_ROWS, size)):
                length = queries.lengths[packet.turn + lane]
                most = cast(load(dots, (lane - first) * BLOCK, BLOCK), np.float64) + error
                least = squares + length * length * keep - factors * length * most
                if bits(least <= packet.bound[lane]):
                    live = present & related(batch, packet.turn + lane, start)
                    collect(collector, packet, lane, start, maximum(least, 0.0), live)
    for lane in range(size):
        finish(collector, packet, lane, lane)


@kernel
def measure_chosen(
    metric: Metric, chosen: ChosenPoints, queries: Array, turn: int, out: Array
) -> None:
    """Fill row `i` of `out`: the query of `turn + i` against its share of `chosen`."""
    width = out.shape[1]
    for row in range(len(out)):
        for at in range(0, width, BLOCK):
            view = BlockView(chosen, row * width + at, queries, turn + row)
            store(out, (row, at), report(metric, measure(metric, view)))
