"""The way in for every search: kernels or a full scan, or Python if the metric is a function."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from .._base.types import Array
from .._index.snapshot import Snapshot
from ..results import Matches, Neighbors, Pairs, offsets_of
from . import derived, fullscan, knn, pairs, pysearch, radius
from .filters import Filter, radii_of
from .thrift import SLOWNESS_OF_LISTING, compiled_or_scanned


class Route(NamedTuple):
    """One function for each kind of search. See the compiled ones for their arguments."""

    nearest: Callable[..., Neighbors]
    nearest_others: Callable[..., Neighbors]
    count_within: Callable[..., Array]
    within: Callable[..., Matches]
    pairs: Callable[..., Pairs]
    count_pairs: Callable[..., Array]


def _uncompiled(module: ModuleType) -> Route:
    return Route(
        module.nearest,
        partial(derived.nearest_others, module.nearest),
        module.count_within,
        module.within,
        partial(derived.pairs, module.within),
        partial(derived.count_pairs, module.within),
    )


def _to_scan(snapshot: Snapshot, queries: int) -> float:
    return fullscan.estimate_seconds(snapshot.plan.metric.compiled, snapshot.segments, queries)


def _to_select(snapshot: Snapshot, queries: int, request: knn.Request) -> float:
    """A scan is exact, so it would not give the answers of an approximate search."""
    slowness = 1 + SLOWNESS_OF_LISTING * min(request.k / snapshot.size, 1)
    return math.inf if request.eps else slowness * _to_scan(snapshot, queries)


def _to_join(ours: Snapshot, theirs: Snapshot | None, *_: Any) -> float:
    return SLOWNESS_OF_LISTING * _to_scan(theirs or ours, ours.size)


def _to_tally(ours: Snapshot, theirs: Snapshot | None, _: Array, weights: Any, *__: Any) -> float:
    """A scan would add weights in another order, and so round their sums differently."""
    return _to_join(ours, theirs) if weights is None else math.inf


_SECONDS_TO_SCAN: tuple[Callable[..., float], ...] = (
    lambda snapshot, x, request: _to_select(snapshot, len(x), request),
    lambda snapshot, request: _to_select(snapshot, snapshot.size, request),
    lambda snapshot, x, *_: _to_scan(snapshot, len(x)),
    lambda snapshot, x, *_: SLOWNESS_OF_LISTING * _to_scan(snapshot, len(x)),
    _to_join,
    _to_tally,
)
_COMPILED = Route(
    knn.nearest, knn.nearest_others, radius.count, radius.within, pairs.find, pairs.count
)
_BUILT_IN = Route._make(
    map(compiled_or_scanned, _COMPILED, _uncompiled(fullscan), _SECONDS_TO_SCAN)
)
_IN_PYTHON = _uncompiled(pysearch)


def route(snapshot: Snapshot, other: Snapshot | None = None) -> Route:
    """An empty tree goes by Python too, so that kernels may count on a point."""
    is_compiled = snapshot.size and snapshot.plan.metric.compiled and (other or snapshot).size
    return _BUILT_IN if is_compiled else _IN_PYTHON


def within_in_pieces(
    snapshot: Snapshot, x: Array, radii: Array, sort: bool, most: int, workers: int, only: Filter
) -> Iterator[tuple[slice, Matches]]:
    """Runs of queries with at most `most` matches between them, or of one query that has more."""
    chosen = route(snapshot)
    if 0 < len(x) * snapshot.size <= most:  # they surely fit, so there is no need to count them
        whole = chosen.within(snapshot, x, radii, sort, True, workers, only)
        return iter([(slice(0, len(x)), whole)])
    x, only = x.copy(), only._replace(allowed=only.allowed.copy())
    # Counted here, and not in the generator, so that bad input fails now.
    offsets = offsets_of(chosen.count_within(snapshot, x, radii, workers, only))
    most = min(most, int(offsets[-1]))

    def generate() -> Iterator[tuple[slice, Matches]]:
        start = 0
        while start < len(x):
            fitting = int(offsets.searchsorted(offsets[start] + most, side="right")) - 1
            rows = slice(start, max(fitting, start + 1))
            part = x[rows], radii_of(radii, rows), sort, True, workers, only.of_rows(rows)
            yield rows, chosen.within(snapshot, *part)
            start = rows.stop

    return generate()
