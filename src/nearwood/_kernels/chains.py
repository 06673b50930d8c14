"""Greedy matching, by chains of nearest neighbours.

A free query and a free point that are each other's nearest are a pair of the answer, whatever
becomes of the others. A chain finds one: it goes from a query to its nearest point, on to that
point's nearest query, and so on. Its links get shorter, so it ends in such a pair. The rest of the
chain stays valid, so each pair takes three searches at most. See Eppstein, Goodrich and Mamano,
"Algorithms for stable matching and clustering in a grid" (2017).

Queries start chains in order of the distance to their first choice. One that can still have a
point at that distance has the least of all pairs that are left, and needs no chain.
"""

import inspect
from typing import Any, NamedTuple

from numba import int64

from .._base.types import MISSING, Array
from .compiler.jit import inline, kernel, method, subroutine, typed_by
from .dwindling import Dwindling, catch_up, is_taken, take
from .layout import coordinate
from .search import traverse
from .search.distances import Metric
from .search.packet import Batch, Collector, kind_of_tree

DONE, PAUSED = -1, -2
NO_CROWD = -1

_WORK_PER_CALL = 16_000_000  # in blocks and fans, times the axes
_WORK_OF_A_SHORTLIST = 2048

_search = subroutine(inspect.unwrap(traverse.search))  # as a kernel can call it


class Question(NamedTuple):
    """One search at a time. Its keys go in the condition."""

    x: Array  # [0, axis]
    radius: Array
    # Its answer, as [0, 0]:
    distance: Array
    point: Array


@method
def answer(searcher: Any, side: Dwindling) -> Any:
    """Find the nearest free point for `searcher.question`. Returns the work."""


class Walker(NamedTuple):
    """Searches by the traversal. Its batch and its collector share the question's arrays."""

    question: Question
    metric: Metric
    collector: Collector
    batch: Batch
    scratch: traverse.Scratch

    def answer(self, side: Dwindling) -> int:
        tree, condition, batch = side.tree, side.condition, self.batch
        turn, stop, patience = int64(0), int64(1), int64(MISSING)
        return _search(
            tree, self.metric, condition, self.collector, batch, self.scratch, turn, stop, patience
        )[1]


class Crowds(NamedTuple):
    """Groups of identical queries. Each shares a shortlist of its nearest free points."""

    of_query: Array  # or NO_CROWD
    # By crowd:
    cursors: Array  # its run of the lists
    ends: Array
    work: Array  # done for lack of a list
    # The lists, end to end:
    distances: Array
    points: Array


class Chains(NamedTuple):
    order: Array  # the queries, by (distance to the first choice, query)
    firsts: Array  # those distances, ascending
    # By query:
    radii: Array
    distances: Array  # to its choice: its nearest free point when it last looked, or its match
    choices: Array
    crowds: Crowds
    links: Array  # the chain: a query, a point, a query, ...
    progress: Array  # how many of `order` have started a chain, and the length of this one


def _kind(searcher: Walker, points: Dwindling, *_: Any) -> Any:
    return kind_of_tree(points.tree, searcher.metric)


@typed_by(_kind)
@kernel
def follow(searcher: Any, points: Dwindling, queries: Dwindling, chains: Chains) -> tuple[int, int]:
    """Match for a while. Returns why it stopped, and the work.

    That is `DONE`, `PAUSED`, or a crowd that wants a new shortlist for the question as it stands.
    The queries' keys have every bit flipped, so that one test serves in both directions.
    """
    links, started, length = chains.links, int64(chains.progress[0]), int64(chains.progress[1])
    work, steps, reason = 0, 0, PAUSED
    while (work + 4 * steps) * (len(points.tree.points.coords) + 16) < _WORK_PER_CALL:
        steps += 1
        if not length:
            if started == len(chains.order):
                reason = DONE
                break
            links[0], started = chains.order[started], started + 1
            length = int64(not is_taken(queries, links[0]))
            continue
        if length & 1:
            query = int64(links[length - 1])
            crowd, more = _choose(searcher, points, queries, chains, query)
            work += more
            if crowd != NO_CROWD:
                reason = crowd
                break
            point = int64(chains.choices[query])
            if point == MISSING:
                take(queries, query)
                length -= 1
                continue
            if length > 1:
                is_pair = point == links[length - 2]
            else:
                is_pair = chains.distances[query] == chains.firsts[started - 1]
            links[length] = point
        else:
            # Radii are left out here. A rival that is out of reach drops out in its own turn.
            query, point = int64(links[length - 2]), int64(links[length - 1])
            _pose(searcher.question, points, point, chains.distances[query], queries)
            work += _ask(searcher, queries)
            links[length] = searcher.question.point[0, 0]
            is_pair = links[length] == query
        if is_pair:
            take(queries, query)
            take(points, point)
        length = max(length - 2, 0) if is_pair else length + 1
    chains.progress[0], chains.progress[1] = started, length
    return reason, work


@inline
def _choose(
    searcher: Any, points: Dwindling, queries: Dwindling, chains: Chains, query: int
) -> tuple[int, int]:
    """Bring a query's choice up to date, or name the crowd to wait for. Also returns the work."""
    if not is_taken(points, chains.choices[query]):
        return NO_CROWD, 0
    crowds, question = chains.crowds, searcher.question
    crowd = int64(crowds.of_query[query])
    _pose(question, queries, query, chains.radii[query], points)
    if crowd != NO_CROWD:
        for at in range(crowds.cursors[crowd], crowds.ends[crowd]):
            if crowds.points[at] == MISSING or not is_taken(points, crowds.points[at]):
                chains.distances[query] = crowds.distances[at]
                chains.choices[query] = crowds.points[at]
                return NO_CROWD, 0
            crowds.cursors[crowd] = at + 1
        if crowds.work[crowd] > _WORK_OF_A_SHORTLIST:
            return crowd, 0
    work = _ask(searcher, points)
    if crowd != NO_CROWD:
        crowds.work[crowd] += work
    chains.distances[query], chains.choices[query] = question.distance[0, 0], question.point[0, 0]
    return NO_CROWD, work


@inline
def _ask(searcher: Any, side: Dwindling) -> int:
    work = answer(searcher, side)
    catch_up(side, work)
    return work


@inline
def _pose(question: Question, side: Dwindling, asker: int, radius: float, other: Dwindling) -> None:
    """Have one of a side's points ask the other side."""
    position, question.radius[0] = int64(side.positions[asker]), radius
    for axis in range(question.x.shape[1]):
        question.x[0, axis] = coordinate(side.tree.points, axis, position)
    for clause in range(len(side.condition.tests)):
        other.condition.wanted[clause, 0] = ~side.condition.keys[clause, position]
