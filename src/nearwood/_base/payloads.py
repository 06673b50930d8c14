"""The `values` that travel with points: taking them in, and joining them, without changing any."""

import datetime
from collections import deque
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from . import arrays, frames
from .errors import BadRowError, refuse_rows
from .types import EXACT_INTEGERS, Array, objects

Shape = tuple[int, ...]

_PLAIN = (bool, int, float, complex, str, bytes)


def as_values(data: Any, count: int, no_values: Array | None = None) -> Array:
    """An array of the tree's own, with one entry for each of `count` points.

    `no_values` is that of the tree they are to join. It tells whether a list is a row or an item.
    """
    _refuse_hidden(data)
    table = frames.opened(data, "values")
    if isinstance(data, str | bytes | Mapping | Set) or not hasattr(data, "__len__"):
        raise TypeError(f"values must be a sequence, one for each point, not {type(data).__name__}")
    if table is not None:
        values = _from_table(table)
    elif hasattr(data, "__array__"):
        values = np.array(data)
    elif no_values is not None and (no_values.ndim > 1 or no_values.dtype.kind == "O"):
        values = _from_items(list(data), no_values.shape[1:])
    else:
        values = _from_items(list(data), None)
    if values.ndim == 0 or len(values) != count:
        raise ValueError(
            f"values has {len(values) if values.ndim else 'no'} entries for {count} points"
        )
    if values.dtype.kind == "O" and no_values is not None and no_values.dtype.kind in "mM":
        return as_times(values, no_values.dtype)
    return values


def of_one_point(value: Any, no_values: Array | None) -> Any:
    """The values of a single point, which may come bare or as a list or an array of one."""
    arrays.refuse_units(value, "values")
    is_array = hasattr(value, "__array__") and np.ndim(value) > 0
    if (is_array or isinstance(value, list)) and len(value) == 1:
        ndim = 1 if no_values is None else no_values.ndim
        if ndim == 1 or (np.ndim(value) if is_array else np.array(value, object).ndim) == ndim:
            return value
    if isinstance(value, np.ma.MaskedArray) or (isinstance(value, np.ndarray) and not is_array):
        return value[None]
    return [value]


def _refuse_hidden(data: Any) -> None:
    """Refuse units and masked cells, in the values themselves or in a list of them."""
    if isinstance(data, list | tuple | deque):
        if any(map(_may_hide, arrays.cell_types(data))):
            for row, item in enumerate(data):
                try:
                    _refuse_hidden(item)
                except BadRowError as error:
                    raise BadRowError("values", row, error.problem) from None
        return
    arrays.refuse_units(data, "values")
    if isinstance(data, np.ndarray) and (mask := np.ma.getmask(data)) is not np.ma.nomask:
        is_masked = mask != np.zeros((), mask.dtype)  # a record has a mask for each field
        refuse_rows(np.asarray(is_masked.any(tuple(range(1, mask.ndim)))), "values", "is masked")


def _may_hide(kind: type) -> bool:
    return kind in (list, tuple) or (kind is not np.ndarray and hasattr(kind, "__array_ufunc__"))


def _from_table(table: Any) -> Array:
    """A series, or a frame in the dtype that holds all its columns as they are."""
    if frames.is_series(table):
        return np.array(frames.array_of(table, "values"))
    if (floats := frames.floats_of(table)) is not None:
        return np.array(floats)
    columns = [frames.array_of(column, "values") for column in table.iter_columns()]
    is_flat = all(column.ndim == 1 for column in columns)
    if is_flat and (dtype := common_dtype(columns)).kind != "O":
        return np.stack([column.astype(dtype, copy=False) for column in columns], axis=1)
    return np.stack([frames.objects_of(column, "values") for column in table.iter_columns()], 1)


def _cells(row: Any) -> Any:
    """The cells of a row that is an array or a series, or `None` if it is a single item."""
    table = frames.opened(row, "values")
    if table is not None:
        return _from_table(table)
    return row if np.ndim(row) else None


def as_times(items: Array, like: np.dtype[Any]) -> Array:
    """Time objects as NumPy times, to join some of dtype `like`; unchanged if any is no time."""
    times = [_as_time(item, like) for item in items.flat]
    if not times or any(time is None for time in times):
        return items
    by_unit: dict[Any, list[Any]] = {}
    for time in times:
        by_unit.setdefault(time.dtype, []).append(time)
    dtype = common_dtype([np.array(same) for same in by_unit.values()])
    return np.array(times, dtype).reshape(items.shape) if dtype.kind == like.kind else items


def _as_time(item: Any, like: np.dtype[Any]) -> Any:
    if item is not None and frames.is_null(item):  # `None` is a value in its own right
        return np.array("NaT", like)[()]
    if isinstance(item, np.datetime64 | np.timedelta64):
        return item
    if not isinstance(item, datetime.date | datetime.timedelta) or getattr(item, "tzinfo", None):
        return None
    if type(item) is datetime.timedelta:
        time = np.timedelta64(item)
        return time if time.item() == item else None  # NumPy's range is the smaller
    # pandas' subclasses convert themselves, with their nanoseconds.
    return item.to_numpy() if hasattr(item, "to_numpy") else np.datetime64(item)


