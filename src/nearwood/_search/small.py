"""Small calls: the same kernels as a large batch, with none of its preparation.

A search for one query takes under a microsecond, and assembling its arguments takes several. So a
snapshot keeps them packed, and one kernel of `small_calls` goes from the queries to the result.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from .._base.types import Array
from .._index.segment import NONE_REMOVED
from .._index.snapshot import Parts, Snapshot
from .._kernels import small_calls
from .._kernels.compiler.addresses import Packed
from .._kernels.compiler.forms import Form
from .._kernels.compiler.objects import OBJECT
from .._kernels.few_queries import BOXES, COUNT, LIST, MOST_LISTS, MOST_STOPS, NEAREST, SORTED_LIST
from .._kernels.layout import UnitRows
from .._kernels.loans import Spare
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.distances import Outside
from .._kernels.small_calls import FEW, USUAL_MATCHES, Job
from . import eligibility, executor, scanning, stops
from .eligibility import NO_MASK, UNRESTRICTED

_MOST_QUERIES, _LARGEST_K, _MOST_NEIGHBORS, _MOST_AXES = 1000, 512, 2**14, 64
_MOST_PRODUCTS = 2**30  # of queries, points and axes: even a search that prunes nothing ends soon
_WORK_BETWEEN_REVIEWS, _WORK_OF_A_QUERY = 2048, 4

_KERNELS: dict[int, Any] = {
    NEAREST: small_calls.neighbors,
    COUNT: small_calls.counts,
    **dict.fromkeys((LIST, SORTED_LIST, BOXES), small_calls.matches),
}
_MATCHES = Spare(np.empty(2 * USUAL_MATCHES), np.zeros(1, np.int32))
_FLOAT64, _contiguous = np.dtype(np.float64), np.ascontiguousarray


def answer(
    snapshot: Snapshot,
    kind: int,
    k: int,
    x: Array,
    reach: float | Array,
    allowed: Array | None,
    in_full: bool,
    may_ask_again: bool = True,
) -> Any:
    """What `small_calls` gives for `(..., d)` queries; see there for the other arguments.

    That is `None` for a call that needs more than this, or whose queries are bad. Such a call must
    go the long way. Unless `in_full`, neighbours lack their last axis, and matches their distances.
    """
    _, _, kept = parts = snapshot.parts
    ready = kept.get(-kind or k) or _prepared(snapshot, parts, kind, k, x)
    if ready is None or x.size > ready.most_coordinates:
        return None
    kernel, x = ready.kernel, _contiguous(x, _FLOAT64)
    found = kernel(ready.address, snapshot.next_index, x, reach, allowed, in_full)
    if found is None and may_ask_again and ready.renew(snapshot, kept):
        return answer(snapshot, kind, k, x, reach, allowed, in_full, may_ask_again=False)
    return found


class _Ready:
    """A packed job. It runs on credit, so that a call need keep no account in Python."""

    def __init__(self, job: Job, kept_alive: Any, watched: list[Any], is_split: bool) -> None:
        self.kernel, self.most_coordinates = _kernel(job.kind), job.most_queries * job.dimensions
        self.address, room = stops.pack_all([job], [Job])
        self._credit, self._kept_alive = job.credit, (room, kept_alive)
        self._watched, self._is_split = watched, is_split

    def renew(self, snapshot: Snapshot, kept: dict[int, Any]) -> bool:
        """If the credit is spent, charge it to what it may pay for. Tell whether to ask again."""
        if (left := self._credit.item()) >= 0:
            return False
        work, self._credit[0] = _WORK_BETWEEN_REVIEWS - left, _WORK_BETWEEN_REVIEWS
        for eligible, segment, condition in self._watched:
            eligible.charge(segment, work)
            if eligible.condition is not condition:
                kept.clear()
        return not (self._is_split and snapshot.is_due_for_rebuild(work // _WORK_OF_A_QUERY))


def _prepared(snapshot: Snapshot, parts: Parts, kind: int, k: int, x: Array) -> _Ready | None:
    plan, (segments, buffer, kept) = snapshot.plan, parts
    metric, embedding, dimensions = plan.metric.compiled, plan.metric.embedding, plan.dimensions
    axes = embedding.width(dimensions)
    if kind == BOXES:
        metric, axes = None if plan.metric.embeds else Outside(), 2 * axes
    if metric is None or not 0 < len(segments) < MOST_STOPS or axes > _MOST_AXES or k > _LARGEST_K:
        return None
    most = _most_queries(kind, k, axes, snapshot.size)
    if x.size > most * dimensions or (x.size > FEW * dimensions and not _is_at_hand(kind)):
        return None
    # For each condition that work may yet have summarised: its source, its segment and itself.
    watched, to_pack = [], []
    for segment in (*segments, None) if buffer else segments:
        tree: Any = segment.tree if segment else buffer and buffer.tree
        kernels = stops.kernels_in_memory(tree, metric, kind, k)
        if kernels is None or type(tree.points) is UnitRows:
            return None  # for now: the long way decides whether to compile them
        eligible = segment and eligibility.of(segment, ALL_POINTS, NO_MASK, k * (kind == NEAREST))
        condition = eligible.condition if eligible else UNRESTRICTED[ALL_POINTS]
        to_pack.append((tree, condition, segment.removed if segment else NONE_REMOVED, kernels))
        if eligible and not len(condition.counts):
            watched.append((eligible, segment, condition))
    packed = stops.packed(to_pack, metric, embedding, dimensions, axes)
    limits = most, executor.work_worth_a_thread(axes), np.array([_WORK_BETWEEN_REVIEWS])
    job = Job(packed.answer, packed.address, kind, k, dimensions, *limits, _MATCHES)
    is_split = len(to_pack) > 1 or segments[0].size < segments[0].tree.size
    kept[-kind or k] = ready = _Ready(job, packed, watched, is_split)
    return ready


def _most_queries(kind: int, k: int, axes: int, size: int) -> int:
    may_scan = axes >= scanning.FEWEST_AXES and kind != BOXES
    products = scanning.FEWEST_PRODUCTS if may_scan else _MOST_PRODUCTS
    most = MOST_LISTS if kind >= LIST else min(_MOST_QUERIES, _MOST_NEIGHBORS // k)
    return min(most, products // (axes * size))


def _is_at_hand(kind: int) -> bool:
    """Whether a kernel needs no compiling, for which only a few queries gain enough to wait."""
    return not numba.config.DISABLE_JIT and bool(_KERNELS[kind].overloads or _form(kind).is_due())


@functools.cache
def _form(kind: int) -> Form:
    job = Packed(numba.typeof(Job._make([*[0] * 7, np.array([0]), _MATCHES])))
    return Form(_KERNELS[kind], (job, numba.int64, OBJECT, OBJECT, OBJECT, numba.boolean), math.inf)


@functools.cache
def _kernel(kind: int) -> Callable[..., Any]:
    return _KERNELS[kind].compile(_form(kind).signature)
