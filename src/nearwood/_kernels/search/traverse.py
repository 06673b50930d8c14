"""The search: a packet of neighbouring queries walks the tree, and a collector keeps what it finds.

One vector operation tests a box against all the queries of the packet, a *lane* each. At a leaf,
each query that reached it is measured against a block of points at once. So crowded queries
share the walk, and a stray one measures no more points than it would alone.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import int64

from ..._base.types import MAX_ID, MISSING, Array
from ..compiler.jit import inline, kernel, method, typed_by
from ..layout import BLOCK, LANES, MAX_DEPTH, Tree, index_of, removed_from
from ..simd import (
    Vector,
    bits,
    each_lane,
    first_lanes,
    load,
    minimum,
    prefetch,
    splat,
    stack_array,
    store,
)
from .distances import Metric, measure
from .views import BlockView, NearView

Collector: TypeAlias = Any

# Which points count for a query. With the last two, the query of turn t is the point at position t.
ALL_POINTS, OTHER_POINTS, LATER_POINTS = range(3)

STATE_FLOATS = 3 * LANES

_STACK = 2 * MAX_DEPTH + 2
_STACK_LANES = _STACK * LANES
_WORK_PER_CALL = 8_000_000  # some tens of milliseconds, so that Ctrl-C is heard


class Batch(NamedTuple):
    """Queries in the order in which they take their *turns*, padded by `LANES`."""

    queries: Array  # [axis, turn]
    rows: Array  # by turn: where the answer goes
    radii: Array  # by row, or one for all
    allowed: Array  # by index; empty if all are
    relation: int
    patience: int = MISSING  # a trial's packet gives up, with no answer, after this much work


class Packet(NamedTuple):
    """The queries from `turn` on, and the state of each one's lane."""

    tree: Tree
    metric: Metric
    batch: Batch
    turn: int
    slot: int  # the number of its first lane in the collector's scratch space
    radius: Array
    bound: Array  # nothing beyond this reduced distance matters
    worst: Array  # nor does a point this far or farther ...
    worst_id: Array  # ... with a greater id than this
    held: Array  # how many points the collector holds


@method
def begin(collector: Collector, packet: Packet, size: int) -> None:
    """Set the bound of each of the first `size` lanes, and whatever else the collector keeps."""


@method
def admit(collector: Collector, packet: Packet, at: int, near: Vector, lanes: int) -> Any:
    """Which of the lanes that have node `at` within their bound need to enter it."""


@method
def collect(
    collector: Collector, packet: Packet, lane: int, start: int, reduced: Vector, live: int
) -> None:
    """Take one lane's distances to the block at `start`, of which the points in `live` count."""


@method
def review(collector: Collector, packet: Packet) -> None:
    """Called once all lanes have collected from a block."""


@method
def finish(collector: Collector, packet: Packet, size: int) -> None:
    """Write out the answers of the first `size` lanes."""


@inline
def packet_of(
    tree: Tree,
    metric: Metric,
    batch: Batch,
    turn: int,
    slot: int,
    floats: Array,
    ids: Array,
    counts: Array,
) -> Packet:
    """A packet whose state is in `STATE_FLOATS` floats, and in an id and a count for each lane."""
    radius, bound, worst = floats[:LANES], floats[LANES : 2 * LANES], floats[2 * LANES :]
    return Packet(tree, metric, batch, turn, slot, radius, bound, worst, ids, counts)


@inline
def reset(packet: Packet, size: int) -> None:
    store(packet.worst, 0, splat(np.inf, LANES))
    store(packet.worst_id, 0, splat(np.int32(MAX_ID), LANES))
    store(packet.held, 0, splat(0, LANES))
    radii = packet.batch.radii
    for lane in range(size):
        packet.radius[lane] = radii[minimum(len(radii) - 1, row_of(packet, lane))]


@inline
def row_of(packet: Packet, lane: int) -> int:
    return packet.batch.rows[packet.turn + lane]


def kind_of_search(tree: Tree, metric: Metric, collector: Collector, *_: Any) -> Any:
    """Every other array is contiguous and has the one dtype that its role calls for."""
    coords = tree.points.coords
    storage = type(tree.points), coords.itemsize, coords.flags.num
    return storage, type(metric), metric.period is None, type(collector)


