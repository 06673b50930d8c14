"""The `values` that travel with points: taking them in, and joining them, without changing any."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from .inputs import refuse_rows
from .types import Array

Shape = tuple[int, ...]

_PLAIN = (bool, int, float, complex, str, bytes)
_EXACT_INTEGERS = 2**53
# Fixed-width text gives every value the room of the longest, so longer text is kept as objects.
_WIDEST_TEXT = 64


def as_values(data: Any, count: int, no_values: Array | None = None) -> Array:
    """An array of the tree's own, with one entry for each of `count` points.

    `no_values` is that of the tree they are to join. It tells whether a list is a row or an item.
    """
    if isinstance(data, str | bytes | Mapping | Set) or not hasattr(data, "__len__"):
        raise TypeError(f"values must be a sequence, one for each point, not {type(data).__name__}")
    if isinstance(data, np.ma.MaskedArray) and data.ndim:
        mask = np.ma.getmaskarray(data)
        refuse_rows(np.asarray(mask.any(tuple(range(1, mask.ndim)))), "values", "is masked")
    if hasattr(data, "__array__"):
        values = _from_array(data)
    elif no_values is not None and (no_values.ndim > 1 or no_values.dtype.kind == "O"):
        values = _from_items(list(data), no_values.shape[1:])
    else:
        values = _from_items(list(data), None)
    if values.ndim == 0 or len(values) != count:
        raise ValueError(
            f"values has {len(values) if values.ndim else 'no'} entries for {count} points"
        )
    return values


def of_one_point(value: Any, no_values: Array | None) -> Any:
    """The values of a single point, which may come bare or as a list or an array of one."""
    is_array = hasattr(value, "__array__") and np.ndim(value) > 0
    if (is_array or isinstance(value, list)) and len(value) == 1:
        ndim = 1 if no_values is None else no_values.ndim
        if ndim == 1 or np.array(value, object).ndim == ndim:
            return value
    if isinstance(value, np.ma.MaskedArray) or (isinstance(value, np.ndarray) and not is_array):
        return value[None]
    return [value]


def _from_array(data: Any) -> Array:
    values = np.array(data)
    # Frames and columns turn integers into floats when they meet floats or missing cells.
    if values.dtype == np.float64 and (np.abs(values) >= _EXACT_INTEGERS).any():
        if hasattr(data, "iloc"):
            cells = np.array(data.astype(object))
        elif hasattr(data, "to_pylist") and values.ndim == 1:
            cells = _objects(data.to_pylist())
        else:
            return values
        return values if _holds_integers(values, cells.ravel().tolist()) else cells
    return values


def _from_items(items: list[Any], shape: Shape | None) -> Array:
    """A typed array if that holds every item as it is; NumPy alone turns [1, "a"] into text."""
    kinds = set(map(type, items))
    if all(kind in _PLAIN or issubclass(kind, np.generic) for kind in kinds):
        typed = _from_scalars(items, {np.dtype(kind).kind for kind in kinds})
    elif shape or (shape is None and kinds <= {list, np.ndarray}):
        typed = _from_rows(items, shape)
    else:
        typed = None
    return _objects(items) if typed is None else typed


def _from_scalars(items: list[Any], kinds: set[str]) -> Array | None:
    if kinds <= set("iuf"):
        typed = np.array(items)
        if typed.dtype.kind != "f" or kinds <= {"f"}:
            return typed
        return typed if "f" in kinds and _holds_integers(typed, items) else None
    if kinds in ({"U"}, {"S"}):
        if max(map(len, items)) > _WIDEST_TEXT:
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
    if not all(isinstance(row, list | tuple) or np.ndim(row) for row in rows):
        return None
    if len(set(map(len, rows))) > 1:
        return None
    cells = _from_items([cell for row in rows for cell in row], shape[1:] if shape else None)
    if not shape and not (cells.size and cells.dtype.kind in "biuf"):
        return None
    return cells.reshape(len(rows), len(rows[0]), *cells.shape[1:])


def _objects(items: Any) -> Array:
    return np.fromiter(items, dtype=object, count=len(items))


def _holds_integers(floats: Array, items: list[Any]) -> bool:
    """Whether no integer among the items was rounded. Python compares exactly; NumPy does not."""
    pairs = zip(items, floats.ravel().tolist(), strict=True)
    return all(int(item) == cell for item, cell in pairs if isinstance(item, int | np.integer))


def common_dtype(parts: Sequence[Array]) -> np.dtype[Any]:
    """A dtype that holds all the parts' entries as they are. The first is the tree's so far."""
    kinds = {part.dtype.kind for part in parts}
    if not (kinds <= set("iuf") or (len(kinds) == 1 and kinds <= set("cUSmM"))):
        return np.dtype(object)
    try:
        dtype = np.result_type(*parts)
    except (TypeError, OverflowError):  # units of time with no common one, as months and days
        return np.dtype(object)
    if dtype.kind == "f" and "f" not in kinds:  # uint64 has met signed integers
        is_signed = any(part.min(initial=0) < 0 for part in parts if part.dtype.kind == "i")
        dtype = np.dtype(np.int64 if is_signed else np.uint64)
    if dtype.kind in "US" and dtype != parts[0].dtype:
        is_wide = dtype.itemsize > np.dtype((dtype.kind, _WIDEST_TEXT)).itemsize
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
    large = (values >= _EXACT_INTEGERS) | (values <= -_EXACT_INTEGERS)
    return _holds_integers(cast[large], values[large].tolist())


def converted(values: Array, dtype: np.dtype[Any]) -> Array:
    if values.dtype.kind in "mM" and dtype.kind == "O":  # `astype` makes integers of fine times
        return _objects(values.ravel()).reshape(values.shape)
    return values.astype(dtype, copy=False)
