"""Small calls: the same kernels as a large batch, with none of its preparation.

A search for one query takes under a microsecond, and assembling its arguments takes several. So
they are kept between calls: those that depend on the tree in a `_Round`, and the others in a
`_Tray`. The queries are copied onto the tray, and the answers off it.

Each function takes `(d,)` or `(m, d)` queries. It gives `None` for a call that needs more than
this, or whose queries are bad, and that call then goes the long way.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import read_only
from .._base.types import MISSING, Array
from .._index.snapshot import Parts, Snapshot
from .._kernels.collect.nearest import Nearest
from .._kernels.collect.nearest_k import NearestK
from .._kernels.collect.within import Output, Within, write_matches
from .._kernels.search import traverse
from .._kernels.search.conditions import ALL_POINTS, Condition
from .._kernels.search.distances import Outside
from .._kernels.search.packet import Batch, kind_of_form, kind_of_tree
from ..results import Matches, Neighbors
from . import eligibility, scanning, workspace
from .eligibility import NO_MASK, UNRESTRICTED
from .executor import IN_ORDER, embedded
from .outputs import room_for_matches, room_for_neighbors

# A job is the k of a search for neighbours, or one of these:
_COUNT, LIST, BOX = 0, -1, -2

_MOST_QUERIES = 128
_LARGEST_K = 128
_MOST_AXES = 64
_MOST_PRODUCTS = 2**30  # of queries, points and axes: even a search that prunes nothing ends soon

_EVERY_POINT = UNRESTRICTED[ALL_POINTS]
_new = tuple.__new__  # twice as quick as a named tuple's own constructor


class _Tray:
    """`first` collects from the first segment, and `further` from the others."""

    def __init__(self, axes: int, job: int) -> None:
        room, self.scratch = workspace.borrow(axes)
        self.x, self.radii = np.zeros((_MOST_QUERIES, axes)), np.empty(_MOST_QUERIES)
        self.batch = Batch(read_only(self.x), IN_ORDER, self.radii)
        self.given_radii: Array | None = None  # what `radii` was last filled from
        self.idle = _idle(axes, job)
        self.shape: tuple[int, ...] = (0,)
        self.logs: list[tuple[Any, ...]] = []  # for each stop, where its part of the log ends
        self.first: Any
        self.room_for_answers: tuple[Array, Array]
        if job > 0:
            self.room_for_answers = best = room_for_neighbors(_MOST_QUERIES, job)
            self.first = room.nearest(best, job, 1.0, _MOST_QUERIES)
            self.further = self.first._replace(merges=True)
            return
        self.tallies = np.zeros(_MOST_QUERIES + 1, np.int64)
        self.counts, self.logged = self.tallies[:-1], self.tallies[-1:]
        self.room_for_answers = self.counts, np.zeros(_MOST_QUERIES + 1, np.int64)
        self.first = self.further = room.counter(self.counts)
        if job != _COUNT:
            self.first = self.further = Within(self.counts, room.integers, room.log(), self.logged)
            self.query = np.empty((axes, 1))

    def fit(self, shape: tuple[int, ...], job: int) -> None:
        """Cut views for queries of this shape."""
        self.shape, self.count = shape, 1 if len(shape) == 1 else shape[0]
        self.queries = self.x[: self.count]
        if job > 0:
            rows = 0 if len(shape) == 1 else slice(self.count)
            self.answers = tuple(part[rows] for part in self.room_for_answers)
        else:
            offsets = self.room_for_answers[1][: self.count + 1]
            self.answers = self.counts[: self.count], offsets, offsets[:-1], offsets[1:]


@functools.lru_cache(maxsize=16)
def _idle(axes: int, job: int) -> list[_Tray]:
    return []


@dataclass(slots=True)
class _Round:
    """A stop has two kernels, a segment, its tree and its eligibility; the buffer's, `None`s."""

    most: int = 0  # coordinates of queries; 0 if this job is not small
    axes: int = 0
    idle: Any = None
    metric: Any = None
    embeds: bool = False
    is_split: bool = False
    stops: tuple[tuple[Any, ...], ...] = ()


