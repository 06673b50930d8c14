"""A point of its own for each query: one batch search, and then `_kernels.chains` if some clash."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base import keys
from .._base.arrays import read_only
from .._base.row_errors import renumbered
from .._base.types import MISSING, Array
from .._index import static
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._kernels import chains
from .._kernels.chains import NO_CROWD, Chains, Crowds, Question
from .._kernels.dwindling import Dwindling, fit_all
from .._kernels.layout import BLOCK
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.keyed import SAME, Keyed
from .._kernels.search.packet import Batch
from ..conditions import Clause
from ..metrics import Function, Metric
from ..results import Neighbors, no_neighbors, offsets_of
from . import by_key, fullscan, pysearch, scanning, workspace
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, embedded, walk
from .filters import EVERYONE, Filter
from .knn import Request
from .routes import route
from .thrift import compiled_or_scanned

_SMALLEST_CROWD, _LONGEST_SHORTLIST = 64, 1024
_RUNNERS_UP = 8
_SECONDS_PER_QUERY = 1e-4  # uncompiled, and beside its scans
_WORK_OF_A_FUNCTION = 32  # a nominal figure, for one search


class _Contest(NamedTuple):
    """The queries that have a first choice. Points are known by their ids in `segment`."""

    plan: static.Plan
    segment: Segment
    x: Array  # embedded
    request: Request
    first_choices: Neighbors
    crowds: Crowds


def match(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    """For `(m, d)` queries. The result is `(m,)`."""
    space = embedded(snapshot, x)
    crowds = _crowds(space, request)
    found = _first_choices(snapshot, x, request, crowds)
    rows = np.flatnonzero(found.found)
    if np.diff(np.sort(found.indices[rows])).all():
        return found
    segment = snapshot.whole(request.workers)
    firsts = Neighbors(found.distances[rows], segment.find(found.indices[rows])[1])
    contenders, request = space[rows].astype(np.float64, copy=False), request.of_rows(rows)
    lists = _shortlists(crowds[rows])
    if segment.static.axis_count >= scanning.FEWEST_AXES and snapshot.plan.metric.compiled:
        lists = _with_runners_up(lists, firsts, snapshot, segment, x[rows], request)
    contest = _Contest(snapshot.plan, segment, contenders, request, firsts, lists)
    distances, ids = (_settle if snapshot.plan.metric.compiled else _settle_in_python)(contest)
    is_matched = ids != MISSING
    ids[is_matched] = segment.indices_of(ids[is_matched])
    found.distances[rows], found.indices[rows] = distances, ids
    return found


def _crowds(x: Array, request: Request) -> Array:
    """For each query, its group of many identical ones, numbered from 0; or else `NO_CROWD`."""
    crowds, rows = np.full(len(x), NO_CROWD), np.arange(len(x))
    columns = [*x.T, np.broadcast_to(request.radii, len(x))]
    columns += [clause.query_keys for clause in request.only.clauses]
    for column in columns:  # most batches are cleared by the first
        rows = rows[_is_common(column[rows])]
        if not len(rows):
            return crowds
    groups = keys.joint([column[rows] for column in columns])
    is_crowd = _is_common(groups)
    crowds[rows[is_crowd]] = np.unique(groups[is_crowd], return_inverse=True)[1]
    return crowds


def _is_common(column: Array) -> Array:
    ordered, gap = np.sort(column), _SMALLEST_CROWD - 1
    common = ordered[gap:][ordered[gap:] == ordered[:-gap]]
    return np.isin(column, np.unique(common))


def _first_choices(snapshot: Snapshot, x: Array, request: Request, crowds: Array) -> Neighbors:
    """Each query's nearest point. One query asks for each crowd."""
    speakers, members = np.arange(len(x)), np.flatnonzero(crowds != NO_CROWD)
    if not len(members):
        return Neighbors(*(part[:, 0] for part in route(snapshot).nearest(snapshot, x, request)))
    speakers[members] = members[np.unique(crowds[members], return_index=True)[1]][crowds[members]]
    is_asked = speakers == np.arange(len(x))
    rows = np.flatnonzero(is_asked)
    with renumbered(rows.item, only="x"):
        found = route(snapshot).nearest(snapshot, x[rows], request.of_rows(rows))
    return Neighbors(*(part[is_asked.cumsum()[speakers] - 1, 0] for part in found))


def _shortlists(of_query: Array) -> Crowds:
    """Empty ones, which are filled when a crowd asks."""
    sizes = np.bincount(of_query[of_query != NO_CROWD])
    offsets = offsets_of(np.minimum(sizes, _LONGEST_SHORTLIST))
    lists = (part.ravel() for part in no_neighbors(offsets[-1], 1))
    return Crowds(of_query, offsets[1:].copy(), offsets[1:], np.zeros_like(sizes), *lists)


