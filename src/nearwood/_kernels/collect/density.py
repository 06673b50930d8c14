"""The collector that sums a profile over the points, to within a relative tolerance.

A child's share lies between what its near and its far side would give. It is taken whole, at the
middle of the two or else by its proxies, if the error is allowed. Each child may be off by the
tolerance times its own share. Any more comes out of the query's budget, which is the tolerance
times the sum so far. So the whole sum is off by twice the tolerance at most.

A lane keeps the sum of a fading profile in a unit of its own, 2 ** -level. That unit is the share
of some point or child, so the whole sum is at least 1 and cannot underflow.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH
from ..profiles import GAUSSIAN, Profile, Weights, distance_at, fades, halvings, height
from ..proxies import Proxies, mean_over
from ..search.distances import boundary, loosen, reduce
from ..search.elementary import ROUGH_ERROR, exp2, rough_exp2
from ..search.packet import Packet, review, to_far_sides
from ..simd import (
    Vector,
    bits,
    each_lane,
    first_lanes,
    lane_count,
    load,
    lowest,
    maximum,
    minimum,
    rarely,
    splat,
    stack_array,
    store,
    total,
    where,
)

QUEUE_ROOM = (WIDTH + 1) * BLOCK

_OWNER, _LENGTH = range(2)
_STRIDE = 16
_ROOM_FOR_ROUGH = 8 * ROUGH_ERROR  # the driver keeps back an eighth of the tolerance or more
_NO_LEVEL = sys.float_info.max
_LEEWAY = 2.0  # a share must exceed the unit by so many doublings to replace it
_MOST_DOUBLINGS = 900.0
_PART_FOR_A_CHILD = 1.0 / (2 * WIDTH)  # of the budget that is left
_LN2 = math.log(2)


class Queue(NamedTuple):
    """Points that one lane has met in this round, and has yet to add."""

    reduced: Array
    weights: Array
    state: Array  # that lane, and how many there are


class Density(NamedTuple):
    profile: Profile
    weights: Weights
    proxies: Proxies
    tolerance: float
    # Nothing farther matters. For a fading profile, this is in halvings of the unit.
    reach: float
    logs: Array  # by row: the natural logarithm of the sum
    queue: Queue
    # By lane:
    sums: Array
    spent: Array  # of the budget
    levels: Array

    def begin(self, packet: Packet, size: int) -> None:
        bound = np.inf if fades(self.profile) else boundary(packet.metric, self.reach)
        store(packet.bound, 0, splat(bound, LANES))
        self.queue.state[_OWNER] = self.queue.state[_LENGTH] = 0
        store(self.sums, 0, splat(0.0, LANES))
        store(self.spent, 0, splat(0.0, LANES))
        store(self.levels, 0, splat(_NO_LEVEL if fades(self.profile) else 0.0, LANES))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        if not children:
            return 0
        profile, metric, far = self.profile, packet.metric, to_far_sides(packet, lane, fan)
        weights = load(self.weights.children, fan, WIDTH)
        if fades(profile):
            faintest = where(children, halvings(profile, metric, far) - weights, np.inf)
            if _outgrows(self, lane, faintest):
                _lower_level(self, packet, lane, lowest(faintest))
            level, units = self.levels[lane], halvings(profile, metric, near)
            least = where(children, _doubled(self, level - faintest), 0.0)
            most = _doubled(self, minimum(level - (units - weights), _MOST_DOUBLINGS))
            scales, floor = most, where(level < _NO_LEVEL, 1.0, 0.0)
        else:
            is_inside, units = far <= packet.bound[lane], splat(0.0, WIDTH)
            least = where(is_inside, height(profile, metric, far) * weights, 0.0)
            most = height(profile, metric, near) * weights
            scales, floor = where(is_inside, weights, np.inf), 0.0
        assured = maximum(self.sums[lane] + total(where(children, least, 0.0)), floor)
        left = maximum(self.tolerance * assured - self.spent[lane], 0.0)
        errors, own = (most - least) * 0.5, least * self.tolerance
        allowed = own + left * _PART_FOR_A_CHILD
        whole = children & bits(errors <= allowed)
        self.sums[lane] += total(where(whole, least + errors, 0.0))
        if len(self.proxies.errors):
            smooth = children & ~whole & bits(near >= load(self.proxies.clearances, fan, WIDTH))
            if smooth:
                misses = _misses(self, fan, units) * scales
                smooth &= bits(misses <= allowed)
                smooth = _by_proxies(self, packet, lane, fan, smooth, (units, scales))
                errors, whole = where(smooth, misses, errors), whole | smooth
        self.spent[lane] += total(where(whole, maximum(errors - own, 0.0), 0.0))
        return children ^ whole

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        """Only queue the points, so that the costly part is done on full vectors.

        No search for a density has a condition, so the `live` points come first.
        """
        queue = self.queue
        if queue.state[_OWNER] != lane:
            review(self, packet)
            queue.state[_OWNER] = lane
        length = queue.state[_LENGTH]
        store(queue.reduced, length, reduced)
        if len(self.weights.points):
            store(queue.weights, length, load(self.weights.points, start, BLOCK))
        queue.state[_LENGTH] = length + lane_count(live)

    def review(self, packet: Packet) -> None:
        lane, length = self.queue.state[_OWNER], self.queue.state[_LENGTH]
        if not length:
            return
        # What other queries left past the end could change how a whole vector is rounded.
        store(self.queue.reduced, length, splat(0.0, _STRIDE))
        if fades(self.profile):
            _add_fading(self, packet, lane, length)
        else:
            _add_ending(self, packet, lane, length)
        self.queue.state[_LENGTH] = 0

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            share, level = self.sums[lane], self.levels[lane]
            is_something = share > 0.0 and level < _NO_LEVEL
            self.logs[packet.rows[lane]] = (
                math.log(share) - level * _LN2 if is_something else -np.inf
            )


@inline
def _add_fading(density: Density, packet: Packet, lane: int, length: int) -> None:
    queue, sums = density.queue, splat(0.0, _STRIDE)
    for at in range(0, length, _STRIDE):
        counts = halvings(density.profile, packet.metric, load(queue.reduced, at, _STRIDE))
        if len(density.weights.points):
            counts = counts - load(queue.weights, at, _STRIDE)
        counts = where(first_lanes(length - at, _STRIDE), counts, np.inf)
        if _outgrows(density, lane, counts):
            density.sums[lane] += total(sums)
            sums = splat(0.0, _STRIDE)
            _lower_level(density, packet, lane, lowest(counts))
        sums = sums + _doubled(density, density.levels[lane] - counts)
    density.sums[lane] += total(sums)


@inline
def _add_ending(density: Density, packet: Packet, lane: int, length: int) -> None:
    queue, sums = density.queue, splat(0.0, _STRIDE)
    for at in range(0, length, _STRIDE):
        reduced = load(queue.reduced, at, _STRIDE)
        shares = where(
            reduced <= packet.bound[lane], height(density.profile, packet.metric, reduced), 0.0
        )
        if len(density.weights.points):
            shares = shares * load(queue.weights, at, _STRIDE)
        sums = sums + where(first_lanes(length - at, _STRIDE), shares, 0.0)
    density.sums[lane] += total(sums)


@inline
def _outgrows(density: Density, lane: int, counts: Vector) -> bool:
    """Whether a share that has halved `counts` times is far above a lane's unit."""
    return rarely(bits(counts < density.levels[lane] - _LEEWAY) != 0)


