"""The one traversal, generic over the metric, the condition and the collector.

Each query first measures the leaf that it falls in, which gives it a bound. Then it works
outwards: it tests the other children of that leaf's fan, enters those within its bound, nearest
first, and climbs to the fan above only if the bound reaches past the walls of this one. That is
the search of Friedman, Bentley and Finkel, "An algorithm for finding best matches in logarithmic
expected time" (1977), with eight boxes or 32 points to a step.

One query alone would wait on memory and on mispredicted branches. So the lanes of a packet go in
rounds: each opens one fan, the leaves that they find go on one list, and that list is measured.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import MAX_ID, Array
from ..compiler.jit import inline, kernel, typed_by
from ..layout import BLOCK, LANES, MAX_DEPTH, WIDTH, Tree, coordinate, prefetch_block
from ..simd import (
    Vector,
    append,
    bits,
    each_lane,
    first_lane,
    first_lanes,
    lane_count,
    lane_numbers,
    load,
    lowest,
    maximum,
    minimum,
    prefetch,
    rarely,
    splat,
    stack_array,
    store,
    where,
)
from .conditions import Condition, some_pass
from .distances import Metric, past_wall, to_seam
from .homes import descend, leaf_at
from .packet import (
    NOWHERE,
    STATE_FLOATS,
    STATE_INTEGERS,
    Batch,
    Collector,
    Packet,
    admit,
    begin,
    best_position,
    collect,
    counting,
    fill,
    finish,
    is_full,
    kind_of_search,
    packet_of,
    review,
    row_of,
    some_far_enough,
    takes_repeats,
    to_block,
    to_near_sides,
)

STACK_ROOM = (WIDTH - 1) * MAX_DEPTH + 3 * WIDTH  # for each lane
BAD_QUERY = -1

_NO_CHILD = -1
_GUIDING_SHARE = 0.5
_CHILDREN = LANES * WIDTH
_LEAF_ROOM = _CHILDREN + WIDTH
_WORK_PER_CALL = 16_000_000  # in blocks and fans, times the axes: some tens of milliseconds
_CACHED_COORDINATES = 2**19  # beyond this, leaves are worth fetching ahead


class Scratch(NamedTuple):
    queries: Array  # [axis, lane]
    # A stack for each lane, of the fans that it has yet to open and their distances:
    waiting: Array
    nears: Array


class _Lanes(NamedTuple):
    """Where each lane of a packet has got to."""

    fan: Array  # the fan to open in this round
    done: Array  # the child, on the way up from the home leaf, that has been searched
    top: Array  # of its stack
    leaves: Array  # the children to measure in this round ...
    owners: Array  # ... and the lane that wants each


@typed_by(kind_of_search)
@kernel
def search(
    tree: Tree,
    metric: Metric,
    condition: Condition,
    collector: Collector,
    batch: Batch,
    scratch: Scratch,
    turn: int,
    stop: int,
    patience: int,
) -> tuple[int, int]:
    """Answer queries from `turn` on, until `stop` or for a while.

    Returns the next turn, or `BAD_QUERY`, and the *work*: how many blocks and fans were measured.
    A packet that takes more work than `patience` gives up, and its answers are then wrong.
    """
    floats, integers = stack_array(STATE_FLOATS, np.float64), stack_array(STATE_INTEGERS, np.int64)
    work, guide = 0, NOWHERE
    while turn < stop and work * (len(scratch.queries) + 16) < _WORK_PER_CALL:
        packet = packet_of(tree, metric, condition, turn, 0, scratch.queries, floats, integers, 1.0)
        size = minimum(LANES, stop - turn)
        if not fill(packet, batch, size):
            return BAD_QUERY, work
        begin(collector, packet, size)
        guided = 0 if guide == NOWHERE else _like_the_last(packet, batch, guide)
        work += _walk(collector, packet, scratch, size, patience, guided, guide)
        finish(collector, packet, size)
        guide = best_position(collector, size - 1)
        turn += size
        if is_full(collector):
            break
    return turn, work


@inline
def _walk(
    collector: Collector,
    packet: Packet,
    scratch: Scratch,
    size: int,
    patience: int,
    guided: int,
    guide: int,
) -> int:
    lanes = _Lanes(
        stack_array(LANES, np.int64),
        stack_array(LANES, np.int64),
        stack_array(LANES, np.int64),
        stack_array(_LEAF_ROOM, np.int32),
        stack_array(_LEAF_ROOM, np.int32),
    )
    opening, opened, stacked, work = first_lanes(size, LANES), 0, 0, 0
    # Planes lead a query from afar to a poor home, so it goes down from the root by boxes instead.
    homeless = opening & _far_outside(packet) & ~guided
    listed = _list_homes(packet, lanes, opening & ~homeless, guided, guide)
    for lane in each_lane(homeless):
        lanes.fan[lane], lanes.done[lane], lanes.top[lane] = 0, _NO_CHILD, lane * STACK_ROOM
    while True:
        _fetch_ahead(packet, lanes, listed, opening)
        work += _measure_leaves(collector, packet, lanes, listed)
        popped, stacked = _pop(packet, scratch, lanes, stacked)
        opening |= popped | _climb(packet, lanes, opened & ~popped & ~homeless)
        if not opening or work > patience:
            return work
        listed, pushed = _open_fans(collector, packet, scratch, lanes, opening)
        work += lane_count(opening)
        opening, opened, stacked = 0, opening, stacked | pushed


@inline
def _list_homes(packet: Packet, lanes: _Lanes, housed: int, guided: int, guide: int) -> int:
    """List each lane's home leaf, and have it open that leaf's fan. Returns how many are listed."""
    reached, listed = stack_array(LANES, np.int32), 0
    descend(packet.tree.planes, packet.queries, housed & ~guided, reached, 0)
    borrowed = leaf_at(packet.tree.fans, guide) if guided else 0
    for lane in each_lane(housed):
        home = where(
            guided >> lane & 1 != 0, borrowed, int64(packet.tree.planes[reached[lane]].home)
        )
        lanes.fan[lane], lanes.done[lane], lanes.top[lane] = home & -WIDTH, home, lane * STACK_ROOM
        lanes.leaves[listed], lanes.owners[listed] = home, lane
        listed += 1
    return listed


@inline
def _like_the_last(packet: Packet, batch: Batch, guide: int) -> int:
    """The lanes that are much nearer to the last query than its neighbour, at `guide`, was.

    Their own neighbours are probably beside that one, and any leaf will do for a home.
    """
    points, turn, period = packet.tree.points, packet.turn - 1, packet.metric.period
    apart, reach = splat(0.0, LANES), 0.0
    for axis in range(len(points.coords)):
        if len(batch.queries):
            last = batch.queries[row_of(batch, turn), axis]
        else:
            last = coordinate(points, axis, turn)
        gap = abs(last - coordinate(points, axis, guide))
        reach = maximum(minimum(gap, to_seam(period, axis, gap)), reach)
        apart = maximum(abs(load(packet.queries, (axis, 0), LANES) - last), apart)
    return bits(apart < _GUIDING_SHARE * reach)


@inline
def _far_outside(packet: Packet) -> int:
    surroundings, lanes = packet.tree.fans.walls, 0
    for axis in range(len(packet.tree.points.coords)):
        x = load(packet.queries, (axis, 0), LANES)
        lanes |= bits((x < surroundings[2 * axis]) | (x > surroundings[2 * axis + 1]))
    return lanes


@inline
def _fetch_ahead(packet: Packet, lanes: _Lanes, listed: int, opening: int) -> None:
    coords, ids, fans = packet.tree.points.coords, packet.tree.points.ids, packet.tree.fans
    if len(coords) * len(ids) < _CACHED_COORDINATES or len(coords) > 4:
        return
    for at in range(listed):
        prefetch_block(packet.tree.points, fans.starts[lanes.leaves[at]])
    for lane in each_lane(opening):
        for side in range(2 * len(coords)):
            prefetch(fans.boxes, 2 * len(coords) * lanes.fan[lane] + side * WIDTH)
        prefetch(fans.below, lanes.fan[lane])


@inline
def _measure_leaves(collector: Collector, packet: Packet, lanes: _Lanes, listed: int) -> int:
    """Hand the listed leaves to the collector: the first block of each, then any second, ..."""
    fans, size, work, offset = packet.tree.fans, packet.tree.size, 0, 0
    while listed:
        longer = 0
        for at in range(listed):
            leaf, lane = lanes.leaves[at], int64(lanes.owners[at])
            start, end = fans.starts[leaf] + offset, minimum(int64(fans.ends[leaf]), size)
            if rarely(end - start > BLOCK):
                lanes.leaves[longer], lanes.owners[longer] = leaf, lane
                longer += 1
            end = where(takes_repeats(collector), size, end)
            live = counting(packet, lane, start, first_lanes(end - start, BLOCK))
            if live:
                collect(collector, packet, lane, start, to_block(packet, lane, start), live)
        review(collector, packet)
        work, listed, offset = work + listed, longer, offset + BLOCK
    return work


@inline
def _open_fans(
    collector: Collector, packet: Packet, scratch: Scratch, lanes: _Lanes, opening: int
) -> tuple[int, int]:
    """List the leaves that lanes must enter, and push the fans.

    Returns how many are listed, and the lanes that pushed.
    """
    fans, listed, pushing = packet.tree.fans, 0, 0
    nears, inners = stack_array(_CHILDREN, np.float64), stack_array(LANES, np.int64)
    for lane in each_lane(opening):
        fan = lanes.fan[lane]
        near = to_near_sides(packet, lane, fan)
        children = admit(collector, packet, lane, fan, near, _in_reach(packet, lanes, lane, near))
        leaves = children & bits(load(fans.below, fan, WIDTH) == 0)
        append(lanes.leaves, listed, lane_numbers(WIDTH) + fan, leaves)
        store(lanes.owners, listed, splat(np.int32(lane), WIDTH))
        listed += lane_count(leaves)
        store(nears, lane * WIDTH, near)
        inners[lane] = children ^ leaves
        pushing |= int64(children != leaves) << lane
    for lane in each_lane(pushing):
        fan, top, children = lanes.fan[lane], lanes.top[lane], inners[lane]
        nearest = first_lane(children)
        if children & (children - 1):
            near = load(nears, lane * WIDTH, WIDTH)
            nearest = first_lane(children & bits(near == lowest(where(children, near, np.inf))))
            others = children ^ 1 << nearest
            append(scratch.waiting, top, load(fans.below, fan, WIDTH), others)
            append(scratch.nears, top, near, others)
            top += lane_count(others)
        scratch.waiting[top] = fans.below[fan + nearest]
        scratch.nears[top], lanes.top[lane] = nears[lane * WIDTH + nearest], top + 1
    return listed, pushing


@inline
def _in_reach(packet: Packet, lanes: _Lanes, lane: int, near: Vector) -> int:
    """The children of a lane's fan that may hold a point that matters, and are not yet searched."""
    fan, done, worst_id = lanes.fan[lane], lanes.done[lane], packet.worst_id[lane]
    children = bits(near <= packet.bound[lane])
    children &= ~(int64(done & -WIDTH == fan) << (done & (WIDTH - 1)))
    if rarely(not packet.condition.is_trivial):
        children &= some_pass(packet.condition, packet.tree, packet.turn + lane, fan)
        children &= some_far_enough(packet.condition, packet, lane, fan)
    if rarely(worst_id != MAX_ID):  # a child that can at best tie must have a lower id to win
        lowest_ids = load(packet.tree.fans.lowest_ids, fan, WIDTH)
        children &= bits(near < packet.worst[lane]) | bits(lowest_ids < worst_id)
    return children


