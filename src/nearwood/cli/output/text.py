"""CSV and TSV."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .. import cells, geometry
from .files import Put

_ROWS_A_WRITE = 2**14
_FORMULA = r"^([\t\r]|[\s\pZ]*[-=+@](?s:.))"
_SIGNED_NUMBER = r"^ *[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}]"


@contextlib.contextmanager
def writer(file: BinaryIO, schema: pa.Schema, path: Path | None) -> Iterator[Put]:
    delimiter = "\t" if path and path.suffix.lower() == ".tsv" else ","
    # The header waits for the first rows, so that an early mistake prints nothing.
    waiting = [pa.table([[name] for name in schema.names], names=schema.names)]

    def put(*pieces: pa.Table) -> None:
        for piece in (*waiting, *map(geometry.with_wkt, pieces)):
            columns = [_inert(column, file.isatty()) for column in piece.columns]
            # Arrow quotes all text or none.
            quotes = any(_has(column, f'[{delimiter}"\r\n]') for column in columns)
            style = csv.WriteOptions(
                include_header=False,
                batch_size=_ROWS_A_WRITE,
                delimiter=delimiter,
                quoting_style="needed" if quotes else "none",
            )
            csv.write_csv(pa.table(columns, names=schema.names), file, style)
        waiting.clear()

    yield put
    put()


def _inert(column: pa.ChunkedArray, is_terminal: bool) -> pa.ChunkedArray:
    """Numbers, or else text on which neither a spreadsheet nor a terminal will act."""
    if cells.is_number(column.type):
        return column
    text = cells.text(column)
    if is_terminal:
        text = pc.replace_substring_regex(text, _CONTROL, "\ufffd")
    if not _has(text, _FORMULA):
        return text
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _has(column: pa.ChunkedArray, pattern: str) -> bool:
    return cells.is_text(column.type) and pc.any(pc.match_substring_regex(column, pattern)).as_py()
