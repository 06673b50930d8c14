"""The kernels of density estimation, here called *profiles*: how a point's share falls off.

Each is 1 at distance 0 and never rises. A *fading* one never reaches 0 either, but it underflows,
so it is kept as the number of times that it has halved. The others end at the bandwidth.
"""

import math
from typing import Any, NamedTuple

from .._base.types import Array
from .compiler.jit import by_type, inline
from .search.distances import Arc, Metric
from .search.elementary import quick_angle
from .simd import Vector, maximum, polynomial, sqrt

NAMES = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")
GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, LINEAR, COSINE = range(len(NAMES))

_LN2 = math.log(2)
# sin(x π/2) / x, in powers of x².
QUARTER_SINE_SERIES = tuple(
    (-1) ** n * (math.pi / 2) ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(11)
)


class Profile(NamedTuple):
    """The kind is not part of the type, so that one compiled search serves them all."""

    kind: int
    bandwidth: float


class Weights(NamedTuple):
    """How much points and children count. For a fading profile, these are binary logarithms."""

    points: Array  # by position, padded; empty if all weigh 1
    children: Array


@inline
def fades(profile: Profile) -> bool:
    return profile.kind <= EXPONENTIAL


@inline
def halvings(profile: Profile, metric: Metric, reduced: Vector) -> Vector:
    """Minus the binary logarithm of a fading profile."""
    width = profile.bandwidth
    if profile.kind == GAUSSIAN:
        return _squared(metric, reduced) * (0.5 / _LN2 / (width * width))
    return _distances(metric, reduced) * (1.0 / _LN2 / width)


@inline
def distance_at(profile: Profile, count: float) -> float:
    """Where a fading profile has halved so many times."""
    exponent = count * _LN2
    return profile.bandwidth * (sqrt(2.0 * exponent) if profile.kind == GAUSSIAN else exponent)


@inline
def height(profile: Profile, metric: Metric, reduced: Vector) -> Vector:
    """A profile that ends, for distances below the bandwidth."""
    width = profile.bandwidth
    if profile.kind == TOPHAT:
        return reduced * 0.0 + 1.0
    if profile.kind == EPANECHNIKOV:
        return maximum(width * width - _squared(metric, reduced), 0.0) * (1.0 / (width * width))
    rest = maximum(width - _distances(metric, reduced), 0.0) * (1.0 / width)
    if profile.kind == LINEAR:
        return rest
    return rest * polynomial(rest * rest, QUARTER_SINE_SERIES)


@by_type
def _distances(metric: Any, reduced: Vector) -> Vector:
    if metric.instance_class is Arc:
        return lambda metric, reduced: quick_angle(sqrt(reduced)) * metric.parameter
    return lambda metric, reduced: sqrt(reduced)


@by_type
def _squared(metric: Any, reduced: Vector) -> Vector:
    return _squared_arcs if metric.instance_class is Arc else lambda metric, reduced: reduced


def _squared_arcs(metric: Metric, reduced: Vector) -> Vector:
    arcs = _distances(metric, reduced)
    return arcs * arcs
