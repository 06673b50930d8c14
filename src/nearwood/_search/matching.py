"""A point of its own for each query: one batch search, and then `_kernels.chains` if some clash."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.types import MISSING, Array
from .._index import static
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._kernels import chains
from .._kernels.chains import Chains, Preferences, Starts
from .._kernels.dwindling import Dwindling, fit_all, refit
from .._kernels.layout import BLOCK
from .._kernels.lineup import Lineup
from .._kernels.nearest_free import Scratch
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.homes import leaf_at
from .._kernels.search.keyed import SAME, Keyed
from .._kernels.simd import each_lane
from ..conditions import Clause
from ..metrics import Function, Metric, Monotone
from ..results import Neighbors, no_neighbors
from . import by_key, choices, fullscan, pysearch
from .eligibility import UNRESTRICTED
from .executor import embedded
from .filters import EVERYONE, Filter
from .knn import Request
from .thrift import compiled_or_scanned

_MANY_RIVALS = 64  # for one first choice
_WORK_OF_A_RIM = 4  # for a query that has rivals, times the root of their number
_ADVANCE = 5  # credit for each point, which is about what their lineup spends before it saves any
_SECONDS_PER_QUERY = 1e-4  # uncompiled, and beside its scans


class _Contest(NamedTuple):
    """The queries that have a first choice. Points are known by their ids in `segment`."""

    plan: static.Plan
    segment: Segment
    x: Array  # embedded
    request: Request
    first_choices: Neighbors
    speakers: Array
    preferences: Preferences


def match(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    """For `(m, d)` queries. The result is `(m,)`."""
    space = embedded(snapshot, x)
    if _gains_by_a_swap(snapshot, len(x), request):
        return _with_roles_swapped(snapshot, x, request)
    speakers = choices.speakers_of(space, request)
    found = choices.firsts(snapshot, x, request, speakers)
    rows = np.flatnonzero(found.found)
    if np.diff(np.sort(found.indices[rows])).all():
        return found
    segment = snapshot.whole(request.workers)
    firsts = Neighbors(found.distances[rows], segment.find(found.indices[rows])[1])
    contenders, request = space[rows].astype(np.float64, copy=False), request.of_rows(rows)
    speakers = (found.found.cumsum() - 1)[speakers[rows]]
    lists = choices.preferences(snapshot, segment, x[rows], request, firsts, speakers)
    contest = _Contest(snapshot.plan, segment, contenders, request, firsts, speakers, lists)
    distances, ids = (_settle if snapshot.plan.metric.compiled else _settle_in_python)(contest)
    is_matched = ids != MISSING
    ids[is_matched] = segment.indices_of(ids[is_matched])
    found.distances[rows], found.indices[rows] = distances, ids
    return found


def _gains_by_a_swap(snapshot: Snapshot, count: int, request: Request) -> bool:
    """Queries that will be left over search the farthest, so the smaller side had better ask."""
    allowed = request.only.allowed
    most = min(snapshot.size, int(np.count_nonzero(allowed))) if len(allowed) else snapshot.size
    is_symmetric = len(request.radii) == 1 and snapshot.plan.metric.compiled is not None
    return is_symmetric and 0 < most < count


def _with_roles_swapped(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    """The pairs are the same: either way, each side ranks the other by distance, then number."""
    (allowed, _, clauses), indices = request.only, snapshot.indices()
    indices = indices[allowed[indices]] if len(allowed) else indices
    plan = snapshot.plan._replace(split="midpoint", leaf_size=static.BUCKET)
    built = static.build(x.astype(np.float64, copy=False), plan, request.workers)
    flipped = tuple(Clause(test, ~theirs, ~ours[indices]) for test, ours, theirs in clauses)
    distances, rows = match(
        Snapshot(plan, (Segment.of(built, IDENTITY, None),), len(x), None),
        snapshot.points(indices),
        request._replace(only=EVERYONE._replace(clauses=flipped)),
    )
    found, is_matched = Neighbors(*map(np.ravel, no_neighbors(len(x), 1))), rows != MISSING
    rows = rows[is_matched]
    found.distances[rows], found.indices[rows] = distances[is_matched], indices[is_matched]
    return found


def _sides(contest: _Contest) -> tuple[tuple[Segment, Filter], tuple[Segment, Filter], Any]:
    """The points and the queries, each as a tree with its keys; and the kernels' metric."""
    plan, only, workers = contest.plan, contest.request.only, contest.request.workers
    plain = plan._replace(metric=Metric(), split="midpoint", leaf_size=static.BUCKET)
    segments = [
        contest.segment,
        Segment.of(static.build(contest.x, plain, workers), IDENTITY, None),
    ]
    metric = plan.metric.compiled
    for test, *both in only.clauses:
        if test == SAME and metric:
            segments, metric, _ = by_key.in_groups(segments, both, metric, workers)
    flipped = tuple(Clause(test, ~theirs, ours) for test, ours, theirs in only.clauses)
    return (segments[0], only), (segments[1], EVERYONE._replace(clauses=flipped)), metric


