"""Points in boxes: a search of radius 0, with "how far outside the box" as the metric."""

import numpy as np

from .._base import inputs
from .._base.types import MAX_COORDINATE, Array
from .._index.snapshot import Snapshot
from .._kernels.search.distances import Outside
from ..metrics import Metric
from ..results import Matches
from . import batches
from .radius import Search


def search(snapshot: Snapshot, low: Array, high: Array, workers: int) -> Matches:
    """For corners shaped `(..., d)` that broadcast."""
    plan = snapshot.plan
    try:
        low, high = (side.reshape(-1, plan.dimensions) for side in np.broadcast_arrays(low, high))
    except ValueError:
        raise ValueError(f"low and high differ in shape: {low.shape} and {high.shape}") from None
    corners = np.hstack(_charted(low, high, plan.metric))
    slabs = list(batches.slabs(corners, np.zeros(1), snapshot.size, workers))
    charts = [part.charted(plan, workers) for part in snapshot.to_search(len(low), workers)]
    return Search(charts, Outside(), slabs, workers).gather(snapshot.next_index, False)


def _charted(low: Array, high: Array, metric: Metric) -> tuple[Array, Array]:
    """Finite corners, within the first turn of each axis that wraps round."""
    inputs.refuse_rows(np.isnan(low), "low", "has a NaN")
    inputs.refuse_rows(np.isnan(high), "high", "has a NaN")
    starts, turns = metric.wrapping(low.shape[1]) or (0.0, np.inf)
    is_reversed = (low > high) & np.isinf(turns)
    inputs.refuse_rows(is_reversed, "low", "is above high on an axis that does not wrap round")
    first, last = _finite(low), _finite(high)
    is_whole = (last - first >= turns) & np.isfinite(low) & np.isfinite(high)
    is_open = np.isinf(low) | np.isinf(high)  # it reaches to the end of the first turn
    is_astray = is_open & ((first >= starts + turns) | (last < starts)) & np.isfinite(turns)
    problem = "lies wholly past the end of an axis that wraps round; give both its bounds"
    inputs.refuse_rows(is_astray & (low <= high), "low and high", problem)
    first, last = (np.where(is_open, side, metric.chart(side)) for side in (first, last))
    return np.where(is_whole, -MAX_COORDINATE, first), np.where(is_whole, MAX_COORDINATE, last)


def _finite(corner: Array) -> Array:
    return np.clip(corner, -MAX_COORDINATE, MAX_COORDINATE, dtype=np.float64)
