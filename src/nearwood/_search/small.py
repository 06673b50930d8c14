"""Small calls: the same kernels as a large batch, with none of its preparation.

A search for one query takes under a microsecond, and assembling its arguments takes several. So a
snapshot keeps them packed, for `few_queries.answer`.

Each function takes `(..., d)` queries. It gives `None` for a call that needs more than this, or
whose queries are bad, and that call then goes the long way.
"""

from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array
from .._index.snapshot import Parts, Snapshot
from .._kernels.few_queries import (
    BOXES,
    COUNT,
    MOST_QUERIES,
    MOST_STOPS,
    NEAREST,
)
from .._kernels.layout import UnitRows
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.distances import Outside
from ..results import Matches, Neighbors
from . import eligibility, scanning, stops
from .eligibility import NO_MASK, UNRESTRICTED
from .outputs import NO_DISTANCES

_LARGEST_K = 128
_MOST_AXES = 64
MOST_COORDINATES = MOST_QUERIES * _MOST_AXES
_COST_PER_CALL = 5  # for each segment, in points rebuilt
_MOST_PRODUCTS = 2**30  # of queries, points and axes: even a search that prunes nothing ends soon
_USUAL_MATCHES, _MOST_MATCHES = 2**14, 2**20  # a call with more than usual is searched twice

_empty, _contiguous = np.empty, np.ascontiguousarray
_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_new = tuple.__new__  # twice as quick as a named tuple's own constructor

_idle_lists: list[tuple[Array, Array]] = []


class _Ready(NamedTuple):
    """One job on one snapshot's parts."""

    most: int = 0  # coordinates of queries; 0 if this job is not small
    stops: Any = None
    is_split: bool = False
    # For each condition that work may yet have summarised: its source, its segment and itself.
    watched: Any = ()


def _ready(snapshot: Snapshot, parts: Parts, job: int, k: int) -> _Ready:
    plan, (segments, _, buffered, kept) = snapshot.plan, parts
    metric, embedding, dimensions = plan.metric.compiled, plan.metric.embedding, plan.dimensions
    if job == BOXES:
        metric, dimensions = None if plan.metric.embeds else Outside(), 2 * dimensions
    axes = embedding.width(dimensions)
    if metric is None or not 0 < len(segments) < MOST_STOPS or axes > _MOST_AXES:
        return _Ready()
    to_pack, watched = [], []
    for segment in (*segments, None) if buffered else segments:
        tree: Any = segment.tree if segment else buffered
        kernels = stops.kernels_in_memory(tree, metric, job, k)
        if kernels is None or type(tree.points) is UnitRows:
            return _Ready()  # for now: the long way decides whether to compile them
        eligible = segment and eligibility.of(segment, ALL_POINTS, NO_MASK, k * (job == NEAREST))
        condition = eligible.condition if eligible else UNRESTRICTED[ALL_POINTS]
        to_pack.append((tree, condition, kernels))
        if eligible and not len(condition.counts):
            watched.append((eligible, segment, condition))
    may_scan = axes >= scanning.FEWEST_AXES and job != BOXES
    products = scanning.FEWEST_PRODUCTS if may_scan else _MOST_PRODUCTS
    most = min(MOST_QUERIES, products // (axes * snapshot.size)) * dimensions
    packed = stops.packed(to_pack, metric, embedding, dimensions)
    is_split = len(to_pack) > 1 or segments[0].size < segments[0].tree.size
    kept[-job or k] = ready = _Ready(most, packed, is_split, watched)
    return ready


def _answered(
    snapshot: Snapshot,
    job: int,
    k: int,
    x: Array,
    radii: Array,
    distances: Array,
    indices: Array,
    offsets: Array,
) -> bool:
    _, _, buffered, kept = parts = snapshot.parts
    most, packed, is_split, watched = kept.get(-job or k) or _ready(snapshot, parts, job, k)
    if not 0 < x.size <= most:
        return False
    if is_split and snapshot.is_due_for_rebuild(x.size // x.shape[-1], _COST_PER_CALL):
        return False
    size, x = buffered.size if buffered else 0, _contiguous(x, _FLOAT64)
    work = packed.answer(packed.address, job, k, size, x, radii, distances, indices, offsets)
    for eligible, segment, condition in watched:
        eligible.charge(segment, work)
        if eligible.condition is not condition:
            kept.clear()
    return work >= 0


def nearest(snapshot: Snapshot, x: Array, k: int, radii: Array) -> Neighbors | None:
    if x.size > MOST_COORDINATES or k > _LARGEST_K:
        return None
    shape = k if x.ndim == 1 else (len(x), k) if x.ndim == 2 else (*x.shape[:-1], k)
    distances, indices = _empty(shape), _empty(shape, _INT64)
    if _answered(snapshot, NEAREST, k, x, radii, distances, indices, indices):
        return _new(Neighbors, (distances, indices))
    return None


def count(snapshot: Snapshot, x: Array, radii: Array) -> Any:
    if x.size > MOST_COORDINATES:
        return None
    counts = _empty(1 if x.ndim == 1 else x.shape[:-1], _INT64)
    if _answered(snapshot, COUNT, 1, x, radii, NO_DISTANCES, counts, counts):
        return counts[0] if x.ndim == 1 else counts
    return None


def listed(
    snapshot: Snapshot, job: int, x: Array, radii: Array, with_distances: bool
) -> Matches | None:
    """For `BOXES`, a query is the low corner and then the high one, and its radius is 0."""
    if x.size > MOST_COORDINATES:
        return None
    try:
        room = distances, indices = _idle_lists.pop()
    except IndexError:
        room = distances, indices = _empty(_USUAL_MATCHES), _empty(_USUAL_MATCHES, _INT64)
    offsets = _empty(2 if x.ndim == 1 else x.size // x.shape[-1] + 1, _INT64)
    distances = distances if with_distances else NO_DISTANCES
    is_done = _answered(snapshot, job, 1, x, radii, distances, indices, offsets)
    if is_done and (size := offsets.item(-1)) <= _USUAL_MATCHES:
        indices = indices[:size].copy()
        distances = distances[:size].copy() if with_distances else distances
    elif is_done := is_done and size <= _MOST_MATCHES:
        distances, indices = _empty(size * with_distances), _empty(size, _INT64)
        is_done = _answered(snapshot, job, 1, x, radii, distances, indices, offsets)
        is_done = is_done and offsets[-1] == size  # unless another thread has changed `x`
    _idle_lists.append(room)
    if is_done:
        return Matches(indices, distances if with_distances else None, offsets, snapshot.next_index)
    return None
