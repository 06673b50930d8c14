"""Metrics, as kernels see them.

A metric measures in a cheap *reduced* form, such as the squared distance, and the reported
distance never falls as that rises. Searches prune on the reduced form but rank on the reported
one, because two squares can differ while their roots are equal.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import types

from ..._base.types import Array
from ..compiler.jit import by_type, inline, kernel, method, subroutine
from ..layout import BLOCK, Points
from ..simd import Vector, maximum, minimum, reinterpret, sqrt, store, where
from .elementary import angle, power
from .views import PairView, View, ends, flipped, offset, query, rounding, span

Metric: TypeAlias = Any  # one of the metrics below

_FEW_ULPS = 2.0**-49
_NEARLY_ONE = 1.0 - 1e-8
_TINY = 1e-300
_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


@method
def measure(metric: Metric, view: View) -> Vector:
    """The reduced distances across a view; NaN for a box of NaN."""


@method
def term(metric: Metric, size: Vector) -> Vector:
    """What an offset along one axis contributes, whatever its sign."""


@method
def combine(metric: Metric, reduced: Vector, more: Vector) -> Vector:
    """Take in one more axis's term."""


@method
def report(metric: Metric, reduced: Vector) -> Vector:
    """From the reduced form to the distance."""


@method
def reduce(metric: Metric, distance: float) -> Any:
    """The inverse of `report`, up to rounding."""


@method
def loosen(metric: Metric, reduced: Vector) -> Vector:
    """A little more than any reduced value that reports the same distance as this one."""


@method
def past_wall(metric: Metric, gap: float) -> Any:
    """The least reduced distance of a point that is `gap` or more away along some axis."""


class Manhattan(NamedTuple):
    """The sum of the gaps. The other metrics say only how they differ from it."""

    period: Array | None = None  # by axis; coordinates are already wrapped into the box
    parameter: float = 0.0

    def measure(self, view: View) -> Vector:
        return _fold(self, view)

    def term(self, size: Vector) -> Vector:
        return abs(size)

    def combine(self, reduced: Vector, more: Vector) -> Vector:
        return reduced + more

    def report(self, reduced: Vector) -> Vector:
        return reduced

    def reduce(self, distance: float) -> float:
        return distance

    def loosen(self, reduced: Vector) -> Vector:
        return reduced * (1.0 + _FEW_ULPS) + _TINY

    def past_wall(self, gap: float) -> float:
        return term(self, gap)


class Euclidean(Manhattan):
    def term(self, size: Vector) -> Vector:
        return size * size

    def report(self, reduced: Vector) -> Vector:
        return sqrt(reduced)

    def reduce(self, distance: float) -> float:
        return distance * distance


class Chebyshev(Manhattan):
    def combine(self, reduced: Vector, more: Vector) -> Vector:
        return maximum(reduced, more)


class PNorm(Chebyshev):
    """`parameter` is p. Gaps are divided by the largest, so that no power overflows or vanishes."""

    def measure(self, view: View) -> Vector:
        largest, axes = _fold(self, view), len(view.queries)
        unit, powers = where(largest > 0.0, largest, 1.0), largest * 0.0
        for axis in range(axes):
            powers += power(abs(_axis_gap(self.period, view, axis)) / unit, self.parameter)
        # Unlike a plain sum, this can fall by a last bit as a gap grows, so bounds get a margin.
        margin = 1.0 + rounding(view) * (axes + 8) * _FEW_ULPS
        return largest * power(maximum(powers, 1.0), 1.0 / self.parameter) * margin

    def past_wall(self, gap: float) -> float:
        return gap * _NEARLY_ONE


class HalfChord(Euclidean):
    """Half the squared chord between unit vectors, which is 1 - cos."""

    def report(self, reduced: Vector) -> Vector:
        return minimum(reduced * 0.5, 2.0)

    def reduce(self, distance: float) -> float:
        return distance * 2.0 if distance < 2.0 else np.inf

    def loosen(self, reduced: Vector) -> Vector:
        return reduced * (1.0 + _FEW_ULPS) + where(reduced < 3.999999, _TINY, 1.0)