@inline
def _lower_level(density: Density, packet: Packet, lane: int, level: float) -> None:
    factor = exp2(level - density.levels[lane])
    density.sums[lane] *= factor
    density.spent[lane] *= factor
    density.levels[lane] = level
    farthest = distance_at(density.profile, level + density.reach) * (1.0 + 2.0**-40)
    packet.bound[lane] = loosen(packet.metric, reduce(packet.metric, farthest))


@inline
def _doubled(density: Density, times: Vector) -> Vector:
    return rough_exp2(times) if density.tolerance > _ROOM_FOR_ROUGH else exp2(times)


@inline
def _misses(density: Density, fan: int, units: Vector) -> Vector:
    """By how much the proxies of a fan's children may miss, in the scale of their means."""
    errors = load(density.proxies.errors, fan, WIDTH)
    if density.profile.kind == GAUSSIAN:  # its derivatives fade only half as fast as it does
        return errors * rough_exp2(minimum(units * 0.5, _MOST_DOUBLINGS))
    return errors


@inline
def _by_proxies(
    density: Density, packet: Packet, lane: int, fan: int, children: int, sizes: tuple[Vector, ...]
) -> int:
    """Take children by their proxies, and return those for which that could be done.

    `sizes` has for each child the halvings at its near side, and the share that a mean of 1 is.
    """
    proxies, query = density.proxies, packet.queries[:, lane]
    units, scales = stack_array(WIDTH, np.float64), stack_array(WIDTH, np.float64)
    store(units, 0, sizes[0])
    store(scales, 0, sizes[1])
    for child in each_lane(children):
        grid, period = proxies.numbers[fan + child], packet.metric.period
        mean = mean_over(proxies.grids, grid, density.profile, period, query, units[child])
        density.sums[lane] += maximum(mean, 0.0) * scales[child]
        children ^= int64(math.isnan(mean)) << child
    return children