def _round(snapshot: Snapshot, parts: Parts, job: int) -> _Round:
    plan, (segments, _, buffered, kept) = snapshot.plan, parts
    metric = Outside() if job == BOX else plan.metric.compiled
    if not segments or metric is None or job > _LARGEST_K or (job == BOX and plan.metric.embeds):
        return _Round()
    corners = 2 if job == BOX else 1
    if (axes := segments[0].static.axis_count * corners) > _MOST_AXES:
        return _Round()
    collector = Within if job <= 0 else Nearest if job == 1 else NearestK
    stops = []
    for segment in (*segments, None) if buffered else segments:
        tree: Any = segment.tree if segment else buffered
        search = traverse.search.forms.get(kind_of_form(tree, metric, Condition, collector))
        write = write_matches.forms.get(kind_of_tree(tree, metric))
        if search is None or (write is None and job < 0):
            return _Round()  # for now: the long way decides whether to compile them
        eligible = segment and eligibility.of(segment, ALL_POINTS, NO_MASK, max(job, 0))
        stops.append((search, write, segment, segment and tree, eligible))
    may_scan = axes >= scanning.FEWEST_AXES and job != BOX
    products = scanning.FEWEST_PRODUCTS if may_scan else _MOST_PRODUCTS
    most = min(_MOST_QUERIES, products // (axes * snapshot.size)) * plan.dimensions * corners
    is_split = len(stops) > 1 or segments[0].size < segments[0].tree.size
    idle, embeds = _idle(axes, job), plan.metric.embeds
    kept[job] = _Round(most, axes, idle, metric, embeds, is_split, tuple(stops))
    return kept[job]


def _searched(snapshot: Snapshot, job: int, x: Array, radii: Array) -> _Tray | None:
    """A tray that holds the answers. The caller puts it back among the idle ones."""
    parts = snapshot.parts
    ready = parts[3].get(job) or _round(snapshot, parts, job)
    if not 0 < x.size <= ready.most or x.ndim > 2:
        return None
    try:
        tray = ready.idle.pop()
    except IndexError:
        tray = _Tray(ready.axes, job)
    if x.shape != tray.shape:
        tray.fit(x.shape, job)
    count, metric, collector = tray.count, ready.metric, tray.first
    if ready.is_split and snapshot.is_due_for_rebuild(count):
        tray.idle.append(tray)
        return None
    tray.queries[...] = embedded(snapshot, x.reshape(count, -1)) if ready.embeds else x
    if radii is not tray.given_radii:
        tray.radii[: _MOST_QUERIES if len(radii) == 1 else count] = tray.given_radii = radii
    if job <= 0:
        tray.tallies.fill(0)
    for search, write, segment, tree, eligible in ready.stops:
        condition = eligible.condition if eligible else _EVERY_POINT
        tree = tree or parts[2]
        turn, work = search(
            tree, metric, condition, collector, tray.batch, tray.scratch, 0, count, MISSING
        )
        if turn != count:
            tray.logs = []
            tray.idle.append(tray)
            return None
        if eligible:
            eligible.charge(segment, work)
        if job < 0:
            tray.logs.append((write, tree, metric, tray.logged.item()))
        collector = tray.further
    return tray


def nearest(snapshot: Snapshot, x: Array, k: int, radii: Array) -> Neighbors | None:
    if (tray := _searched(snapshot, k, x, radii)) is None:
        return None
    distances, indices = tray.answers
    found = _new(Neighbors, (distances.copy(), indices.copy()))
    tray.idle.append(tray)
    return found


def count(snapshot: Snapshot, x: Array, radii: Array) -> Any:
    if (tray := _searched(snapshot, _COUNT, x, radii)) is None:
        return None
    counts = tray.counts[0] if x.ndim == 1 else tray.answers[0].copy()
    tray.idle.append(tray)
    return counts


def within(
    snapshot: Snapshot, job: int, x: Array, radii: Array, with_distances: bool
) -> Matches | None:
    """`LIST` what is within the radii, or what is in each `BOX`, given as its two corners."""
    if (tray := _searched(snapshot, job, x, radii)) is None:
        return None
    (cursors, offsets, starts, ends), log, logs, at = tray.answers, tray.first.log, tray.logs, 0
    tray.logs = []  # so that an idle tray keeps no tree alive
    if logs[-1][-1] >= len(log):
        tray.idle.append(tray)
        return None
    if tray.count == 1:
        ends[0], cursors[0] = cursors[0], 0
    else:
        np.add.accumulate(cursors, out=ends)
        cursors[...] = starts
    indices, distances = room_for_matches(ends.item(-1), with_distances)
    out = _new(Output, (cursors, ends, indices, distances))
    for write, tree, metric, stop in logs:
        while at < stop:
            at = write(tree, metric, tray.batch, tray.query, log[:stop], out, at)
    found = Matches(
        indices, distances if with_distances else None, offsets.copy(), snapshot.next_index
    )
    tray.idle.append(tray)
    return found
