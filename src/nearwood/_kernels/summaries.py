"""Summaries of subtrees: one number for each child of each fan, made from the leaves upwards.

Conditions prune by them, and collectors use them to take a child whole.
"""

from typing import Any, NamedTuple

from .._base.types import MISSING, Array
from .compiler.jit import kernel, method
from .layout import BLOCK, WIDTH, Fans
from .search.conditions import marks_from
from .simd import first_lanes, lane_count, load, lowest, minimum, total, where


@method
def of_block(summary: Any, start: int, live: int) -> Any:
    """The summary of the `live` points of the block at `start`."""


@method
def joined(summary: Any, first: Any, second: Any) -> Any:
    """The summary of two sets of points together."""
    return first + second


class CountOfUnmarked(NamedTuple):
    marks: Array  # a bit for each position

    def of_block(self, start: int, live: int) -> int:
        return lane_count(live & ~marks_from(self.marks, start))


class TotalWeight(NamedTuple):
    weights: Array  # by position, padded

    def of_block(self, start: int, live: int) -> float:
        return total(where(live, load(self.weights, start, BLOCK), 0.0))


class LeastKey(NamedTuple):
    """Of the unmarked points. With every bit flipped, that is the greatest key, flipped."""

    keys: Array  # int64, by position, padded
    marks: Array
    flip: int

    def of_block(self, start: int, live: int) -> int:
        keys = load(self.keys, start, BLOCK) ^ self.flip
        return lowest(where(live & ~marks_from(self.marks, start), keys, MISSING))

    def joined(self, first: int, second: int) -> int:
        return minimum(first, second)


@kernel
def summarise(fans: Fans, summary: Any, by_child: Array) -> None:
    for child in range(len(by_child) - 1, -1, -1):
        value, below, end = of_block(summary, 0, 0), fans.below[child], fans.ends[child]
        if below:
            for other in range(below, below + WIDTH):
                value = joined(summary, value, by_child[other])
        else:
            for start in range(fans.starts[child], end, BLOCK):
                more = of_block(summary, start, first_lanes(end - start, BLOCK))
                value = joined(summary, value, more)
        by_child[child] = value
