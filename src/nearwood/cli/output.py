"""Writing results, piece by piece, to a file that appears whole or not at all."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .._base.files import replacing
from . import cells

Write = Callable[[Sequence[Any]], None]
_Put = Callable[[pa.Table], None]

TABLES = (".csv", ".tsv", ".parquet")

_ROWS_A_WRITE = 2**14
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
    ending = path.suffix.lower() if path else ".csv"
    with contextlib.ExitStack() as stack:
        file = sys.stdout.buffer
        if path:
            file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if ending == ".parquet":
            from pyarrow import parquet

            put = stack.enter_context(parquet.ParquetWriter(file, schema)).write_table
        else:
            put = stack.enter_context(_delimited(file, schema, "\t" if ending == ".tsv" else ","))
        if pa.cpu_count() > 1:
            put = stack.enter_context(_in_background(put))
        yield lambda columns: put(pa.table(list(columns), schema=schema))


@contextlib.contextmanager
def _in_background(put: _Put) -> Iterator[_Put]:
    """Write one piece while the next is searched."""
    with ThreadPoolExecutor(1) as writer:
        pending = writer.submit(lambda: None)

        def hand_over(rows: pa.Table) -> None:
            nonlocal pending
            pending.result()
            pending = writer.submit(put, rows)

        yield hand_over
        pending.result()


@contextlib.contextmanager
def _delimited(file: BinaryIO, schema: pa.Schema, delimiter: str) -> Iterator[_Put]:
    # The header waits for the first rows, so that an early mistake prints nothing.
    waiting = [pa.table([[name] for name in schema.names], names=schema.names)]

    def put(*pieces: pa.Table) -> None:
        for piece in (*waiting, *pieces):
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
