"""Reordering a run of points by (coordinate, id): the step under every split and every sort."""

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, subroutine
from ..layout import BLOCK, Points, block, coordinate, moving_axes
from ..simd import append, bits, first_lanes, lane_count, lane_numbers, load, minimum, stack_array

_BATCH = 512
_ROOM = _BATCH + 2 * BLOCK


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
    middle = int64(start)
    for at in range(start, end, BLOCK):
        middle += lane_count(_before(points, axis, at, cut, cut_id) & first_lanes(end - at, BLOCK))

    lefts, rights = stack_array(_ROOM, np.uint32), stack_array(_ROOM, np.uint32)
    left, right = int64(start), middle
    left_next = left_count = right_next = right_count = 0
    while True:
        if left_next == left_count:
            left_next = left_count = 0
            while left < middle and left_count < _BATCH:
                found = ~_before(points, axis, left, cut, cut_id) & first_lanes(
                    middle - left, BLOCK
                )
                append(lefts, left_count, lane_numbers(BLOCK) + left, found)
                left, left_count = left + BLOCK, left_count + lane_count(found)
        if right_next == right_count:
            right_next = right_count = 0
            while right < end and right_count < _BATCH:
                found = _before(points, axis, right, cut, cut_id) & first_lanes(end - right, BLOCK)
                append(rights, right_count, lane_numbers(BLOCK) + right, found)
                right, right_count = right + BLOCK, right_count + lane_count(found)
        pairs = minimum(left_count - left_next, right_count - right_next)
        if pairs == 0:
            return middle
        _swap_listed(points, lefts[left_next:], rights[right_next:], pairs)
        left_next, right_next = left_next + pairs, right_next + pairs


@inline
def _swap_listed(points: Points, ours: Array, theirs: Array, pairs: int) -> None:
    """Two columns at a time: one leaves the CPU idle, and many would thrash the cache."""
    coords, columns = points.coords, moving_axes(points)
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
    coords, ids = points
    ids[i], ids[j] = ids[j], ids[i]
    for axis in range(moving_axes(points)):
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
