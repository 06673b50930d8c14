"""What all readers share."""

import abc
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ..._base.types import Array
from .. import cells
from ..columns import Header
from ..options import Dialect

_PIECE_CELLS = 2**20
_FEWEST_ROWS = 32


class RowBlock(NamedTuple):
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

    def pieces(self, coordinates: Sequence[int], extras: Sequence[int] = ()) -> Iterator[RowBlock]:
        wanted = sorted({*coordinates, *extras})
        start = 0
        for batch in self._read(wanted, max(_PIECE_CELLS // max(len(wanted), 4), _FEWEST_ROWS)):
            columns = dict(zip(wanted, batch, strict=True))
            points = np.empty((len(batch[0]), len(coordinates)))
            for axis, at in enumerate(coordinates):
                points[:, axis] = self._numbers(columns[at], at, start)
            yield RowBlock(start, points, [columns[at] for at in extras])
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
        return "is not a number; correct it, or leave it empty"


class UnreadableError(Exception):
    """A reader's own finding, worded to follow the file's name."""


def numbered(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def to_arrow(column: ArrayLike) -> pa.Array:
    array = np.asarray(column)
    native = np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("=")
    return pa.array(array.astype(native, copy=False))
