"""Small calls: the same kernels as a large batch, with none of its preparation.

A search for one query takes under a microsecond, and assembling its arguments takes several. So a
snapshot keeps them packed, for `few_queries.answer`.

Each function takes `(..., d)` queries. It gives `None` for a call that needs more than this, or
whose queries are bad, and that call then goes the long way.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.types import Array
from .._index.snapshot import Parts, Snapshot
from .._kernels.few_queries import COUNT, LIST, MOST_QUERIES, MOST_STOPS, NEAREST, SORTED_LIST
from .._kernels.layout import UnitRows
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.distances import Outside
from ..results import Matches, Neighbors
from . import eligibility, scanning, stops
from .eligibility import NO_MASK, UNRESTRICTED
from .outputs import NO_DISTANCES

_LARGEST_K = 128
_MOST_AXES = 64
_MOST_PRODUCTS = 2**30  # of queries, points and axes: even a search that prunes nothing ends soon
_USUAL_MATCHES, _MOST_MATCHES = 2**14, 2**20  # a call with more than usual is searched twice
_MEMORY = 2**17  # floats

_BOX = 4  # a job here; to the kernel, a list under another metric
_NO_INTEGERS, _NO_REACH = np.empty(0, np.int64), np.zeros(1)
_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_new = tuple.__new__  # twice as quick as a named tuple's own constructor

_idle_memory: list[Array] = []
_idle_lists: list[tuple[Array, Array]] = []


@dataclass(slots=True)
class _Ready:
    """One job on one snapshot's parts."""

    most: int = 0  # coordinates of queries; 0 if this job is not small
    dimensions: int = 0
    stops: Any = None
    is_split: bool = False
    # For each condition that work may yet have summarised: its source, its segment and itself.
    watched: tuple[tuple[Any, ...], ...] = ()


def _ready(snapshot: Snapshot, parts: Parts, job: int, k: int) -> _Ready:
    plan, (segments, _, buffered, kept) = snapshot.plan, parts
    metric, embedding, dimensions = plan.metric.compiled, plan.metric.embedding, plan.dimensions
    if job == _BOX:
        metric, dimensions = None if plan.metric.embeds else Outside(), 2 * dimensions
    axes = embedding.width(dimensions)
    if metric is None or not 0 < len(segments) < MOST_STOPS or k > _LARGEST_K or axes > _MOST_AXES:
        return _Ready()
    to_pack, watched = [], []
    for segment in (*segments, None) if buffered else segments:
        tree: Any = segment.tree if segment else buffered
        kernels = stops.kernels_in_memory(tree, metric, LIST if job == _BOX else job, k)
        if kernels is None or type(tree.points) is UnitRows:
            return _Ready()  # for now: the long way decides whether to compile them
        eligible = segment and eligibility.of(segment, ALL_POINTS, NO_MASK, k * (job == NEAREST))
        condition = eligible.condition if eligible else UNRESTRICTED[ALL_POINTS]
        to_pack.append((tree, condition, kernels))
        if eligible and not len(condition.counts):
            watched.append((eligible, segment, condition))
    may_scan = axes >= scanning.FEWEST_AXES and job != _BOX
    products = scanning.FEWEST_PRODUCTS if may_scan else _MOST_PRODUCTS
    most = min(MOST_QUERIES, products // (axes * snapshot.size)) * dimensions
    is_split = len(to_pack) > 1 or segments[0].size < segments[0].tree.size
    packed = stops.packed(to_pack, metric, embedding, dimensions)
    kept[-job or k] = ready = _Ready(most, dimensions, packed, is_split, tuple(watched))
    return ready


def _answered(
    snapshot: Snapshot,
    parts: Parts,
    ready: _Ready,
    job: int,
    k: int,
    x: Array,
    radii: Array,
    distances: Array,
    indices: Array,
    offsets: Array,
) -> bool:
    count, (answer, _, address, _) = x.size // ready.dimensions, ready.stops
    if ready.is_split and snapshot.is_due_for_rebuild(count):
        return False
    try:
        memory = _idle_memory.pop()
    except IndexError:
        memory = np.empty(_MEMORY)
    x, buffered = np.ascontiguousarray(x, _FLOAT64), parts[2].size if parts[2] else 0
    work = answer(address, buffered, job, count, k, memory, x, radii, distances, indices, offsets)
    _idle_memory.append(memory)
    for eligible, segment, condition in ready.watched:
        eligible.charge(segment, work)
        if eligible.condition is not condition:
            parts[3].clear()
    return work >= 0


def nearest(snapshot: Snapshot, x: Array, k: int, radii: Array) -> Neighbors | None:
    parts = snapshot.parts
    ready = parts[3].get(k) or _ready(snapshot, parts, NEAREST, k)
    if not 0 < x.size <= ready.most:
        return None
    shape = k if x.ndim == 1 else (*x.shape[:-1], k)
    distances, indices = np.empty(shape), np.empty(shape, _INT64)
    if _answered(snapshot, parts, ready, NEAREST, k, x, radii, distances, indices, _NO_INTEGERS):
        return _new(Neighbors, (distances, indices))
    return None


def count(snapshot: Snapshot, x: Array, radii: Array) -> Any:
    parts = snapshot.parts
    ready = parts[3].get(-COUNT) or _ready(snapshot, parts, COUNT, 1)
    if not 0 < x.size <= ready.most:
        return None
    counts = np.empty(x.shape[:-1], _INT64)
    if _answered(snapshot, parts, ready, COUNT, 1, x, radii, NO_DISTANCES, counts, _NO_INTEGERS):
        return counts if x.ndim > 1 else counts[()]
    return None


def within(
    snapshot: Snapshot, x: Array, radii: Array, with_distances: bool, sort: bool
) -> Matches | None:
    return _listed(snapshot, SORTED_LIST if sort else LIST, x, radii, with_distances)


def in_boxes(snapshot: Snapshot, corners: Array) -> Matches | None:
    """Each box is its low corner and then its high one."""
    return _listed(snapshot, _BOX, corners, _NO_REACH, False)


def _listed(
    snapshot: Snapshot, job: int, x: Array, radii: Array, with_distances: bool
) -> Matches | None:
    parts = snapshot.parts
    ready = parts[3].get(-job) or _ready(snapshot, parts, job, 1)
    if not 0 < x.size <= ready.most:
        return None
    try:
        room = distances, indices = _idle_lists.pop()
    except IndexError:
        room = distances, indices = np.empty(_USUAL_MATCHES), np.empty(_USUAL_MATCHES, _INT64)
    job, offsets = LIST if job == _BOX else job, np.empty(x.size // ready.dimensions + 1, _INT64)
    wanted = distances if with_distances else NO_DISTANCES
    is_done = _answered(snapshot, parts, ready, job, 1, x, radii, wanted, indices, offsets)
    if is_done and (size := offsets.item(-1)) <= _USUAL_MATCHES:
        wanted, indices = wanted[:size].copy() if with_distances else wanted, indices[:size].copy()
    elif is_done := is_done and size <= _MOST_MATCHES:
        wanted, indices = np.empty(size * with_distances), np.empty(size, _INT64)
        is_done = _answered(snapshot, parts, ready, job, 1, x, radii, wanted, indices, offsets)
    _idle_lists.append(room)
    if is_done:
        return Matches(indices, wanted if with_distances else None, offsets, snapshot.next_index)
    return None
