"""Data frames and series of any library, read through Narwhals.

Only this module and `joining.kinds` know those libraries. Narwhals is imported when something turns
up that may be a frame, so arrays, lists and numbers never wait for it.
"""

import numbers
import sys
from typing import Any

import numpy as np

from .types import EXACT_INTEGERS, Array, Columns, objects

# Fixed-width text gives every value the room of the longest, so longer text is kept as objects.
WIDEST_TEXT = 64

_NEVER_FRAMES = (np.ndarray, list, tuple, type(None), float, str, np.generic, range, numbers.Number)


def _narwhals() -> Any:
    import narwhals.stable.v2

    return narwhals.stable.v2


def opened(data: Any, name: str) -> Any:
    """A Narwhals frame or series for `data`, or `None` if it is neither."""
    if isinstance(data, _NEVER_FRAMES):
        return None
    nw = _narwhals()
    table = nw.from_native(_readable(data), allow_series=True, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame; collect it first")
    return table if isinstance(table, nw.DataFrame | nw.Series) else None


def _readable(data: Any) -> Any:
    """Narwhals takes each library's main two types, with distinct column names. Convert to one."""
    known = _narwhals().dependencies
    pandas, arrow = known.get_pandas(), known.get_pyarrow()
    if is_dask(data):
        data = data.compute()
    if pandas and isinstance(data, pandas.Index):
        return pandas.Series(data.to_flat_index())
    if pandas and isinstance(data, pandas.api.extensions.ExtensionArray):
        return pandas.Series(data)
    if known.is_pandas_like_dataframe(data) and not data.columns.is_unique:
        return data.set_axis(range(data.shape[1]), axis="columns")
    if arrow and isinstance(data, arrow.Array):
        return arrow.chunked_array([data])
    if arrow and isinstance(data, arrow.Table | arrow.RecordBatch):
        return arrow.table(data.columns, names=list(map(str, range(data.num_columns))))
    if known.is_polars_series(data) and data.dtype == known.get_polars().Struct:
        return data.struct.unnest()
    return data


def is_dask(data: Any) -> bool:
    """Whether it is a Dask frame or series."""
    dask = sys.modules.get("dask.dataframe")
    return dask is not None and isinstance(data, dask.DataFrame | dask.Series)


def is_series(table: Any) -> bool:
    """Whether what `opened` returned is one column."""
    return isinstance(table, _narwhals().Series)


def is_period(item: Any) -> bool:
    return "pandas" in sys.modules and isinstance(item, sys.modules["pandas"].Period)


def is_null(item: Any) -> bool:
    """Whether a cell is `None`, or one of pandas' two stand-ins for it."""
    pandas = sys.modules.get("pandas")
    return item is None or (pandas is not None and (item is pandas.NA or item is pandas.NaT))


def columns_of(data: Any) -> Columns:
    """The column names of a data frame, and `None` for anything else. Nothing is computed."""
    if isinstance(data, _NEVER_FRAMES):
        return None
    nw = _narwhals()
    known, arrow = nw.dependencies, nw.dependencies.get_pyarrow()
    if known.is_pandas_like_dataframe(data) or known.is_dask_dataframe(data):
        return tuple(data.columns)
    if arrow and isinstance(data, arrow.Table | arrow.RecordBatch):
        return tuple(data.column_names)
    if is_dask(data):
        return None
    table = nw.from_native(_readable(data), pass_through=True)
    return tuple(table.columns) if isinstance(table, nw.DataFrame) else None


def index_of(data: Any) -> Any:
    """The index of a pandas frame or series, and `None` for anything else."""
    if isinstance(data, _NEVER_FRAMES):
        return None
    known = _narwhals().dependencies
    has_index = known.is_pandas_like_dataframe(data) or known.is_pandas_like_series(data)
    return data.index if has_index else None


def labels_of(data: Any) -> Columns:
    """The labels of a pandas series, which are column names if the series is a row of a frame."""
    index = index_of(data)
    return tuple(index) if index is not None and data.ndim == 1 else None


def pandas_floats(data: Any) -> Array | None:
    """The cells of a pandas frame of NumPy floats. Narwhals would take longer than a search."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        return None
    dtypes = set(data.dtypes.to_numpy())
    are_floats = dtypes and all(
        isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in dtypes
    )
    return data.to_numpy() if are_floats else None


def floats_of(frame: Any) -> Array | None:
    """The cells of a frame in one step, which need not copy them, if all are floats."""
    dtypes = frame.schema.dtypes()
    if not dtypes:
        return np.empty((len(frame), 0))
    return frame.to_numpy() if all(dtype.is_float() for dtype in dtypes) else None


def array_of(series: Any, name: str) -> Array:
    """A column in a NumPy dtype if one holds it, with NaN or NaT for null; or else as objects."""
    nw, dtype = _narwhals(), series.dtype
    if _is_beyond_numpy(dtype):
        return objects_of(series, name)
    if dtype == nw.String and series.implementation.is_polars():
        # It would come as fixed-width text, which also loses any NULs at its end.
        if ((series.str.len_chars() > WIDEST_TEXT) | series.str.ends_with("\0")).any():
            return objects_of(series, name)
    elif dtype == nw.Categorical and series.implementation.is_pyarrow():
        native = series.to_native()
        # Its `to_numpy` puts a category in a null's place, and drops a time's zone.
        if series.null_count() or getattr(native.type.value_type, "tz", None):
            return array_of(opened(native.cast(native.type.value_type), name), name)
    elif dtype in (nw.List, nw.Array) and not dtype.inner.is_float():
        rows = series.to_numpy()
        is_intact = rows.ndim > 1 and rows.dtype.kind != "f"
        return rows if is_intact else objects_of(series, name)
    array = series.to_numpy()
    if dtype == nw.Date and array.dtype.kind == "O":  # pandas alone gives dates as objects
        return np.array(np.where(series.is_null().to_numpy(), None, array), "M8[D]")
    # Integers become floats when they stand beside a null, which rounds the large ones.
    is_converted = array.dtype.kind == "f" and array.ndim == 1 and not dtype.is_float()
    if is_converted and (np.abs(array) >= EXACT_INTEGERS).any():
        return objects_of(series, name)
    return array


def _is_beyond_numpy(dtype: Any) -> bool:
    """Whether `to_numpy` would lose something of such cells, or of the cells in such lists."""
    nw = _narwhals()
    if dtype in (nw.List, nw.Array):
        return _is_beyond_numpy(dtype.inner)
    is_zoned = getattr(dtype, "time_zone", None) is not None
    return is_zoned or dtype in (nw.Int128, nw.UInt128, nw.Struct, nw.Time)


def objects_of(series: Any, name: str) -> Array:
    """A column as the objects that its own library gives for its cells."""
    if not (series.implementation.is_polars() and _has_nanoseconds(series.to_native())):
        return objects(series.to_list())
    if hasattr(series.dtype, "time_unit") and not has_zone(series):
        return objects(series.to_numpy())
    raise ValueError(
        f"{name} has nanoseconds, which Polars can hand over only in a column of durations, or of "
        "datetimes with no zone; convert it to one, as with .dt.replace_time_zone(None)"
    )


def _has_nanoseconds(column: Any) -> bool:
    """Whether a Polars column has a time too fine for Python's objects, in a list or struct too."""
    polars, dtype = sys.modules["polars"], column.dtype
    if dtype == polars.Struct:
        return any(map(_has_nanoseconds, column.struct.unnest()))
    if dtype in (polars.List, polars.Array):
        may_have = dtype.inner.is_nested() or dtype.inner.is_temporal()
        return may_have and _has_nanoseconds(column.explode())
    is_fine = dtype == polars.Time or getattr(dtype, "time_unit", None) == "ns"
    return is_fine and (column.to_physical() % 1000 != 0).any()


def has_zone(series: Any) -> bool:
    return getattr(series.dtype, "time_zone", None) is not None


def ordered_categories(series: Any) -> Any:
    """The categories of a column that ranks by them, in that order; and else `None`."""
    is_ordered = _narwhals().is_ordered_categorical(series)
    return series.cat.get_categories().to_native() if is_ordered else None
