"""The moments of a set of points in 3-D, from which its covariance follows. In 2-D, z is 0.

They are sums of the *offsets* from an origin, which is one of the points. About any other origin,
such as that of a map, the covariance would be the small difference of two large numbers.
"""

from typing import Any, NamedTuple, TypeAlias

from numba import int64

from .compiler.jit import inline
from .layout import BLOCK, Points, block, coordinate
from .simd import Vector, lane_count, splat, total, where

# Tuples, of numbers or of vectors:
Place: TypeAlias = Any  # x, y and z
Moments: TypeAlias = Any  # the count, and the sums of x, y, z, xx, yy, zz, xy, xz and yz

MOMENTS = 10
SUMMARY = MOMENTS + 3  # the origin follows the moments


@inline
def place_at(points: Points, position: int) -> Place:
    z = coordinate(points, 2, position) if len(points.coords) == 3 else 0.0
    return coordinate(points, 0, position), coordinate(points, 1, position), z


@inline
def of_offsets(count: Vector, x: Vector, y: Vector, z: Vector) -> Moments:
    return count, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z


@inline
def of_points(points: Points, start: int, chosen: int, origin: Place) -> Moments:
    """Those of the `chosen` points of the block at `start`."""
    x = where(chosen, block(points, 0, start) - origin[0], 0.0)
    y = where(chosen, block(points, 1, start) - origin[1], 0.0)
    z = splat(0.0, BLOCK)
    if len(points.coords) == 3:
        z = where(chosen, block(points, 2, start) - origin[2], 0.0)
    return (float(lane_count(chosen)), *summed(of_offsets(x, x, y, z))[1:])


@inline
def summed(m: Moments) -> Moments:
    """All the lanes together."""
    firsts = total(m[0]), total(m[1]), total(m[2]), total(m[3])
    return (*firsts, total(m[4]), total(m[5]), total(m[6]), total(m[7]), total(m[8]), total(m[9]))


@inline
def added(a: Moments, b: Moments) -> Moments:
    """Two sets together, about the origin that both have."""
    firsts = a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]
    return (*firsts, a[4] + b[4], a[5] + b[5], a[6] + b[6], a[7] + b[7], a[8] + b[8], a[9] + b[9])


@inline
def moved(summary: Any, origin: Place) -> Moments:
    """The moments of a summary, about another origin."""
    count, x, y, z = summary[0], summary[1], summary[2], summary[3]
    dx, dy, dz = summary[10] - origin[0], summary[11] - origin[1], summary[12] - origin[2]
    new_x, new_y, new_z = x + count * dx, y + count * dy, z + count * dz
    return (
        count,
        new_x,
        new_y,
        new_z,
        summary[4] + (x + new_x) * dx,
        summary[5] + (y + new_y) * dy,
        summary[6] + (z + new_z) * dz,
        summary[7] + x * dy + new_y * dx,
        summary[8] + x * dz + new_z * dx,
        summary[9] + y * dz + new_z * dy,
    )


class MomentsOf(NamedTuple):
    """A summary in the sense of `summaries`: `SUMMARY` numbers for each child."""

    points: Points

    def of_block(self, start: int, live: int) -> Any:
        origin = place_at(self.points, int64(start))
        return of_points(self.points, int64(start), live, origin) + origin

    def joined(self, first: Any, second: Any) -> Any:
        origin = first[10:] if first[0] else (second[10], second[11], second[12])
        return added(first, moved(second, origin)) + origin