def _dwindling(segment: Segment, only: Filter) -> Dwindling:
    count, fans, marks = segment.size, segment.tree.fans, segment.copy_of_marks()
    if len(only.allowed):
        is_barred = np.zeros(32 * len(marks), np.bool_)
        is_barred[:count] = ~segment.by_position(only.allowed)
        marks |= np.packbits(is_barred, bitorder="little").view("<u4")
    by_position = np.zeros((len(only.clauses), count + BLOCK), np.int64)
    for own, clause in zip(by_position, only.clauses, strict=True):
        own[:count] = segment.by_position(clause.point_keys)
    tests = np.array([clause.test for clause in only.clauses], np.int64)
    wanted, ranges = np.zeros((len(tests), 1), np.int64), (2, len(tests), len(fans.ends))
    plain = UNRESTRICTED[ALL_POINTS]._replace(is_trivial=False, excluded=marks)
    keyed = Keyed(
        False, plain, np.empty(0), tests, wanted, by_position, *np.zeros(ranges, np.int64)
    )
    own_fans = fans._replace(
        ends=fans.ends.copy(), lowest_ids=fans.lowest_ids.copy(), boxes=fans.boxes.copy()
    )
    points = segment.static.derived(static.StaticTree.in_columns)
    tree = segment.tree._replace(points=points, fans=own_fans, indices=IDENTITY)
    sizes, positions = fans.ends - fans.starts, segment.static.derived(static.positions_by_id)
    return Dwindling(tree, keyed, positions, fans, sizes, np.zeros_like(sizes))


def _rivals(contest: _Contest) -> Array:
    """For each query, how many have its first choice, if many do. Identical ones count once."""
    wanted, speakers = contest.first_choices.indices, contest.speakers
    rivals = np.bincount(wanted[speakers == np.arange(len(speakers))])[wanted]
    return np.where(rivals > _MANY_RIVALS, rivals, 0)


def _chains(contest: _Contest, rivals: Array) -> Chains:
    """The points get an advance if the `rivals` foretell that the queries would waste as much."""
    (distances, wanted), count, size = contest.first_choices, len(contest.x), contest.segment.size
    advance, order = _ADVANCE * size, choices.ascending(distances)
    is_crowded = _WORK_OF_A_RIM * np.sqrt(rivals).sum() > advance
    early, credit = (order[rivals[order] == 0], advance) if is_crowded else (order[:0], 0)
    firsts = np.append(np.full(len(early), np.nan), distances[order])
    return Chains(
        Starts(np.append(early, order), firsts, len(early), rivals > 0),
        radii=np.broadcast_to(contest.request.radii, count).copy(),
        distances=distances.copy(),
        choices=wanted.copy(),
        speakers=contest.speakers,
        preferences=contest.preferences,
        links=np.empty(2 * count + 1, np.int64),
        gaps=np.full(2 * count + 1, np.inf),
        lineups=(
            Lineup.with_room_for(size),
            Lineup(distances[order], order.astype(np.int32), wanted.copy()),
        ),
        credits=np.array([credit, 0], np.int64),
        last_work=np.zeros(2, np.int64),
        progress=np.zeros(3, np.int64),
    )


