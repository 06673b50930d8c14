"""Running a compiled search: putting its queries in order, then taking each segment by the
traversal or by the scan, on as many threads as the work deserves."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._base import inputs, threads
from .._base.arrays import read_only
from .._base.types import MAX_ID, MISSING, Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.layout import LANES, Tree
from .._kernels.search import homes, traverse
from .._kernels.search.conditions import ALL_POINTS, Condition
from .._kernels.search.packet import Batch, Collector
from . import eligibility, scanning, workspace
from .eligibility import UNRESTRICTED, Eligibility
from .filters import EVERYONE, Filter
from .workspace import Workspace

# Makes a collector whose state is in a workspace, for the queries from some turn on.
Collect: TypeAlias = Callable[[Workspace, int], Collector]
# Takes what a collector holds, once it has served some turns and before its workspace is reused.
Harvest: TypeAlias = Callable[[Collector, range], None]

IN_ORDER = np.empty(0, np.int32)

_FEWEST_TO_ORDER = 1024
_CACHED_BYTES = 2**21  # a smaller tree stays in the cache whatever the order of the queries
_NODES_PER_RUN_SHIFT = 6
_ORDERED_PER_CALL = 2**22
_FEWEST_SAMPLES, _MOST_SAMPLES, _QUERIES_PER_SAMPLE = 16, 64, 2048
_SAMPLED_PACKETS = 2  # in a row, so that one can guide the next
_USUAL_WORK = 8  # of one query, in blocks and fans
_FEW_PRODUCTS = 2**25  # of queries, points and axes: such a packet ends soon, whatever it prunes
# In blocks and fans, times the axes: about 0.2 ms, and at worst 0.2 s.
_WORTH_A_THREAD = 300_000
_WORK_PER_PACKET = 4_000_000


class Search:
    """`count` queries against some segments, from the largest on.

    `k` is how many neighbours each wants, or 0 for all within its radius.
    """

    __slots__ = (
        "_is_scanned", "_keyed", "batch", "count", "k", "may_scan", "metric", "only", "relation",
        "segments", "workers",
    )  # fmt: skip

    def __init__(
        self,
        segments: Sequence[Segment],
        metric: Any,
        x: Array,
        radii: Array,
        workers: int,
        k: int = 0,
        only: Filter = EVERYONE,
        is_ordered: bool = False,
    ) -> None:
        """`x` is `(m, axes)`, in the space of the kernels' `metric`. The kernels check it."""
        self.segments, self.metric, self.workers = segments, metric, workers
        self.k, self.only, self.relation, self.count = k, only, ALL_POINTS, len(x)
        x = read_only(x)
        is_large = len(x) >= _FEWEST_TO_ORDER and segments and not is_ordered
        rows = _order(segments[0].tree, x, workers) if is_large else IN_ORDER
        self.batch = Batch(x, rows, radii)
        self.may_scan = x.shape[1] >= scanning.FEWEST_AXES
        # By the `id` of a segment, so that all the passes of a search agree:
        self._is_scanned: dict[int, bool] = {}
        self._keyed: dict[int, Eligibility] = {}

    def for_own_points(self, relation: int, rows: Array) -> "Search":
        """Ask the one segment's own points instead: that at position p answers `rows[p]`."""
        self.relation, self.count = relation, self.segments[0].size
        self.batch = self.batch._replace(rows=rows)
        return self

    def for_rows(self, rows: Array) -> "Search":
        """Ask only some of the queries, in this order."""
        self.count, self.batch = len(rows), self.batch._replace(rows=rows)
        return self

    def run(
        self,
        segment: Segment,
        collect: Collect,
        harvest: Harvest | None = None,
        turns: range | None = None,
        piece: int = 0,
    ) -> None:
        """Search one segment, for all the queries or for some `turns` once more.

        With `piece`, no collector serves more than one run of so many turns.
        """
        turn, stop, workers = (
            (turns.start, turns.stop, 1) if turns else (0, self.count, self.workers)
        )
        eligible = self._eligibility(segment)
        if eligible:
            eligible.charge(segment, _USUAL_WORK * (stop - turn - 1))

        if self.may_scan and not piece:
            condition = self._condition(eligible)
            if self._scans(segment, condition, collect):
                arguments = self.metric, condition, collect, harvest, self.batch
                scanning.run(segment, *arguments, range(turn, stop), self.k, workers)
                return
        tree, axes = segment.to_walk(), self.batch.queries.shape[1]

        def step(turn: int, stop: int) -> tuple[int, int]:
            condition = self._condition(eligible)
            done = walk(tree, self.metric, condition, collect, self.batch, turn, stop, harvest)
            if eligible:
                eligible.charge(segment, done[1])
            return done

        if not piece:
            is_brief = (
                stop - turn <= 1 or axes * tree.size * min(stop - turn, LANES) <= _FEW_PRODUCTS
            )
            if is_brief and (workers == 1 or stop - turn <= LANES):
                while turn < stop:
                    turn = step(turn, stop)[0]
                return
            # The first query tells how much work the others are, and compiles the kernel.
            turn, work = step(turn, turn + 1)
            piece = _piece(stop - turn, (work + 1) * (axes + 16), workers)
        threads.spread(lambda at, end: step(at, end)[0], turn, stop, piece, workers)

    def sample_work(self, collect: Collect, patience: int, most: int = _MOST_SAMPLES) -> float:
        """The mean work of a few queries in the first segment, each cut short at `patience`."""
        samples = min(max(self.count // _QUERIES_PER_SAMPLE, _FEWEST_SAMPLES), most, self.count)
        segment = self.segments[0]
        condition = self._condition(self._eligibility(segment))
        trial = functools.partial(walk, segment.tree, self.metric, condition, collect, self.batch)
        turns = (self.count * (2 * at + 1) // (2 * samples) for at in range(samples))
        return sum(trial(turn, turn + 1, patience=patience)[1] for turn in turns) / samples

    def work_in_packets(self, collect: Collect, patience: int) -> float:
        """Like `sample_work`, but with the summaries and the guides that a whole run would have."""
        segment, size = self.segments[0], min(_SAMPLED_PACKETS * LANES, self.count)
        if eligible := self._eligibility(segment):
            eligible.charge(segment, _USUAL_WORK * self.count)
        condition = self._condition(eligible)
        trial = functools.partial(walk, segment.tree, self.metric, condition, collect, self.batch)
        turns = np.linspace(0, self.count - size, _FEWEST_SAMPLES, dtype=int).tolist()
        work = sum(trial(turn, turn + size, patience=LANES * patience)[1] for turn in turns)
        return work / (size * len(turns))

    def _condition(self, eligible: Eligibility | None) -> Condition:
        return eligible.condition if eligible else UNRESTRICTED[self.relation]

    def _eligibility(self, segment: Segment) -> Eligibility | None:
        if not self.only.is_by_query:
            return eligibility.of(segment, self.relation, self.only.allowed, self.k)
        if id(segment) not in self._keyed:
            by_turn = self.only.of_rows(self.batch.rows) if len(self.batch.rows) else self.only
            arguments = segment, self.relation, by_turn, self.metric, self.k
            self._keyed[id(segment)] = eligibility.KeyedEligibility(*arguments)
        return self._keyed[id(segment)]

    def _scans(self, segment: Segment, condition: Condition, collect: Collect) -> bool:
        if id(segment) not in self._is_scanned:
            tree = scanning.tree_to_read(segment, self.k)
            trial = functools.partial(walk, tree, self.metric, condition)
            self._is_scanned[id(segment)] = scanning.is_quicker(
                segment, self.metric, trial, collect, self.batch, self.count, self.k
            )
        return self._is_scanned[id(segment)]


def of_own_points(
    snapshot: Snapshot,
    relation: int,
    radii: Array,
    workers: int,
    k: int = 0,
    only: Filter = EVERYONE,
    by_id: bool = False,
) -> tuple[Segment, Search]:
    """All the points as one segment, and a search of it for each of them.

    A point's row is its position, or with `by_id` its id.
    """
    segment, metric = snapshot.whole(workers), snapshot.plan.metric.compiled
    no_rows = np.empty((0, segment.static.axis_count))
    search = Search([segment], metric, no_rows, radii, workers, k, only)
    return segment, search.for_own_points(relation, segment.static.ids if by_id else IN_ORDER)


def walk(
    tree: Tree,
    metric: Any,
    condition: Condition,
    collect: Collect,
    batch: Batch,
    turn: int,
    stop: int,
    harvest: Harvest | None = None,
    patience: int = MISSING,
) -> tuple[int, int]:
    """One call of the traversal. Returns the turn that it got to, and its work."""
    borrowed = room, scratch = workspace.borrow(batch.queries.shape[1])
    collector = collect(room, turn)
    done = traverse.search(tree, metric, condition, collector, batch, scratch, turn, stop, patience)
    if done[0] == traverse.BAD_QUERY:
        inputs.explain_refusal(batch.queries, "x")
    if harvest:
        harvest(collector, range(turn, done[0]))
    workspace.give_back(borrowed)
    return done


def prepared(snapshot: Snapshot, x: Array, workers: int) -> tuple[Sequence[Segment], Any, Array]:
    """For the caller's queries: the segments, the kernels' metric, and `x` in its space."""
    metric = snapshot.plan.metric
    x = embedded(snapshot, x) if metric.embeds else x  # or else the kernels check it
    return snapshot.to_search(len(x), workers), metric.compiled, x


def embedded(snapshot: Snapshot, x: Array) -> Array:
    """Check the caller's queries, and bring them into the space of the search."""
    inputs.check_coordinates(x, "x")
    return snapshot.plan.metric.embed(x, "x")


def work_worth_a_thread(axes: int) -> int:
    return _WORTH_A_THREAD // (axes + 16)


def _piece(count: int, work: int, workers: int) -> int:
    """How many queries a thread takes at a time, if each is this much work."""
    if LANES * work > _WORK_PER_PACKET:  # a whole packet would not hear Ctrl-C in time
        return max(1, _WORK_PER_PACKET // work)
    share = max(count // (16 * workers), _WORTH_A_THREAD // work) if workers > 1 else count
    return (share // LANES + 1) * LANES


def _order(tree: Tree, x: Array, workers: int) -> Array:
    """The rows of queries in an order in which neighbours follow one another, if that helps."""
    if tree.points.coords.nbytes < _CACHED_BYTES or len(x) > MAX_ID:
        return IN_ORDER
    # No more runs than queries: the rest would only cost time to count.
    shift = max(_NODES_PER_RUN_SHIFT, (4 * len(tree.planes) // len(x)).bit_length())
    rows = np.empty(len(x), np.int32)

    def step(start: int, stop: int) -> int:
        tally, borrowed = (
            np.zeros((len(tree.planes) >> shift) + 2, np.int32),
            workspace.borrow(axes),
        )
        runs, part = np.empty(stop - start, np.int32), rows[start:stop]
        homes.order_queries(tree.planes, x, start, shift, borrowed[1].queries, tally, runs, part)
        workspace.give_back(borrowed)
        return stop

    axes, share = x.shape[1], max(-(-len(x) // workers), 16 * _FEWEST_TO_ORDER)
    threads.spread(step, 0, len(x), min(share, _ORDERED_PER_CALL), workers)
    return rows
