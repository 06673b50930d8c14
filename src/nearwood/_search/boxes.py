"""Points in boxes: a search of radius 0, with "how far outside the box" as the metric."""

import numpy as np

from .._base.types import Array
from .._index.snapshot import Snapshot
from .._kernels.few_queries import BOXES
from .._kernels.search.distances import Outside
from ..results import Matches
from . import corners, fullscan, radius, small
from .thrift import SLOWNESS_OF_LISTING, compiled_or_scanned

_OUTSIDE, _NO_REACH = Outside(), np.zeros(1)

_matches = compiled_or_scanned(
    radius.matches,
    lambda *search: fullscan.matches(*search[:-1]),  # it has no workers
    lambda charts, metric, x, *_: (
        SLOWNESS_OF_LISTING * fullscan.estimate_seconds(metric, charts, len(x))
    ),
)


def search(snapshot: Snapshot, low: Array, high: Array, workers: int) -> Matches:
    """For corners shaped `(..., d)` that broadcast."""
    if low.shape == high.shape:
        reach = np.ascontiguousarray(high, np.float64)
        if found := small.answer(snapshot, BOXES, 1, low, reach, None, False):
            return Matches(*found)
    plan = snapshot.plan
    try:
        low, high = (side.reshape(-1, plan.dimensions) for side in np.broadcast_arrays(low, high))
    except ValueError:
        raise ValueError(f"low and high differ in shape: {low.shape} and {high.shape}") from None
    searched = corners.to_search(low, high, plan.metric)
    charts = [part.charted(plan, workers) for part in snapshot.to_search(len(low), workers)]
    found = _matches(charts, _OUTSIDE, searched, _NO_REACH, snapshot.next_index, False, workers)
    return corners.without_strays(found, low, high, snapshot)
