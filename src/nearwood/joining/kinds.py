"""The three kinds of data frame.

Narwhals reads their columns, but it cannot take rows with nulls between them, nor change a frame's
kind without rounding integers. So each kind does those two things in its own library.
"""

import abc
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base import frames
from .._base.types import Array
from .lines import Lines


class Frame(abc.ABC):
    """`side` is "left" or "right". Columns go by position, since their names may repeat."""

    def __init__(self, native: Any, side: str) -> None:
        self.native, self.side = native, side

    def __len__(self) -> int:
        return len(self.native)

    @property
    def names(self) -> list[Any]:
        return list(self.native.columns)

    def column(self, name: Any) -> Any:
        """The one column of this name, as its library's series."""
        found = [at for at, own in enumerate(self.names) if own == name]
        if not found:
            raise ValueError(f"{self.side} has no column {name!r}, only {self.names!s:.400}")
        if len(found) > 1:
            raise ValueError(f"{self.side} has {len(found)} columns called {name!r}; rename them")
        return self._column(found[0])

    def joined(self, right: "Frame", lines: Lines, names: Sequence[Any]) -> Any:
        """The lines as a frame of this kind, whose columns get these `names`."""
        is_alike = type(right) is type(self)
        return self._joined(right.native if is_alike else self._of(right.to_arrow()), lines, names)

    @abc.abstractmethod
    def to_arrow(self) -> Any: ...

    @abc.abstractmethod
    def _of(self, table: Any) -> Any:
        """An Arrow table as a frame of this kind."""

    @abc.abstractmethod
    def _column(self, at: int) -> Any: ...

    @abc.abstractmethod
    def _joined(self, right: Any, lines: Lines, names: Sequence[Any]) -> Any: ...


def opened(data: Any, side: str) -> Frame:
    known = nw.dependencies
    if isinstance(data, nw.DataFrame):
        data = data.to_native()
    if known.is_pandas_dataframe(data):
        return Pandas(_in_native_order(data), side)
    if known.is_polars_dataframe(data):
        return Polars(data, side)
    if (arrow := known.get_pyarrow()) and isinstance(data, arrow.Table | arrow.RecordBatch):
        return Arrow(data if known.is_pyarrow_table(data) else arrow.table(data), side)
    if frames.is_dask(data) or isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame):
        raise TypeError(f"{side} is a lazy frame; collect it first")
    raise TypeError(f"{side} must be a pandas, Polars or Arrow frame, not {type(data).__name__}")


def is_geometry(column: Any) -> bool:
    """Whether it is a column of GeoPandas' shapes."""
    return nw.dependencies.is_pandas_series(column) and column.dtype.name == "geometry"


class Arrow(Frame):
    @property
    def names(self) -> list[Any]:
        return self.native.column_names

    def to_arrow(self) -> Any:
        return self.native

    def _of(self, table: Any) -> Any:
        return table

    def _column(self, at: int) -> Any:
        return _without_views(self.native.column(at))

    def _joined(self, right: Any, lines: Lines, names: Sequence[Any]) -> Any:
        import pyarrow as pa

        ranks, indices, distances = (pa.array(own, mask=lines.nulls) for own in lines[1:4])
        columns = [
            _without_views(column).take(rows).cast(column.type)
            for table, rows in ((self.native, lines.rows), (right, indices))
            for column in table.columns
        ]
        fields = [
            *self.native.schema,
            *(field.with_nullable(True) for field in right.schema),
            *pa.schema({"rank": pa.int64(), "distance": pa.float64()}),
        ]
        named = [field.with_name(str(name)) for field, name in zip(fields, names, strict=True)]
        # GeoParquet's facts still hold, but pandas' describe the old columns and rows.
        facts = dict(self.native.schema.metadata or {})
        facts.pop(b"pandas", None)
        return pa.table([*columns, ranks, distances], schema=pa.schema(named, facts or None))


def _without_views(column: Any) -> Any:
    """Arrow cannot take rows from its two view types."""
    import pyarrow as pa

    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return next((column.cast(plain[view]) for view in plain if column.type == view), column)


