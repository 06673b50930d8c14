"""A scan of all points, for data in which no tree prunes.

Each point, taken from a common centre, is a length and a direction, and the direction is rounded
to 16-bit integers. Their dot product is exact, and the rounding moves it by a known amount at
most, so it gives a true lower bound on a squared distance. `sift` skips the blocks that those
bounds rule out.
"""

from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ..compiler.jit import inline, kernel, typed_by
from ..layout import BLOCK, LANES, ChosenPoints, Points, Tree, block
from ..simd import (
    PRODUCT_ROWS,
    bits,
    cast,
    dot_products,
    first_lanes,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    stack_array,
    store,
    where,
)
from .distances import Metric, measure, report
from .traverse import (
    Batch,
    Collector,
    Packet,
    available,
    begin,
    collect,
    finish,
    kind_of_search,
    packet_of,
    related,
    reset,
    review,
)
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
    points: Sketch
    queries: Sketch
    is_exact: bool  # whether to collect distances, or the lower bounds in their place
    floats: Array  # the state of each packet: see `packet_of`
    ids: Array
    counts: Array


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


@typed_by(kind_of_search)
@kernel
def sift(
    tree: Tree,
    metric: Metric,
    collector: Collector,
    batch: Batch,
    turn: int,
    stop: int,
    sieve: Sieve,
) -> None:
    """`traverse.search` without the tree: a collector gets each block that the bounds let pass.

    All the packets meet one block of points before the next, which is read from memory once.
    """
    points, queries, axes, count = (
        sieve.points,
        sieve.queries,
        len(batch.queries),
        tree.nodes[0].end,
    )
    # Rounding moves a direction by at most half a unit along each axis.
    error = _UNIT * sqrt(np.float64(axes)) + 0.25 * axes + 1.0
    keep = 1.0 - (axes + 16) * 2.0**-49  # for the rounding of floats, here and in the metric
    dots = stack_array(_TILE, np.int32)
    for first in range(turn, stop, LANES):
        packet = _packet(tree, metric, batch, first, first - turn, sieve)
        reset(packet, minimum(LANES, stop - first))
        begin(collector, packet, minimum(LANES, stop - first))
    for start in range(0, count, BLOCK):
        present = available(tree, batch.allowed, start, first_lanes(count - start, BLOCK))
        lengths = load(points.lengths, start, BLOCK)
        squares, factors = lengths * lengths * keep - _UNDERFLOW, lengths * (2.0 / _UNIT**2)
        for first in range(turn, stop, LANES):
            panels = (queries.directions, first // BLOCK), (points.directions, start // BLOCK)
            for row in range(0, LANES, PRODUCT_ROWS):
                dot_products(panels[0], first % BLOCK + row, panels[1], BLOCK, dots, row * BLOCK)
            packet, is_changed = _packet(tree, metric, batch, first, first - turn, sieve), False
            for lane in range(minimum(LANES, stop - first)):
                length = queries.lengths[first + lane]
                most = cast(load(dots, lane * BLOCK, BLOCK), np.float64) + error
                least = squares + length * length * keep - factors * length * most
                if bits(least <= packet.bound[lane]):
                    live = present & related(batch, first + lane, start)
                    reduced, is_changed = maximum(least, 0.0), True
                    if sieve.is_exact and live:
                        reduced = measure(
                            metric, BlockView(tree.points, start, batch.queries, first + lane)
                        )
                    collect(collector, packet, lane, start, reduced, live)
            if is_changed:
                review(collector, packet)
    for first in range(turn, stop, LANES):
        packet = _packet(tree, metric, batch, first, first - turn, sieve)
        finish(collector, packet, minimum(LANES, stop - first))


@inline
def _packet(tree: Tree, metric: Metric, batch: Batch, turn: int, slot: int, sieve: Sieve) -> Packet:
    at = slot // LANES
    return packet_of(
        tree, metric, batch, turn, slot, sieve.floats[at], sieve.ids[at], sieve.counts[at]
    )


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
