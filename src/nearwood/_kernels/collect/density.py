"""The collector that sums a profile over the points, to within a relative tolerance.

A child's share lies between what its near and its far side would give. It is taken whole, at the
middle of the two, if the error fits in what is left of the query's budget: the tolerance times
the sum so far, which only grows. After Gray and Moore, "Nonparametric density estimation: toward
computational tractability" (2003).

A lane keeps the sum of a fading profile in a unit of its own, 2 ** -level. That unit is the share
of some point or child, so the whole sum is at least 1 and cannot underflow.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH
from ..profiles import Profile, distance_at, fades, halvings, height
from ..search.distances import boundary, loosen, reduce
from ..search.elementary import exp2
from ..search.packet import Packet, to_far_sides
from ..simd import (
    Vector,
    bits,
    load,
    lowest,
    maximum,
    minimum,
    rarely,
    splat,
    store,
    total,
    where,
)

_NO_LEVEL = sys.float_info.max
_LEEWAY = 2.0  # a share must exceed the unit by so many doublings to replace it
_MOST_DOUBLINGS = 900.0
_PART_FOR_A_CHILD = 1.0 / (2 * WIDTH)  # of the budget that is left
_LN2 = math.log(2)


class Weights(NamedTuple):
    """For a fading profile, these are binary logarithms."""

    points: Array  # by position, padded; empty if all weigh 1
    children: Array


class Density(NamedTuple):
    profile: Profile
    weights: Weights
    tolerance: float  # for the children that are taken whole
    # Nothing farther matters. For a fading profile, this is in halvings of the unit.
    reach: float
    logs: Array  # by row: the natural logarithm of the sum
    # By lane:
    sums: Array
    errors: Array
    levels: Array

    def begin(self, packet: Packet, size: int) -> None:
        bound = np.inf if fades(self.profile) else boundary(packet.metric, self.reach)
        store(packet.bound, 0, splat(bound, LANES))
        store(self.sums, 0, splat(0.0, LANES))
        store(self.errors, 0, splat(0.0, LANES))
        store(self.levels, 0, splat(_NO_LEVEL if fades(self.profile) else 0.0, LANES))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        if not children:
            return 0
        profile, metric, far = self.profile, packet.metric, to_far_sides(packet, lane, fan)
        weights = load(self.weights.children, fan, WIDTH)
        if fades(profile):
            faintest = where(children, halvings(profile, metric, far) - weights, np.inf)
            level = _level_for(self, packet, lane, faintest)
            least = exp2(level - faintest)
            most = exp2(
                minimum(level - (halvings(profile, metric, near) - weights), _MOST_DOUBLINGS)
            )
            assured = maximum(self.sums[lane], where(level < _NO_LEVEL, 1.0, 0.0))
        else:
            least = where(far <= packet.bound[lane], height(profile, metric, far) * weights, 0.0)
            most, assured = height(profile, metric, near) * weights, self.sums[lane]
        left = maximum(self.tolerance * assured - self.errors[lane], 0.0)
        errors = (most - least) * 0.5
        whole = children & bits(errors <= least * self.tolerance + left * _PART_FOR_A_CHILD)
        self.sums[lane] += total(where(whole, least + errors, 0.0))
        self.errors[lane] += total(where(whole, errors, 0.0))
        return children ^ whole

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        profile, weights = self.profile, self.weights.points
        if fades(profile):
            counts = halvings(profile, packet.metric, reduced)
            if len(weights):
                counts = counts - load(weights, start, BLOCK)
            counts = where(live, counts, np.inf)
            shares = exp2(_level_for(self, packet, lane, counts) - counts)
        else:
            shares = height(profile, packet.metric, reduced)
            if len(weights):
                shares = shares * load(weights, start, BLOCK)
            shares = where(live & bits(reduced <= packet.bound[lane]), shares, 0.0)
        self.sums[lane] += total(shares)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            share, level = self.sums[lane], self.levels[lane]
            is_something = share > 0.0 and level < _NO_LEVEL
            self.logs[packet.rows[lane]] = (
                math.log(share) - level * _LN2 if is_something else -np.inf
            )


@inline
def _level_for(density: Density, packet: Packet, lane: int, counts: Vector) -> float:
    """A lane's level, lowered first if a share that has halved `counts` times is far above it."""
    level = density.levels[lane]
    if rarely(bits(counts < level - _LEEWAY) != 0):
        lower = lowest(counts)
        factor, level = exp2(lower - level), lower
        density.sums[lane] *= factor
        density.errors[lane] *= factor
        density.levels[lane] = level
        farthest = distance_at(density.profile, level + density.reach) * (1.0 + 2.0**-40)
        packet.bound[lane] = loosen(packet.metric, reduce(packet.metric, farthest))
    return level
