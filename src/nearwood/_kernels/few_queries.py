"""A few queries, from their checks to their answers, in one call with few arguments.

`small_calls` and the user's Numba code both come here. All that a tree contributes is packed
beforehand, as one *stop* for each of its segments. The searches are those of large batches, called
through their addresses. So this kernel reads no point, and one form serves all metrics and dtypes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, types

from .._base.types import MAX_COORDINATE, MISSING, Array
from .collect.candidates import candidates_in, room_for_candidates
from .collect.nearest import Nearest
from .collect.nearest_k import NearestK
from .collect.within import ENTRY, Output, Within
from .compiler.addresses import call_at, unpacked
from .compiler.jit import inline, kernel
from .compiler.raw import array_at
from .embedding import KEPT, Embedding, embed
from .layout import BLOCK, LANES, Tree, index_of
from .loans import Spare, borrow, give_back
from .search.conditions import Condition
from .search.distances import Metric
from .search.packet import Batch
from .search.traverse import BAD_QUERY, STACK_ROOM, Scratch
from .simd import minimum, splat, stack_array, store

MOST_LISTS, MOST_STOPS = 128, 32
_LOG_MARKS = MOST_STOPS + 1
_ON_THE_STACK = 6144  # floats: enough for one query, unless k is above 1
_SPOILT = -(2**56)  # as an amount of work: it keeps any sum negative

NEAREST, COUNT, LIST, SORTED_LIST, BOXES = range(5)  # jobs
# Refusals:
WRONG_LENGTH, NOT_FINITE, TOO_LARGE, ROUNDED, NOT_EMBEDDED = range(-5, 0)
BAD_K, BAD_RADIUS, NO_MEMORY, ODD_BOX = range(-9, -5)

_FLOATS, _INTEGERS = types.float64[::1], types.int64[::1]
# What `answer` takes after the pointer:
ARGUMENTS = *[types.int64] * 3, _FLOATS, _FLOATS, types.bool_[::1], _FLOATS, _INTEGERS, _INTEGERS


class Kernels(NamedTuple):
    """Addresses, of the forms for one stop; 0 for those that its jobs do not need."""

    search_nearest: int
    search_nearest_k: int
    search_within: int
    write_matches: int
    sort_rows: int


class Stop(NamedTuple):
    tree: Tree
    metric: Metric
    condition: Condition
    removed: Array  # the condition may also leave out copies, which would be wrong beside a mask
    kernels: Kernels
    # The same in each stop:
    embedding: Embedding
    dimensions: int  # of a query, as it is given ...
    axes: int  # ... and as it is searched for
    stops: int
    largest: int  # the size of a tree
    spare: Spare


class _Call(NamedTuple):
    stops: Any
    next_index: int
    allowed: Array
    batch: Batch
    scratch: Scratch
    room: int  # the address of the memory that is the job's own


@kernel
def answer(
    stops: Any,
    job: int,
    k: int,
    next_index: int,
    x: Array,
    reach: Array,
    allowed: Array,
    distances: Array,
    indices: Array,
    offsets: Array,
) -> int:
    """Answer the queries that `x` holds. Returns the work, or else a refusal.

    `reach` has their radii; for `BOXES` it has the high corners, and `x` the low ones. `COUNT` puts
    its counts in `indices`. A list always fills `offsets`, but the rest only if all fits.
    """
    first = unpacked(stops, 0)
    count = len(x) // first.dimensions
    refusal = _refusal(job, k, x, reach)
    if refusal:
        return refusal
    lanes, axes, kept = minimum(count, LANES), first.axes, minimum(k, first.largest)
    # Where each part of the memory ends, in floats:
    queries_end = LANES * axes
    nears_end = queries_end + lanes * STACK_ROOM
    waiting_end = nears_end + lanes * STACK_ROOM // 2
    points_end = waiting_end + count * axes + 7 & -8
    size = points_end + (3 * (len(indices) + BLOCK) if job >= LIST else 0)
    if k > 1:
        words, floats = room_for_candidates(lanes, kept)
        size += floats + words // 2
    stack = stack_array(_ON_THE_STACK, np.float64)
    address = borrow(stack, first.spare, size + 8)
    if not address:
        return NO_MEMORY
    start, work = int64(address) + 63 & -64, 0

    queries = array_at(start, (axes, LANES), np.float64)
    for axis in range(axes):  # idle lanes are measured too, and slowly if they are subnormal
        store(queries, (axis, 0), splat(0.0, LANES))
    nears = array_at(start + 8 * queries_end, (lanes * STACK_ROOM,), np.float64)
    waiting = array_at(start + 8 * nears_end, (lanes * STACK_ROOM,), np.int32)
    points = array_at(start + 8 * waiting_end, (count, axes), np.float64)
    given, radii = array_at(x.ctypes.data, (count, first.dimensions), np.float64), reach
    if job == BOXES:
        _join_corners(x, reach, points)
        radii = stack_array(1, np.float64)
        radii[0] = 0.0
    elif first.embedding.kind == KEPT and not len(first.embedding.lengths):
        points = given
    else:
        for row in range(count):
            work = work if embed(first.embedding, given[row], points[row]) else NOT_EMBEDDED
    batch, scratch = Batch(points, waiting[:0], radii), Scratch(queries, waiting, nears)
    call = _Call(stops, next_index, allowed, batch, scratch, start + 8 * points_end)
    if not work and job == NEAREST:
        work = _nearest(call, k, kept, distances, indices)
    elif not work:
        work = _within(call, job, distances, indices, offsets)
    give_back(stack, first.spare, address)
    return work if work >= 0 else NOT_EMBEDDED


@inline
def _refusal(job: int, k: int, x: Array, reach: Array) -> int:
    for at in range(len(x)):
        if not abs(x[at]) <= MAX_COORDINATE:
            return TOO_LARGE if abs(x[at]) < np.inf else NOT_FINITE
    if job != BOXES:
        return BAD_K if k < 1 else 0 if reach[0] >= 0 else BAD_RADIUS
    for at in range(len(x)):
        if not x[at] <= reach[at] <= MAX_COORDINATE:
            return ODD_BOX
    return 0


@inline
def _join_corners(low: Array, high: Array, boxes: Array) -> None:
    dimensions = boxes.shape[1] // 2
    for row in range(len(boxes)):
        for axis in range(dimensions):
            at = row * dimensions + axis
            boxes[row, axis], boxes[row, dimensions + axis] = low[at], high[at]


@inline
def _nearest(call: _Call, k: int, kept: int, distances: Array, indices: Array) -> int:
    count, work = len(call.batch.queries), 0
    best = array_at(distances.ctypes.data, (count, k), np.float64)
    found = array_at(indices.ctypes.data, (count, k), np.int64)
    reduced, positions = stack_array(LANES, np.float64), stack_array(LANES, np.int64)
    for at in range(unpacked(call.stops, 0).stops):
        stop = _stop(call, at)
        if k == 1:
            one = Nearest(best, found, 1.0, at > 0, reduced, positions)
            work += _search(call, stop, stop.kernels.search_nearest, one)
        else:
            words, floats = room_for_candidates(minimum(count, LANES), kept)
            tables = array_at(call.room, (floats,), np.float64)
            lists = array_at(call.room + 8 * floats, (words,), np.int32)
            candidates = candidates_in(lists, tables, minimum(count, LANES), kept)
            several = NearestK(best, found, 1.0, at > 0, candidates)
            work += _search(call, stop, stop.kernels.search_nearest_k, several)
        if work < 0:
            break  # the next stop would merge with rows that were never written
    return work


@inline
def _within(call: _Call, job: int, distances: Array, indices: Array, offsets: Array) -> int:
    count, stops, work = len(call.batch.queries), unpacked(call.stops, 0).stops, 0
    counts = indices if job == COUNT else offsets[1:]
    for row in range(count):
        counts[row] = 0
    # No entry of the log is without a match, so it has room if the list does.
    log = array_at(call.room, (0 if job == COUNT else len(indices) + 1,), ENTRY)
    logged, found = stack_array(_LOG_MARKS, np.int64), stack_array(LANES, np.int64)
    logged[0] = 0
    for at in range(stops):
        stop, logged[at + 1] = _stop(call, at), logged[at]
        within = Within(counts, found, log, logged[at + 1 :])
        work += _search(call, stop, stop.kernels.search_within, within)
    if job == COUNT or work < 0:
        return work

    cursors, offsets[0] = stack_array(MOST_LISTS, np.int64), 0
    for row in range(count):
        cursors[row] = offsets[row]
        offsets[row + 1] += offsets[row]
    if offsets[count] > len(indices):
        return work
    out = Output(cursors, counts, indices, distances)
    query = array_at(call.scratch.queries.ctypes.data, (len(call.scratch.queries), 1), np.float64)
    for at in range(stops):
        stop, entry, entries = _stop(call, at), logged[at], log[: logged[at + 1]]
        while entry < len(entries):
            arguments = stop.tree, stop.metric, call.batch, query, entries, out, entry
            entry = call_at(stop.kernels.write_matches, arguments, entry)
    if job == SORTED_LIST:
        size = offsets[count] + BLOCK
        keys = array_at(call.room, (2, size), np.float64)
        spare = array_at(call.room + 16 * size, (size,), np.int64)
        sorting = offsets, distances, indices, keys, spare, 0, count
        call_at(unpacked(call.stops, 0).kernels.sort_rows, sorting, None)
    return work


@inline
def _stop(call: _Call, at: int) -> Stop:
    """A stop as this call must see it."""
    stop = unpacked(call.stops, at)
    (size, points, planes, fans, indices), condition = stop.tree, stop.condition
    size = minimum(size, call.next_index - index_of(stop.tree, 0))  # the buffer has later rows too
    if len(call.allowed):
        no_counts = condition.counts[:0]
        condition = Condition(False, condition.relation, stop.removed, call.allowed, no_counts)
    return Stop(Tree(size, points, planes, fans, indices), stop.metric, condition, *stop[3:])


@inline
def _search(call: _Call, stop: Stop, address: int, collector: Any) -> int:
    turn, work, count = int64(0), int64(0), len(call.batch.queries)
    while turn < count:
        head = stop.tree, stop.metric, stop.condition, collector, call.batch, call.scratch
        turn, more = call_at(address, (*head, turn, count, MISSING), (turn, work))
        if turn == BAD_QUERY:  # another thread has changed `x`
            return _SPOILT
        work += more
    return work
