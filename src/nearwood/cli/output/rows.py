"""Writing an input's rows again, with all their columns and some new ones."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base.types import Array
from .. import cells, progress
from ..tables import Table
from . import files


class Extension(NamedTuple):
    """`write` takes the table's columns at the positions `carried`, and then the new ones."""

    carried: list[int]
    write: files.Write


@contextlib.contextmanager
def extended(
    path: Path | None,
    table: Table,
    coordinates: Sequence[int],
    added: Sequence[pa.Field],
    prefix: str = "old_",
) -> Iterator[Extension]:
    """Rows may be left out or repeated. An old column whose name is taken gets `prefix` before it.

    A scan has narrower types for new integers whose field is not nullable.
    """
    fields = own_fields(table, added, prefix)
    if path and files.is_scan(path):
        from . import scans

        carried, schema, writer = scans.plan(
            path, table, coordinates, [own.name for own in fields], added
        )
        with files.writing(path, schema, writer) as write:
            yield Extension(carried, write)
        return
    # A workbook tells numbers from text, and these are known to be numbers.
    is_workbook = path is not None and path.suffix.lower() == ".xlsx"
    numeric = [at for at in coordinates if is_workbook and cells.is_text(table.schema.types[at])]
    for at in numeric:
        fields[at] = fields[at].with_type(pa.float64())
    with files.table(path, pa.schema([*fields, *added])) as write:
        yield Extension(table.own, _with_numbers(write, numeric))


def copy_rows(
    path: Path | None,
    table: Table,
    coordinates: Sequence[int],
    added: Mapping[str, Array | pa.Array],
    kept: Array | None = None,
) -> None:
    """Read `table` again, and write all its rows, or those whose ascending numbers are `kept`.

    Each of `added` has a cell for every row that is written: null, or masked, where it has none.
    """
    columns = [pa.array(column) for column in added.values()]
    fields = [
        pa.field(name, column.type, nullable=column.null_count > 0)
        for name, column in zip(added, columns, strict=True)
    ]
    count = len(kept) if kept is not None else len(columns[0]) if columns else table.count()
    files.check_size(path, count)
    done = 0
    with (
        extended(path, table, coordinates, fields) as (carried, write),
        progress.bar("Writing", count, prints=not path) as advance,
    ):
        for start, points, old in table.pieces(coordinates, carried):
            if kept is not None:
                places = kept[done : np.searchsorted(kept, start + len(points))] - start
                old = [column.take(places) for column in old]
            first, done = done, done + len(old[0])
            if done > count:
                break
            write([*old, *(column[first:done] for column in columns)])
            advance(done - first)
        if done != count:
            raise ValueError(f"{table.name} changed while it was being searched")


def own_fields(table: Table, added: Sequence[pa.Field], prefix: str) -> list[pa.Field]:
    """The table's fields, renamed where one of `added` takes the name."""
    fields = [table.schema.field(at) for at in table.own]
    new = {field.name.casefold() for field in added}
    taken = new | {field.name.casefold() for field in fields}
    for at, field in enumerate(fields):
        if field.name.casefold() in new:
            while fields[at].name.casefold() in taken:
                fields[at] = fields[at].with_name(prefix + fields[at].name)
            taken.add(fields[at].name.casefold())
    return fields


def _with_numbers(write: files.Write, positions: list[int]) -> Callable[[Sequence[Any]], None]:
    def convert(at: int, column: pa.Array) -> Any:
        return pa.array(cells.numbers(column), from_pandas=True) if at in positions else column

    return lambda columns: write([convert(at, column) for at, column in enumerate(columns)])
