"""A few queries, from their checks to their answers, in one call with few arguments.

Python and the user's Numba code both come here. All that a tree contributes is packed beforehand,
as one *stop* for each of its segments. The searches are those of large batches, called through
their addresses. So this kernel reads no point, and one form serves all metrics and dtypes.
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
from .compiler.raw import Flat, array_at
from .embedding import Embedding, embed
from .layout import BLOCK, LANES, Tree
from .loans import Spare, borrow, give_back
from .search.conditions import Condition
from .search.distances import Metric
from .search.packet import Batch
from .search.traverse import STACK_ROOM, Scratch
from .simd import maximum, minimum, splat, stack_array, store

MOST_QUERIES, MOST_STOPS = 128, 32
_LOG_MARKS = MOST_STOPS + 1
_ON_THE_STACK = 6144  # floats: enough for one query, unless k is above 1

NEAREST, COUNT, LIST, SORTED_LIST, BOXES = range(5)  # jobs
# Refusals:
WRONG_LENGTH, NOT_FINITE, TOO_LARGE, ROUNDED, NOT_EMBEDDED = range(-5, 0)
BAD_K, BAD_RADIUS, NO_MEMORY, WRAPS_ROUND = range(-9, -5)

_FLOATS, _INTEGERS = Flat(types.float64), Flat(types.int64)
# What `answer` takes after the pointer:
ARGUMENTS = *[types.int64] * 3, *[_FLOATS] * 3, *[_INTEGERS] * 2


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
    kernels: Kernels
    # The same in each stop:
    embedding: Embedding
    dimensions: int  # of a query, as it is given ...
    axes: int  # ... and once it is embedded
    stops: int
    spare: Spare


class _Call(NamedTuple):
    stops: Any
    buffered: int
    batch: Batch
    scratch: Scratch
    room: int  # the address of the memory that is the job's own


@kernel
def answer(
    stops: Any,
    job: int,
    k: int,
    buffered: int,
    x: Array,
    radii: Array,
    distances: Array,
    indices: Array,
    offsets: Array,
) -> int:
    """Answer the queries that `x` holds. Returns the work, or else a refusal.

    If `buffered` is not 0, the last stop is the buffer, with so many points. `COUNT` puts its
    counts in `indices`. A list always fills `offsets`, but the rest only if all fits.
    """
    first = unpacked(stops, 0)
    count = len(x) // first.dimensions
    refusal = _refusal(job, k, first.dimensions, x, radii)
    if refusal:
        return refusal
    lanes, axes = minimum(count, LANES), first.axes
    kept = minimum(k, maximum(maximum(first.tree.size, buffered), 1))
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
    given = array_at(x.ctypes.data, (count, first.dimensions), np.float64)
    for row in range(count):
        if not embed(first.embedding, given[row], points[row]):
            work = NOT_EMBEDDED
        for axis in range(axes):  # the searches must accept it, even if `x` has changed meanwhile
            work = work if abs(points[row, axis]) <= MAX_COORDINATE else NOT_EMBEDDED
    batch = Batch(points, waiting[:0], radii)
    call = _Call(stops, buffered, batch, Scratch(queries, waiting, nears), start + 8 * points_end)
    if not work and job == NEAREST:
        work = _nearest(call, k, kept, distances, indices)
    elif not work:
        work = _within(call, job, distances, indices, offsets)
    give_back(stack, first.spare, address)
    return work


@inline
def _refusal(job: int, k: int, dimensions: int, x: Array, radii: Array) -> int:
    for at in range(len(x)):
        if not abs(x[at]) <= MAX_COORDINATE:
            return TOO_LARGE if abs(x[at]) < np.inf else NOT_FINITE
    for box in range(0, len(x) if job == BOXES else 0, dimensions):
        for low in range(box, box + dimensions // 2):
            if x[low] > x[low + dimensions // 2]:
                return WRAPS_ROUND
    return BAD_K if k < 1 else 0 if radii[0] >= 0 else BAD_RADIUS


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
    return work


@inline
def _within(call: _Call, job: int, distances: Array, indices: Array, offsets: Array) -> int:
    count, stops, work = len(call.batch.queries), unpacked(call.stops, 0).stops, 0
    counts = indices[:] if job == COUNT else offsets[1:]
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
    if job == COUNT:
        return work

    cursors, offsets[0] = stack_array(MOST_QUERIES, np.int64), 0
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
    stop = unpacked(call.stops, at)
    size, points, planes, fans, indices = stop.tree
    size = call.buffered if call.buffered and at == stop.stops - 1 else size
    return Stop(Tree(size, points, planes, fans, indices), *stop[1:])


@inline
def _search(call: _Call, stop: Stop, address: int, collector: Any) -> int:
    turn, work, count = int64(0), int64(0), len(call.batch.queries)
    while turn < count:
        head = stop.tree, stop.metric, stop.condition, collector, call.batch, call.scratch
        turn, more = call_at(address, (*head, turn, count, MISSING), (turn, work))
        work += more
    return work
