"""Reordering a run of points by (coordinate, id): the step under every split and every sort."""

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, subroutine
from ..layout import BLOCK, Points, block, coordinate, moving, prefetch_block
from ..simd import append, bits, first_lanes, lane_count, lane_numbers, load, minimum, stack_array

_BATCH = 512
_ROOM = _BATCH + 2 * BLOCK
_NOTED = 8192  # blocks of a run, whose comparisons are kept and so need not be made twice
_CACHED = 2**14  # points
_NOTES = _NOTED + 1


@inline
def _before(points: Points, axis: int, start: int, cut: float, cut_id: int) -> int:
    keys = block(points, axis, start)
    before = bits(keys < cut)
    if cut_id:
        before |= bits(keys == cut) & bits(load(points.ids, start, BLOCK) < cut_id)
    return before


@subroutine
def partition(points: Points, axis: int, start: int, end: int, cut: float, cut_id: int) -> int:
    """Move the points before (cut, cut_id) to the front, and return where the others begin.

    Vectors list the misplaced points of each side, which are then swapped in pairs. Unlike
    packing whole columns, this needs no spare copy, is quick without AVX-512, and has little to
    do on data that is already roughly in order.
    """
    middle, notes = int64(start), stack_array(_NOTES, np.uint32)
    for at in range(start, end, BLOCK):
        before = _before(points, axis, at, cut, cut_id) & first_lanes(end - at, BLOCK)
        notes[minimum((at - start) // BLOCK, _NOTED)] = before
        middle += lane_count(before)

    lefts, rights = stack_array(_ROOM, np.uint32), stack_array(_ROOM, np.uint32)
    left, right = int64(start), start + (middle - start & -BLOCK)
    left_next = left_count = right_next = right_count = 0
    is_long = end - start > _CACHED
    while True:
        if left_next == left_count:
            left_next = left_count = 0
            while left < middle and left_count < _BATCH:
                before = _recalled(notes, start, points, axis, left, cut, cut_id)
                misplaced = ~before & first_lanes(middle - left, BLOCK)
                if misplaced:
                    left_count += _list(points, left, misplaced, lefts, left_count, is_long)
                left += BLOCK
        if right_next == right_count:
            right_next = right_count = 0
            while right < end and right_count < _BATCH:
                before = _recalled(notes, start, points, axis, right, cut, cut_id)
                beyond = first_lanes(end - right, BLOCK) ^ first_lanes(middle - right, BLOCK)
                misplaced = before & beyond
                if misplaced:
                    right_count += _list(points, right, misplaced, rights, right_count, is_long)
                right += BLOCK
        pairs = minimum(left_count - left_next, right_count - right_next)
        if pairs == 0:
            return middle
        _swap_listed(moving(points), lefts[left_next:], rights[right_next:], pairs)
        left_next, right_next = left_next + pairs, right_next + pairs


@inline
def _recalled(
    notes: Array, start: int, points: Points, axis: int, at: int, cut: float, cut_id: int
) -> int:
    if at - start < _NOTED * BLOCK:
        return int64(notes[(at - start) // BLOCK])
    return _before(points, axis, at, cut, cut_id)


@inline
def _list(points: Points, start: int, lanes: int, listed: Array, count: int, fetch: bool) -> int:
    """Add some positions of a block to a list, and return how many."""
    append(listed, count, lane_numbers(BLOCK) + start, lanes)
    if fetch:
        prefetch_block(points, start)
    return lane_count(lanes)


@inline
def _swap_listed(points: Points, ours: Array, theirs: Array, pairs: int) -> None:
    """Two columns at a time: one leaves the CPU idle, and many would thrash the cache."""
    coords, columns = points.coords, len(points.coords)
    if columns & 1:
        _swap_in_both(points.ids, coords[columns - 1], ours, theirs, pairs)
    else:
        for pair in range(pairs):
            i, j = ours[pair], theirs[pair]
            points.ids[i], points.ids[j] = points.ids[j], points.ids[i]
    for column in range(1, columns, 2):
        _swap_in_both(coords[column - 1], coords[column], ours, theirs, pairs)


@inline
def _swap_in_both(first: Array, second: Array, ours: Array, theirs: Array, pairs: int) -> None:
    for pair in range(pairs):
        i, j = ours[pair], theirs[pair]
        moved = first[i], first[j], second[i], second[j]
        first[j], first[i], second[j], second[i] = moved


@inline
def swap(points: Points, i: int, j: int) -> None:
    coords, ids = moving(points)
    ids[i], ids[j] = ids[j], ids[i]
    for axis in range(len(coords)):
        coords[axis, i], coords[axis, j] = coords[axis, j], coords[axis, i]


@subroutine
def select(points: Points, axis: int, start: int, end: int, first: int, last: int) -> int:
    """Partition at some position from `first` to `last`, and return it: a quickselect.

    The point at that position is the lowest of those after the cut. Pivots are pseudo-random,
    so sorted or repeated input costs no more than any other.
    """
    state = int64(start + end)
    while True:
        state = state * 6364136223846793005 + 1442695040888963407
        pivot = start + (((state >> 32) & 0xFFFFFFFF) * (end - start) >> 32)
        swap(points, pivot, end - 1)
        cut, cut_id = coordinate(points, axis, end - 1), int64(points.ids[end - 1])
        middle = partition(points, axis, start, end - 1, cut, cut_id)
        swap(points, middle, end - 1)
        if middle < first:
            start = middle + 1
        elif middle > last:
            end = middle
        else:
            return middle
