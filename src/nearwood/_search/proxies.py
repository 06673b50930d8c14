"""Choosing the children that get proxies, and how fine their grids must be.

Between p Chebyshev points on a side of length 2a, a polynomial misses a function by at most
2 (a/2)^p / p! times its p-th derivative. `_misses` bounds that for each profile.

The queries have no say in the choice, so that a batch changes no answer.
"""

import functools
import math

import numpy as np
import xxhash

from .._base import memory, threads
from .._base.types import Array
from .._index.segment import Segment
from .._index.static import StaticTree
from .._kernels import profiles, proxies
from .._kernels.compiler.forms import compiling
from .._kernels.layout import WIDTH
from .._kernels.profiles import (
    COSINE,
    EPANECHNIKOV,
    EXPONENTIAL,
    GAUSSIAN,
    LINEAR,
    Profile,
    Weights,
)
from .._kernels.proxies import ORDER, Grids, Proxies
from ..metrics import Metric

_SMALLEST_TREE = 2**14
# For a child to get a grid. A profile that ends needs more: its edge spoils most small grids.
_FEWEST_POINTS, _FEWEST_IF_IT_ENDS = 256, 512
_LEAST_ROOM = 2**17  # weights; beyond that, there is room for one for each point
_WIDEST_FADING = 4.0  # bandwidths from the centre of a box to a corner
_LEBESGUE = 2.73  # interpolating along one axis can swell the misses of another so many times
_CRAMER = 1.0865  # the p-th derivative of exp(-t²/2) is below this times sqrt(p!) exp(-t²/4)
_ROUNDING = 2.0**-40
# Errors, as multiples of the tolerance:
_AIM, _AIM_BESIDE_A_CUSP, _USELESS = 2.0**-9, 2.0**-4, 16.0

_ORDERS = np.arange(1, ORDER + 1)
_FACTORIALS = np.cumprod(_ORDERS, dtype=np.float64)


def _chebyshev() -> tuple[Array, Array]:
    places, factors = np.zeros((2, ORDER + 1, ORDER))
    for order in range(1, ORDER + 1):
        for at in range(order):
            angle = math.pi * (at + 0.5) / order
            places[order, at], factors[order, at] = math.cos(angle), (-1) ** at * math.sin(angle)
    return places, factors


_TABLES = _chebyshev()
_NO_SIDES, _NO_NUMBERS, _NOTHING = np.empty((0, 3)), np.empty(0, np.int64), np.empty(0)
_NO_GRIDS = Grids(
    _NO_SIDES, _NO_SIDES, np.empty((0, 3), np.int64), _NO_NUMBERS, _NO_NUMBERS, _NOTHING, *_TABLES
)
NO_PROXIES = Proxies(_NO_NUMBERS, _NOTHING, _NOTHING, _NO_GRIDS)


def of(
    segment: Segment,
    metric: Metric,
    profile: Profile,
    weights: Weights,
    tolerance: float,
    workers: int,
) -> Proxies:
    """The segment keeps the latest proxies, so that a run of small calls makes them once."""
    fits = not metric.bends and segment.static.axis_count <= 3 and segment.size >= _SMALLEST_TREE
    if not fits or profile.kind == profiles.TOPHAT or tolerance <= _ROUNDING:
        return NO_PROXIES
    wanted = profile, tolerance, xxhash.xxh3_128_digest(weights.points.data)
    key, made = segment.remembered.get(of, (None, None))
    if key != wanted:
        segment.remembered[of] = key, made = None, None  # free the old ones first
        made = _made(segment, profile, weights, tolerance, workers)
        segment.remembered[of] = wanted, made
    return made


