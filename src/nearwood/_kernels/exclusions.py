"""Marking the points that a search can pass over, as a bit for each position."""

from numba import int64

from .._base.types import MAX_ID, Array
from .compiler.jit import inline, kernel
from .layout import BLOCK, Points, Tree, block, coordinate, index_of
from .search.conditions import marks_from
from .simd import bits, first_lane, first_lanes, highest, lane_count, load, lowest, minimum, where


@kernel
def mark(marks: Array, positions: Array) -> None:
    for position in positions:
        marks[position >> 5] |= 1 << (int64(position) & 31)


@kernel
def read_marks(marks: Array, positions: Array, is_marked: Array) -> None:
    for at in range(len(positions)):
        is_marked[at] = marks_from(marks, int64(positions[at])) & 1


@kernel
def mark_forbidden(tree: Tree, allowed: Array, marks: Array, first: int, stop: int) -> int:
    """Mark the points that are not `allowed`, in the words from `first` to `stop`."""
    for word in range(first, stop):
        forbidden = 0
        for at in range(minimum(32, tree.size - 32 * word)):
            forbidden |= int64(not allowed[index_of(tree, tree.points.ids[32 * word + at])]) << at
        marks[word] |= forbidden
    return stop


@kernel
def mark_spare_copies(points: Points, starts: Array, k: int, marks: Array) -> None:
    """Mark points that have `k` unmarked copies with lower ids: none can be among the k nearest.

    `starts` cuts the positions into runs of at most `BLOCK`. Copies are found within a run, and
    through consecutive runs, which is how a build lays out those that overflow a leaf.
    """
    last, kept, last_id = -1, 0, 0  # the group of copies that was met last
    for run in range(len(starts) - 1):
        start = int64(starts[run])
        left = first_lanes(starts[run + 1] - start, BLOCK) & ~marks_from(marks, start)
        ids, spare = load(points.ids, start, BLOCK), 0
        while left:
            position = start + first_lane(left)
            copies = left & _equal_to(points, start, position)
            left ^= copies
            goes_on = last >= 0 and last < start and _equal_to(points, start, last) & copies
            if not (goes_on and lowest(where(copies, ids, MAX_ID)) > last_id):
                kept = 0
            last, last_id = position, highest(where(copies, ids, 0))
            wanted, kept = k - kept, kept + lane_count(copies)
            if lane_count(copies) > wanted:
                for _ in range(wanted):
                    copies &= ~bits(ids == lowest(where(copies, ids, MAX_ID)))
                spare |= copies
        spare <<= start & 31
        marks[start >> 5] |= spare
        marks[(start >> 5) + 1] |= spare >> 32


@inline
def _equal_to(points: Points, start: int, position: int) -> int:
    """The points of the block at `start` that are copies of the one at `position`."""
    equal = -1
    for axis in range(len(points.coords)):
        equal &= bits(block(points, axis, start) == coordinate(points, axis, position))
    return equal
