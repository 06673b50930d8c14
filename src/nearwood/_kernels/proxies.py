"""*Proxies*: a small grid of weighted places that stands for the many points of a child.

Where a profile is smooth across a child's box, it is close to the polynomial that meets it on a
grid of Chebyshev points. Summing that polynomial over the child's points gives each place on the
grid a weight, which is the same for every query. After Wang, Krasny and Tlupova, "A
kernel-independent treecode based on barycentric Lagrange interpolation" (2020).

A grid has three axes, of which the first has `ORDER` places. An axis that the tree lacks has one.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from .._base.types import Array
from .compiler.jit import by_type, inline, kernel, subroutine
from .layout import Tree, coordinate
from .profiles import GAUSSIAN, Profile, Weights, fades, halvings, height
from .search.distances import Euclidean
from .search.elementary import exp2
from .simd import Vector, load, maximum, splat, stack_array, store, total, where

ORDER = 16

_PLACES = 3 * ORDER
_TINY = 1e-300
_NEGLIGIBLE = 2.0**-100  # of a child's weight
_POINTS_PER_CALL = 2**16


class Grids(NamedTuple):
    # [grid, axis]:
    centres: Array
    halves: Array  # of the box's sides
    orders: Array  # how many places there are
    # By grid:
    children: Array  # for which it stands
    starts: Array  # where its weights begin
    weights: Array  # [z, y, x] for each grid in turn; those of one grid add up to 1
    # [order, place], padded with zeros:
    places: Array  # from -1 to 1
    factors: Array  # of the barycentric formula


class Proxies(NamedTuple):
    """All by child, and all empty if there are no proxies."""

    numbers: Array  # of its grid
    # The most by which `mean_over` misses, relative to the profile at the child's near side: for a
    # Gaussian to the root of that, and for a profile that ends, to 1.
    errors: Array
    clearances: Array  # the least reduced distance at which that holds; infinite without a grid
    grids: Grids


@kernel
def weigh(
    grids: Grids,
    tree: Tree,
    profile: Profile,
    weights: Weights,
    cursors: Array,
    grid: int,
    stop: int,
) -> int:
    """Add their points to the grids from `grid` on, until `stop` or for a while.

    `cursors` has the position that each grid has got to. Returns the first unfinished grid.
    """
    bases = stack_array(_PLACES, np.float64)
    store(bases, 0, splat(1.0, _PLACES))
    for _ in range(_POINTS_PER_CALL):
        child, position = grids.children[grid], cursors[grid]
        part = _part_of_child(tree, profile, weights, child, position)
        if part > _NEGLIGIBLE:
            for axis in range(len(tree.points.coords)):
                offset = coordinate(tree.points, axis, position) - grids.centres[grid, axis]
                place = offset / maximum(grids.halves[grid, axis], _TINY)
                store(bases, axis * ORDER, _lagrange(grids, grids.orders[grid, axis], place))
            _add_product(grids, grid, bases, part)
        cursors[grid] = position + 1
        grid += position + 1 == tree.fans.ends[child]
        if grid == stop:
            break
    return grid


@inline
def _part_of_child(
    tree: Tree, profile: Profile, weights: Weights, child: int, position: int
) -> float:
    if not len(weights.points):
        return 1.0 / (tree.fans.ends[child] - tree.fans.starts[child])
    own, whole = weights.points[position], weights.children[child]
    return exp2(own - whole) if fades(profile) else own / whole


@inline
def _add_product(grids: Grids, grid: int, bases: Array, part: float) -> None:
    """Give each place of a grid the product of its `bases` along the three axes."""
    row, at, ys = load(bases, 0, ORDER) * part, grids.starts[grid], grids.orders[grid, 1]
    for z in range(grids.orders[grid, 2]):
        in_layer = row * bases[2 * ORDER + z]
        for y in range(ys):
            store(grids.weights, at, load(grids.weights, at, ORDER) + in_layer * bases[ORDER + y])
            at += ORDER


@inline
def _lagrange(grids: Grids, order: int, place: float) -> Vector:
    """The value there of each polynomial that is 1 at one of the places, and 0 at the others."""
    gaps = place - load(grids.places, (order, 0), ORDER)
    terms = load(grids.factors, (order, 0), ORDER) / where(abs(gaps) < _TINY, _TINY, gaps)
    return terms * (1.0 / total(terms))


@subroutine
def mean_over(
    grids: Grids, grid: int, profile: Profile, period: Any, query: Array, unit: float
) -> float:
    """The weighted mean of a profile over a grid's points. A fading one is doubled `unit` times.

    NaN if the points' nearest images are not all in one copy of a periodic box.
    """
    squares = stack_array(_PLACES, np.float64)
    store(squares, 0, splat(0.0, _PLACES))
    for axis in range(len(query)):
        offset, half = query[axis] - grids.centres[grid, axis], grids.halves[grid, axis]
        length = _length(period, axis)
        if abs(offset) > 0.5 * length:
            offset -= where(offset > 0.0, length, -length)
        if abs(offset) + half > 0.5 * length:
            return np.nan
        gaps = load(grids.places, (grids.orders[grid, axis], 0), ORDER) * half - offset
        store(squares, axis * ORDER, gaps * gaps)
    weights = grids.weights[grids.starts[grid] :]
    ys, zs = grids.orders[grid, 1], grids.orders[grid, 2]
    if profile.kind == GAUSSIAN:
        return _mean_of_product(weights, ys, zs, profile, squares, len(query)) * exp2(unit)
    sums, at = splat(0.0, ORDER), 0
    for z in range(zs):
        for y in range(ys):
            reduced = load(squares, 0, ORDER) + (squares[ORDER + y] + squares[2 * ORDER + z])
            if fades(profile):
                shares = exp2(unit - halvings(profile, Euclidean(None, 0.0), reduced))
            else:
                shares = height(profile, Euclidean(None, 0.0), reduced)
            sums, at = sums + shares * load(weights, at, ORDER), at + ORDER
    return total(sums)


@inline
def _mean_of_product(
    weights: Array, ys: int, zs: int, profile: Profile, squares: Array, axes: int
) -> float:
    """A Gaussian is the product of one along each axis, so few exponentials serve a whole grid."""
    factors = stack_array(_PLACES, np.float64)
    store(factors, 0, splat(1.0, _PLACES))
    for first in range(0, axes * ORDER, ORDER):
        counts = halvings(profile, Euclidean(None, 0.0), load(squares, first, ORDER))
        store(factors, first, exp2(0.0 - counts))
    sums, at = splat(0.0, ORDER), 0
    for z in range(zs):
        layer = splat(0.0, ORDER)
        for y in range(ys):
            layer, at = layer + load(weights, at, ORDER) * factors[ORDER + y], at + ORDER
        sums = sums + layer * factors[2 * ORDER + z]
    return total(sums * load(factors, 0, ORDER))


@by_type
def _length(period: Any, axis: int) -> Any:
    if period == types.none:
        return lambda period, axis: np.inf
    return lambda period, axis: period[axis]
