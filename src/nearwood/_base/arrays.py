"""Whatever holds an argument's cells, as a NumPy array, with nothing lost on the way.

`np.asarray` alone drops masks and units, and rounds an integer that stands beside a float.
"""

import itertools
import math
import numbers
import operator
import sys
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import frames
from .errors import BadRowError, NullCellError, refuse_rows
from .types import EXACT_INTEGERS, Array

_INEXACT = "has an integer that float64 cannot hold exactly; subtract an offset"
_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)
_NOT_REAL = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)
_LISTS = {list, tuple}
_FLOATS = {float, np.float64}
_PLAIN = {float, int, bool, np.ndarray, *np.sctypeDict.values()}


def refuse_units(data: Any, name: str) -> None:
    """Refuse a quantity of Astropy, Pint or the like: the tree does not know its points' unit."""
    if not hasattr(type(data), "__array_ufunc__"):
        return
    for attribute, conversion in (("unit", ".to_value(unit)"), ("units", ".to(unit).magnitude")):
        unit = getattr(data, attribute, None)
        # Frames and record arrays show a column of that name as an attribute, and it is no unit.
        is_unit = unit is not None and not isinstance(unit, str) and not hasattr(unit, "shape")
        if is_unit and frames.index_of(data) is None:
            raise TypeError(
                f"{name} carries a unit ({unit}), which would be dropped; convert it to the unit "
                f"that the tree works in and pass plain numbers, as with {conversion}"
            )


def cell_types(data: Iterable[Any]) -> set[type]:
    """The types on the first level of nested lists that holds anything but lists."""
    types = set(map(type, data))
    if types and types <= _LISTS:
        return cell_types(list(itertools.chain.from_iterable(data)))
    return types


def unwrapped(data: Any, name: str) -> Any:
    """An array, a scalar or nested lists of them, in which no mask, unit or frame is left."""
    if isinstance(data, deque):
        data = list(data)
    if isinstance(data, list | tuple):
        return data if cell_types(data) <= _PLAIN else _unwrapped_items(data, name)
    if type(data) in _PLAIN:
        return data
    if (floats := frames.pandas_floats(data)) is not None:
        return floats
    refuse_units(data, name)
    if isinstance(data, np.ndarray):
        refuse_rows(np.asarray(np.ma.getmask(data)), name, "has a masked cell")
        return np.asarray(data)
    table = frames.opened(data, name)
    if table is None:
        return data
    if not frames.is_series(table):
        return _reals_from_frame(table, name)
    column = frames.array_of(table, name)
    # The objects may be rows, as in a column of embeddings.
    return unwrapped(column.tolist(), name) if column.dtype.kind == "O" else column


def _unwrapped_items(items: list[Any] | tuple[Any, ...], name: str) -> list[Any]:
    plain = []
    for at, item in enumerate(items):
        try:
            plain.append(unwrapped(item, name))
        except BadRowError as error:
            shape = np.shape(np.array(item, object))
            row = at * math.prod(shape[:-1]) + error.row if len(shape) > 1 else at
            raise type(error)(name, row, error.problem) from None
    return plain


def reals(data: Any, name: str) -> Array:
    """Any array of real numbers as native float64 or float32, with no integer rounded.

    A null in a column of numbers becomes NaN.
    """
    if type(data) is np.ndarray and (data.dtype is _FLOAT64 or data.dtype is _FLOAT32):
        return data
    if type(data) in _LISTS and _FLOATS.issuperset(map(type, data)):  # as one point often is
        return np.array(data, _FLOAT64)
    if data is None:
        raise TypeError(f"{name} must hold real numbers, not None")
    if hasattr(type(data), "toarray"):
        raise TypeError(f"{name} must be a dense array of numbers, not {type(data).__name__}")
    data = unwrapped(data, name)
    try:
        array = np.asarray(data)
    except ValueError as error:
        if isinstance(data, list | tuple):
            _refuse_uneven(data, name)
        raise ValueError(f"{name} must be numbers in rows of equal length ({error})") from None
    if array.dtype.kind in "SUc" and isinstance(data, list | tuple):
        array = np.asarray(data, object)  # one such cell has converted the rest, so find it
    if array.dtype.kind == "O":
        return _reals_from_objects(array, name)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "f" and array.itemsize == 4:
        return array.astype(np.float32, copy=False)
    floats = array.astype(np.float64, copy=False)
    if array.itemsize > 8:
        is_rounded = (array != floats) & (np.abs(floats) >= EXACT_INTEGERS) & np.isfinite(floats)
        refuse_rows(is_rounded, name, _INEXACT)
    # In a list, NumPy may already have rounded an integer that stood beside floats.
    may_round = array.dtype.kind != "f" or not isinstance(data, np.ndarray)
    if may_round and array.itemsize == 8 and np.count_nonzero(np.abs(floats) >= EXACT_INTEGERS):
        return _reals_from_objects(np.asarray(data, dtype=object), name)
    return floats


