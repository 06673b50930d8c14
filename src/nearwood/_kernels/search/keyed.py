"""The condition that differs from query to query: by keys, or by a least distance."""

from typing import Any, NamedTuple

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, WIDTH, Tree
from ..simd import Vector, bits, load, minimum
from .conditions import Condition, all_pass, countable, passing, passing_count, some_pass
from .packet import Packet, to_block, to_far_sides

SAME, DIFFERENT, BEFORE = range(3)


@inline
def holds(test: int, keys: Vector, wanted: Any) -> Vector:
    """Whether the keys of points stand to that of a query as the test asks."""
    if test == SAME:
        return keys == wanted
    return (keys < wanted) | (keys > wanted) if test == DIFFERENT else keys < wanted


class Keyed(NamedTuple):
    """Adds *clauses* to a plain condition. Each tests a point's int64 key against the query's.

    A child prunes by the range of its keys. If it has no point that counts, that range is reversed.
    """

    is_trivial: bool
    plain: Condition
    floors: Array  # by turn, one for all, or none: a point must be beyond this reduced distance
    # By clause:
    tests: Array
    wanted: Array  # [clause, turn]
    keys: Array  # [clause, position], padded
    lows: Array  # [clause, child]
    highs: Array

    def passing(self, tree: Tree, turn: int, start: int, live: int) -> int:
        for clause in range(len(self.tests)):
            keys = load(self.keys, (clause, start), BLOCK)
            live &= bits(holds(self.tests[clause], keys, self.wanted[clause, turn]))
        return passing(self.plain, tree, turn, start, live)

    def some_pass(self, tree: Tree, turn: int, fan: int) -> int:
        return some_pass(self.plain, tree, turn, fan) & _by_range(self, turn, fan)[0]

    def all_pass(self, tree: Tree, turn: int, fan: int) -> int:
        return all_pass(self.plain, tree, turn, fan) & _by_range(self, turn, fan)[1]

    def countable(self, tree: Tree, turn: int, fan: int) -> int:
        return countable(self.plain, tree, turn, fan) & _by_range(self, turn, fan)[1]

    def passing_count(self, tree: Tree, child: int) -> int:
        return passing_count(self.plain, tree, child)

    def far_enough(self, packet: Packet, lane: int, start: int, live: int) -> int:
        if len(self.floors):
            return live & bits(to_block(packet, lane, start) > _floor(self, packet.turn + lane))
        return live

    def some_far_enough(self, packet: Packet, lane: int, fan: int) -> int:
        if len(self.floors):
            return bits(to_far_sides(packet, lane, fan) > _floor(self, packet.turn + lane))
        return -1

    def all_far_enough(self, turn: int, near: Vector) -> int:
        return bits(near > _floor(self, turn)) if len(self.floors) else -1


@inline
def _floor(condition: Keyed, turn: int) -> float:
    return condition.floors[minimum(turn, len(condition.floors) - 1)]


@inline
def _by_range(condition: Keyed, turn: int, fan: int) -> tuple[int, int]:
    """The children of a fan in which some keys may pass every clause, and those in which all do."""
    some = every = -1
    for clause in range(len(condition.tests)):
        test, wanted = condition.tests[clause], condition.wanted[clause, turn]
        low = load(condition.lows, (clause, fan), WIDTH)
        high = load(condition.highs, (clause, fan), WIDTH)
        some_less, some_more = bits(low < wanted), bits(high > wanted)
        all_less, all_more = bits(high < wanted), bits(low > wanted)
        if test == SAME:
            some, every = some & ~(all_less | all_more), every & ~(some_less | some_more)
        elif test == DIFFERENT:
            some, every = some & (some_less | some_more), every & (all_less | all_more)
        else:
            some, every = some & some_less, every & all_less
    return some, every
