"""A tree whose points are taken out one at a time, and which prunes as if it never had them.

Each child's box, lowest id and ranges of keys follow the points that are left. A child with none
left looks unused, so no search enters it. Answers are right without that, so a leaf that has
lost points is fitted again only once searches have visited it a few times.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.types import MAX_ID, MISSING, Array
from .compiler.jit import inline, kernel, subroutine
from .layout import BLOCK, WIDTH, Fans, Tree, block
from .search.conditions import marks_from
from .search.keyed import Keyed
from .simd import (
    bits,
    first_lanes,
    highest,
    lane_count,
    load,
    lowest,
    maximum,
    minimum,
    rarely,
    where,
)

_VISITS_TO_REFIT = 5  # which cost about as much


class Dwindling(NamedTuple):
    """Its indices are its ids. All that `take` and `refit` change must be its own."""

    tree: Tree
    condition: Keyed  # which excludes the points that are taken
    positions: Array  # by id
    as_built: Fans
    # By leaf:
    fitted: Array  # how many points its box was made for
    visits: Array  # since it has had fewer


@inline
def is_taken(side: Dwindling, point: int) -> bool:
    return marks_from(side.condition.plain.excluded, int64(side.positions[point])) & 1 != 0


@inline
def take(side: Dwindling, point: int) -> None:
    position = int64(side.positions[point])
    side.condition.plain.excluded[position >> 5] |= 1 << (position & 31)


@inline
def note_visit(side: Dwindling, leaf: int, free: int) -> None:
    """A search has measured a leaf, and seen that so many of its points are free."""
    side.visits[leaf] += int64(free != side.fitted[leaf]) * where(free == 0, _VISITS_TO_REFIT, 1)
    if rarely(side.visits[leaf] >= _VISITS_TO_REFIT):
        refit(side, leaf)


@subroutine
def refit(side: Dwindling, leaf: int) -> None:
    """Fit a leaf to its free points, and the children above it to that."""
    child = leaf
    while _fit(side, child) and child >= WIDTH:
        child = int64(side.tree.fans.above[child // WIDTH])


@kernel
def fit_all(side: Dwindling) -> None:
    """Make every child describe its points that are not excluded."""
    for child in range(len(side.tree.fans.ends) - 1, -1, -1):
        if side.tree.fans.ends[child]:
            _fit(side, child)


@inline
def _fit(side: Dwindling, child: int) -> bool:
    """Tell whether the child has changed."""
    fans, axes, keyed = side.tree.fans, len(side.tree.points.coords), side.condition
    lowest_id = _lowest_id(side, child)
    has_changed, fans.lowest_ids[child] = lowest_id != fans.lowest_ids[child], lowest_id
    if lowest_id == MAX_ID:
        fans.ends[child] = 0
    for axis in range(axes):
        at = 2 * axes * (child & -WIDTH) + 2 * WIDTH * axis + (child & (WIDTH - 1))
        low, high = _span(side, child, axis) if lowest_id != MAX_ID else (np.nan, np.nan)
        has_changed |= (low != fans.boxes[at]) | (high != fans.boxes[at + WIDTH])
        fans.boxes[at], fans.boxes[at + WIDTH] = low, high
    for clause in range(len(keyed.tests)):
        least, most = _range_of_keys(side, child, clause)
        has_changed |= (least != keyed.lows[clause, child]) | (most != keyed.highs[clause, child])
        keyed.lows[clause, child], keyed.highs[clause, child] = least, most
    return has_changed


@inline
def points_left(side: Dwindling, leaf: int, start: int) -> int:
    own = first_lanes(side.tree.fans.ends[leaf] - start, BLOCK)
    return own & ~marks_from(side.condition.plain.excluded, start)


@inline
def _children_left(fans: Fans, fan: int) -> int:
    return bits(load(fans.ends, fan, WIDTH) > 0)


@inline
def _lowest_id(side: Dwindling, child: int) -> int:
    fans, fan, least = side.tree.fans, int64(side.tree.fans.below[child]), MAX_ID
    if fan:
        ids = load(fans.lowest_ids, fan, WIDTH)
        return int64(lowest(where(_children_left(fans, fan), ids, MAX_ID)))
    side.fitted[child] = side.visits[child] = 0
    for start in range(fans.starts[child], fans.ends[child], BLOCK):
        left, own = points_left(side, child, start), load(side.tree.points.ids, start, BLOCK)
        side.fitted[child] += lane_count(left)
        least = minimum(int64(lowest(where(left, own, MAX_ID))), least)
    return least


@inline
def _span(side: Dwindling, child: int, axis: int) -> tuple[float, float]:
    fans, fan, low, high = side.tree.fans, int64(side.tree.fans.below[child]), np.inf, -np.inf
    if fan:
        at = 2 * len(side.tree.points.coords) * fan + 2 * WIDTH * axis
        left = _children_left(fans, fan)
        lows, highs = load(fans.boxes, at, WIDTH), load(fans.boxes, at + WIDTH, WIDTH)
        return lowest(where(left, lows, low)), highest(where(left, highs, high))
    for start in range(fans.starts[child], fans.ends[child], BLOCK):
        left, x = points_left(side, child, start), block(side.tree.points, axis, start)
        low = minimum(lowest(where(left, x, np.inf)), low)
        high = maximum(highest(where(left, x, -np.inf)), high)
    return low, high


@inline
def _range_of_keys(side: Dwindling, child: int, clause: int) -> tuple[int, int]:
    fans, keyed, least, most = side.tree.fans, side.condition, MISSING, ~MISSING
    fan = int64(fans.below[child])
    if fan:
        left = _children_left(fans, fan)
        lows = load(keyed.lows, (clause, fan), WIDTH)
        highs = load(keyed.highs, (clause, fan), WIDTH)
        return lowest(where(left, lows, least)), highest(where(left, highs, most))
    for start in range(fans.starts[child], fans.ends[child], BLOCK):
        left, keys = points_left(side, child, start), load(keyed.keys, (clause, start), BLOCK)
        least = minimum(lowest(where(left, keys, MISSING)), least)
        most = maximum(highest(where(left, keys, ~MISSING)), most)
    return least, most
