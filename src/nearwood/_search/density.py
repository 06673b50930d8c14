"""Kernel density estimates."""

import math

import numpy as np

from .._base import memory
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._index.static import StaticTree
from .._kernels import profiles, summaries
from .._kernels.collect.density import QUEUE_ROOM, Density, Queue
from .._kernels.layout import BLOCK, Fans
from .._kernels.profiles import Profile, Weights
from . import proxies, reducing
from .executor import Search, embedded
from .volumes import log_volume
from .workspace import Workspace

_ALL_EQUAL = np.empty(0)
_NO_RADIUS = np.array([math.inf])
_USUAL_LEAF = 16  # points
_ROUNDING = 2.0**-53
_PART_OUT_OF_REACH = 1 / 16  # of the tolerance; as much again is kept back for rounding
_LARGEST_EXPONENT = 900  # of a weight, so that no sum overflows


def logarithms(
    snapshot: Snapshot, x: Array, profile: Profile, weights: Array | None, rtol: float, workers: int
) -> Array:
    """The log density at `(m, d)` queries. `weights` is by id, and is overwritten."""
    plan, x = snapshot.plan, embedded(snapshot, x)
    volume, segment = log_volume(profile, plan.metric, plan.dimensions), snapshot.whole(workers)
    weighing, mass = _weighed(segment, profile, weights)
    # The collector measures its error against its own sum, which may itself be too high by `rtol`.
    tolerance = max(rtol / (1.0 + rtol), _ROUNDING)
    if profiles.fades(profile):
        reach = math.log2(mass) - math.log2(tolerance * _PART_OUT_OF_REACH)
    else:
        reach = math.nextafter(profile.bandwidth, 0.0)
    tolerance *= 0.5 - _PART_OUT_OF_REACH
    stand_ins = proxies.of(segment, plan.metric, profile, weighing, tolerance, workers)
    logs = np.empty(len(x))

    def collect(room: Workspace, _: int) -> Density:
        return Density(profile, weighing, stand_ins, tolerance, reach, logs, *room.part(_state))

    if stand_ins is not proxies.NO_PROXIES:
        segment = _from_root(segment)
    search = Search([segment], plan.metric.compiled, x, _NO_RADIUS, workers)
    reducing.run(search, collect, 2 + segment.size / _USUAL_LEAF)
    logs -= volume + math.log(mass)
    return logs


def _from_root(segment: Segment) -> Segment:
    """A segment in which no query has a home, so that it meets the largest children first."""
    return segment._replace(tree=segment.tree._replace(fans=segment.static.derived(_homeless)))


def _homeless(tree: StaticTree) -> Fans:
    walls = tree.fans.walls.copy()
    walls[:2] = np.inf, -np.inf  # those of the root, which every query is now outside
    return tree.fans._replace(walls=walls)


def _state(slots: int, _: int) -> tuple[Queue, Array, Array, Array]:
    reduced, weights = memory.aligned_empty(2 * QUEUE_ROOM, np.float64).reshape(2, -1)
    reduced[:] = weights[:] = 0.0
    sums, spent, levels = np.empty((3, slots))
    return Queue(reduced, weights, np.zeros(2, np.int64)), sums, spent, levels


def _weighed(segment: Segment, profile: Profile, weights: Array | None) -> tuple[Weights, float]:
    """The weights as the collector takes them, and their sum."""
    fans = segment.tree.fans
    if weights is None:
        if (kept := segment.remembered.get((_weighed, profiles.fades(profile)))) is None:
            kept = _in_form(profile, _ALL_EQUAL, (fans.ends - fans.starts).astype(np.float64))
            segment.remembered[_weighed, profiles.fades(profile)] = kept
        return kept, float(segment.size)
    exponent = math.frexp(weights.max())[1]
    np.ldexp(weights, min(max(exponent, 0), _LARGEST_EXPONENT) - exponent, out=weights)
    points, children = np.zeros(segment.size + BLOCK), np.empty(len(fans.below))
    weights.take(segment.static.ids, out=points[: segment.size], mode="clip")
    summaries.summarise(fans, summaries.TotalWeight(points), children)
    return _in_form(profile, points, children), float(weights.sum())


def _in_form(profile: Profile, points: Array, children: Array) -> Weights:
    if profiles.fades(profile):
        with np.errstate(divide="ignore"):
            return Weights(np.log2(points, out=points), np.log2(children, out=children))
    return Weights(points, children)
