"""Greedy matching, by chains of nearest neighbours.

A free query and a free point that are each other's nearest are a pair of the answer, whatever
becomes of the others. A chain finds one: it goes from a query to its nearest point, on to that
point's nearest query, and so on. Its links get shorter, so it ends in such a pair. The rest of the
chain stays valid, so each pair takes three searches at most. See Eppstein, Goodrich and Mamano,
"Algorithms for stable matching and clustering in a grid" (2017).

Queries start chains in order of the distance to their first choice. One that can still have a
point at that distance has the least of all pairs that are left, and needs no chain.

Queries that crowd together eat a hole in the points, and each search from inside must measure its
whole rim. A search from the rim to the crowd is far cheaper. The same goes for points that crowd.
So each side can also stand in a `lineup`, whose first is one of a pair without any search from the
other side. That is slow where the lineup's own members compete, so it runs on *credit*: work that
the other side's searches waste, or that it saves.
"""

import inspect
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from .._base.types import MISSING, Array
from .compiler.jit import inline, kernel, method, subroutine, typed_by
from .dwindling import Dwindling, fit_all, is_taken, take
from .layout import coordinate
from .lineup import Lineup, floor_by_boxes, put
from .nearest_free import Scratch, nearest_free
from .search.distances import Metric
from .search.packet import kind_of_tree

_WORK_PER_CALL = 16_000_000  # in blocks and fans, times the axes
_WORK_OF_A_TURN = 6  # in a lineup, beside any search
# Half of a search becomes the other side's credit, less this, and less three of that side's.
_FAIR_WORK = 96

_POINTS, _QUERIES = 0, 1  # the sides

_fit_all = subroutine(inspect.unwrap(fit_all))  # as a kernel can call it


@method
def answer(searcher: Any, side: Dwindling, radius: float, guide: int) -> Any:
    """As `nearest_free`, for the one whose coordinates are in the searcher's scratch."""


@method
def estimate(searcher: Any, side: Dwindling) -> Any:
    """A distance that the answer cannot be below, found without a search; and the work."""


class Walker(NamedTuple):
    scratch: Scratch
    metric: Metric

    def answer(self, side: Dwindling, radius: float, guide: int) -> tuple[float, int, int]:
        return nearest_free(self.metric, side, self.scratch, radius, guide)

    def estimate(self, side: Dwindling) -> tuple[float, int]:
        return floor_by_boxes(self.metric, side.tree.fans, self.scratch.x)


class Preferences(NamedTuple):
    """The nearest points of some queries, in order. Identical queries share a list."""

    cursors: Array  # by query: its run of the two arrays below, less what is known to be taken
    ends: Array
    distances: Array
    points: Array