class Arc(Euclidean):
    """The great-circle distance between unit vectors; `parameter` is the sphere's diameter.

    The reduced form is |a - b|² / |a + b|², the squared tangent of half the angle. The chord
    alone would be cheaper, but it stops changing near the antipodes.
    """

    def measure(self, view: View) -> Vector:
        chord = _fold(self, view)
        across = chord * 0.0
        for axis in range(3):
            across += term(self, offset(flipped(span(view, axis)), 0.0 - query(view, axis)))
        return chord / maximum(across, 1e-40)

    def report(self, reduced: Vector) -> Vector:
        return angle(sqrt(reduced)) * self.parameter

    def reduce(self, distance: float) -> float:
        half = distance / self.parameter
        return math.tan(half) ** 2 if half < 0.5 * math.pi * (1.0 - _FEW_ULPS) else np.inf

    def loosen(self, reduced: Vector) -> Vector:
        return reduced * (1.0 + 4.0 * _FEW_ULPS * (1.0 + reduced)) + _TINY

    def past_wall(self, gap: float) -> float:
        return gap * gap * (0.25 * _NEARLY_ONE)  # |a + b| is at most 2


class Outside(Manhattan):
    """How far a point is outside a box: 0 if inside. A query is the low corner, then the high one.

    Where low > high, the box wraps round and a point need be on the right side of only one.
    """

    def measure(self, view: View) -> Vector:
        axes = len(view.queries) >> 1
        outside = maximum(0.0, _outside_along(view, 0, axes))
        for axis in range(1, axes):
            outside = maximum(outside, _outside_along(view, axis, axes))
        return outside

    def past_wall(self, gap: float) -> float:
        return 0.0  # the gap is from the low corner alone, and proves nothing


@inline
def _outside_along(view: View, axis: int, axes: int) -> Vector:
    low, high = query(view, axis), query(view, axes + axis)
    first, last = ends(span(view, axis))
    below, above = low - last, first - high
    return where(low > high, minimum(below, above), maximum(below, above))


@inline
def _fold(metric: Metric, view: View) -> Vector:
    reduced, axes = term(metric, _axis_gap(metric.period, view, 0)), len(view.queries)
    # The usual cases are spelt out: a loop this short costs as much as its contents.
    if axes == 3:
        return _add_axis(metric, view, 2, _add_axis(metric, view, 1, reduced))
    if axes == 2:
        return _add_axis(metric, view, 1, reduced)
    for axis in range(1, axes):
        reduced = _add_axis(metric, view, axis, reduced)
    return reduced


@inline
def _add_axis(metric: Metric, view: View, axis: int, reduced: Vector) -> Vector:
    return combine(metric, reduced, term(metric, _axis_gap(metric.period, view, axis)))


def _open_gap(period: None, view: View, axis: int) -> Vector:
    return offset(span(view, axis), query(view, axis))


def _periodic_gap(period: Array, view: View, axis: int) -> Vector:
    side, x = span(view, axis), query(view, axis)
    return minimum(abs(offset(side, x)), period[axis] - abs(offset(flipped(side), x)))


@by_type
def _axis_gap(period: Any, view: View, axis: int) -> Vector:
    return _open_gap if period == types.none else _periodic_gap


@by_type
def to_seam(period: Any, axis: int, x: float) -> Any:
    """How far a coordinate is from where its axis wraps round; infinite if it does not."""
    if period == types.none:
        return lambda period, axis, x: np.inf
    return lambda period, axis, x: minimum(x, period[axis] - x) if period[axis] < np.inf else np.inf


@subroutine
def boundary(metric: Metric, radius: float) -> float:
    """The greatest reduced value that reports a distance of at most `radius`."""
    # Floats that are not negative sort as their bits do. Gallop from the guess, then bisect.
    inside = outside = reinterpret(abs(reduce(metric, radius)), np.int64)
    step = 1
    while report(metric, reinterpret(inside, np.float64)) > radius:
        inside, step = maximum(inside - step, 0), 2 * step
    while report(metric, reinterpret(outside, np.float64)) <= radius:
        if outside == _INFINITY_BITS:
            return np.inf
        outside, step = outside + minimum(step, _INFINITY_BITS - outside), 2 * step
    while outside - inside > 1:
        middle = inside + ((outside - inside) >> 1)
        if report(metric, reinterpret(middle, np.float64)) <= radius:
            inside = middle
        else:
            outside = middle
    return reinterpret(inside, np.float64)


@kernel
def boundaries(metric: Metric, radii: Array, limits: Array) -> None:
    for at in range(len(radii)):
        limits[at] = boundary(metric, radii[at])


@kernel
def measure_pairs(metric: Metric, a: Array, b: Points, distances: Array) -> None:
    """The distance between each column of `a` and the same column of `b`, in whole blocks."""
    for start in range(0, len(distances), BLOCK):
        store(distances, start, report(metric, measure(metric, PairView(b, start, a, start))))
