"""Writing an input's rows again, with all their columns and some new ones."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ...joining import names
from .. import cells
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
    prefix: str,
) -> Iterator[Extension]:
    """Rows may be left out or repeated. An old column whose name is taken gets `prefix` before it.

    A scan has narrower types for new integers whose field is not nullable.
    """
    fields = renamed_fields([table.schema.field(at) for at in table.own], added, prefix)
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


def renamed_fields(
    fields: Sequence[pa.Field], taken: Sequence[pa.Field], prefix: str, distinct: bool = False
) -> list[pa.Field]:
    """As the columns of a join are renamed, but whatever the case of their letters."""
    old = [field.name for field in fields]
    new = names.renamed(old, [field.name for field in taken], prefix, str.casefold, distinct)
    return [field.with_name(name) for field, name in zip(fields, new, strict=True)]


def _with_numbers(write: files.Write, positions: list[int]) -> Callable[[Sequence[Any]], None]:
    def convert(at: int, column: pa.Array) -> Any:
        return pa.array(cells.numbers(column), from_pandas=True) if at in positions else column

    return lambda columns: write([convert(at, column) for at, column in enumerate(columns)])