def _boxes(tree: StaticTree) -> tuple[Array, Array, Array, Array]:
    """The children that have enough points; and their centres, half sides and half diagonals."""
    fans, axes = tree.fans, tree.axis_count
    children = np.flatnonzero(fans.ends - fans.starts >= _FEWEST_POINTS)
    boxes, sides = fans.boxes.reshape(-1, axes, 2, WIDTH), np.zeros((len(children), 3, 2))
    sides[:, :axes] = boxes[children // WIDTH, ..., children % WIDTH]
    centres = sides.mean(axis=2)
    halves = np.abs(sides - centres[..., None]).max(axis=2)
    return children, centres, halves, np.linalg.norm(halves, axis=1)


def _made(
    segment: Segment, profile: Profile, weights: Weights, tolerance: float, workers: int
) -> Proxies:
    fans, fades = segment.tree.fans, profiles.fades(profile)
    children, centres, halves, radii = segment.static.derived(_boxes)
    may_serve = (radii > 0) & (radii < profile.bandwidth * (_WIDEST_FADING if fades else 1.0))
    may_serve &= weights.children[children] > (-np.inf if fades else 0.0)
    counts = fans.ends[children] - fans.starts[children]
    may_serve &= fades | (counts >= _FEWEST_IF_IT_ENDS)
    if not may_serve.any():
        return NO_PROXIES
    children, centres, halves = children[may_serve], centres[may_serve], halves[may_serve]
    orders, errors, clearances = _designed(profile, halves, segment.static.axis_count, tolerance)

    sizes = orders.prod(axis=1)
    gains, least_gain = counts[may_serve] / sizes, 0.75 if profile.kind == GAUSSIAN else 2.0
    is_useful = (errors < _USELESS * tolerance) & (gains >= least_gain)
    ranked = np.flatnonzero(is_useful)[np.argsort(-gains[is_useful], kind="stable")]
    kept = np.sort(ranked[sizes[ranked].cumsum() <= max(segment.size, _LEAST_ROOM)])
    if not len(kept):
        return NO_PROXIES

    room, children = memory.aligned_empty(sizes[kept].sum(), np.float64), children[kept]
    room[:], starts = 0, sizes[kept].cumsum() - sizes[kept]
    grids = Grids(centres[kept], halves[kept], orders[kept], children, starts, room, *_TABLES)
    # One thread takes all of a grid, in order, so that its sums always round alike.
    cursors = fans.starts[children]
    step = functools.partial(proxies.weigh, grids, segment.tree, profile, weights, cursors)
    with compiling():
        threads.spread(step, 0, len(kept), 1 + len(kept) // 512, workers)

    count = len(fans.below)
    made = Proxies(np.zeros(count, np.int64), np.full(count, np.inf), np.full(count, np.inf), grids)
    made.numbers[children] = np.arange(len(kept))
    made.errors[children], made.clearances[children] = errors[kept], clearances[kept] ** 2
    return made


def _designed(
    profile: Profile, halves: Array, axes: int, tolerance: float
) -> tuple[Array, Array, Array]:
    """For each box: the order along each axis, the error, and the distance from which it holds."""
    swelling, clearances = _LEBESGUE ** (axes - 1), np.zeros(len(halves))
    has_cusp = profile.kind in (LINEAR, EXPONENTIAL)
    aim = tolerance * (_AIM_BESIDE_A_CUSP if has_cusp else _AIM) / (axes * swelling)
    orders, errors = np.ones(halves.shape, np.int64), np.full(len(halves), _ROUNDING)
    with np.errstate(all="ignore"):
        if has_cusp:  # about where the full order is just enough
            widest = halves.max(axis=1)
            ratio = (16 * widest / (profile.bandwidth * aim)) ** (1 / ORDER)
            clearances = widest * np.maximum(0.5 * ratio, 1.0)
        for axis in range(axes):
            sides, gaps = (part / profile.bandwidth for part in (halves[:, axis], clearances))
            misses = _misses(profile.kind, sides[:, None], gaps[:, None])
            is_enough = (misses <= aim) & (axis > 0) | (_ORDERS == ORDER)
            orders[:, axis] = 1 + is_enough.argmax(axis=1)
            errors += swelling * misses[np.arange(len(misses)), orders[:, axis] - 1]
    return orders, errors, clearances


def _misses(kind: int, half: Array, clearance: Array) -> Array:
    """For each order, the most by which interpolation along one axis misses. Lengths are in
    bandwidths, and `collect.density` scales this by the distance."""
    if kind == GAUSSIAN:
        return 2 * _CRAMER * (half / 2) ** _ORDERS / np.sqrt(_FACTORIALS)
    if kind == EPANECHNIKOV:
        return np.where(_ORDERS < 3, 4 * (half / 2) ** _ORDERS, 0.0)
    if kind == COSINE:  # by Bernstein's inequality, derivatives are at most (π/2)^p
        return 2 * (half * math.pi / 4) ** _ORDERS / _FACTORIALS
    # By Cauchy's estimate, on a disc as wide as the clearance. The distance changes there by at
    # most three times as much.
    change = 3 * clearance if kind == LINEAR else np.expm1(3 * clearance)
    return 2 * change * (half / (2 * clearance)) ** _ORDERS