class Starts(NamedTuple):
    """The queries that start chains, in order.

    The `early` ones are those outside the crowds, which would keep the points' floors low. Their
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
    speakers: Array  # the query whose preferences it uses
    preferences: Preferences
    # The chain:
    links: Array  # a query, a point, a query, ...
    gaps: Array  # from each to the one before
    # By side:
    lineups: tuple[Lineup, Lineup]  # the queries are in order, but the points have yet to line up
    credits: Array
    last_work: Array  # of its last search
    progress: Array  # three numbers that `follow` keeps between calls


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
    links, starts, progress = chains.links, chains.starts, chains.progress
    started, length, lined_up = int64(progress[0]), int64(progress[1]), int64(progress[2])
    work = steps = 0
    while (work + 4 * steps) * (len(searcher.scratch.x) + 16) < _WORK_PER_CALL:
        steps, spent, waiting = steps + 1, 0, points.tree.size - lined_up
        is_early, is_query = started <= starts.early, length & 1 == 1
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
        elif not is_early and 0 < waiting < chains.credits[_POINTS]:
            spent = _line_up(searcher, points, queries, chains.lineups[_POINTS], waiting - 1)
            lined_up, chains.credits[_POINTS] = lined_up + 1, chains.credits[_POINTS] - spent
        elif not is_early and not waiting and _may_serve(chains, _POINTS):
            point, query, spent = _serve_first(searcher, points, queries, chains.lineups[_POINTS])
            _end_turn(points, queries, chains, _POINTS, query, point, spent)
        elif not is_early and _may_serve(chains, _QUERIES):
            query, point, spent = _serve_first(searcher, queries, points, chains.lineups[_QUERIES])
            _end_turn(points, queries, chains, _QUERIES, query, point, spent)
        elif is_query:
            is_longer, spent = _from_query(searcher, points, queries, chains, started, length)
            length += is_longer
        else:
            is_longer, spent = _from_point(searcher, points, queries, chains, length)
            length += is_longer
        work += spent
    progress[0], progress[1], progress[2] = started, length, lined_up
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
        _pose(searcher, queries, query, points)
        radius = min(chains.radii[query], chains.gaps[length - 1])
        guide = int64(chains.links[length - 2] if length > 1 else chains.choices[query])
        distance, choice, work = answer(searcher, points, radius, guide)
        chains.distances[query], chains.choices[query] = distance, choice
        _note_search(chains, _QUERIES, work)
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
    lists, own = chains.preferences, chains.speakers[query]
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
    _pose(searcher, points, point, queries)
    # Where queries abound, the one that began the chain has many rivals that are far nearer.
    guide = MISSING if length == 2 and queries.tree.size > points.tree.size else query
    distance, rival, work = answer(searcher, queries, chains.gaps[length - 1], guide)
    _note_search(chains, _POINTS, work)
    if rival == query:
        _settle(points, queries, query, point)
        return False, work
    chains.links[length], chains.gaps[length] = rival, distance
    return True, work


@inline
def _note_search(chains: Chains, side: int, work: int) -> None:
    other, chains.last_work[side] = 1 - side, work
    chains.credits[other] += max(work - _FAIR_WORK - 3 * chains.last_work[other], 0) // 2


@inline
def _line_up(
    searcher: Any, points: Dwindling, queries: Dwindling, lineup: Lineup, position: int
) -> int:
    if position == points.tree.size - 1:
        _fit_all(queries)  # stale boxes give low floors
    point = int64(points.tree.points.ids[position])
    _pose(searcher, points, point, queries)
    lineup.suitors[point] = MISSING
    floor, work = estimate(searcher, queries)
    put(lineup, position, point, floor)
    return work


@inline
def _may_serve(chains: Chains, side: int) -> bool:
    return chains.credits[side] > 0 and chains.lineups[side].floors[0] < np.inf


@inline
def _serve_first(
    searcher: Any, side: Dwindling, other: Dwindling, lineup: Lineup
) -> tuple[int, int, int]:
    """The least pair that is left, this side first; or raise the lowest floor. And the work."""
    first, floor, work = int64(lineup.members[0]), lineup.floors[0], 0
    suitor, raised = int64(lineup.suitors[first]), floor
    if is_taken(side, first):
        raised = np.inf
    elif suitor != MISSING and not is_taken(other, suitor):
        return first, suitor, 0
    else:
        _pose(searcher, side, first, other)
        if suitor == MISSING:
            raised, work = estimate(searcher, other)
        if raised <= floor:
            raised, lineup.suitors[first], searched = answer(searcher, other, np.inf, suitor)
            work += searched
    put(lineup, int64(0), first, raised)
    return MISSING, MISSING, work


@inline
def _end_turn(
    points: Dwindling,
    queries: Dwindling,
    chains: Chains,
    side: int,
    query: int,
    point: int,
    work: int,
) -> None:
    """Settle the pair that a lineup gave, if any, and keep its account."""
    chains.credits[side] -= work + _WORK_OF_A_TURN
    chains.last_work[side] = work or chains.last_work[side]
    if query == MISSING:
        return
    if point != chains.choices[query]:  # a chain would have taken about two searches
        chains.credits[side] += 2 * chains.last_work[1 - side]
    distance = chains.lineups[side].floors[0]
    if distance > chains.radii[query]:
        distance, point = np.inf, MISSING
    chains.distances[query], chains.choices[query] = distance, point
    _settle(points, queries, query, point)


@inline
def _settle(points: Dwindling, queries: Dwindling, query: int, point: int) -> None:
    take(queries, query)
    if point != MISSING:
        take(points, point)


@inline
def _pose(searcher: Any, side: Dwindling, asker: int, other: Dwindling) -> None:
    """Have one of a side's points ask the other side."""
    position = int64(side.positions[asker])
    for axis in range(len(searcher.scratch.x)):
        searcher.scratch.x[axis, 0] = coordinate(side.tree.points, axis, position)
    for clause in range(len(side.condition.tests)):
        other.condition.wanted[clause, 0] = ~side.condition.keys[clause, position]
