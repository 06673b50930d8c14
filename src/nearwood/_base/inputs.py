"""The door: every argument is checked and converted here, once. Errors name its first bad row."""

import math
import numbers
import operator
from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from .types import MAX_COORDINATE, MAX_ID, Array

MAX_POINTS = MAX_ID - 256
MAX_DIMENSIONS = 1_000_000

_EXACT_INTEGERS = 2**53
_INEXACT = "has an integer that float64 cannot hold exactly; subtract an offset"
_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)

Columns = tuple[Any, ...] | None


class BadRowError(ValueError):
    """A row of an argument that cannot be used."""

    def __init__(self, name: str, row: int, problem: str) -> None:
        super().__init__(name, row, problem)
        self.name, self.row, self.problem = name, row, problem

    def __str__(self) -> str:
        return f"{self.name}: row {self.row} {self.problem}"


def refuse_rows(bad: Array, name: str, problem: str) -> None:
    """Raise for the first row that has a true entry in `bad`."""
    if bad.any():
        width = bad.shape[-1] if bad.ndim > 1 else 1
        raise BadRowError(name, int(bad.argmax()) // width, problem)


def _refuse_masked(data: Any, name: str) -> None:
    is_of_rows = isinstance(data, list | tuple) and data and isinstance(data[0], np.ma.MaskedArray)
    if is_of_rows or isinstance(data, np.ma.MaskedArray):
        refuse_rows(np.ma.getmaskarray(np.ma.asarray(data)), name, "has a masked cell")


def reals(data: Any, name: str) -> Array:
    """Any array of real numbers as native float64 or float32, with no integer rounded."""
    if type(data) is np.ndarray and (data.dtype is _FLOAT64 or data.dtype is _FLOAT32):
        return data
    if data is None or hasattr(data, "toarray"):
        raise TypeError(f"{name} must be a dense array of numbers, not {type(data).__name__}")
    _refuse_masked(data, name)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must be numbers in rows of equal length ({error})") from None
    if array.dtype.kind == "O":
        return _reals_from_objects(array, name)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "f" and array.itemsize == 4:
        return array.astype(np.float32, copy=False)
    floats = array.astype(np.float64, copy=False)
    if array.itemsize > 8:
        is_rounded = (array != floats) & (np.abs(floats) >= _EXACT_INTEGERS) & np.isfinite(floats)
        refuse_rows(is_rounded, name, _INEXACT)
    # In a list or a frame, NumPy may already have rounded an integer that sat beside floats.
    may_round = array.dtype.kind != "f" or not isinstance(data, np.ndarray)
    if may_round and array.itemsize == 8 and np.abs(floats).max(initial=0) >= _EXACT_INTEGERS:
        exact = data.astype(object) if hasattr(data, "iloc") else data
        return _reals_from_objects(np.asarray(exact, dtype=object), name)
    return floats


def _reals_from_objects(array: Array, name: str) -> Array:
    floats = np.empty(array.size)
    for at, item in enumerate(array.flat):
        row = at // array.shape[-1] if array.ndim > 1 else at
        if isinstance(item, str | bytes | complex) or not hasattr(item, "__float__"):
            raise TypeError(f"{name}: row {row} holds {item!r:.60}, which is not a real number")
        if isinstance(item, numbers.Integral):
            whole = int(item)
            if whole.bit_length() > 1000 or float(whole) != whole:
                raise BadRowError(name, row, _INEXACT)
        floats[at] = float(item)
    return floats.reshape(array.shape)


def check_coordinates(rows: Array, name: str) -> None:
    """Refuse NaN, infinity and what would overflow, using no memory when all is well."""
    if (
        rows.size
        and not -MAX_COORDINATE <= float(rows.min()) <= float(rows.max()) <= MAX_COORDINATE
    ):
        refuse_rows(~np.isfinite(rows), name, "has a NaN or infinite coordinate")
        problem = f"has a coordinate beyond ±{MAX_COORDINATE:g}; rescale the data"
        refuse_rows(np.abs(rows) > MAX_COORDINATE, name, problem)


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


def columns_of(data: Any) -> Columns:
    """The column names of a data frame."""
    names = getattr(data, "column_names", None) if hasattr(data, "schema") else None
    names = getattr(data, "columns", None) if names is None else names
    return None if names is None else tuple(names)


def batch(data: Any, name: str, dimensions: int, columns: Columns) -> Array:
    """One point or any batch of them, as `(..., d)`, to go with a tree's own."""
    if columns is not None:
        given = columns_of(data)
        if given is None and hasattr(data, "iloc") and set(data.index) & set(columns):
            given = tuple(data.index)  # one row of a frame
        if given is not None and given != columns:
            raise ValueError(
                f"{name} has the columns {list(given)}, but the tree was built from {list(columns)}"
            )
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
    array = reals(data, name).astype(np.float64)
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
    if type(number) is int and number > 0:
        return number
    if isinstance(number, bool) or not hasattr(number, "__index__") or np.ndim(number):
        raise TypeError(f"{name} must be an integer, not {number!r:.60}")
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return operator.index(number)


def workers(number: Any) -> int | None:
    if number is None or (isinstance(number, numbers.Integral) and number == -1):
        return None if number is None else -1
    return positive_integer(number, "workers (or -1, for all cores)")


def eps(number: Any) -> float:
    if not isinstance(number, numbers.Real):
        raise TypeError(f"eps must be a number, not {number!r:.60}")
    if not 0 <= float(number) < math.inf:
        raise ValueError(f"eps must be finite and not negative, not {number}")
    return float(number)


def choice(word: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(word, str) or word not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {word!r:.60}")
    return word


def allowed(data: Any, length: int) -> Array:
    _refuse_masked(data, "allowed")
    mask = np.asarray(data)
    if mask.dtype != np.bool_ and mask.size:
        raise TypeError(f"allowed must hold a boolean for each index, not {mask.dtype}")
    if mask.shape != (length,):
        raise ValueError(f"allowed must have the shape ({length},), by index, not {mask.shape}")
    return np.require(mask, np.bool_, ["C", "W"])


def indices(data: Any, name: str) -> Array:
    """Indices of any shape as int64. They need not be stored."""
    _refuse_masked(data, name)
    data = list(data) if isinstance(data, Set | Iterator) else data
    array = np.asarray(data)
    has_booleans = isinstance(data, list | tuple) and not {bool, np.bool_}.isdisjoint(
        map(type, data)
    )
    if array.dtype == np.bool_ or has_booleans:
        raise TypeError(f"{name} must be integers, not booleans; for a mask use tree.indices[mask]")
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    return array.astype(np.int64, copy=False)


def distinct(flat: Array) -> Array:
    """Ascending, without repeats. `np.unique` would hash, which is far slower here."""
    ordered = np.sort(flat)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]


def weights(data: Any, count: int) -> Array:
    array = reals(data, "weights").astype(np.float64, copy=False)
    if array.shape != (count,):
        raise ValueError(
            f"weights must have one number for each of {count} points, not {array.shape}"
        )
    refuse_rows(~np.isfinite(array), "weights", "is NaN or infinite")
    return array
