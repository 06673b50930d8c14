"""Conditions: which points count for a query.

A condition answers for a block of points, and for the children of a fan: whether *some* of a
child's points may count, so that it is worth entering, and whether *all* do, so that a collector
may take it whole.
"""

from typing import Any, NamedTuple

from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, method
from ..layout import BLOCK, WIDTH, Tree, index_of
from ..simd import bits, each_lane, first_lanes, load

# With the last two, the queries are the tree's own points: that of turn t is at position t.
ALL_POINTS, OTHER_POINTS, LATER_POINTS = range(3)


@method
def passing(condition: "Condition", tree: Tree, turn: int, start: int, live: int) -> Any:
    """Those of the `live` points of the block at `start` that count for a query."""


@method
def some_pass(condition: "Condition", tree: Tree, turn: int, fan: int) -> Any:
    """The children of a fan that may have a point that counts."""


@method
def all_pass(condition: "Condition", tree: Tree, turn: int, fan: int) -> Any:
    """The children of a fan of which every point surely counts."""


@method
def countable(condition: "Condition", tree: Tree, turn: int, fan: int) -> Any:
    """The children of a fan for which `passing_count` is right."""


@method
def passing_count(condition: "Condition", tree: Tree, child: int) -> Any:
    """How many points of a child count."""


class Condition(NamedTuple):
    """Leaves out points that are removed or not allowed, and relates the rest to the query.

    An empty array leaves nothing out. These switches are the same for a whole search, so they
    cost next to nothing, and they save compiling each combination.
    """

    is_trivial: bool  # whether every point counts
    relation: int
    excluded: Array  # a bit for each position, in uint32 words
    allowed: Array  # by index
    counts: Array  # by child: how many of its points both leave in; empty if not yet known

    def passing(self, tree: Tree, turn: int, start: int, live: int) -> int:
        if self.relation != ALL_POINTS:
            earlier = first_lanes(turn - start, BLOCK) if self.relation == OTHER_POINTS else 0
            live &= earlier | ~first_lanes(turn + 1 - start, BLOCK)
        if len(self.excluded):
            live &= ~marks_from(self.excluded, start)
        for at in each_lane(live if len(self.allowed) else 0):
            live ^= int64(not self.allowed[index_of(tree, tree.points.ids[start + at])]) << at
        return live

    def some_pass(self, tree: Tree, turn: int, fan: int) -> int:
        children = -1
        if self.relation == LATER_POINTS:
            children = bits(load(tree.fans.ends, fan, WIDTH) > turn + 1)
        if len(self.counts):
            children &= bits(load(self.counts, fan, WIDTH) > 0)
        return children

    def all_pass(self, tree: Tree, turn: int, fan: int) -> int:
        children = countable(self, tree, turn, fan)
        if len(self.counts):
            sizes = load(tree.fans.ends, fan, WIDTH) - load(tree.fans.starts, fan, WIDTH)
            children &= bits(load(self.counts, fan, WIDTH) == sizes)
        return children

    def countable(self, tree: Tree, turn: int, fan: int) -> int:
        if (len(self.excluded) or len(self.allowed)) and not len(self.counts):
            return 0
        if self.relation == ALL_POINTS:
            return -1
        earlier = bits(load(tree.fans.ends, fan, WIDTH) <= turn)
        later = bits(load(tree.fans.starts, fan, WIDTH) > turn)
        return later | earlier if self.relation == OTHER_POINTS else later

    def passing_count(self, tree: Tree, child: int) -> int:
        if len(self.counts):
            return int64(self.counts[child])
        return int64(tree.fans.ends[child] - tree.fans.starts[child])


@inline
def marks_from(marks: Array, start: int) -> int:
    """At least `BLOCK` bits of a bit array, from bit `start` on."""
    word = start >> 5
    return (int64(marks[word + 1]) << 32 | int64(marks[word])) >> (start & 31)
