"""Excel's .xlsx. Text is written as text, so no cell ever becomes a formula or a link."""

import contextlib
import datetime
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import xlsxwriter

from .. import cells, geometry, progress
from .files import Put

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20 - 1, 2**14, 2**15 - 1
_LARGEST_WHOLE = 10**15  # Excel keeps 15 digits
_ROWS_AT_ONCE = 2**12
_FIRST_YEAR = 1901  # before March 1900, Excel's calendar is wrong or has nothing
_ADVICE = "write .csv or .parquet instead"


def check_rows(path: Path, count: int) -> None:
    if count > _MOST_ROWS:
        raise ValueError(
            f"{path} would have {count:,} rows or more, and a sheet holds {_MOST_ROWS:,}; {_ADVICE}"
        )


@contextlib.contextmanager
def writer(file: BinaryIO, schema: pa.Schema, path: Path) -> Iterator[Put]:
    if len(schema) > _MOST_COLUMNS:
        raise ValueError(f"{path} cannot hold more than {_MOST_COLUMNS:,} columns; {_ADVICE}")
    # Writing is far slower than searching, so it waits until the rows are known to fit.
    pieces: list[pa.Table] = []

    def put(rows: pa.Table) -> None:
        pieces.append(rows)
        check_rows(path, sum(map(len, pieces)))

    yield put
    with (
        tempfile.TemporaryDirectory(prefix="nearwood-", ignore_cleanup_errors=True) as folder,
        progress.bar(f"Writing {path.name}", sum(map(len, pieces))) as advance,
    ):
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        sheet = _Sheet(xlsxwriter.Workbook(file, options), path)
        sheet.add(schema.names)
        for piece in pieces:
            for start in range(0, len(piece), _ROWS_AT_ONCE):
                part = geometry.with_wkt(piece.slice(start, _ROWS_AT_ONCE))
                for row in zip(*map(_values, part.columns), strict=True):
                    sheet.add(row)
                advance(len(part))
        try:
            sheet.book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


class _Sheet:
    def __init__(self, book: xlsxwriter.Workbook, path: Path) -> None:
        self.book, self._path, self._sheet, self._row = book, path, book.add_worksheet(), 0
        self._sheet.freeze_panes(1, 0)
        self._dates = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }

    def add(self, row: Any) -> None:
        for at, cell in enumerate(row):
            kind = type(cell)
            is_whole = kind is int and abs(cell) < _LARGEST_WHOLE
            if is_whole or (kind is float and math.isfinite(cell)):
                self._sheet.write_number(self._row, at, cell)
            elif kind is bool:
                self._sheet.write_boolean(self._row, at, cell)
            elif kind in self._dates and cell.year >= _FIRST_YEAR:
                self._sheet.write_datetime(self._row, at, cell, self._dates[kind])
            elif cell is not None and not (kind is float and math.isnan(cell)):
                self._add_text(at, str(cell))
        self._row += 1

    def _add_text(self, at: int, text: str) -> None:
        if len(text) > _LONGEST_TEXT:
            raise ValueError(
                f"{self._path} cannot hold a cell of {len(text):,} characters, in row "
                f"{self._row + 1}; {_ADVICE}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
            self._sheet.write_rich_string(self._row, at, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, at, text)


def _values(column: pa.ChunkedArray) -> list[Any]:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz is None:
        with contextlib.suppress(pa.ArrowInvalid):  # finer times stay whole, as text
            return column.cast(pa.timestamp("ms")).to_pylist()
    if pa.types.is_decimal(kind) and kind.precision <= 15:
        column = column.cast(pa.string()).cast(pa.float64())
    is_native = cells.label_type(column.type) == column.type or pa.types.is_date(kind)
    return (column if is_native else cells.text(column)).to_pylist()
