"""What each operation means, in NumPy. This is also what runs when a kernel is not compiled.

A vector is an array here, of any shape. So a metric can measure all pairs of many points at once.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base.types import Array
from .vector import Vector

_atan = np.vectorize(math.atan, [np.float64])  # NumPy's own may differ in the last bit


def splat(scalar: Any, lanes: int) -> Vector:
    """A vector with `scalar` in each of its lanes."""
    return np.full(lanes, scalar)


def lane_numbers(lanes: int) -> Vector:
    """The int32 vector 0, 1, 2, ..."""
    return np.arange(lanes, dtype=np.int32)


def cast(vector: Vector, dtype: Any) -> Vector:
    """Convert each lane to another type of number."""
    return vector.astype(dtype)


def reinterpret(value: Vector, dtype: Any) -> Vector:
    """The same bits as another type of the same width."""
    return np.asarray(value).view(dtype)[()]


def high_words(vector: Vector) -> Vector:
    """The upper half of each float64, as int32. It rises with any float that is not negative."""
    return (vector.view(np.int64) >> 32).astype(np.int32)


def transposed(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, ...]:
    """Four vectors of four lanes: the first has the first lane of each of these, and so on."""
    return tuple(np.stack([a, b, c, d], axis=1))


def where(condition: Any, chosen: Vector, otherwise: Vector) -> Vector:
    """Choose lane by lane, without a branch, by booleans or by a set of lanes."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, otherwise)
    if isinstance(condition, (bool, np.bool_)):
        return chosen if condition else otherwise
    return np.where(_booleans(condition, np.broadcast(chosen, otherwise).size), chosen, otherwise)


def minimum(left: Vector, right: Vector) -> Vector:
    """The lesser; `right` if either is NaN."""
    return where(left < right, left, right)


def maximum(left: Vector, right: Vector) -> Vector:
    """The greater; `right` if either is NaN."""
    return where(left > right, left, right)


def lowest_eight(vector: Vector) -> Vector:
    """Eight lanes, of which one is the least of all."""
    return _halved(minimum, vector, 8)


def highest_eight(vector: Vector) -> Vector:
    """Eight lanes, of which one is the greatest of all."""
    return _halved(maximum, vector, 8)


def lowest(vector: Vector) -> Any:
    return _halved(minimum, vector, 1)[0]


def highest(vector: Vector) -> Any:
    return _halved(maximum, vector, 1)[0]


def total(vector: Vector) -> Any:
    return _halved(np.add, vector, 1)[0]


def sqrt(value: Vector) -> Vector:
    return np.sqrt(value)


def arctan(value: Vector) -> Vector:
    """The C library's `atan`, one lane at a time."""
    return _atan(value)[()]


def polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """Horner's rule, for a tuple of coefficients that begins with the constant term."""
    *rest, result = coefficients
    for coefficient in reversed(rest):
        result = result * x + coefficient
    return result


def bits(booleans: Vector) -> int:
    """The set of the lanes that are true."""
    return int.from_bytes(np.packbits(booleans, bitorder="little").tobytes(), "little")


def rarely(condition: Any) -> bool:
    """The condition, with a hint to keep its branch out of the usual path."""
    return bool(condition)


def lane_count(lane_set: int) -> int:
    return _unsigned(lane_set).bit_count()


def first_lane(lane_set: int) -> int:
    """The lowest lane of a set that is not empty."""
    return last_lane(lane_set & -lane_set)


def last_lane(lane_set: int) -> int:
    """The highest lane of a set that is not empty."""
    return _unsigned(lane_set).bit_length() - 1


def first_lanes(count: int, lanes: int) -> int:
    """The set of the first `count` lanes, of `lanes` in all."""
    return (1 << min(max(int(count), 0), lanes)) - 1


def each_lane(lane_set: int) -> Iterator[int]:
    """Iterate over the lanes of a set, from the lowest."""
    return iter(np.flatnonzero(_booleans(lane_set, 64)).tolist())


def load(array: Array, index: Any, lanes: int) -> Vector:
    return _run(array, index, lanes).copy()


def store(array: Array, index: Any, vector: Vector) -> None:
    _run(array, index, len(vector))[:] = vector


def gather(array: Array, row: tuple[int, ...], columns: Vector) -> Vector:
    """`array[*row, columns]`, for a vector of columns and an array of any strides."""
    return array[row][columns]


def prefetch(array: Array, index: Any) -> None:
    """Start fetching the cache line of `array[index]`."""


def append(array: Array, index: Any, vector: Vector, lane_set: int) -> None:
    """Store the chosen lanes side by side. Up to a whole vector after `index` is overwritten."""
    store(array, index, vector[_booleans(lane_set, len(vector))])


def stack_array(length: int, dtype: Any) -> Array:
    """An array of constant length, not initialised, that lasts until the caller returns."""
    return np.empty(length, dtype)


def count_below(vector: Vector, array: Array, index: Any, length: int) -> Vector:
    """For each lane, how many of the `length` elements from `array[index]` on are less."""
    return (_run(array, index, length)[:, None] < vector).sum(axis=0, dtype=vector.dtype)


def _run(array: Array, index: Any, length: int) -> Array:
    *row, first = index if isinstance(index, tuple) else (index,)
    return array[(*row, slice(first, first + length))]


def _halved(combine: Any, vector: Vector, lanes: int) -> Vector:
    """Combine the halves until so many lanes are left. This order settles how a sum rounds."""
    while (half := len(vector) // 2) >= lanes:
        vector = combine(vector[:half], vector[half:])
    return vector


def _unsigned(lane_set: int) -> int:
    return int(lane_set) % 2**64


def _booleans(lane_set: int, lanes: int) -> Vector:
    packed = np.frombuffer(_unsigned(lane_set).to_bytes(8, "little"), np.uint8)
    return np.unpackbits(packed, count=lanes, bitorder="little").view(np.bool_)
