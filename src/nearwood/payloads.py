"""The `values` that travel with points: taking them in, and joining them, without changing any."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from .inputs import refuse_rows
from .kernels.layout import Array


def as_values(data: Any, count: int) -> Array:
    """An array of the tree's own, with one entry for each of `count` points."""
    if isinstance(data, str | bytes | Mapping | Set) or not hasattr(data, "__len__"):
        raise TypeError(f"values must be a sequence, one for each point, not {type(data).__name__}")
    if isinstance(data, np.ma.MaskedArray):
        refuse_rows(np.ma.getmaskarray(data), "values", "is masked")
    values = np.array(data) if hasattr(data, "__array__") else _from_items(list(data))
    if values.ndim == 0 or len(values) != count:
        raise ValueError(
            f"values has {len(values) if values.ndim else 'no'} entries for {count} points"
        )
    return values


def of_one_point(value: Any, no_values: Array | None) -> Any:
    """The values of a single point, which may come bare or as a sequence of one."""
    shape = () if no_values is None else no_values.shape[1:]
    is_sequence = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if is_sequence and len(value) == 1 and (not shape or np.shape(value[0]) == shape):
        return value
    return (
        np.asarray(value)[None]
        if shape or (isinstance(value, np.ndarray) and not is_sequence)
        else [value]
    )


def _from_items(items: list[Any]) -> Array:
    """A typed array if that holds every item as it is; NumPy alone turns [1, "a"] into text."""
    objects = np.fromiter(items, dtype=object, count=len(items))
    kinds = set(map(type, items))
    if not all(issubclass(kind, np.generic | np.ndarray) or kind in _PLAIN for kind in kinds):
        return objects
    if len({np.dtype(kind).kind.replace("u", "i").replace("i", "f") for kind in kinds}) > 1:
        return objects
    try:
        typed = np.array(items)
    except ValueError:
        return objects
    if typed.ndim > 1:
        is_faithful = typed.dtype.kind in "biuf" and (kinds != {list} or typed.tolist() == items)
    else:
        is_faithful = len(kinds) == 1 and kinds.isdisjoint((int, str, bytes))
        is_faithful = is_faithful or _are_equal(typed, objects)
    return typed if is_faithful else objects


_PLAIN = (bool, int, float, complex, str, bytes, list)


def _are_equal(array: Array, original: Array) -> bool:
    same = array.astype(object) == original.astype(object)
    return bool((same | (array != array)).all())


def common_dtype(parts: Sequence[Array]) -> np.dtype[Any]:
    """A dtype that holds all the parts' entries as they are."""
    dtypes = {part.dtype for part in parts}
    if len(dtypes) == 1:
        return dtypes.pop()
    kinds = {dtype.kind for dtype in dtypes}
    if kinds <= set("iuf") or kinds in ({"U"}, {"S"}, {"c"}):
        dtype = np.result_type(*dtypes)
        risky = [part for part in parts if part.dtype.kind in "iu" and dtype.kind == "f"]
        if all(_are_equal(part.astype(dtype), part) for part in risky):
            return dtype
    return np.dtype(object)


def converted(values: Array, dtype: np.dtype[Any]) -> Array:
    if (
        values.dtype.kind in "mM" and dtype.kind == "O"
    ):  # `astype` would turn fine times into integers
        return np.fromiter(values.flat, dtype=object, count=values.size).reshape(values.shape)
    return values.astype(dtype, copy=False)
