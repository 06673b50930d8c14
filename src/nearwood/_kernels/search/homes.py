"""Leading queries down the planes of a tree: to their home leaves, or far enough to order them."""

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, kernel, subroutine
from ..layout import LANES, WIDTH, Fans
from ..simd import (
    assume,
    bits,
    each_lane,
    first_lane,
    first_lanes,
    load,
    minimum,
    splat,
    stack_array,
    store,
    where,
)

_SAMPLES = 8  # packets


@inline
def descend(planes: Array, queries: Array, lanes: int, reached: Array, small: int) -> None:
    """Find the node at which each lane's query stops: a leaf, or else a small subtree.

    A subtree is small if it has at most `small` nodes; 0 goes on to the leaves.
    """
    at, end = 0, len(planes)
    # Neighbours share the top of their path.
    while lanes & (lanes - 1) and planes[at].right and end - at > small:
        right = lanes & bits(load(queries, (planes[at].axis, 0), LANES) >= planes[at].cut)
        if 0 < right < lanes:
            break
        middle = at + planes[at].right
        at, end = where(right != 0, middle, at + 1), where(right != 0, end, middle)
    ends = stack_array(LANES, np.int64)
    store(reached, 0, splat(at, LANES))
    if small:
        store(ends, 0, splat(end, LANES))
    while lanes:  # a few levels at a time and with no branch, so that many queries are in flight
        for lane in each_lane(lanes):
            path = _step(planes, queries, lane, (reached[lane], ends[lane] if small else 0))
            at, end = _step(planes, queries, lane, _step(planes, queries, lane, path))
            reached[lane], is_done = at, planes[at].right == 0
            if small:
                ends[lane], is_done = end, end - at <= small
            lanes ^= int64(is_done) << lane


@inline
def _step(planes: Array, queries: Array, lane: int, nodes: tuple[int, int]) -> tuple[int, int]:
    """From the run of nodes of a subtree to that of the child on the query's side."""
    at, end = nodes
    right = int64(planes[at].right)
    is_right = queries[planes[at].axis, lane] >= planes[at].cut
    return at + where(is_right, right, minimum(right, 1)), where(is_right, end, at + right)


@inline
def leaf_at(fans: Fans, position: int) -> int:
    """The child, of no further children, that holds a position."""
    fan = 0
    while True:
        child = fan + first_lane(bits(load(fans.ends, fan, WIDTH) > position))
        fan = int64(fans.below[child])
        if not fan:
            return child


@kernel
def order_queries(
    planes: Array,
    x: Array,
    first_row: int,
    shift: int,
    queries: Array,
    tally: Array,
    runs: Array,
    rows: Array,
) -> None:
    """Sort rows of `x`, from `first_row` on, by the run of `2 ** shift` nodes that each falls in.

    Queries that follow one another then find their leaves in the cache. If a sample shows that
    they do so already, they keep their order. `rows` gets the result, `runs` and `queries` are
    scratch space, and `tally` holds zeros.
    """
    count, jumps = len(rows), 0
    for sample in range(_SAMPLES if count >= LANES else 0):
        first = (count - LANES) * sample // _SAMPLES
        _find_runs(planes, x[first_row + first :], shift, queries, runs[:LANES])
        for lane in range(1, LANES):
            jumps += runs[lane] != runs[lane - 1]
    if 2 * jumps < _SAMPLES * LANES:
        for at in range(count):
            rows[at] = first_row + at
        return
    for first in range(0, count, LANES):
        _find_runs(planes, x[first_row + first :], shift, queries, runs[first : first + LANES])
    for run in runs:
        tally[1 + run] += 1
    for run in range(1, len(tally)):
        tally[run] += tally[run - 1]
    for at in range(count):
        rows[tally[runs[at]]] = first_row + at
        tally[runs[at]] += 1


@subroutine
def _find_runs(planes: Array, x: Array, shift: int, queries: Array, runs: Array) -> None:
    assume(queries.shape[1] == LANES)
    reached = stack_array(LANES, np.int64)
    for lane in range(len(runs)):
        for axis in range(len(queries)):
            queries[axis, lane] = x[lane, axis]
    descend(planes, queries, first_lanes(len(runs), LANES), reached, 4 << shift)
    for lane in range(len(runs)):
        runs[lane] = reached[lane] >> shift
