"""The nearest free point of a dwindling tree, for one query that all later ones must wait for.

The traversal keeps the processor busy with a packet of queries. A query that is alone can do that
by opening many fans in each round. It starts beside a point that is known to be near, so its bound
is good from the first, and few of them are opened in vain.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.types import MAX_ID, MISSING, Array
from .compiler.jit import inline, subroutine
from .dwindling import Dwindling, note_visit, points_left
from .layout import BLOCK, LANES, WIDTH
from .search.conditions import passing, some_pass
from .search.distances import Metric, loosen, measure, reduce, report
from .search.homes import descend, leaf_at
from .search.traverse import to_outside
from .search.views import BlockView, NearView
from .simd import (
    Vector,
    append,
    bits,
    first_lane,
    lane_count,
    lane_numbers,
    load,
    lowest,
    minimum,
    rarely,
    stack_array,
    store,
    where,
)

_MOST_FANS = 32  # in a round
_LEAF_ROOM = (_MOST_FANS + 1) * WIDTH


class Scratch(NamedTuple):
    x: Array  # [axis, 0]: the query. Its keys go in the condition.
    stack: Array  # the children whose fans have yet to be opened
    nears: Array  # by child: its reduced distance

    @classmethod
    def with_room_for(cls, axes: int, children: int) -> "Scratch":
        stack = np.empty(children // WIDTH + WIDTH, np.int32)
        return cls(np.zeros((axes, 1)), stack, np.empty(children))


class _Best(NamedTuple):
    distance: float
    point: int
    reduced: float  # a child that is as far as this can only win by a lower id
    bound: float  # nothing beyond this reduced distance matters


@subroutine
def nearest_free(
    metric: Metric, side: Dwindling, scratch: Scratch, radius: float, guide: int
) -> tuple[float, int, int]:
    """The distance to the nearest free point within `radius`, its id, and the work.

    It starts in the leaf of `guide`, which may be taken; or at the query's home if that is MISSING.
    """
    fans, (x, stack, nears) = side.tree.fans, scratch
    home = _first_leaf(side, x, guide)
    opening, leaves = stack_array(_MOST_FANS, np.int32), stack_array(_LEAF_ROOM, np.int32)
    best = _Best(radius, int64(MAX_ID), np.inf, loosen(metric, reduce(metric, radius)))
    best, work = _measure_leaf(metric, side, x, home, best)
    number = home // WIDTH
    while number and to_outside(metric, side.tree, number, x, 0) <= best.bound:
        number = fans.above[number] // WIDTH
    opening[0], count, top = number * WIDTH, int64(1), int64(0)
    width = minimum(len(x) ** 2, _MOST_FANS)  # with few axes, the nearest child rules out the rest
    while count:
        listed, work = int64(0), work + count
        # The fan from the top of the stack comes last, and leaves its nearest child there.
        for at in range(count - 1, -1, -1):
            fan = int64(opening[at])
            near = measure(metric, NearView(fans.boxes, 2 * len(x) * fan, x, 0, len(x)))
            store(nears, fan, near)
            children = _in_reach(side, fan, near, best)
            inner = children & bits(load(fans.below, fan, WIDTH) > 0)
            top = _add(stack, top, fan, near, inner, at == 0)
            listed = _add(leaves, listed, fan, near, children ^ inner, at == 0)
        for at in range(listed - 1, -1, -1):
            leaf = int64(leaves[at])
            if leaf != home and _still_matters(side, leaf, nears[leaf], best):
                best, blocks = _measure_leaf(metric, side, x, leaf, best)
                work += blocks
        count, most = int64(0), where(best.point == MAX_ID, 1, width)
        while top and count < most:
            top -= 1
            opening[count] = fans.below[stack[top]]
            count += int64(_still_matters(side, int64(stack[top]), nears[stack[top]], best))
    is_found = best.point != MAX_ID
    return where(is_found, best.distance, np.inf), where(is_found, best.point, MISSING), work


@inline
def _first_leaf(side: Dwindling, x: Array, guide: int) -> int:
    if guide != MISSING:
        return leaf_at(side.as_built, int64(side.positions[guide]))
    reached = stack_array(LANES, np.int32)
    descend(side.tree.planes, x, 1, reached, 0)
    return int64(side.tree.planes[reached[0]].home)


@inline
def _in_reach(side: Dwindling, fan: int, near: Vector, best: _Best) -> int:
    children = bits(near <= best.bound)
    ties = children & ~bits(near < best.reduced)
    if rarely(ties != 0):
        children ^= ties & ~bits(load(side.tree.fans.lowest_ids, fan, WIDTH) < best.point)
    if rarely(len(side.condition.tests) > 0):
        children &= some_pass(side.condition, side.tree, 0, fan)  # type: ignore[arg-type]
    return children


@inline
def _still_matters(side: Dwindling, child: int, near: float, best: _Best) -> bool:
    if rarely((near <= best.bound) & (near >= best.reduced)):
        return side.tree.fans.lowest_ids[child] < best.point
    return near <= best.bound


@inline
def _add(children: Array, size: int, fan: int, near: Vector, chosen: int, sorts: bool) -> int:
    """List some of a fan's children, the nearest last if it `sorts`. Returns the new size."""
    end = size + lane_count(chosen)
    if sorts and chosen:
        nearest = first_lane(chosen & bits(near == lowest(where(chosen, near, np.inf))))
        append(children, size, lane_numbers(WIDTH) + fan, chosen ^ 1 << nearest)
        children[end - 1] = fan + nearest
    else:
        append(children, size, lane_numbers(WIDTH) + fan, chosen)
    return end


@inline
def _measure_leaf(
    metric: Metric, side: Dwindling, x: Array, leaf: int, best: _Best
) -> tuple[_Best, int]:
    """The new best, and the work."""
    tree, free, work = side.tree, 0, 0
    for start in range(tree.fans.starts[leaf], tree.fans.ends[leaf], BLOCK):
        reduced = measure(metric, BlockView(tree.points, start, x, 0))
        left = points_left(side, leaf, start)
        hits, free, work = left & bits(reduced <= best.bound), free + lane_count(left), work + 1
        if rarely(hits != 0):
            hits = passing(side.condition, tree, 0, start, hits)  # type: ignore[arg-type]
            if hits:
                best = _better(metric, reduced, load(tree.points.ids, start, BLOCK), hits, best)
    note_visit(side, leaf, free)
    return best, work


@inline
def _better(metric: Metric, reduced: Vector, ids: Vector, hits: int, best: _Best) -> _Best:
    """The first by (distance, id) of a block's `hits` and the best so far."""
    least = lowest(where(hits, reduced, np.inf))
    distance, bound = report(metric, least), loosen(metric, least)
    tied = hits & bits(reduced <= bound)
    if rarely(tied & (tied - 1) != 0):
        tied &= bits(report(metric, reduced) == distance)
    point = int64(lowest(where(tied, ids, MAX_ID)))
    if (distance, point) < (best.distance, best.point):
        return _Best(distance, point, least, minimum(bound, best.bound))
    return best
