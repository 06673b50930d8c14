"""Which points of a segment count for a search, as the condition that kernels take.

A condition can ask about each point as the search meets it, which costs nothing in advance. Or it
can be summarised, so that whole subtrees prune, which costs a pass over the segment. It starts the
first way, and changes over once searches have done as much work as that pass takes.
"""

import numpy as np

from .._base import threads
from .._base.types import Array
from .._index.segment import NONE_REMOVED, Segment
from .._kernels import exclusions, summaries
from .._kernels.layout import BLOCK
from .._kernels.search.conditions import ALL_POINTS, LATER_POINTS, OTHER_POINTS, Condition

EVERYONE = np.empty(0, np.bool_)

_NO_COUNTS = np.empty(0, np.int32)
UNRESTRICTED = {
    relation: Condition(relation == ALL_POINTS, relation, NONE_REMOVED, EVERYONE, _NO_COUNTS)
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
        self.condition = Condition(is_trivial, relation, segment.removed, allowed, _NO_COUNTS)
        rate = 1 / _POINTS_COUNTED + bool(len(allowed)) / _POINTS_LOOKED_UP
        self._cost = self._debt = segment.static.count * (rate + bool(k) / _POINTS_COMPARED)
        self.k = k

    def charge(self, segment: Segment, work: int) -> None:
        """Take note of work that was done, or is about to be."""
        self._debt -= work
        if self._debt < 0 and not len((condition := self.condition).counts):
            self._debt = self._cost  # other threads go on meanwhile; a failure is tried again
            marks = _excluded(segment, condition.allowed, self.k)
            counts = np.empty(len(segment.tree.fans.below), np.int32)
            summaries.summarise(segment.tree.fans, summaries.CountOfUnmarked(marks), counts)
            self.condition = Condition(False, condition.relation, marks, EVERYONE, counts)


def of(segment: Segment, relation: int, allowed: Array, k: int) -> Eligibility | None:
    """For a search of the `k` nearest, or with 0 of all in reach. `None` if all points count."""
    static = segment.static
    has_copies = k and static.copies > _SHARE_OF_COPIES * static.count
    k = k + (relation == OTHER_POINTS) if has_copies else 0
    if len(allowed):
        return Eligibility(segment, relation, allowed, k)
    if not k and not len(segment.removed):
        return None
    kept = segment.remembered.get((relation, k > 0))  # so that the work of small calls adds up
    if kept is None or kept.k != k:
        kept = segment.remembered[relation, k > 0] = Eligibility(segment, relation, allowed, k)
    return kept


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