def _from_items(items: list[Any], shape: Shape | None) -> Array:
    """A typed array if that holds every item as it is; NumPy alone turns [1, "a"] into text."""
    kinds = set(map(type, items))
    if all(kind in _PLAIN or issubclass(kind, np.generic) for kind in kinds):
        typed = _from_scalars(items, {np.dtype(kind).kind for kind in kinds})
    elif shape or (shape is None and kinds <= {list, np.ndarray, np.ma.MaskedArray}):
        typed = _from_rows(items, shape)
    else:
        typed = None
    return objects(items) if typed is None else typed


def _from_scalars(items: list[Any], kinds: set[str]) -> Array | None:
    if kinds <= set("iuf"):
        typed = np.array(items)
        if typed.dtype.kind != "f" or kinds <= {"f"}:
            return typed
        return typed if "f" in kinds and _holds_integers(typed, items) else None
    if kinds in ({"U"}, {"S"}):
        if max(map(len, items)) > frames.WIDEST_TEXT:
            return None
        typed = np.array(items)
        return typed if typed.tolist() == items else None  # NumPy drops trailing NULs
    is_uniform = kinds in ({"b"}, {"c"}) or (
        kinds <= set("mMV") and len({item.dtype for item in items}) == 1
    )
    return np.array(items) if is_uniform else None


def _from_rows(rows: list[Any], shape: Shape | None) -> Array | None:
    """Rows of one length as one array: if the tree holds rows, or else if they are numbers."""
    are_arrays = all(type(row) is np.ndarray for row in rows)
    if are_arrays and len({(row.dtype, row.shape) for row in rows}) == 1:
        return np.array(rows)
    rows = [row if isinstance(row, list | tuple) else _cells(row) for row in rows]
    if any(row is None for row in rows):
        return None
    if len(set(map(len, rows))) > 1:
        return None
    cells = _from_items([cell for row in rows for cell in row], shape[1:] if shape else None)
    if not shape and not (cells.size and cells.dtype.kind in "biuf"):
        return None
    return cells.reshape(len(rows), len(rows[0]), *cells.shape[1:])


def _holds_integers(floats: Array, items: list[Any]) -> bool:
    """Whether no integer among the items was rounded. Python compares exactly; NumPy does not."""
    pairs = zip(items, floats.ravel().tolist(), strict=True)
    return all(int(item) == cell for item, cell in pairs if isinstance(item, int | np.integer))


def find_missing(values: Array) -> Array:
    """Which values are None or NaN."""
    if values.dtype.kind == "O":
        return np.frompyfunc(_is_missing, 1, 1)(values).astype(bool)
    return values != values


def _is_missing(label: Any) -> bool:
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def common_dtype(parts: Sequence[Array]) -> np.dtype[Any]:
    """A dtype that holds all the parts' entries as they are. The first is the tree's so far."""
    kinds = {part.dtype.kind for part in parts}
    if not (kinds <= set("iuf") or (len(kinds) == 1 and kinds <= set("bcUSmM"))):
        return np.dtype(object)
    try:
        dtype = np.result_type(*parts)
    except (TypeError, OverflowError):  # units of time with no common one, as months and days
        return np.dtype(object)
    if dtype.kind == "f" and "f" not in kinds:  # uint64 has met signed integers
        is_signed = any(part.min(initial=0) < 0 for part in parts if part.dtype.kind == "i")
        dtype = np.dtype(np.int64 if is_signed else np.uint64)
    if dtype.kind in "US" and dtype != parts[0].dtype:
        is_wide = dtype.itemsize > np.dtype((dtype.kind, frames.WIDEST_TEXT)).itemsize
        return np.dtype(object) if is_wide else dtype
    return dtype if all(_fits(part, dtype) for part in parts) else np.dtype(object)


def _fits(values: Array, dtype: np.dtype[Any]) -> bool:
    if values.dtype == dtype or values.dtype.kind not in "iumM":
        return True
    try:
        cast = values.astype(dtype)
    except OverflowError:
        return False
    if values.dtype.kind in "mM":
        return np.array_equal(cast.astype(values.dtype), values, equal_nan=True)
    large = (values >= EXACT_INTEGERS) | (values <= -EXACT_INTEGERS)
    return _holds_integers(cast[large], values[large].tolist())


def converted(values: Array, dtype: np.dtype[Any]) -> Array:
    if values.dtype.kind in "mMV" and dtype.kind == "O":
        # `astype` would make integers of nanoseconds, in a record too.
        return objects(values.ravel()).reshape(values.shape)
    return values.astype(dtype, copy=False)
