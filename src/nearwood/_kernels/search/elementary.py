"""Powers and angles of whole vectors, several times quicker than the C library's one at a time."""

import math

import numpy as np

from ..compiler.jit import inline, subroutine
from ..simd import Vector, arctan, bits, cast, maximum, polynomial, reinterpret, where

_LOG2_SERIES = tuple(2 / math.log(2) / (2 * n + 1) for n in range(11))
_EXP2_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(14))
_ATAN_SERIES = tuple((-1) ** n / (2 * n + 3) for n in range(9))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_LARGEST_WHOLE = 24
_SMALL_TANGENT = 0.125


@subroutine
def power(x: Vector, p: float) -> Vector:
    """`x ** p` for `x >= 0`, exact at 1. What would underflow comes out as 1e-301 or less."""
    if p <= _LARGEST_WHOLE and p == int(p):
        result = x
        for _ in range(1, int(p)):
            result = result * x
        return result
    pattern = reinterpret(x, np.int64)
    exponent = (pattern - _ROOT_HALF_BITS) >> 52
    mantissa = reinterpret(pattern - (exponent << 52), np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    logarithm = cast(exponent, np.float64) + ratio * polynomial(ratio * ratio, _LOG2_SERIES)
    return exp2(logarithm * p)


@inline
def exp2(x: Vector) -> Vector:
    """`2 ** x` for `x` up to 1000. What would underflow comes out as 1e-301."""
    scaled = maximum(x, -1000.0)
    rounded = scaled + _ROUNDER
    fraction = polynomial(scaled - (rounded - _ROUNDER), _EXP2_SERIES)
    whole = reinterpret(rounded, np.int64) << 52
    return reinterpret(reinterpret(fraction, np.int64) + whole, np.float64)


@subroutine
def angle(tangent: Vector) -> Vector:
    """The arctangent. It never falls as the tangent rises: the series is a small correction."""
    square = tangent * tangent
    small = tangent - tangent * square * polynomial(square, _ATAN_SERIES)
    if bits(tangent > _SMALL_TANGENT):
        return where(tangent > _SMALL_TANGENT, arctan(tangent), small)
    return small
