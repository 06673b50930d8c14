"""Powers and angles of whole vectors, several times quicker than the C library's one at a time."""

import math

import numpy as np

from ..compiler.jit import inline, subroutine
from ..simd import Vector, arctan, bits, cast, maximum, polynomial, reinterpret, where

ROUGH_ERROR = 6e-11

_LOG2_SERIES = tuple(2 / math.log(2) / (2 * n + 1) for n in range(11))
_EXP2_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(14))
# The polynomial that meets 2 ** x at eight Chebyshev points from -1/2 to 1/2.
_ROUGH_EXP2 = (
    0.9999999999595622,
    0.6931471805568341,
    0.24022651213495422,
    0.055504109063177154,
    0.009618025613598036,
    0.0013333478480888061,
    0.00015469729140704658,
    1.5303699001378845e-05,
)
_LONG_ATAN_SERIES = tuple((-1) ** n / (2 * n + 3) for n in range(18))
_ATAN_SERIES = _LONG_ATAN_SERIES[:9]
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_LARGEST_WHOLE = 24
_SMALL_TANGENT = 0.125
_TAN_EIGHTH = math.tan(math.pi / 8)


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
    fraction, whole = _split(x)
    return _doubled(polynomial(fraction, _EXP2_SERIES), whole)


@inline
def rough_exp2(x: Vector) -> Vector:
    """`exp2` to a relative error of `ROUGH_ERROR`. Few of its steps wait for one another."""
    (f, whole), c = _split(x), _ROUGH_EXP2
    square = f * f
    low, high = (
        f * c[1] + c[0] + (f * c[3] + c[2]) * square,
        f * c[5] + c[4] + (f * c[7] + c[6]) * square,
    )
    return _doubled(low + high * (square * square), whole)


@inline
def _split(x: Vector) -> tuple[Vector, Vector]:
    """What is left beside the nearest integer, and that integer in the place of an exponent."""
    scaled = maximum(x, -1000.0)
    rounded = scaled + _ROUNDER
    return scaled - (rounded - _ROUNDER), reinterpret(rounded, np.int64) << 52


@inline
def _doubled(x: Vector, whole: Vector) -> Vector:
    return reinterpret(reinterpret(x, np.int64) + whole, np.float64)


@subroutine
def angle(tangent: Vector) -> Vector:
    """The arctangent. It never falls as the tangent rises: the series is a small correction."""
    small = _by_series(tangent, _ATAN_SERIES)
    if bits(tangent > _SMALL_TANGENT):
        return where(tangent > _SMALL_TANGENT, arctan(tangent), small)
    return small


@subroutine
def quick_angle(tangent: Vector) -> Vector:
    """Within a few last bits of `angle`, which for wide angles takes far longer."""
    if not bits(tangent > _SMALL_TANGENT):
        return _by_series(tangent, _ATAN_SERIES)
    # The series gets the tangent of what is left after a turn by 0, π/4 or π/2.
    is_low, is_high = tangent < _TAN_EIGHTH, tangent > 1.0 / _TAN_EIGHTH
    rise = where(is_low, tangent, where(is_high, -1.0, tangent - 1.0))
    rest = rise / where(is_low, 1.0, where(is_high, tangent, tangent + 1.0))
    turn = where(is_low, 0.0, where(is_high, math.pi / 2, math.pi / 4))
    return turn + _by_series(rest, _LONG_ATAN_SERIES)


@inline
def _by_series(tangent: Vector, series: tuple[float, ...]) -> Vector:
    square = tangent * tangent
    return tangent - tangent * square * polynomial(square, series)
