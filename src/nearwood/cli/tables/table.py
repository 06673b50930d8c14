"""What all readers share."""

import abc
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.layout import Array
from .. import cells
from ..columns import Header
from ..options import Dialect

_PIECE_CELLS = 2**20
_SAMPLE_ROWS = 2048


class Piece(NamedTuple):
    """Rows from number `start` on: their coordinates, NaN where missing, and other columns."""

    start: int
    points: Array
    extras: list[pa.Array]


class Table(abc.ABC):
    """A file of rows. A reader gives its `schema` and its `_batches`."""

    is_named = True
    is_assumed = False
    is_array = False
    expected_rows: int | None = None  # for the progress bar; it may be an estimate

    def __init__(self, path: Path, dialect: Dialect, flag: str) -> None:
        self.path, self.dialect, self.flag = path, dialect, flag
        with self._reporting():
            self.schema = self._open()
        self.header = Header(
            str(path),
            self.schema.names,
            self._numeric,
            self.is_named,
            self.is_assumed,
            self.is_array,
            flag,
        )

    @abc.abstractmethod
    def _open(self) -> pa.Schema: ...

    @abc.abstractmethod
    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        """The columns at `positions`, about `rows` at a time."""

    def _problem(self, error: Exception) -> str:
        """What to say when the reading library fails."""
        return f"cannot be read as {type(self).__name__.upper()}: {error}"

    def pieces(self, coordinates: Sequence[int], extras: Sequence[int] = ()) -> Iterator[Piece]:
        wanted = sorted({*coordinates, *extras})
        start = 0
        for batch in self._read(wanted, max(_PIECE_CELLS // max(len(wanted), 4), 1)):
            columns = dict(zip(wanted, batch, strict=True))
            points = np.empty((len(batch[0]), len(coordinates)))
            for axis, at in enumerate(coordinates):
                points[:, axis] = self._numbers(columns[at], at, start)
            yield Piece(start, points, [columns[at] for at in extras])
            start += len(points)

    def _read(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        with self._reporting():
            yield from (batch for batch in self._batches(positions, rows) if len(batch[0]))

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # on a damaged file, these libraries raise anything
            problem = error if isinstance(error, UnreadableError) else self._problem(error)
            raise ValueError(f"{self.path} {problem}") from error

    def _numeric(self) -> list[int]:
        return [at for at, kind in enumerate(self.schema.types) if cells.is_number(kind)]

    def _numbers(self, column: pa.Array, at: int, start: int) -> Array:
        name, kind = self.schema.names[at], column.type
        if not (cells.is_number(kind) or cells.is_text(kind) or pa.types.is_boolean(kind)):
            raise ValueError(f'{self.path}: column "{name}" holds {kind}, not numbers')
        try:
            return cells.numbers(column, self.dialect.decimal)
        except cells.BadCellError as error:
            raise ValueError(
                f'{self.path}: row {start + error.row} (from 0) has {error.cell!r:.60} for "{name}"'
                f", which {self._advice(error.cell, start + error.row)}"
            ) from None

    def _advice(self, cell: object, row: int) -> str:
        if not isinstance(cell, str):
            return "float64 cannot hold exactly; subtract an offset"
        if ";" in cell:
            return f"is not a number; if ; parts the cells, pass {self.flag}delimiter ';'"
        mark = "." if self.dialect.decimal == "," else ","
        if mark in cell:
            return (
                f"is not a number; if {mark} is its decimal mark, pass {self.flag}decimal {mark} "
                "(thousands marks are not read)"
            )
        if row == 0 and not self.is_named:
            return f"is not a number; if that row holds names, pass {self.flag}header"
        return "is not a number; correct it, or leave it empty"


class UnreadableError(Exception):
    """A reader's own finding, worded to follow the file's name."""


class TextTable(Table):
    """A table whose cells all arrive as text, the header's among them."""

    @abc.abstractmethod
    def _rows(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        """As `_batches`, from the first row on."""

    def _schema(self, first_row: list[str]) -> pa.Schema:
        names = map(str.strip, first_row) if self.is_named else numbered(len(first_row))
        return pa.schema([(name, pa.string()) for name in names])

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for number, batch in enumerate(self._rows(positions, rows)):
            yield [column[1:] for column in batch] if self.is_named and not number else batch

    def _numeric(self) -> list[int]:
        """Each column is judged by the first piece in which it has anything."""
        undecided, numeric = list(range(len(self.schema))), []
        for batch in self._read(undecided.copy(), _SAMPLE_ROWS):
            for at in [at for at in undecided if cells.has_any(batch[at])]:
                undecided.remove(at)
                numeric += [at] * cells.is_mostly_numbers(batch[at])
            if not any(self.schema.names[at] for at in undecided):
                break
        return sorted(numeric)

    def _estimate_rows(self, path: Path) -> int:
        with path.open("rb") as file:
            top = file.read(2**18)
        return top.count(b"\n") * path.stat().st_size // max(len(top), 1)

    def _encoding_problem(self) -> str:
        return (
            f"is not {self.dialect.encoding or 'UTF-8'} text; name its encoding, "
            f"such as {self.flag}encoding cp1252 or {self.flag}encoding utf-16"
        )

    @property
    def _delimiter(self) -> str | None:
        given = self.dialect.delimiter
        return "\t" if given in ("tab", r"\t") else given


def numbered(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]
