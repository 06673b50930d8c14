"""What a search and its collector share: a *packet* of queries, each in a *lane* of its own."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import int64

from ..._base.types import MAX_COORDINATE, MAX_ID, Array
from ..compiler.jit import inline, method
from ..layout import LANES, Tree, coordinate
from ..simd import Vector, minimum, prefetch, rarely, splat, store
from .conditions import Condition, passing
from .distances import Metric, measure
from .views import BlockView, FarView, NearView

Collector: TypeAlias = Any

NOWHERE = -1  # a position
STATE_FLOATS, STATE_INTEGERS = 4 * LANES, 2 * LANES


class Batch(NamedTuple):
    """Queries, and the order in which they take their *turns*."""

    queries: Array  # [row, axis], read-only; no rows if they are the tree's own points
    rows: Array  # by turn: which query it is, and where its answer goes; empty if they are equal
    radii: Array  # by row, or one for all


class Packet(NamedTuple):
    """The queries from `turn` on. A collector lowers their limits, by which searches prune."""

    tree: Tree
    metric: Metric
    condition: Condition
    turn: int
    slot: int  # the number of its first lane among those that the collector has state for
    queries: Array  # [axis, lane]
    rows: Array
    radii: Array
    # The limits of each lane:
    bound: Array  # nothing beyond this reduced distance matters,
    worst: Array  # nor does a point this far or farther ...
    worst_id: Array  # ... with a greater id than this
    # A collector that `takes_estimates` may get values that are too low. The truth is at most
    # value * growth + slack[lane].
    growth: float
    slack: Array


@method
def begin(collector: Collector, packet: Packet, size: int) -> None:
    """Set the bound of each of the first `size` lanes, and the collector's own state."""


@method
def admit(
    collector: Collector, packet: Packet, lane: int, fan: int, near: Vector, children: int
) -> int:
    """Which of a fan's `children`, all within a lane's limits, the lane still has to enter."""
    return children


@method
def collect(
    collector: Collector, packet: Packet, lane: int, start: int, reduced: Vector, live: int
) -> None:
    """Take one lane's distances to the block at `start`, of which the points in `live` count."""


@method
def review(collector: Collector, packet: Packet) -> None:
    """Called after each round, in which a lane collects from `WIDTH` blocks at most."""


@method
def finish(collector: Collector, packet: Packet, size: int) -> None:
    """Write out the answers of the first `size` lanes."""


@method
def best_position(collector: Collector, lane: int) -> int:
    """After `finish`: where the nearest neighbour of the last lane is, if that is known."""
    return NOWHERE


@method
def is_full(collector: Collector) -> bool:
    """Whether the traversal should return before it takes on another packet."""
    return False


@method
def takes_repeats(collector: Collector) -> bool:
    """Whether it does no harm to meet a point twice. Blocks then run on past a leaf's end."""
    return False


@method
def takes_estimates(collector: Collector) -> bool:
    """Whether lower bounds will do in place of distances, because it measures its choice again."""
    return False


@method
def far_enough(condition: Condition, packet: Packet, lane: int, start: int, live: int) -> int:
    """Those of the `live` points of the block at `start` that are not too near a lane's query."""
    return live


@method
def some_far_enough(condition: Condition, packet: Packet, lane: int, fan: int) -> int:
    """The children of a fan that may have such a point."""
    return -1


@method
def all_far_enough(condition: Condition, turn: int, near: Vector) -> int:
    """The children that have only such points, given the distances to their near sides."""
    return -1


def kind_of_tree(tree: Tree, metric: Metric, *_: Any) -> Any:
    """A key for `typed_by`. Every other array is contiguous, and has the dtype of its role."""
    points = tree.points
    return (
        type(points),
        points.coords.itemsize,
        points.coords.flags.num,
        type(metric),
        metric.period is None,
    )


def kind_of_search(
    tree: Tree, metric: Metric, condition: Condition, collector: Collector, *_: Any
) -> Any:
    return kind_of_form(tree, metric, type(condition), type(collector))


