"""Which points of a segment count for a search, as the condition that kernels take.

A condition can ask about each point as the search meets it, which costs nothing in advance. Or it
can be summarised, so that whole subtrees prune, which costs a pass over the segment. It starts the
first way, and changes over once searches have done as much work as that pass takes.
"""

from typing import Any

import numpy as np

from .._base import threads
from .._base.types import MISSING, Array
from .._index.segment import NONE_REMOVED, Segment
from .._kernels import exclusions, summaries
from .._kernels.layout import BLOCK
from .._kernels.search import distances
from .._kernels.search.conditions import ALL_POINTS, LATER_POINTS, OTHER_POINTS, Condition
from .._kernels.search.keyed import Keyed
from .filters import Filter

NO_MASK = np.empty(0, np.bool_)

_NO_COUNTS = np.empty(0, np.int32)
UNRESTRICTED = {
    relation: Condition(relation == ALL_POINTS, relation, NONE_REMOVED, NO_MASK, _NO_COUNTS)
    for relation in (ALL_POINTS, OTHER_POINTS, LATER_POINTS)
}

# How many points each step of a summary gets through in the time of one unit of a search's work:
_POINTS_COUNTED, _POINTS_LOOKED_UP, _POINTS_COMPARED = 128, 16, 8
_SHARE_OF_COPIES = 0.02  # below this, leaving spare copies out saves nothing
_WORDS_PER_CALL = 2**18


class Eligibility:
    """`k` is how many copies of one point can matter, or 0 if all do."""

    def __init__(self, segment: Segment, relation: int, allowed: Array, k: int) -> None:
        is_trivial = relation == ALL_POINTS and not len(segment.removed) and not len(allowed)
        self.plain = Condition(is_trivial, relation, segment.removed, allowed, _NO_COUNTS)
        rate = 1 / _POINTS_COUNTED + bool(len(allowed)) / _POINTS_LOOKED_UP
        cost = segment.static.count * (rate + bool(k) / _POINTS_COMPARED)
        self._cost = self._debt = cost if k or len(allowed) or len(segment.removed) else np.inf
        self.k = k

    @property
    def condition(self) -> Any:
        return self.plain

    def charge(self, segment: Segment, work: int) -> None:
        """Take note of work that was done, or is about to be."""
        self._debt -= work
        if self._debt < 0 and not len((condition := self.plain).counts):
            self._debt = self._cost  # other threads go on meanwhile; a failure is tried again
            marks = _excluded(segment, condition.allowed, self.k)
            counts = np.empty(len(segment.tree.fans.below), np.int32)
            summaries.summarise(segment.tree.fans, summaries.CountOfUnmarked(marks), counts)
            self.plain = Condition(False, condition.relation, marks, NO_MASK, counts)


class KeyedEligibility(Eligibility):
    """For a filter that differs from query to query, and whose rows are in order of turn."""

    def __init__(self, segment: Segment, relation: int, only: Filter, metric: Any, k: int) -> None:
        # Copies of a point may have different keys, and then none of them is spare.
        super().__init__(
            segment, relation, only.allowed, 0 if only.clauses else _copies(segment, relation, k)
        )
        if only.clauses and (len(only.allowed) or len(segment.removed)):
            self.charge(segment, MISSING)  # the keys take a pass anyway
        floors = np.empty(len(only.beyond))
        distances.boundaries(metric, only.beyond, floors)
        tests = np.array([clause.test for clause in only.clauses], np.int64)
        wanted = np.array([clause.query_keys for clause in only.clauses], np.int64, ndmin=2)
        self._rest = floors, tests, wanted, *_ranges(segment, only, self.plain.excluded)

    @property
    def condition(self) -> Keyed:
        return Keyed(False, self.plain, *self._rest)


def _ranges(segment: Segment, only: Filter, marks: Array) -> tuple[Array, Array, Array]:
    """For each clause: its keys by position, and the least and the greatest in each child."""
    count, fans = segment.static.count, segment.tree.fans
    keys = np.zeros((len(only.clauses), count + BLOCK), np.int64)
    lows, highs = np.empty((2, len(only.clauses), len(fans.below)), np.int64)
    for clause, own, low, high in zip(only.clauses, keys, lows, highs, strict=True):
        own[:count] = segment.by_position(clause.point_keys)
        marks = marks if len(marks) else segment.copy_of_marks()
        summaries.summarise(fans, summaries.LeastKey(own, marks, 0), low)
        summaries.summarise(fans, summaries.LeastKey(own, marks, -1), high)
    return keys, lows, ~highs


def of(segment: Segment, relation: int, allowed: Array, k: int) -> Eligibility | None:
    """For a search of the `k` nearest, or with 0 of all in reach. `None` if all points count."""
    k = _copies(segment, relation, k)
    if len(allowed):
        return Eligibility(segment, relation, allowed, k)
    if not k and not len(segment.removed):
        return None
    kept = segment.remembered.get((relation, k > 0))  # so that the work of small calls adds up
    if kept is None or kept.k != k:
        kept = segment.remembered[relation, k > 0] = Eligibility(segment, relation, allowed, k)
    return kept


def _copies(segment: Segment, relation: int, k: int) -> int:
    """How many copies of one point can be among the `k` nearest; 0 if that is not worth knowing."""
    static = segment.static
    has_copies = k and static.copies > _SHARE_OF_COPIES * static.count
    return k + (relation == OTHER_POINTS) if has_copies else 0


def _excluded(segment: Segment, allowed: Array, k: int) -> Array:
    tree, marks = segment.tree, segment.removed
    if len(allowed) or k:
        marks = segment.copy_of_marks()
    if len(allowed):

        def step(first: int, stop: int) -> int:
            return exclusions.mark_forbidden(tree, allowed, marks, first, stop)

        threads.spread(step, 0, len(marks), _WORDS_PER_CALL, 1)
    if k:
        is_leaf = (tree.fans.below == 0) & (tree.fans.ends > 0)
        starts = np.sort(np.append(tree.fans.starts[is_leaf], tree.size))
        if np.diff(starts).max() > BLOCK:
            starts = np.union1d(starts, np.arange(0, tree.size, BLOCK))
        for first in range(0, len(starts), _WORDS_PER_CALL):
            runs = starts[first : first + _WORDS_PER_CALL + 1]
            exclusions.mark_spare_copies(tree.points, runs, k, marks)
    return marks