class Polars(Frame):
    def to_arrow(self) -> Any:
        return self.native.to_arrow()

    def _of(self, table: Any) -> Any:
        import polars as pl

        return pl.DataFrame(table.rename_columns(list(map(str, range(table.num_columns)))))

    def _column(self, at: int) -> Any:
        return self.native.to_series(at)

    def _joined(self, right: Any, lines: Lines, names: Sequence[Any]) -> Any:
        import polars as pl

        ranks, indices, distances = (pl.Series(own) for own in lines[1:4])
        if lines.nulls is not None:
            is_blank = pl.Series(lines.is_blank)
            ranks, indices, distances = (
                own.set(is_blank, None) for own in (ranks, indices, distances)
            )
        columns = [
            column.gather(rows)
            for frame, rows in ((self.native, pl.Series(lines.rows)), (right, indices))
            for column in frame.iter_columns()
        ]
        named = zip([*columns, ranks, distances], names, strict=True)
        return pl.DataFrame([column.alias(str(name)) for column, name in named])


class Pandas(Frame):
    def to_arrow(self) -> Any:
        import pyarrow as pa

        def converted(at: int) -> Any:
            column = self._column(at)
            try:
                return pa.array(_as_wkb(column) if is_geometry(column) else column)
            except (pa.ArrowException, OverflowError) as error:
                raise TypeError(
                    f"{self.side}[{column.name!r}] fits only in a pandas frame ({error}); "
                    "convert or drop it"
                ) from None

        return pa.table(list(map(converted, range(len(self.names)))), list(map(str, self.names)))

    def _of(self, table: Any) -> Any:
        import pandas as pd
        import pyarrow as pa

        def converted(column: Any) -> Any:
            kind = column.type
            if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
                nullable = pd.array(np.empty(0, kind.to_pandas_dtype())).dtype
                return column.to_pandas(types_mapper=lambda _: nullable)
            # NumPy would round the integers in a list or a record that also has nulls.
            return column.to_pandas(types_mapper=pd.ArrowDtype if kind.num_fields else None)

        return pd.DataFrame(dict(enumerate(map(converted, table.columns))))

    def _column(self, at: int) -> Any:
        return self.native.iloc[:, at]

    def _joined(self, right: Any, lines: Lines, names: Sequence[Any]) -> Any:
        import pandas as pd

        ours = self.native.take(lines.rows)
        labels, ours.index = ours.index, pd.RangeIndex(len(ours))
        right, ranks, distances = pd.DataFrame(right), lines.ranks, lines.distances
        if lines.nulls is None:
            theirs = right.take(lines.indices).set_axis(ours.index)
        else:
            rows = np.where(lines.is_blank, -1, lines.indices)
            columns = (_with_nulls(column, rows) for _, column in right.items())
            theirs = pd.DataFrame(dict(enumerate(columns)), copy=False)
            ranks = pd.arrays.IntegerArray(ranks, lines.is_blank)
            distances = np.where(lines.is_blank, np.nan, distances)
        # The names are final before the parts meet, so that GeoPandas keeps left's geometry.
        count = len(self.names)
        ours = ours.set_axis(pd.Index(names[:count], tupleize_cols=False), axis="columns")
        theirs = theirs.set_axis(pd.Index(names[count:-2], tupleize_cols=False), axis="columns")
        found = pd.DataFrame({names[-2]: ranks, names[-1]: distances}, copy=False)
        return pd.concat([ours, theirs, found], axis="columns").set_axis(labels)


def _in_native_order(frame: Any) -> Any:
    """pandas cannot take rows from big-endian columns, such as those of a FITS file."""
    frame = frame.copy(deep=False)
    for at, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype) and not dtype.isnative:
            frame.isetitem(at, frame.iloc[:, at].to_numpy().astype(dtype.newbyteorder("=")))
    return frame


def _as_wkb(shapes: Any) -> Array:
    import shapely

    return shapely.to_wkb(np.asarray(shapes))


def _with_nulls(column: Any, rows: Array) -> Any:
    """Some rows of a pandas series, with a null for each -1, and no integer made a float."""
    import pandas as pd

    cells = column.array
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
        cells = pd.array(column.to_numpy())
    taken = cells.take(rows, allow_fill=True)
    if taken.dtype != cells.dtype:  # such as intervals of integers
        taken = column.astype(object).array.take(rows, allow_fill=True)
    return pd.Series(taken, dtype=object if taken.dtype.name == "object" else None, copy=False)
