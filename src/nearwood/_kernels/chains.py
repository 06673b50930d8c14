"""Greedy matching, by chains of nearest neighbours.

A free query and a free point that are each other's nearest are a pair of the answer, whatever
becomes of the others. A chain finds one: it goes from a query to its nearest point, on to that
point's nearest query, and so on. Its links get shorter, so it ends in such a pair. The rest of the
chain stays valid, so each pair takes three searches at most. See Eppstein, Goodrich and Mamano,
"Algorithms for stable matching and clustering in a grid" (2017).

Queries start chains in order of the distance to their first choice. One that can still have a
point at that distance has the least of all pairs that are left, and needs no chain.

Queries that crowd together eat a hole in the points, and each search from inside must measure its
whole rim. A search from the rim to the crowd is far cheaper. So the points can also stand in a
`lineup`, whose first is one of a pair without any search from the query. That is slow where it is
the points that compete, so it runs on *credit*: work that the queries' searches waste, or it saves.
"""

import inspect
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from .._base.types import MISSING, Array
from .compiler.jit import inline, kernel, method, subroutine, typed_by
from .dwindling import Dwindling, catch_up, is_taken, take
from .layout import coordinate
from .lineup import Lineup, floor_by_boxes, put
from .search import traverse
from .search.distances import Metric
from .search.packet import Batch, Collector, kind_of_tree

_WORK_PER_CALL = 16_000_000  # in blocks and fans, times the axes
_WORK_OF_A_TURN = 6  # in the lineup, beside any search
# Half of a query's search becomes credit, less this, and less three searches from a point.
_FAIR_WORK = 96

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


@method
def estimate(searcher: Any, side: Dwindling) -> Any:
    """A distance that the answer cannot be below, found without a search; and the work."""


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

    def estimate(self, side: Dwindling) -> tuple[float, int]:
        for axis in range(self.question.x.shape[1]):
            self.scratch.queries[axis, 0] = self.question.x[0, axis]
        return floor_by_boxes(self.metric, side.tree.fans, self.scratch.queries)


class Shortlists(NamedTuple):
    """The nearest points of some queries, in order. Identical queries share a list."""

    cursors: Array  # by query: its run of the two arrays below, less what is known to be taken
    ends: Array
    distances: Array
    points: Array


class Starts(NamedTuple):
    """The queries that start chains, in order.

    The `early` ones are those outside the crowds, which would keep the lineup's floors low. Their
    chains stop at a query that is put off. Then all come, by (distance to the first choice, query).
    """

    queries: Array
    firsts: Array  # that distance; NaN for the early ones, which need not have the least pair
    early: int
    is_put_off: Array  # by query


class Chains(NamedTuple):
    starts: Starts
    # By query:
    radii: Array
    distances: Array  # to its choice: its nearest free point when it last looked, or its match
    choices: Array
    speakers: Array  # the query whose shortlist it uses
    shortlists: Shortlists
    # The chain:
    links: Array  # a query, a point, a query, ...
    gaps: Array  # from each to the one before
    lineup: Lineup
    progress: Array  # six numbers that `follow` keeps between calls, of which credit is the first


def _kind(searcher: Walker, points: Dwindling, *_: Any) -> Any:
    return kind_of_tree(points.tree, searcher.metric)


@typed_by(_kind)
@kernel
def follow(
    searcher: Any, points: Dwindling, queries: Dwindling, chains: Chains
) -> tuple[bool, int]:
    """Match for a while. Returns whether all is done, and the work.

    The queries' keys have every bit flipped, so that one test serves in both directions.
    """
    links, starts, lineup, progress = chains.links, chains.starts, chains.lineup, chains.progress
    credit, started, length = int64(progress[0]), int64(progress[1]), int64(progress[2])
    # `outward` and `inward` are the work of the last search from a query, and from a point.
    lined_up, outward, inward = int64(progress[3]), int64(progress[4]), int64(progress[5])
    work = steps = 0
    while (work + 4 * steps) * (len(points.tree.points.coords) + 16) < _WORK_PER_CALL:
        steps, spent, waiting = steps + 1, 0, points.tree.size - lined_up
        is_early, is_query = started <= starts.early, length & 1 == 1
        may_spend = not is_early and credit > waiting
        if not length:
            if started == len(starts.queries):
                return True, work
            links[0], started, length = starts.queries[started], started + 1, 1
        elif _is_end_taken(points, queries, links, length):
            length -= 1
        elif is_early and is_query and starts.is_put_off[links[length - 1]]:
            for link in range(0, length, 2):
                starts.is_put_off[links[link]] = True
            length = 0
        elif may_spend and waiting:
            spent = _line_up(searcher, points, queries, lineup, waiting - 1)
            lined_up, credit = lined_up + 1, credit - spent
        elif may_spend and lineup.floors[0] < np.inf:
            has_settled, spent = _serve_first(searcher, points, queries, chains)
            # A chain would have taken about two searches like the last from a query.
            credit += 2 * outward * has_settled - spent - _WORK_OF_A_TURN
        elif is_query:
            is_longer, spent = _from_query(searcher, points, queries, chains, started, length)
            length, outward = length + is_longer, spent if spent else outward
            credit += max(spent - _FAIR_WORK - 3 * inward, 0) // 2
        else:
            is_longer, spent = _from_point(searcher, points, queries, chains, length)
            length, inward = length + is_longer, spent
        work += spent
    progress[0], progress[1], progress[2] = credit, started, length
    progress[3], progress[4], progress[5] = lined_up, outward, inward
    return False, work


