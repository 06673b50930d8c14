"""The way in for clusters and samples, as `routes` is for the other searches."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._base.types import Array
from .._index.snapshot import Snapshot
from . import clusters as compiled_clusters
from . import derived_groups, fullscan, pysearch, samples
from .thrift import SLOWNESS_OF_LISTING, compiled_or_scanned

_SECONDS_PER_CALL = 1e-4  # of a scan, however small


def _to_list(snapshot: Snapshot, queries: int) -> float:
    metric = snapshot.plan.metric.compiled
    return SLOWNESS_OF_LISTING * fullscan.estimate_seconds(metric, snapshot.segments, queries)


def _to_list_all(snapshot: Snapshot, *_: Any) -> float:
    return 2 * _to_list(snapshot, snapshot.size)


def _to_pick(snapshot: Snapshot, count: int, *_: Any) -> float:
    return count * (_to_list(snapshot, 1) + _SECONDS_PER_CALL)


def _routed(
    compiled: Callable[..., Array], plain: Callable[..., Array], seconds: Callable[..., float]
) -> Callable[..., Array]:
    """Returns a function that is called like `compiled`. Its snapshot must not be empty."""
    built_in = compiled_or_scanned(compiled, partial(plain, fullscan), seconds)

    def run(snapshot: Snapshot, *arguments: Any) -> Array:
        chosen = built_in if snapshot.plan.metric.compiled else partial(plain, pysearch)
        return chosen(snapshot, *arguments)

    return run


cores = _routed(compiled_clusters.cores, derived_groups.cores, _to_list_all)
clusters = _routed(compiled_clusters.labels, derived_groups.clusters, _to_list_all)
spaced = _routed(samples.spaced, derived_groups.spaced, _to_list_all)
farthest = _routed(samples.farthest, derived_groups.farthest, _to_pick)
