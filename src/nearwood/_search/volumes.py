"""The integral of a profile over all of a tree's space, by which a density is divided."""

import functools
import math

import numpy as np

from .._base.types import Array
from .._kernels import profiles
from .._kernels.profiles import COSINE, EPANECHNIKOV, EXPONENTIAL, GAUSSIAN, LINEAR, TOPHAT, Profile
from .._kernels.search.distances import Euclidean
from ..metrics import Metric, Spherical

_MOST_NESTED = 3  # integrals, one inside the other
_NEGLIGIBLE = 64.0  # halvings

_erf = np.vectorize(math.erf, [np.float64])


@functools.lru_cache(maxsize=64)
def log_volume(profile: Profile, metric: Metric, dimensions: int) -> float:
    """Its natural logarithm. In a periodic box, distances are to the nearest image."""
    if isinstance(metric, Spherical):
        return _on_sphere(profile, 0.5 * metric.compiled.parameter)
    unit = Profile(profile.kind, 1.0)
    period = np.broadcast_to(getattr(metric, "period", np.inf), dimensions)
    with np.errstate(over="ignore"):
        halves = 0.5 * period / profile.bandwidth
    if profile.kind == GAUSSIAN:
        volume = float(_gaussian_in_box(halves, np.sqrt([2.0]))[0])
    elif halves.min() >= (64.0 + 2 * dimensions if profile.kind == EXPONENTIAL else 1.0):
        volume = _in_open_space(profile.kind, dimensions)
    elif profile.kind == EXPONENTIAL:
        volume = _exponential_in_box(halves)
    else:
        volume = _ending_in_box(unit, halves)
    return volume + dimensions * math.log(profile.bandwidth)


def _log_surface(dimensions: int) -> float:
    """Of the unit ball."""
    return math.log(2) + 0.5 * dimensions * math.log(math.pi) - math.lgamma(0.5 * dimensions)


def _in_open_space(kind: int, d: int) -> float:
    if kind == EXPONENTIAL:
        return _log_surface(d) + math.lgamma(d)
    # The integral of (1 - r) ** n * r ** (d - 1) is n! / (d (d + 1) ... (d + n)).
    cosine = sum(
        coefficient * math.factorial(2 * n + 1) / math.prod(range(d, d + 2 * n + 2))
        for n, coefficient in enumerate(profiles.QUARTER_SINE_SERIES)
    )
    radial = {TOPHAT: 1, EPANECHNIKOV: 2 / (d + 2), LINEAR: 1 / (d + 1), COSINE: cosine * d}
    return _log_surface(d) + math.log(radial[kind] / d)


def _gaussian_in_box(halves: Array, widths: Array) -> Array:
    """For each width, the logarithm of the integral of exp(-(r / width)²)."""
    lengths, repeats = np.unique(halves, return_counts=True)
    with np.errstate(over="ignore"):
        sides = _erf(lengths / widths[:, None]) * (math.sqrt(math.pi) * widths[:, None])
    return np.log(sides) @ repeats


def _exponential_in_box(halves: Array) -> float:
    """exp(-r) is the mean of exp(-r² / (4u)), for u with the density exp(-u) / sqrt(πu)."""
    step = 0.25 / math.sqrt(len(halves) + 1)
    logs = np.arange(-80.0, math.log(100 + 2 * len(halves)), step)
    terms = _gaussian_in_box(halves, 2 * np.exp(0.5 * logs)) + 0.5 * logs - np.exp(logs)
    return float(np.logaddexp.reduce(terms)) + math.log(step / math.sqrt(math.pi))


def _ending_in_box(unit: Profile, halves: Array) -> float:
    """One integral along each axis that cuts the profile off, and one over all the others."""
    short, others = halves[halves < 1.0].tolist(), int((halves >= 1.0).sum())
    # Each is over the ball of some axes, up to a radius.
    balls = [(1, half) for half in short] + [(others, 1.0)] * bool(others)
    if len(balls) > _MOST_NESTED:
        raise ValueError(
            f"bandwidth is more than half the period on {len(short)} of {len(halves)} axes, where "
            f"the {profiles.NAMES[unit.kind]} kernel cannot be normalised; lower the bandwidth, "
            'or use kernel="gaussian"'
        )
    scale = sum(_log_surface(axes) + axes * math.log(radius) for axes, radius in balls)
    return scale + math.log(_nested(unit, balls, np.zeros(())))


def _nested(unit: Profile, balls: list[tuple[int, float]], squares: Array) -> Array:
    """Integrate over some balls, for points that are `squares` away along the other axes."""
    if not balls:
        return _heights(unit, np.minimum(squares, 1.0))
    (axes, radius), *inner = balls
    # The integrand has a kink wherever the profile's edge passes a corner of the inner balls.
    corners = {0.0}
    for _, other in inner:
        corners |= {corner + other**2 for corner in corners if corner + other**2 < 1.0}
    result, start = np.zeros(squares.shape), np.zeros(squares.shape)
    for corner in sorted(corners, reverse=True):
        end = np.minimum(np.sqrt(np.maximum(1.0 - corner - squares, 0.0)), radius) / radius
        places, weights = _quadrature(start, end, 1 / 8)
        values = _nested(unit, inner, squares[..., None] + (places * radius) ** 2)
        result, start = result + (values * places ** (axes - 1) * weights).sum(axis=-1), end
    return result


def _on_sphere(profile: Profile, radius: float) -> float:
    unit = Profile(profile.kind, 1.0)
    reach = profiles.distance_at(unit, _NEGLIGIBLE) if profiles.fades(unit) else 1.0
    farthest = min(reach * profile.bandwidth, math.pi * radius)
    places, weights = _quadrature(np.zeros(()), np.ones(()), 1 / 32)
    heights = _heights(unit, (places * (farthest / profile.bandwidth)) ** 2)
    rings = places * np.sinc(places * (farthest / (math.pi * radius)))
    return math.log(2 * math.pi * (heights * rings * weights).sum()) + 2 * math.log(farthest)


def _heights(unit: Profile, squares: Array) -> Array:
    if profiles.fades(unit):
        return np.exp2(-profiles.halvings(unit, Euclidean(), squares))
    return profiles.height(unit, Euclidean(), squares)


def _quadrature(start: Array, end: Array, step: float) -> tuple[Array, Array]:
    """Places and weights of the tanh-sinh rule, which a root at either end does not disturb."""
    steps = np.arange(-3.25, 3.25 + step / 2, step)
    inner = 0.5 * math.pi * np.sinh(steps)
    weights = 0.25 * math.pi * step * np.cosh(steps) / np.cosh(inner) ** 2
    length = (end - start)[..., None]
    return start[..., None] + length / (1.0 + np.exp(-2.0 * inner)), length * weights