def _with_runners_up(
    crowds: Crowds,
    firsts: Neighbors,
    snapshot: Snapshot,
    segment: Segment,
    x: Array,
    request: Request,
) -> Crowds:
    """Make each query that loses its first choice a crowd of one, with its shortlist filled.

    In many dimensions one batch, which may scan, is far quicker than a walk for each of them.
    """
    order = _ascending(firsts.distances)
    is_loser = crowds.of_query == NO_CROWD
    is_loser[order[np.unique(firsts.indices[order], return_index=True)[1]]] = False
    rows = np.flatnonzero(is_loser)
    more = request.of_rows(rows)._replace(k=_RUNNERS_UP)
    distances, points = (part.ravel() for part in route(snapshot).nearest(snapshot, x[rows], more))
    points[points != MISSING] = segment.find(points[points != MISSING])[1]
    crowds.of_query[rows] = len(crowds.ends) + np.arange(len(rows))
    starts = len(crowds.points) + _RUNNERS_UP * np.arange(len(rows))
    added = starts, starts + _RUNNERS_UP, np.zeros_like(starts), distances, points
    return Crowds(crowds.of_query, *map(np.append, crowds[1:], added))


def _ascending(distances: Array) -> Array:
    """A stable order. Without ties any order is, and NumPy finds that several times sooner."""
    order = distances.argsort()
    return order if np.diff(distances[order]).all() else distances.argsort(kind="stable")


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
    return Dwindling(tree, keyed, segment.static.derived(_positions), fans, *backlog)


def _positions(tree: static.StaticTree) -> Array:
    return tree.positions(np.arange(tree.count, dtype=np.int32))


def _chains(contest: _Contest) -> Chains:
    (distances, choices), count = contest.first_choices, len(contest.x)
    order, radii = _ascending(distances), np.broadcast_to(contest.request.radii, count)
    by_query = radii.copy(), distances.copy(), choices.copy()
    links, progress = np.empty(2 * count + 1, np.int64), np.zeros(2, np.int64)
    return Chains(order, distances[order], *by_query, contest.crowds, links, progress)


def _question(side: Dwindling) -> Question:
    return Question(np.zeros((1, len(side.tree.points.coords))), np.zeros(1), *no_neighbors(1, 1))


def _settle_by_walking(contest: _Contest) -> Neighbors:
    (ours, theirs, metric), state = _sides(contest), _chains(contest)
    points, queries = _dwindling(*ours), _dwindling(*theirs)
    if len(ours[1].allowed) or ours[1].clauses:
        fit_all(points)
        fit_all(queries)
    question, crowds = _question(points), state.crowds
    borrowed = room, scratch = workspace.borrow(question.x.shape[1])
    batch = Batch(read_only(question.x), IN_ORDER, question.radius)
    collector = room.nearest(Neighbors(question.distance, question.point), 1, 1.0, 1)
    walker = chains.Walker(question, metric, collector, batch, scratch)

    def shortlist(crowd: int) -> None:
        run = slice(crowds.ends[crowd - 1] if crowd else 0, crowds.ends[crowd])
        out = Neighbors(crowds.distances[None, run], crowds.points[None, run])
        k = min(out.indices.size, points.tree.size)
        search: tuple[Any, Any, Any] = points.tree, metric, points.condition
        walk(*search, lambda own, _: own.nearest(out, k, 1.0, 1), batch, 0, 1)
        crowds.cursors[crowd], crowds.work[crowd] = run.start, 0

    while (reason := chains.follow(walker, points, queries, state)[0]) != chains.DONE:
        if reason != chains.PAUSED:
            shortlist(reason)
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
    (ours, theirs, metric), state, plan = _sides(contest), _chains(contest), contest.plan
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
    while inspect.unwrap(chains.follow)(searcher, points, queries, state)[0] != chains.DONE:
        pass
    return Neighbors(state.distances, state.choices)


def _swapped(metric: Function) -> Function:
    """For a search from a point to the queries. A function need not be symmetric."""
    return type(metric)(lambda point, query: metric(query, point))


def _seconds_in_python(contest: _Contest) -> float:
    metric, count = contest.plan.metric.compiled, len(contest.x)
    return count * (_SECONDS_PER_QUERY + fullscan.estimate_seconds(metric, [contest.segment], 1))


_settle = compiled_or_scanned(_settle_by_walking, _settle_in_python, _seconds_in_python)
