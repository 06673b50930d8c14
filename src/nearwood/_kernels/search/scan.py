"""A scan of all points, for data in which no tree prunes.

Each point, taken from a common centre, is a length and a direction, and the direction is rounded
to 16-bit integers. Their dot product is exact, and the rounding moves it by a known amount at
most, so it gives a true lower bound on a squared distance. The scan skips the blocks that those
bounds rule out, and hands the rest to the same collectors as the traversal does.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..build.copies import to_columns
from ..compiler.jit import inline, kernel, typed_by
from ..layout import BLOCK, LANES, Points, Tree, block, coordinate
from ..simd import (
    PRODUCT_ROWS,
    Vector,
    bits,
    cast,
    dot_products,
    each_lane,
    first_lanes,
    highest,
    highest_eight,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    sqrt,
    stack_array,
    store,
    where,
)
from .conditions import Condition
from .distances import Euclidean, HalfChord, Metric
from .packet import (
    Batch,
    Collector,
    Packet,
    begin,
    collect,
    counting,
    fill,
    finish,
    kind_of_search,
    packet_of,
    review,
    takes_estimates,
    to_block,
)

_UNIT = 32_000.0  # a direction's length: rounded, it fits int16, and a dot product fits int32
_ROUNDER = 1.5 * 2.0**52
_SHORTEST = 1e-140  # a shorter point has no direction to speak of ...
_UNDERFLOW = 1e-260  # ... which this much makes up for
_SHORTEST_UNIT = 1e-100
_ROUGHLY = 2.0**-19  # more than a few roundings of float32 add up to
_TILE = LANES * BLOCK
_PAIRS_AT_ONCE = 96  # of axes: so much of a block and of a packet stays in the nearest cache

CYCLES_PER_AXIS = 0.6 if PRODUCT_ROWS == 8 else 1.3  # for one query and one block

Panel = tuple[Array, int]  # `Sketch.directions`, and the number of a block


class Sketch(NamedTuple):
    centre: Array
    directions: Array  # [block, pair of axes, point in the block], two int16 in each int32
    lengths: Array  # by position, in whole blocks
    whole: Array  # by block: the points whose coordinates are all whole numbers, as bits


class Packets(NamedTuple):
    """Room for all the packets of one scan, each of which is one block of `sketch`."""

    sketch: Sketch
    queries: Array  # [packet, axis, lane]
    floats: Array  # [packet, ...]: see `packet_of`
    integers: Array


def serves(metric: Metric) -> bool:
    return type(metric) in (Euclidean, HalfChord) and metric.period is None


@kernel
def sketch_blocks(points: Points, sketch: Sketch, first: int, stop: int) -> int:
    for number in range(first, stop):
        _sketch_block(points, number * BLOCK, sketch, number)
    return stop


@kernel
def sketch_rows(rows: Array, tile: Points, sketch: Sketch, first: int, stop: int) -> int:
    """The same for rows by position. `tile` is room for one block of them, with no ids."""
    for number in range(first, stop):
        start = number * BLOCK
        for row in range(start, minimum(start + BLOCK, len(rows)), 8):
            to_columns(rows, tile.ids, row, minimum(row + 8, len(rows)), tile.coords, -start)
        _sketch_block(tile, 0, sketch, number)
    return stop


@kernel
def sample_points(points: Points, count: int, sample: Array) -> None:
    """Fill the columns of `sample` with evenly spaced points."""
    for at in range(sample.shape[1]):
        for axis in range(len(sample)):
            sample[axis, at] = coordinate(points, axis, at * count // sample.shape[1])


@inline
def _sketch_block(points: Points, start: int, sketch: Sketch, number: int) -> None:
    centre, square, whole = sketch.centre, splat(0.0, BLOCK), -1
    for axis in range(len(centre)):
        x = block(points, axis, start)
        square += (x - centre[axis]) * (x - centre[axis])
        if whole:
            whole &= bits(abs(x) + _ROUNDER - _ROUNDER == abs(x))
    sketch.whole[number] = whole
    length = sqrt(square)
    store(sketch.lengths, number * BLOCK, length)
    scale = where(length > _SHORTEST, _UNIT / length, 0.0)
    for axis in range(0, len(centre), 2):
        word = _rounded(points, axis, start, centre, scale) & 0xFFFF
        if axis + 1 < len(centre):
            word = word | _rounded(points, axis + 1, start, centre, scale) << 16
        store(sketch.directions, (number, axis >> 1, 0), cast(word, np.int32))


@inline
def _rounded(points: Points, axis: int, start: int, centre: Array, scale: Vector) -> Vector:
    """Integers whose low bits are those of the rounded directions along an axis."""
    return reinterpret((block(points, axis, start) - centre[axis]) * scale + _ROUNDER, np.int64)


@typed_by(kind_of_search)
@kernel
def scan(
    tree: Tree,
    metric: Metric,
    condition: Condition,
    collector: Collector,
    batch: Batch,
    sketch: Sketch,
    packets: Packets,
    turn: int,
    stop: int,
) -> bool:
    """`traverse.search` without the tree. Tells whether all the queries were usable.

    All the packets meet one block of points before the next, which is read from memory once.
    """
    axes = len(sketch.centre)
    # Rounding moves a direction by at most half a unit along each axis.
    error = _UNIT * sqrt(np.float64(axes)) + 0.25 * axes + 1.0
    keep = 1.0 - (axes + 16) * 2.0**-49  # for the rounding of floats, here and in the metric
    # For lengths p and q, a bound is below the squared distance D² by less than `rate` * p * q.
    # As p <= q + D, that is less than `rate` * (1.5 * q² + 0.5 * D²).
    rate = 4.1 * error / _UNIT**2
    growth, dots = 1.0 / (1.0 - 0.5 * rate), stack_array(_TILE, np.int32)
    for first in range(turn, stop, LANES):
        number, size = (first - turn) // LANES, minimum(LANES, stop - first)
        packet = _packet(tree, metric, condition, packets, turn, number, growth)
        if not fill(packet, batch, size):
            return False
        _sketch_block(Points(packet.queries, tree.points.ids), 0, packets.sketch, number)
        lengths = load(packets.sketch.lengths, number * LANES, LANES)
        store(packet.slack, 0, (lengths * lengths * (1.5 * rate) + 3.0 * _UNDERFLOW) * growth)
        begin(collector, packet, size)
    for start in range(0, tree.size, BLOCK):
        lengths, present = (
            load(sketch.lengths, start, BLOCK),
            first_lanes(tree.size - start, BLOCK),
        )
        squares, factors = lengths * lengths * keep - _UNDERFLOW, lengths * (2.0 / _UNIT**2)
        longest = maximum(highest(lengths), _SHORTEST_UNIT)
        shares = cast(lengths * (1.0 / longest), np.float32)
        for first in range(turn, stop, LANES):
            number, size = (first - turn) // LANES, minimum(LANES, stop - first)
            _multiply(
                (packets.sketch.directions, number), size, (sketch.directions, start // BLOCK), dots
            )
            packet = _packet(tree, metric, condition, packets, turn, number, growth)
            ours = load(packets.sketch.lengths, number * LANES, LANES)
            is_changed = False
            for lane in each_lane(_hopeful(packet, size, ours, dots, shares, longest, error)):
                length = packets.sketch.lengths[number * LANES + lane]
                most = cast(load(dots, lane * BLOCK, BLOCK), np.float64) + error
                least = squares + length * length * keep - factors * length * most
                live = bits(least <= packet.bound[lane])
                if live:
                    live = counting(packet, lane, start, live & present)
                if live:
                    reduced, is_changed = maximum(least, 0.0), True
                    if not takes_estimates(collector):
                        reduced = to_block(packet, lane, start)
                    elif packets.sketch.whole[number] >> lane & 1:
                        # Between whole coordinates, the square is whole too. Rounding up makes
                        # the bound exact, so that the many ties of one-hot data can lose by id.
                        rounded = maximum(reduced + _ROUNDER - _ROUNDER, reduced)
                        reduced = where(sketch.whole[start // BLOCK], rounded, reduced)
                    collect(collector, packet, lane, start, reduced, live)
            if is_changed:
                review(collector, packet)
    for first in range(turn, stop, LANES):
        packet = _packet(tree, metric, condition, packets, turn, (first - turn) // LANES, growth)
        finish(collector, packet, minimum(LANES, stop - first))
    return True


@inline
def _multiply(ours: Panel, size: int, theirs: Panel, dots: Array) -> None:
    """Fill `dots[lane * BLOCK + point]`, for a packet of `size` queries and a block."""
    pairs = ours[0].shape[1]
    for top in range(0, pairs, _PAIRS_AT_ONCE):
        some = top, minimum(top + _PAIRS_AT_ONCE, pairs)
        for lane in range(0, size, PRODUCT_ROWS):
            dot_products(ours, lane, theirs, BLOCK, some, dots, lane * BLOCK)


@inline
def _hopeful(
    packet: Packet, size: int, ours: Vector, dots: Array, shares: Vector, unit: float, error: float
) -> int:
    """The lanes for which a block may have a point within the bound: a quick test, in float32.

    `ours` are the queries' lengths, and the points' are `shares` of `unit`. With a dot product d,
    p² + q² - 2pqd is within the bound if 2pqd - p² reaches a level that is the same for all points.
    """
    margin = (ours + unit) * (ours + unit) * (_ROUGHLY + error / _UNIT**2)
    level = ours * ours - margin - load(packet.bound, 0, LANES) * (1.0 + _ROUGHLY)
    levels, factors = stack_array(LANES, np.float32), stack_array(LANES, np.float32)
    store(levels, 0, cast(level * (1.0 / (unit * unit)), np.float32))
    # Capped, so as to stay finite. For so long a query, the margin outweighs every product.
    store(factors, 0, cast(minimum(ours * (2.0 / _UNIT**2 / unit), 1e20), np.float32))
    lanes = 0
    for lane in range(size):
        products = cast(load(dots, lane * BLOCK, BLOCK), np.float32) * factors[lane]
        most = highest_eight((products - shares) * shares)
        lanes |= int64(bits(most >= levels[lane]) != 0) << lane
    return lanes


@inline
def _packet(
    tree: Tree,
    metric: Metric,
    condition: Condition,
    packets: Packets,
    turn: int,
    number: int,
    growth: float,
) -> Packet:
    slot, queries = number * LANES, packets.queries[number]
    floats, integers = packets.floats[number], packets.integers[number]
    return packet_of(tree, metric, condition, turn + slot, slot, queries, floats, integers, growth)