@inline
def _pop(packet: Packet, scratch: Scratch, lanes: _Lanes, stacked: int) -> tuple[int, int]:
    """Give lanes the next fan on their stacks that is still within their bounds.

    Returns the lanes that got one, and those whose stacks hold more.
    """
    popped = 0
    for lane in each_lane(stacked):
        top, bottom = lanes.top[lane] - 1, lane * STACK_ROOM
        while rarely(top >= bottom and scratch.nears[top] > packet.bound[lane]):
            top -= 1
        popped |= int64(top >= bottom) << lane
        stacked ^= int64(top <= bottom) << lane
        lanes.top[lane] = top = maximum(top, bottom)
        lanes.fan[lane] = scratch.waiting[top]
    return popped, stacked


@inline
def _climb(packet: Packet, lanes: _Lanes, finished: int) -> int:
    """Move lanes that have searched a whole fan to the one above. Returns those that need it."""
    fans, climbing = packet.tree.fans, 0
    for lane in each_lane(finished):
        number = lanes.done[lane] // WIDTH
        outside = to_outside(packet.metric, packet.tree, number, packet.queries, lane)
        reaches_past = outside <= packet.bound[lane]
        climbing |= int64(reaches_past & (number != 0)) << lane
        lanes.done[lane] = fans.above[number]
        lanes.fan[lane] = lanes.done[lane] & -WIDTH
    return climbing


@inline
def to_outside(metric: Metric, tree: Tree, number: int, queries: Array, lane: int) -> float:
    """The least reduced distance from a lane's query to a point outside fan `number * WIDTH`."""
    walls, axes, gap = tree.fans.walls, len(tree.points.coords), np.inf
    for axis in range(axes):
        x, low = queries[axis, lane], 2 * (axes * number + axis)
        gap = minimum(minimum(x - walls[low], walls[low + 1] - x), gap)
        gap = minimum(to_seam(metric.period, axis, x), gap)
    return past_wall(metric, maximum(gap, 0.0))
