"""A point of its own for each query: one batch search, and then `_kernels.chains` if some clash."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import read_only
from .._base.types import MISSING, Array
from .._index import static
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._kernels import chains
from .._kernels.chains import Chains, Question, Shortlists, Starts
from .._kernels.dwindling import Dwindling, fit_all
from .._kernels.layout import BLOCK
from .._kernels.lineup import Lineup
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.keyed import SAME, Keyed
from .._kernels.search.packet import Batch
from ..conditions import Clause
from ..metrics import Function, Metric
from ..results import Neighbors, no_neighbors
from . import by_key, choices, fullscan, pysearch, workspace
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, embedded
from .filters import EVERYONE, Filter
from .knn import Request
from .thrift import compiled_or_scanned

_MANY_RIVALS = 64  # for one first choice
_WORK_OF_A_RIM = 4  # for a query that has rivals, times the root of their number
_ADVANCE = 5  # credit for each point, which is about what the lineup spends before it saves any
_SECONDS_PER_QUERY = 1e-4  # uncompiled, and beside its scans
_WORK_OF_A_FUNCTION = 32  # a nominal figure, for one search


class _Contest(NamedTuple):
    """The queries that have a first choice. Points are known by their ids in `segment`."""

    plan: static.Plan
    segment: Segment
    x: Array  # embedded
    request: Request
    first_choices: Neighbors
    speakers: Array
    shortlists: Shortlists


def match(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    """For `(m, d)` queries. The result is `(m,)`."""
    space = embedded(snapshot, x)
    speakers = choices.speakers_of(space, request)
    found = choices.firsts(snapshot, x, request, speakers)
    rows = np.flatnonzero(found.found)
    if np.diff(np.sort(found.indices[rows])).all():
        return found
    segment = snapshot.whole(request.workers)
    firsts = Neighbors(found.distances[rows], segment.find(found.indices[rows])[1])
    contenders, request = space[rows].astype(np.float64, copy=False), request.of_rows(rows)
    speakers = (found.found.cumsum() - 1)[speakers[rows]]
    lists = choices.shortlists(snapshot, segment, x[rows], request, firsts, speakers)
    contest = _Contest(snapshot.plan, segment, contenders, request, firsts, speakers, lists)
    distances, ids = (_settle if snapshot.plan.metric.compiled else _settle_in_python)(contest)
    is_matched = ids != MISSING
    ids[is_matched] = segment.indices_of(ids[is_matched])
    found.distances[rows], found.indices[rows] = distances, ids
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
    backlog = np.empty(count, np.int32), np.zeros(1, np.int64)
    return Dwindling(tree, keyed, segment.static.derived(static.positions_by_id), fans, *backlog)


def _rivals(contest: _Contest) -> Array:
    """For each query, how many have its first choice, if many do. Identical ones count once."""
    wanted, speakers = contest.first_choices.indices, contest.speakers
    rivals = np.bincount(wanted[speakers == np.arange(len(speakers))])[wanted]
    return np.where(rivals > _MANY_RIVALS, rivals, 0)


def _chains(contest: _Contest, rivals: Array) -> Chains:
    """The lineup gets an advance if the `rivals` foretell that the queries would waste as much."""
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
        shortlists=contest.shortlists,
        links=np.empty(2 * count + 1, np.int64),
        gaps=np.full(2 * count + 1, np.inf),
        lineup=Lineup.with_room_for(size),
        progress=np.array([credit, 0, 0, 0, 0, 0], np.int64),
    )


def _question(side: Dwindling) -> Question:
    return Question(np.zeros((1, len(side.tree.points.coords))), np.zeros(1), *no_neighbors(1, 1))


def _settle_by_walking(contest: _Contest) -> Neighbors:
    (ours, theirs, metric), state = _sides(contest), _chains(contest, _rivals(contest))
    points, queries = _dwindling(*ours), _dwindling(*theirs)
    if len(ours[1].allowed) or ours[1].clauses:
        fit_all(points)
        fit_all(queries)
    question = _question(points)
    borrowed = room, scratch = workspace.borrow(question.x.shape[1])
    batch = Batch(read_only(question.x), IN_ORDER, question.radius)
    collector = room.nearest(Neighbors(question.distance, question.point), 1, 1.0, 1)
    walker = chains.Walker(question, metric, collector, batch, scratch)
    while not chains.follow(walker, points, queries, state)[0]:
        pass
    workspace.give_back(borrowed)
    return Neighbors(state.distances, state.choices)


class _Uncompiled(NamedTuple):
    """Stands in for `chains.Walker`. `search` gives a side's nearest point, if any, as arrays."""

    question: Question
    search: Callable[[Dwindling], Neighbors]
    work: int  # a scan claims none, since it has no use for tighter boxes

    def answer(self, side: Dwindling) -> int:
        is_empty = np.bitwise_count(side.condition.plain.excluded).sum() == side.tree.size
        found = no_neighbors(1, 1) if is_empty else self.search(side)
        self.question.distance[:] = np.append(found.distances, np.inf)[0]
        self.question.point[:] = np.append(found.indices, MISSING)[0]
        return self.work


def _settle_in_python(contest: _Contest) -> Neighbors:
    """For a metric that is a function, and for a job that is too small to compile for."""
    (ours, theirs, metric), plan = _sides(contest), contest.plan
    state = _chains(contest, np.zeros(len(contest.x)))  # no credit, so no lineup
    points, queries = _dwindling(*ours), _dwindling(*theirs)
    x, radius, *_ = question = _question(points)

    def search(side: Dwindling) -> Neighbors:
        keyed, (segment, _) = side.condition, ours if side is points else theirs
        segment = segment._replace(tree=side.tree, removed=keyed.plain.excluded)
        clauses = map(Clause, keyed.tests, keyed.keys[:, side.positions], keyed.wanted)
        only = EVERYONE._replace(clauses=tuple(clauses))
        if not isinstance(plan.metric, Function):
            return fullscan.matches([segment], metric, x, radius, 0, True, True, only)[0]
        own = plan if side is points else plan._replace(metric=_swapped(plan.metric))
        return pysearch.nearest(
            Snapshot(own, (segment,), 0, None), x, Request(1, radius, 0, only, 1)
        )

    searcher = _Uncompiled(question, search, 0 if metric else _WORK_OF_A_FUNCTION)
    while not inspect.unwrap(chains.follow)(searcher, points, queries, state)[0]:
        pass
    return Neighbors(state.distances, state.choices)


def _swapped(metric: Function) -> Function:
    """For a search from a point to the queries. A function need not be symmetric."""
    return type(metric)(lambda point, query: metric(query, point))


def _seconds_in_python(contest: _Contest) -> float:
    metric, count = contest.plan.metric.compiled, len(contest.x)
    return count * (_SECONDS_PER_QUERY + fullscan.estimate_seconds(metric, [contest.segment], 1))


_settle = compiled_or_scanned(_settle_by_walking, _settle_in_python, _seconds_in_python)