def _refuse_uneven(rows: list[Any] | tuple[Any, ...], name: str) -> None:
    """Name the first row that is missing, or is not as long as the first one."""
    lengths = [operator.length_hint(row, 1) for row in rows]
    for at, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if frames.is_null(row):
            raise NullCellError(name, at, "is missing")
        if length != lengths[0]:
            problem = f"has the length {length}, and row 0 has {lengths[0]}; rows must be alike"
            raise BadRowError(name, at, problem)


def limits(data: Any, name: str) -> Array:
    """Like `reals`, for numbers that distances are compared with.

    An integer that float64 lacks, such as `sys.maxsize`, is rounded down. No distance lies between.
    """
    try:
        return reals(data, name)
    except BadRowError:
        cells = np.asarray(unwrapped(data, name), object)
    return _reals_from_objects(cells, name, rounds_down=True)


def _reals_from_frame(frame: Any, name: str) -> Array:
    """Column by column, because a frame's own conversion rounds integers and counts times."""
    if (floats := frames.floats_of(frame)) is not None:
        return floats
    series = list(frame.iter_columns())
    columns = [frames.array_of(column, name) for column in series]
    are_numbers = [column.ndim == 1 and column.dtype.kind in "biuf" for column in columns]
    is_single = all(are_numbers) and np.result_type(*{c.dtype for c in columns}) == _FLOAT32
    rows = np.empty(frame.shape, _FLOAT32 if is_single else _FLOAT64, order="F")
    errors = []
    for axis, column in enumerate(columns):
        cells = column if are_numbers[axis] else frames.objects_of(series[axis], name)
        try:
            rows[:, axis] = reals(cells, name)
        except BadRowError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.row)
    return rows


def _reals_from_objects(array: Array, name: str, rounds_down: bool = False) -> Array:
    width = array.shape[-1] if array.ndim > 1 else 1
    floats = (_real(item, name, at // width, rounds_down) for at, item in enumerate(array.flat))
    return np.fromiter(floats, np.float64, array.size).reshape(array.shape)


def _real(item: Any, name: str, row: int, rounds_down: bool) -> float:
    if isinstance(item, float):
        return item
    if type(item) is not int:
        refuse_units(item, name)
        if item is np.ma.masked:
            raise BadRowError(name, row, "has a masked cell")
        if frames.is_null(item):
            raise NullCellError(name, row, f"holds {item!r}, which is a missing number")
        if isinstance(item, _NOT_REAL) or not hasattr(item, "__float__") or np.ndim(item):
            raise TypeError(f"{name}: row {row} holds {item!r:.60}, which is not a real number")
    # Python compares its own numbers with a float exactly. NumPy's are rounded first.
    exact = item.item() if isinstance(item, np.generic | np.ndarray) else item
    try:
        number = float(exact)
    except OverflowError:
        number = sys.float_info.max if exact > 0 else -sys.float_info.max
    is_large = EXACT_INTEGERS <= abs(number) < math.inf
    is_rounded = is_large and exact != number and isinstance(exact, numbers.Number)
    if not is_rounded:
        return number
    if not rounds_down:
        raise BadRowError(name, row, _INEXACT)
    return math.nextafter(number, -math.inf) if number > exact else number


def booleans_or_integers(data: Any, name: str) -> Array:
    """An array that should be a mask or indices. A missing cell is refused, not made a NaN."""
    plain = unwrapped(data, name)
    array = np.asarray(plain)
    if array.dtype.kind == "O":
        cells = array.ravel().tolist()
        for row, cell in enumerate(cells if array.ndim else ()):
            if frames.is_null(cell):
                raise NullCellError(name, row, "is missing")
        return np.asarray(unwrapped(cells, name)).reshape(array.shape)
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise NullCellError(name, int(np.isnan(array).argmax()), "is missing")
    return array


def read_only(x: Array) -> Array:
    """Points as kernels take them: float64, and read-only so that all share one compiled form."""
    view = np.ascontiguousarray(x, np.float64)[:]
    view.setflags(write=False)
    return view
