"""A scan of all points, for data in which no tree prunes.

The dot product of two directions of a `sketch` is exact, and their rounding moves it by a known
amount at most, so it gives a true lower bound on a squared distance. The scan skips the blocks that
those bounds rule out, and hands the rest to the same collectors as the traversal does.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, kernel, typed_by
from ..layout import BLOCK, LANES, Points, Tree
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
from .sketches import ROUNDER, UNIT, Sketch, sketch_block

_UNDERFLOW = 1e-260  # makes up for points that are too short to have a direction
_LEAST_UNIT = 1e-100  # in `_hopeful`, which divides by its square
_ROUGHLY = 2.0**-19  # more than a few roundings of float32 add up to
_FEWEST_TO_TEST = 4  # queries, for `_hopeful` to save more than it costs
_TILE = LANES * BLOCK
_PAIRS_AT_ONCE = 96  # of axes: so much of a block and of a packet stays in the nearest cache

CYCLES_PER_AXIS = 0.6 if PRODUCT_ROWS == 8 else 1.3  # for one query and one block

Panel = tuple[Array, int]  # `Sketch.directions`, and the number of a block


class Packets(NamedTuple):
    """Room for all the packets of one scan, each of which is one block of `sketch`."""

    sketch: Sketch
    queries: Array  # [packet, axis, lane]
    floats: Array  # [packet, ...]: see `packet_of`
    integers: Array


def serves(metric: Metric) -> bool:
    return type(metric) in (Euclidean, HalfChord) and metric.period is None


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
    error = UNIT * sqrt(np.float64(axes)) + 0.25 * axes + 1.0
    keep = 1.0 - (axes + 16) * 2.0**-49  # for the rounding of floats, here and in the metric
    # For lengths p and q, a bound is below the squared distance D² by less than `rate` * p * q.
    # If p has no known limit, then as p <= q + D, that is less than `rate` * (1.5 * q² + 0.5 * D²).
    rate, has_limit = 4.1 * error / UNIT**2, sketch.longest < np.inf
    # Never 1, which would tell a collector that it gets true distances.
    growth = 1.0 / (keep if has_limit else 1.0 - 0.5 * rate)
    dots = stack_array(_TILE, np.int32)
    for first in range(turn, stop, LANES):
        number, size = (first - turn) // LANES, minimum(LANES, stop - first)
        packet = _packet(tree, metric, condition, packets, turn, number, growth)
        if not fill(packet, batch, size):
            return False
        sketch_block(Points(packet.queries, tree.points.ids), 0, packets.sketch, number)
        lengths = load(packets.sketch.lengths, number * LANES, LANES)
        slack = lengths * lengths * (1.5 * rate)
        if has_limit:
            farthest = lengths + sketch.longest
            slack = lengths * (sketch.longest * rate) + farthest * farthest * (4.0 * (1.0 - keep))
        store(packet.slack, 0, (slack + 3.0 * _UNDERFLOW) * growth)
        begin(collector, packet, size)
    for start in range(0, tree.size, BLOCK):
        lengths, present = (
            load(sketch.lengths, start, BLOCK),
            first_lanes(tree.size - start, BLOCK),
        )
        squares, factors = lengths * lengths * keep - _UNDERFLOW, lengths * (2.0 / UNIT**2)
        for first in range(turn, stop, LANES):
            number, size = (first - turn) // LANES, minimum(LANES, stop - first)
            _multiply(
                (packets.sketch.directions, number), size, (sketch.directions, start // BLOCK), dots
            )
            packet = _packet(tree, metric, condition, packets, turn, number, growth)
            ours = load(packets.sketch.lengths, number * LANES, LANES)
            lanes, is_changed = first_lanes(size, LANES), False
            if size >= _FEWEST_TO_TEST:
                lanes = _hopeful(packet, size, ours, lengths, dots, error)
            for lane in each_lane(lanes):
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
                        rounded = maximum(reduced + ROUNDER - ROUNDER, reduced)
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
    packet: Packet, size: int, ours: Vector, theirs: Vector, dots: Array, error: float
) -> int:
    """The lanes for which a block may have a point within the bound: a quick test, in float32.

    With lengths q of `ours` and p of `theirs`, and a dot product d, p² + q² - 2pqd is within the
    bound if 2pqd - p² reaches a level that is the same for all the points.
    """
    unit = maximum(highest(theirs), _LEAST_UNIT)
    shares = cast(theirs * (1.0 / unit), np.float32)
    margin = (ours + unit) * (ours + unit) * (_ROUGHLY + error / UNIT**2)
    level = ours * ours - margin - load(packet.bound, 0, LANES) * (1.0 + _ROUGHLY)
    levels, factors = stack_array(LANES, np.float32), stack_array(LANES, np.float32)
    store(levels, 0, cast(level * (1.0 / (unit * unit)), np.float32))
    # Capped, so as to stay finite. For so long a query, the margin outweighs every product.
    store(factors, 0, cast(minimum(ours * (2.0 / UNIT**2 / unit), 1e20), np.float32))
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