def kind_of_form(tree: Tree, metric: Metric, condition: type, collector: type) -> Any:
    return kind_of_tree(tree, metric), condition, collector


@inline
def packet_of(
    tree: Tree,
    metric: Metric,
    condition: Condition,
    turn: int,
    slot: int,
    queries: Array,
    floats: Array,
    integers: Array,
    growth: float,
) -> Packet:
    """A packet whose state is in `STATE_FLOATS` float64 and `STATE_INTEGERS` int64."""
    rows, worst_id = integers[:LANES], integers[LANES:]
    radii, bound = floats[:LANES], floats[LANES : 2 * LANES]
    worst, slack = floats[2 * LANES : 3 * LANES], floats[3 * LANES :]
    return Packet(
        tree,
        metric,
        condition,
        turn,
        slot,
        queries,
        rows,
        radii,
        bound,
        worst,
        worst_id,
        growth,
        slack,
    )


@inline
def fill(packet: Packet, batch: Batch, size: int) -> bool:
    """Put `size` queries in a packet's lanes. Tell whether all their coordinates are usable."""
    is_usable = True
    for limits in (packet.radii, packet.bound, packet.slack):
        store(limits, 0, splat(0.0, LANES))
    store(packet.worst, 0, splat(np.inf, LANES))
    store(packet.worst_id, 0, splat(MAX_ID, LANES))
    for lane in range(size):
        turn = packet.turn + lane
        packet.rows[lane] = row = row_of(batch, turn)
        packet.radii[lane] = batch.radii[minimum(row, len(batch.radii) - 1)]
        if turn + LANES < minimum(len(batch.rows), len(batch.queries)):
            prefetch(batch.queries, (batch.rows[turn + LANES], 0))
        is_usable &= read_query(packet.tree, batch, turn, row, packet.queries, lane)
    return is_usable


@inline
def row_of(batch: Batch, turn: int) -> int:
    return int64(batch.rows[turn]) if len(batch.rows) else turn


@inline
def read_query(tree: Tree, batch: Batch, turn: int, row: int, queries: Array, lane: int) -> bool:
    """Copy a query into a lane of `queries`, and tell whether its coordinates are usable."""
    is_usable = True
    if len(batch.queries):
        for axis in range(len(queries)):
            queries[axis, lane] = batch.queries[row, axis]
            is_usable &= abs(batch.queries[row, axis]) <= MAX_COORDINATE
    else:
        for axis in range(len(queries)):
            queries[axis, lane] = coordinate(tree.points, axis, turn)
    return is_usable


@inline
def counting(packet: Packet, lane: int, start: int, live: int) -> int:
    """Those of the `live` points of the block at `start` that count for a lane's query."""
    if rarely(not packet.condition.is_trivial):
        live = passing(packet.condition, packet.tree, packet.turn + lane, start, live)
        return far_enough(packet.condition, packet, lane, start, live)
    return live


@inline
def to_block(packet: Packet, lane: int, start: int) -> Vector:
    """The reduced distances from a lane's query to the `BLOCK` points from `start` on."""
    return measure(packet.metric, BlockView(packet.tree.points, start, packet.queries, lane))


@inline
def to_near_sides(packet: Packet, lane: int, fan: int) -> Vector:
    """For each child of a fan, the least reduced distance that a point in it can have."""
    boxes, axes = packet.tree.fans.boxes, len(packet.tree.points.coords)
    return measure(packet.metric, NearView(boxes, 2 * axes * fan, packet.queries, lane, axes))


@inline
def to_far_sides(packet: Packet, lane: int, fan: int) -> Vector:
    """For each child of a fan, the greatest reduced distance that a point in it can have."""
    boxes, axes = packet.tree.fans.boxes, len(packet.tree.points.coords)
    return measure(packet.metric, FarView(boxes, 2 * axes * fan, packet.queries, lane, axes))