@typed_by(kind_of_search)
@kernel
def search(
    tree: Tree, metric: Metric, collector: Collector, batch: Batch, turn: int, stop: int
) -> tuple[int, int]:
    """Answer queries from `turn` on, until `stop` or for a while.

    Returns the next turn, and how many blocks and boxes were measured.
    """
    work = 0
    while turn < stop and work * (len(batch.queries) + 16) < _WORK_PER_CALL:
        floats, ids = stack_array(STATE_FLOATS, np.float64), stack_array(LANES, np.int32)
        packet = packet_of(tree, metric, batch, turn, 0, floats, ids, stack_array(LANES, np.int64))
        size = minimum(LANES, stop - turn)
        reset(packet, size)
        begin(collector, packet, size)
        work += _traverse(collector, packet, first_lanes(size, LANES))
        finish(collector, packet, size)
        turn += size
    return turn, work


@inline
def _traverse(collector: Collector, packet: Packet, lanes: int) -> int:
    tree, metric, queries = packet.tree, packet.metric, packet.batch.queries
    stack = (
        stack_array(_STACK, np.int64),
        stack_array(_STACK, np.int64),
        stack_array(_STACK_LANES, np.float64),
    )
    at = top = work = 0
    near = splat(0.0, LANES)
    while True:
        bound = load(packet.bound, 0, LANES)
        lanes &= bits(near <= bound)
        if lanes:
            lanes = admit(collector, packet, at, near, lanes)
        if lanes and tree.nodes[at].right:
            left, right = at + 1, at + tree.nodes[at].right
            to_left = measure(metric, NearView(tree.boxes, left, queries, packet.turn))
            to_right = measure(metric, NearView(tree.boxes, right, queries, packet.turn))
            go_left, go_right = lanes & bits(to_left <= bound), lanes & bits(to_right <= bound)
            work += 1
            # Each lane takes its nearer child first, so the right one may be entered twice.
            right_first = go_right & bits(to_right < to_left)
            top = _push(stack, top, right, go_right & ~right_first, to_right)
            if right_first:
                top = _push(stack, top, left, go_left, to_left)
                at, lanes, near = right, right_first, to_right
            else:
                at, lanes, near = left, go_left, to_left
            continue
        if lanes:
            work += _scan_leaf(collector, packet, at, lanes)
        if top == 0 or work > packet.batch.patience:
            return work
        top -= 1
        at, lanes, near = stack[0][top], stack[1][top], load(stack[2], top * LANES, LANES)


@inline
def _push(stack: tuple[Array, Array, Array], top: int, at: int, lanes: int, near: Vector) -> int:
    """Push a visit, unless it has no lanes."""
    stack[0][top], stack[1][top] = at, lanes
    store(stack[2], top * LANES, near)
    return top + (lanes != 0)


@inline
def _scan_leaf(collector: Collector, packet: Packet, at: int, lanes: int) -> int:
    tree, batch = packet.tree, packet.batch
    node, work = tree.nodes[at], 0
    for start in range(node.start, node.end, BLOCK):
        prefetch(tree.points.ids, start)
        prefetch(tree.points.ids, start + BLOCK // 2)
        prefetch(tree.points.ids, start + BLOCK - 1)
        present = available(tree, batch.allowed, start, first_lanes(node.end - start, BLOCK))
        for lane in each_lane(lanes):
            turn = packet.turn + lane
            live = present & related(batch, turn, start)
            if live:
                reduced = measure(packet.metric, BlockView(tree.points, start, batch.queries, turn))
                collect(collector, packet, lane, start, reduced, live)
                work += 1
        review(collector, packet)
        work += present == 0
    return work


@inline
def related(batch: Batch, turn: int, start: int) -> int:
    """The points of the block at `start` that count for a query, by the batch's relation."""
    if batch.relation == ALL_POINTS:
        return -1
    earlier = first_lanes(turn - start, BLOCK) if batch.relation == OTHER_POINTS else 0
    return earlier | ~first_lanes(turn + 1 - start, BLOCK)


@inline
def available(tree: Tree, allowed: Array, start: int, live: int) -> int:
    """Leave out of a block the points that are removed or not allowed."""
    if len(tree.removed):
        live &= ~removed_from(tree, start)
    for lane in each_lane(live if len(allowed) else 0):
        live ^= int64(not allowed[index_of(tree, tree.points.ids[start + lane])]) << lane
    return live
