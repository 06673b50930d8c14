"""Writing results, piece by piece, to a file that appears whole or not at all."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from ..files import replacing
from . import cells, database

Write = Callable[[Sequence[Any]], None]

TABLES = (".csv", ".tsv", ".parquet")

_ROWS_A_THREAD = 2**15
_FORMULA = r"^([\t\r]|[\s\pZ]*[-=+@](?s:.))"
_SIGNED_NUMBER = r"^ *[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}]"


def check(path: Path | None, endings: Sequence[str], *inputs: Path | None) -> None:
    """Refuse, before any work, a file that could not or must not be written."""
    if path is None:
        return
    if path.exists() and any(given and given.exists() and path.samefile(given) for given in inputs):
        raise ValueError(f"{path} is an input; write to another file")
    if endings and path.suffix.lower() not in endings:
        raise ValueError(f"{path} must end in {', '.join(endings[:-1])} or {endings[-1]}")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device, not a file")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")


@contextlib.contextmanager
def table(path: Path | None, schema: pa.Schema) -> Iterator[Write]:
    """Gives a function that takes some rows, as a column for each field of `schema`."""
    if path is None:
        with _delimited(sys.stdout.buffer, schema, ",") as write:
            yield write
    elif path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        with replacing(path) as draft, parquet.ParquetWriter(draft, schema) as writer:
            yield lambda columns: writer.write_table(pa.table(list(columns), schema=schema))
    else:
        delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
        with (
            replacing(path) as draft,
            draft.open("wb") as file,
            _delimited(file, schema, delimiter) as write,
        ):
            yield write


@contextlib.contextmanager
def _delimited(file: BinaryIO, schema: pa.Schema, delimiter: str) -> Iterator[Write]:
    """DuckDB quotes only what needs it, but writes to paths alone: so each piece is copied on."""
    header = [[pa.array([name or None], pa.string()) for name in schema.names]]
    with tempfile.TemporaryDirectory(prefix="nearwood-") as folder, database.connect() as duck:
        scratch = Path(folder, "piece.csv")

        def copy(columns: Sequence[Any]) -> None:
            piece = pa.table({f"c{at}": column for at, column in enumerate(columns)})
            safe = [_inert(field.name, field.type, file.isatty()) for field in piece.schema]
            rows = duck.from_arrow(piece.to_reader(_ROWS_A_THREAD)).project(", ".join(safe))
            rows.write_csv(str(scratch), sep=delimiter, header=False)
            with scratch.open("rb") as written:
                shutil.copyfileobj(written, file)

        def write(columns: Sequence[Any]) -> None:
            if header:  # held back until now, so that an early mistake prints nothing
                copy(header.pop())
            copy(columns)

        yield write
        if header:
            copy(header.pop())


def _inert(name: str, kind: pa.DataType, is_terminal: bool) -> str:
    """SQL for a column's cells as text on which neither a spreadsheet nor a terminal will act."""
    if cells.is_number(kind):
        return name
    text = f"{name}::VARCHAR"
    if is_terminal:
        text = f"regexp_replace({text}, '{_CONTROL}', '\ufffd', 'g')"
    is_formula = (
        f"regexp_matches({text}, '{_FORMULA}') AND NOT regexp_matches({text}, '{_SIGNED_NUMBER}')"
    )
    return f"CASE WHEN {is_formula} THEN chr(39) || {text} ELSE {text} END"
