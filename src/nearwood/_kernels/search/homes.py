"""Leading queries down the planes of a tree: to their home leaves, or far enough to order them."""

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, kernel, subroutine
from ..layout import LANES, WIDTH, Fans
from ..simd import (
    Vector,
    bits,
    cast,
    each_lane,
    first_lane,
    first_lanes,
    gather,
    lane_count,
    load,
    minimum,
    reinterpret,
    splat,
    stack_array,
    store,
    where,
)
from ..simd.networks import COLUMNS

_SAMPLES = 8  # packets
_FEWEST_FOR_VECTORS, _MOST_AXES_FOR_VECTORS = 10, 8


@inline
def descend(planes: Array, queries: Array, lanes: int, reached: Array, small: int) -> None:
    """Find the leaf that each lane's query falls in. `reached` gets its node, as int32.

    A lane may stop sooner, once it has turned left into a subtree of fewer than `small` nodes.
    """
    store(reached, 0, splat(np.int32(_last_in_common(planes, queries, lanes)), LANES))
    words = planes.view(np.float64)
    while lane_count(lanes) >= _FEWEST_FOR_VECTORS and len(queries) <= _MOST_AXES_FOR_VECTORS:
        going = 0
        for first in range(0, LANES, COLUMNS):
            going |= _step_eight(words, queries, reached, first, small) << first
        lanes &= going
    while lanes:  # a few levels at a time and with no branch, so that the queries are all in flight
        for lane in each_lane(lanes):
            at = _step(planes, queries, lane, int64(reached[lane]))
            reached[lane] = at = _step(planes, queries, lane, _step(planes, queries, lane, at))
            lanes ^= int64(planes[at].right == 0) << lane


@inline
def _last_in_common(planes: Array, queries: Array, lanes: int) -> int:
    """Neighbours share the top of their path, where one comparison serves them all."""
    at = 0
    while lanes & (lanes - 1) and planes[at].right:
        right = lanes & bits(load(queries, (planes[at].axis, 0), LANES) >= planes[at].cut)
        if 0 < right < lanes:
            break
        at += where(right != 0, int64(planes[at].right), 1)
    return at


@inline
def _step(planes: Array, queries: Array, lane: int, at: int) -> int:
    """The child on the query's side, or the same node if it is a leaf."""
    is_right = queries[planes[at].axis, lane] >= planes[at].cut
    return at + _to_child(is_right, int64(planes[at].right))


@inline
def _step_eight(words: Array, queries: Array, reached: Array, first: int, small: int) -> int:
    """`_step` for eight lanes. Returns those that may go further.

    A plane is two `words`: its cut, and then its axis below its `right`.
    """
    at = load(reached, first, COLUMNS)
    rest = reinterpret(gather(words[1:], (), at + at), np.int64)
    x, axes, right = load(queries, (0, first), COLUMNS), rest & 2**32 - 1, rest >> 32
    for axis in range(1, len(queries)):
        x = where(axes == axis, load(queries, (axis, first), COLUMNS), x)
    is_right = x >= gather(words, (), at + at)
    store(reached, first, at + cast(_to_child(is_right, right), np.int32))
    return bits(right > where(is_right, 0, small))


@inline
def _to_child(is_right: Vector, right: Vector) -> Vector:
    return where(is_right, right, minimum(right, 1))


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
    reached = stack_array(LANES, np.int32)
    for lane in range(len(runs)):
        for axis in range(len(queries)):
            queries[axis, lane] = x[lane, axis]
    descend(planes, queries, first_lanes(len(runs), LANES), reached, 4 << shift)
    for lane in range(len(runs)):
        runs[lane] = reached[lane] >> shift