def _settle_by_walking(contest: _Contest) -> Neighbors:
    (ours, theirs, metric), state = _sides(contest), _chains(contest, _rivals(contest))
    points, queries = _dwindling(*ours), _dwindling(*theirs)
    if len(ours[1].allowed) or ours[1].clauses:
        fit_all(points)
        fit_all(queries)
    walker = chains.Walker(_scratch(points, queries), metric)
    while not chains.follow(walker, points, queries, state)[0]:
        pass
    return Neighbors(state.distances, state.choices)


def _scratch(points: Dwindling, queries: Dwindling) -> Scratch:
    children = max(len(points.as_built.below), len(queries.as_built.below))
    return Scratch.with_room_for(len(points.tree.points.coords), children)


class _Uncompiled(NamedTuple):
    """Stands in for `chains.Walker`. `search` gives a side's nearest point, if any, as arrays."""

    scratch: Scratch
    search: Callable[[Dwindling, Array], Neighbors]

    def answer(self, side: Dwindling, radius: float, _guide: int) -> tuple[float, int, int]:
        is_empty = np.bitwise_count(side.condition.plain.excluded).sum() == side.tree.size
        found = no_neighbors(1, 1) if is_empty else self.search(side, np.array([radius]))
        return np.append(found.distances, np.inf)[0], np.append(found.indices, MISSING)[0], 0


def _settle_in_python(contest: _Contest) -> Neighbors:
    """For a metric that is a function, and for a job that is too small to compile for."""
    (ours, theirs, metric), plan = _sides(contest), contest.plan
    state = _chains(contest, np.zeros(len(contest.x)))  # no credit, so no lineup
    points, queries = _dwindling(*ours), _dwindling(*theirs)
    scratch = _scratch(points, queries)
    x = scratch.x.T
    seen = {id(side): side.condition.plain.excluded.copy() for side in (points, queries)}

    def search(side: Dwindling, radius: Array) -> Neighbors:
        keyed, (segment, _) = side.condition, ours if side is points else theirs
        if isinstance(plan.metric, Monotone):  # the only kind of these searches that reads boxes
            _refit_since(seen[id(side)], side)
        segment = segment._replace(tree=side.tree, removed=keyed.plain.excluded)
        clauses = map(Clause, keyed.tests, keyed.keys[:, side.positions], keyed.wanted)
        only = EVERYONE._replace(clauses=tuple(clauses))
        if not isinstance(plan.metric, Function):
            return fullscan.matches([segment], metric, x, radius, 0, True, True, only)[0]
        own = plan if side is points else plan._replace(metric=_swapped(plan.metric))
        return pysearch.nearest(
            Snapshot(own, (segment,), 0, None), x, Request(1, radius, 0, only, 1)
        )

    follow, searcher = inspect.unwrap(chains.follow), _Uncompiled(scratch, search)
    while not follow(searcher, points, queries, state)[0]:
        pass
    return Neighbors(state.distances, state.choices)


def _refit_since(seen: Array, side: Dwindling) -> None:
    """Refit the leaves whose marks are no longer those in `seen`, and bring that up to date."""
    marks = side.condition.plain.excluded
    for word in np.flatnonzero(marks != seen).tolist():
        for bit in each_lane(int(marks[word] ^ seen[word])):
            refit(side, leaf_at(side.as_built, 32 * word + bit))
        seen[word] = marks[word]


def _swapped(metric: Function) -> Function:
    """For a search from a point to the queries. A function need not be symmetric."""
    return type(metric)(lambda point, query: metric(query, point))


def _seconds_in_python(contest: _Contest) -> float:
    metric, count = contest.plan.metric.compiled, len(contest.x)
    return count * (_SECONDS_PER_QUERY + fullscan.estimate_seconds(metric, [contest.segment], 1))


_settle = compiled_or_scanned(_settle_by_walking, _settle_in_python, _seconds_in_python)
