"""The door: every argument is checked and converted here, once. Errors name its first bad row.

`arrays` takes the cells out of whatever holds them, and `labels` compares names and indexes.
"""

import math
import numbers
import operator
from collections.abc import Iterator, Set
from typing import Any, NoReturn

import numpy as np

from . import arrays, labels
from .arrays import limits, reals, refuse_units
from .errors import BadRowError as BadRowError
from .errors import refuse_rows
from .frames import columns_of as columns_of
from .types import MAX_COORDINATE, MAX_ID, Array, Columns

MAX_POINTS = MAX_ID - 256
MAX_DIMENSIONS = 1_000_000

_INT64 = np.dtype(np.int64)
_FEW_CELLS = 64  # Python gets through these before NumPy has begun


def check_coordinates(rows: Array, name: str) -> None:
    """Refuse NaN, infinity and what would overflow, using no memory when all is well."""
    if rows.size <= _FEW_CELLS and math.hypot(*rows.ravel().tolist()) <= MAX_COORDINATE:
        return
    if not -MAX_COORDINATE <= float(rows.min()) <= float(rows.max()) <= MAX_COORDINATE:
        refuse_rows(~np.isfinite(rows), name, "has a NaN or infinite coordinate, or lacks one")
        problem = f"has a coordinate beyond ±{MAX_COORDINATE:g}; rescale the data"
        refuse_rows(np.abs(rows) > MAX_COORDINATE, name, problem)


def explain_refusal(rows: Array, name: str) -> NoReturn:
    """Raise the error for coordinates that a kernel has refused."""
    check_coordinates(rows, name)
    raise ValueError(f"{name} was changed during the call")


def points(data: Any) -> Array:
    """The points of a new tree, as `(n, d)`. Their values are checked as they are copied."""
    rows = reals(data, "points")
    if rows.ndim != 2:
        hint = "; for points on a line, use points.reshape(-1, 1)" if rows.ndim == 1 else ""
        raise ValueError(f"points must have the shape (n, d), not {rows.shape}{hint}")
    if not 1 <= rows.shape[1] <= MAX_DIMENSIONS:
        raise ValueError(
            f"points must have 1 to {MAX_DIMENSIONS:,} dimensions, not {rows.shape[1]:,}"
        )
    check_count(len(rows))
    return rows


def check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise ValueError(
            f"points: a tree holds {MAX_POINTS:,} at most, not {count:,}; see nearwood.distributed"
        )


def batch(data: Any, name: str, dimensions: int, columns: Columns) -> Array:
    """One point or any batch of them, as `(..., d)`, to go with a tree's own."""
    if columns is not None:
        labels.names_of(data, name, columns)
    array = reals(data, name)
    if array.ndim == 0 or array.shape[-1] != dimensions:
        if array.shape == (0,):
            return array.reshape(0, dimensions)
        raise ValueError(
            f"{name} has the shape {array.shape}, but the tree's points have {dimensions} "
            f"dimensions: it must be ({dimensions},) or (..., {dimensions})"
        )
    return array


def radii(data: Any, name: str, shape: tuple[int, ...]) -> Array:
    """A distance for all queries or one for each, flat."""
    if type(data) is float and data >= 0:
        return np.array([data])
    array = limits(data, name).astype(np.float64)
    if array.ndim:
        try:
            array = np.broadcast_to(array, shape)
        except ValueError:
            each = f" or one for each query, {shape}" if shape else ""
            raise ValueError(f"{name} must be one number{each}, not {array.shape}") from None
    elif not array >= 0:
        raise ValueError(f"{name} must not be negative or NaN, and is {array}")
    flat = array.flatten()
    refuse_rows(~(flat >= 0), name, "is negative or NaN")
    return flat


def positive_integer(number: Any, name: str) -> int:
    if type(number) in (int, np.int64) and number > 0:
        return int(number)
    refuse_units(number, name)
    if isinstance(number, bool) or not hasattr(number, "__index__") or np.ndim(number):
        raise TypeError(f"{name} must be an integer, not {number!r:.60}")
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return operator.index(number)


def workers(number: Any) -> int | None:
    if number is None or (type(number) is int and number > 0):
        return number
    if isinstance(number, numbers.Integral) and number == -1:
        return -1
    return positive_integer(number, "workers (or -1, for all cores)")


def not_negative(number: Any, name: str) -> float:
    if type(number) in (int, float) and 0 <= number < MAX_COORDINATE:
        return float(number)
    refuse_units(number, name)
    if isinstance(number, complex) or not isinstance(number, numbers.Number):
        raise TypeError(f"{name} must be a number, not {number!r:.60}")
    factor = float(number)  # type: ignore[arg-type]
    if not 0 <= factor < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {number}")
    return factor


def scale(number: Any, name: str) -> float:
    """A positive number whose square neither overflows nor vanishes."""
    if isinstance(number, numbers.Real) and not float(number) > 0:
        raise ValueError(f"{name} must be positive, not {number}")
    size = not_negative(number, name)
    if not 1 / MAX_COORDINATE <= size <= MAX_COORDINATE:
        span = f"{1 / MAX_COORDINATE:g} to {MAX_COORDINATE:g}"
        raise ValueError(f"{name} must be from {span}, not {size}; rescale the data")
    return size


def choice(word: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(word, str) or word not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {word!r:.60}")
    return word


def allowed(data: Any, length: int) -> Array:
    is_ready = type(data) is np.ndarray and data.dtype.kind == "b" and data.flags.carray
    if is_ready and data.shape == (length,):
        return data
    mask = arrays.booleans_or_integers(data, "allowed")
    if mask.dtype != np.bool_ and mask.size:
        raise TypeError(f"allowed must hold a boolean for each index, not {mask.dtype}")
    if mask.shape != (length,):
        raise ValueError(f"allowed must have the shape ({length},), by index, not {mask.shape}")
    return np.require(mask, np.bool_, ["C", "W"])


def indices(data: Any, name: str) -> Array:
    """Indices of any shape as int64. They need not be stored."""
    if type(data) in (int, np.int64, np.ndarray) and (array := np.asarray(data)).dtype is _INT64:
        return array
    data = arrays.unwrapped(list(data) if isinstance(data, Set | Iterator) else data, name)
    array = arrays.booleans_or_integers(data, name)
    cell_types = arrays.cell_types(data) if isinstance(data, list | tuple) else set()
    if array.dtype == np.bool_ or cell_types & {bool, np.bool_}:
        raise TypeError(f"{name} must be integers, not booleans; for a mask use tree.indices[mask]")
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    return array.astype(np.int64, copy=False)


def distinct(flat: Array) -> Array:
    """Ascending, without repeats. `np.unique` would hash, which is far slower here."""
    if len(flat) < 2:
        return flat
    ordered, is_first = np.sort(flat), np.empty(len(flat), np.bool_)
    is_first[0], is_first[1:] = True, ordered[1:] != ordered[:-1]
    return ordered[is_first]


def weights(data: Any, count: int) -> Array:
    array = reals(data, "weights").astype(np.float64, copy=False)
    if array.shape != (count,):
        raise ValueError(
            f"weights must have one number for each of {count} points, not {array.shape}"
        )
    refuse_rows(~np.isfinite(array), "weights", "is NaN or infinite")
    return array
