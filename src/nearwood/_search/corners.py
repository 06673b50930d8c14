"""The corners to search for a box, such that no rounding changes which points are in it.

A point is in a box if, on each axis, it or one of its periodic images is between the bounds.
The search only compares, but it sees wrapped coordinates (`Metric.chart`), and wrapping a small
negative number up into [0, period) rounds it. Corners are wrapped in the same way, which keeps
their order among the points. So the search misses nothing, but may take in a point that was
rounded onto a corner, or a corner onto it; `without_strays` checks the boxes where that can be.

Those checks use coordinates in [-period / 2, period / 2), where wrapping is always exact.
"""

from typing import NamedTuple

import numpy as np

from .._base import inputs
from .._base.types import MAX_COORDINATE, Array
from .._index.snapshot import Snapshot
from .._index.static import StaticTree
from ..metrics import Metric
from ..results import Matches, offsets_of

_CHECKED_AT_ONCE = 2**16


class _Arcs(NamedTuple):
    """Boxes along the axes that wrap round: from `ends[0]` up to `ends[1]`, both centred on 0."""

    axes: Array
    periods: Array
    ends: Array
    is_whole: Array


def to_search(low: Array, high: Array, metric: Metric) -> Array:
    """For `(m, d)` bounds, `(m, 2d)` finite corners: the low one, then the high one."""
    wrapping = metric.wrapping(low.shape[1])
    if np.count_nonzero(low <= high) < low.size:
        inputs.refuse_rows(np.isnan(low), "low", "has a NaN")
        inputs.refuse_rows(np.isnan(high), "high", "has a NaN")
        is_reversed = (low > high) & (wrapping is None or np.isinf(wrapping[1]))
        inputs.refuse_rows(is_reversed, "low", "is above high on an axis that does not wrap round")
    corners = np.concatenate((low, high), axis=1, dtype=np.float64)
    np.minimum(np.maximum(corners, -MAX_COORDINATE, out=corners), MAX_COORDINATE, out=corners)
    if wrapping is not None and _must_wrap(low, high, *wrapping):
        arcs = _arcs(low, high, *wrapping)
        first, last = _charted(arcs, low.shape[1], metric)
        # If rounding closes the gap that a box leaves, its corners would describe a single point.
        is_whole = arcs.is_whole | ((first == last) & (arcs.ends[0] > arcs.ends[1]))
        corners[:, arcs.axes] = np.where(is_whole, -MAX_COORDINATE, first)
        corners[:, arcs.axes + low.shape[1]] = np.where(is_whole, MAX_COORDINATE, last)
    return corners


def without_strays(found: Matches, low: Array, high: Array, snapshot: Snapshot) -> Matches:
    """The matches of `to_search`'s corners, less those that only a rounding let in."""
    metric = snapshot.plan.metric
    wrapping = metric.wrapping(low.shape[1])
    if wrapping is None or not len(found.indices):
        return found
    is_rounded = any(part.static.derived(_is_rounded, metric) for part in snapshot.segments)
    if not (is_rounded or _must_wrap(low, high, *wrapping)):
        return found
    arcs = _arcs(low, high, *wrapping)
    wrapped = _charted(arcs, low.shape[1], metric)
    is_doubtful = (_centred(wrapped, arcs.periods) != arcs.ends).any(axis=(0, 2)) | is_rounded
    if not is_doubtful.any():
        return found
    counts = found.counts
    is_kept = np.repeat(~is_doubtful, counts)
    for start in range(0, len(is_kept), _CHECKED_AT_ONCE):
        places = start + np.flatnonzero(~is_kept[start : start + _CHECKED_AT_ONCE])
        boxes = found.offsets.searchsorted(places, side="right") - 1
        is_inside = _are_inside(snapshot.points(found.indices[places]), boxes, arcs)
        is_kept[places] = is_inside
        np.subtract.at(counts, boxes[~is_inside], 1)
    if is_kept.all():
        return found
    return Matches(found.indices[is_kept], None, offsets_of(counts), found.index_limit)


def _must_wrap(low: Array, high: Array, starts: Array, periods: Array) -> bool:
    """Whether some bound is outside the range into which its axis is wrapped."""
    bounds = np.concatenate((low, high))
    is_outside = (bounds < starts) | (bounds >= starts + periods)
    return bool(np.count_nonzero(is_outside & np.isfinite(periods)))


def _arcs(low: Array, high: Array, starts: Array, periods: Array) -> _Arcs:
    (axes,) = np.isfinite(periods).nonzero()
    starts, periods = starts[axes], periods[axes]
    ends = given = np.array((low, high), np.float64).take(axes, axis=2)
    if np.count_nonzero(is_infinite := np.isinf(given)):  # it stands for that end of the axis
        ends = np.where(is_infinite, starts + periods * (given > 0), given)
        problem = "lies wholly past the end of an axis that wraps round; give both its bounds"
        inputs.refuse_rows((ends[0] > ends[1]) & (given[0] <= given[1]), "low and high", problem)
    return _Arcs(axes, periods, _centred(ends, periods), _spans(ends[0], ends[1], periods))


def _spans(low: Array, high: Array, periods: Array) -> Array:
    """Whether high - low >= period, exactly: Knuth's two-sum recovers the subtraction's error."""
    with np.errstate(over="ignore", invalid="ignore"):
        width = high - low
        minus_low = width - high
        error = (high - (width - minus_low)) - (low + minus_low)
    return (width > periods) | ((width == periods) & (error >= 0))


def _centred(coordinates: Array, periods: Array) -> Array:
    """`fmod` is exact, and so is the difference of two floats within a factor 2 of each other."""
    rest = np.fmod(coordinates, periods)
    return rest - periods * (2 * rest >= periods) + periods * (2 * rest < -periods)


def _charted(arcs: _Arcs, dimensions: int, metric: Metric) -> Array:
    """The arcs' ends, wrapped as the points are."""
    rows = np.zeros((*arcs.ends.shape[:2], dimensions))
    rows[..., arcs.axes] = arcs.ends
    return metric.chart(rows.reshape(-1, dimensions)).reshape(rows.shape).take(arcs.axes, axis=2)


def _is_rounded(tree: StaticTree, metric: Metric) -> bool:
    """Whether wrapping has moved some point by other than a whole number of periods."""
    rows = tree.rows()
    starts, periods = metric.wrapping(rows.shape[1]) or ((), ())
    for axis, (start, period) in enumerate(zip(starts, periods, strict=True)):
        if period < np.inf:
            below = rows[rows[:, axis] < start].astype(np.float64)
            wrapped = metric.chart(below)[:, axis]
            if (_centred(wrapped, period) != _centred(below[:, axis], period)).any():
                return True
    return False


def _are_inside(points: Array, boxes: Array, arcs: _Arcs) -> Array:
    """For each point, whether it is within the arcs of its box."""
    places = _centred(points[:, arcs.axes].astype(np.float64), arcs.periods)
    first, last = arcs.ends[:, boxes]
    is_after, is_before = places >= first, places <= last
    is_on_arc = np.where(first <= last, is_after & is_before, is_after | is_before)
    return np.all(is_on_arc | arcs.is_whole[boxes], axis=1)
