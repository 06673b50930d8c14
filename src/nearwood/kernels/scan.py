"""A scan of all points, for data in which no tree prunes.

Each point, taken from a common centre, is a length and a direction, and the direction is rounded
to 16-bit integers. Their dot product is exact, and the rounding moves it by a known amount at
most, so it gives a true lower bound on a squared distance. `sift` keeps the points with the least
bounds, and `measure_chosen` measures those as any search would.
"""

from typing import NamedTuple

import numpy as np

from .distances import Metric, measure, report
from .jit import inline, kernel
from .layout import BLOCK, LANES, Array, Points, Tree, block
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
from .traverse import Batch, Packet, available, begin, collect, finish, packet_of, related, reset, review
from .views import BlockView

_UNIT = 32_000.0  # a direction's length: rounded, it fits int16, and a dot product fits int32
_ROUNDER = 1.5 * 2.0**52
_SHORTEST = 1e-140  # a shorter point has no direction to speak of ...
_UNDERFLOW = 1e-260  # ... which this much makes up for
_TILE = LANES * BLOCK


class Sketch(NamedTuple):
    directions: Array  # [block, pair of axes, point in the block], two int16 in each int32
    lengths: Array  # by position, in whole blocks


class Sieve(NamedTuple):
    """The fields of a `NearestK` and of a `Packet`, for many packets at once."""

    bounds: Array
    found: Array
    coords: Array
    ids: Array
    limit: int
    room: int
    floats: Array
    worst_ids: Array
    counts: Array
    metric: Metric  # one that reports the bounds as they are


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
def sift(
    tree: Tree, sketches: tuple[Sketch, Sketch], batch: Batch, turn: int, stop: int, sieve: Sieve
) -> None:
    """Collect the least lower bounds for the queries from `turn` to `stop`.

    All their packets meet one block of points before the next, which is read from memory once.
    """
    points, queries = sketches
    axes, count = len(batch.queries), tree.nodes[0].end
    # Rounding moves a direction by at most half a unit along each axis.
    error = _UNIT * sqrt(np.float64(axes)) + 0.25 * axes + 1.0
    keep = 1.0 - (axes + 16) * 2.0**-49  # for the rounding of floats, here and in the metric
    dots = stack_array(_TILE, np.int32)
    for first in range(turn, stop, LANES):
        collector, packet = _packet(tree, batch, sieve, turn, first)
        reset(packet, minimum(LANES, stop - first))
        begin(collector, packet, minimum(LANES, stop - first))
    for start in range(0, count, BLOCK):
        present = available(tree, batch.allowed, start, first_lanes(count - start, BLOCK))
        lengths = load(points.lengths, start, BLOCK)
        squares, factors = lengths * lengths * keep - _UNDERFLOW, lengths * (2.0 / _UNIT**2)
        for first in range(turn, stop, LANES):
            for row in range(0, LANES, PRODUCT_ROWS):
                panels = (queries.directions, first // BLOCK), (points.directions, start // BLOCK)
                dot_products(panels[0], (first % BLOCK) + row, panels[1], BLOCK, dots, row * BLOCK)
            collector, packet = _packet(tree, batch, sieve, turn, first)
            is_changed = False
            for lane in range(minimum(LANES, stop - first)):
                length = queries.lengths[first + lane]
                most = cast(load(dots, lane * BLOCK, BLOCK), np.float64) + error
                least = squares + length * length * keep - factors * length * most
                if bits(least <= packet.bound[lane]):
                    live, is_changed = present & related(batch, first + lane, start), True
                    collect(collector, packet, lane, start, maximum(least, 0.0), live)
            if is_changed:
                review(collector, packet)
    for first in range(turn, stop, LANES):
        collector, packet = _packet(tree, batch, sieve, turn, first)
        finish(collector, packet, minimum(LANES, stop - first))


@inline
def _packet(tree: Tree, batch: Batch, sieve: Sieve, turn: int, first: int) -> tuple[NearestK, Packet]:
    number = (first - turn) // LANES
    lists = Points(sieve.coords[number], sieve.ids[number])
    collector = NearestK(sieve.bounds, sieve.found, 1.0, lists, sieve.limit, sieve.room)
    state = sieve.floats[number], sieve.worst_ids[number], sieve.counts[number]
    return collector, packet_of(tree, sieve.metric, batch, first, *state)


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