@inline
def _is_end_taken(points: Dwindling, queries: Dwindling, links: Array, length: int) -> bool:
    """Only a chain's end can be, since each other link has a nearest that is still free."""
    if length & 1:
        return is_taken(queries, links[length - 1])
    return is_taken(points, links[length - 1])


@inline
def _from_query(
    searcher: Any, points: Dwindling, queries: Dwindling, chains: Chains, started: int, length: int
) -> tuple[bool, int]:
    """Settle the last query of the chain or add a link. Returns whether it added, and the work."""
    query, work = int64(chains.links[length - 1]), 0
    if not _has_choice(points, chains, query):
        radius, question = min(chains.radii[query], chains.gaps[length - 1]), searcher.question
        _pose(question, queries, query, radius, points)
        work = _ask(searcher, points)
        chains.distances[query] = question.distance[0, 0]
        chains.choices[query] = question.point[0, 0]
    point = int64(chains.choices[query])
    if length > 1:
        is_pair = point == chains.links[length - 2]
    else:
        is_pair = chains.distances[query] == chains.starts.firsts[started - 1]
    if is_pair or point == MISSING:
        _settle(points, queries, query, point)
        return False, work
    chains.links[length], chains.gaps[length] = point, chains.distances[query]
    return True, work


@inline
def _has_choice(points: Dwindling, chains: Chains, query: int) -> bool:
    """Bring a query's choice up to date, if that takes no search."""
    if not is_taken(points, chains.choices[query]):
        return True
    lists, own = chains.shortlists, chains.speakers[query]
    for at in range(lists.cursors[own], lists.ends[own]):
        if lists.points[at] == MISSING or not is_taken(points, lists.points[at]):
            chains.distances[query], chains.choices[query] = lists.distances[at], lists.points[at]
            return True
        lists.cursors[own] = at + 1
    return False


@inline
def _from_point(
    searcher: Any, points: Dwindling, queries: Dwindling, chains: Chains, length: int
) -> tuple[bool, int]:
    """The same for a point. Radii are left out: a rival that is out of reach drops out next."""
    query, point = int64(chains.links[length - 2]), int64(chains.links[length - 1])
    question = searcher.question
    _pose(question, points, point, chains.gaps[length - 1], queries)
    work = _ask(searcher, queries)
    if question.point[0, 0] == query:
        _settle(points, queries, query, point)
        return False, work
    chains.links[length], chains.gaps[length] = question.point[0, 0], question.distance[0, 0]
    return True, work


@inline
def _line_up(
    searcher: Any, points: Dwindling, queries: Dwindling, lineup: Lineup, position: int
) -> int:
    catch_up(queries, MISSING)  # in full, since stale boxes give low floors
    point = int64(points.tree.points.ids[position])
    _pose(searcher.question, points, point, np.inf, queries)
    lineup.suitors[point] = MISSING
    floor, work = estimate(searcher, queries)
    put(lineup, position, point, floor)
    return work


@inline
def _serve_first(
    searcher: Any, points: Dwindling, queries: Dwindling, chains: Chains
) -> tuple[bool, int]:
    """Raise the lowest floor, or settle a query by it. Returns whether it settled, and the work."""
    lineup, question = chains.lineup, searcher.question
    point, floor = int64(lineup.points[0]), lineup.floors[0]
    query = int64(lineup.suitors[point])
    if is_taken(points, point):
        put(lineup, int64(0), point, np.inf)
        return False, 0
    if query == MISSING or is_taken(queries, query):
        _pose(question, points, point, np.inf, queries)
        raised, work = estimate(searcher, queries)
        lineup.suitors[point] = MISSING
        if raised <= floor:
            work += _ask(searcher, queries)
            raised, lineup.suitors[point] = question.distance[0, 0], question.point[0, 0]
        put(lineup, int64(0), point, raised)
        return False, work
    if floor > chains.radii[query]:
        point, floor = MISSING, np.inf
    chains.distances[query], chains.choices[query] = floor, point
    _settle(points, queries, query, point)
    return True, 0


@inline
def _settle(points: Dwindling, queries: Dwindling, query: int, point: int) -> None:
    take(queries, query)
    if point != MISSING:
        take(points, point)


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
