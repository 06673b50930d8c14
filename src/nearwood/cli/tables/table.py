"""What all readers share."""

import abc
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ..._base.types import Array
from .. import cells, systems
from ..header import Header, axis_of
from ..messages import named
from ..options import Dialect
from ..systems import System
from . import packed

_PIECE_CELLS = 2**20
_FEWEST_ROWS = 32
_SAMPLE_ROWS = 256


class RowBlock(NamedTuple):
    """Rows from number `start` on: their coordinates, NaN where missing, and other columns."""

    start: int
    points: Array
    extras: list[pa.Array]


class Table(abc.ABC):
    """A file of rows, which can be read any number of times. A reader gives `_open` and `_batches`.

    `schema` has the file's `own` columns, and after them the parts of those that pack several
    numbers into a cell, such as embedding[0] or geometry.x. `notes` say how the file was read.
    """

    kind: str  # of file, for messages
    gap = "an empty or NA coordinate"  # why a row may have no point
    is_named = True
    is_assumed = False
    is_array = False
    prefers_geometry = False  # to columns that are named as coordinates
    system: System | None = None  # of the columns x, y and z
    withheld_at: int | None = None  # a column that marks the rows which the file disowns
    unread: Sequence[str] = ()  # what else the file holds, such as faces
    expected_rows: int | None = None
    is_counted = True  # or else `expected_rows` is an estimate, for the progress bar

    def __init__(self, path: Path, dialect: Dialect, flag: str) -> None:
        self.path, self.name, self.dialect, self.flag = path, named(path), dialect, flag
        self.notes: list[str] = []
        with self._reporting():
            self.schema = self._open()
        self.own = list(range(len(self.schema)))
        self._packings: dict[int, packed.Packing] = {}
        self._parts: dict[int, tuple[int, int]] = {}  # the column and the place within its cells
        if dialect.crs is not None:
            self.system = systems.from_option(dialect.crs, flag)
        groups = self._add_parts()
        self.header = Header(
            self.name,
            self.schema.names,
            self._numeric,
            self.is_named,
            self.is_assumed,
            self.is_array,
            flag,
            groups,
            next((groups[at] for at in groups if self._packings[at].is_main_geometry), []),
            self.prefers_geometry,
            self.system is not None,
        )

    @abc.abstractmethod
    def _open(self) -> pa.Schema: ...

    @abc.abstractmethod
    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        """The file's own columns at `positions`, about `rows` at a time."""

    def pieces(self, coordinates: Sequence[int], extras: Sequence[int] = ()) -> Iterator[RowBlock]:
        wanted, start = self.sources([*coordinates, *extras]), 0
        for batch in self._read(wanted, self._piece_rows(wanted)):
            yield self.block(dict(zip(wanted, batch, strict=True)), coordinates, extras, start)
            start += len(batch[0])

    def count(self) -> int:
        """The number of rows, for which a text file must be read."""
        if self.is_counted and self.expected_rows is not None:
            return self.expected_rows
        return sum(len(batch[0]) for batch in self._read([0], _PIECE_CELLS // 4))

    def sources(self, positions: Sequence[int]) -> list[int]:
        """The file's own columns that `block` needs to give these."""
        own = {self._parts[at][0] if at in self._parts else at for at in positions}
        return sorted(own if self.withheld_at is None else own | {self.withheld_at})

    def block(
        self,
        read: Mapping[int, pa.Array],
        coordinates: Sequence[int],
        extras: Sequence[int],
        start: int,
    ) -> RowBlock:
        """Rows from number `start` on, from their cells in the `sources`."""
        parts = [self._parts[at] for at in (*coordinates, *extras) if at in self._parts]
        unpacked = {at: self._unpack(read[at], at, start) for at in dict(parts)}

        def part(at: int) -> Array:
            source, place = self._parts[at]
            return unpacked[source][:, place]

        points = np.empty((len(next(iter(read.values()))), len(coordinates)))
        for axis, at in enumerate(coordinates):
            points[:, axis] = part(at) if at in self._parts else self.numbers(read[at], at, start)
        if self.withheld_at is not None:
            points[read[self.withheld_at].to_numpy() != 0] = np.nan
        kept = [read[at] if at in read else pa.array(part(at), from_pandas=True) for at in extras]
        return RowBlock(start, points, kept)

    def numbers(self, column: pa.Array, at: int, start: int) -> Array:
        """Cells of the column `at`, from row `start` on, as float64."""
        name, kind = self.schema.names[at], column.type
        if not (cells.is_number(kind) or cells.is_text(kind) or pa.types.is_boolean(kind)):
            raise ValueError(f'{self.name}: column "{name}" holds {kind}, not numbers')
        with self._naming_cell(at, start):
            return cells.numbers(column, self._decimal(at), self._is_mark_sure)

    def check_mark(self, at: int) -> None:  # noqa: B027
        """Refuse to take a column of text for numbers if its decimal mark is in doubt."""

    def system_of(self, positions: Sequence[int]) -> System | None:
        """The coordinate system that the file declares for these columns."""
        spatial = [at for at in positions if axis_of(self.schema.names[at]) is not None]
        if spatial and spatial[0] in self._parts:
            return self._packings[self._parts[spatial[0]][0]].system
        return self.system if spatial else None

    @property
    def reading(self) -> str:
        """The end of the status line."""
        return f"; read with {', '.join(self.notes)}" if self.notes else ""

    def _add_parts(self) -> dict[int, list[int]]:
        """Add the parts of packed columns to the schema, and return their positions."""
        groups: dict[int, list[int]] = {}
        fields = list(self.schema)
        suspects = [at for at in self.own if packed.may_be_packed(fields[at])]
        sample = self._sample(suspects) if suspects else []
        for at, column in zip(suspects, sample, strict=False):
            with self._reporting():
                packing = packed.examine(fields[at], column)
            if packing is None:
                continue
            if self.dialect.crs is not None:
                packing = packing._replace(system=self.system)
            self._packings[at], groups[at] = packing, []
            for place, name in enumerate(packing.names(fields[at].name)):
                self._parts[len(fields)] = at, place
                groups[at].append(len(fields))
                fields.append(pa.field(name, pa.float64()))
        self.schema = pa.schema(fields)
        return groups

    def _sample(self, positions: list[int]) -> list[pa.Array]:
        return next(self._read(positions, _SAMPLE_ROWS), [])

    def _unpack(self, column: pa.Array, at: int, start: int) -> Array:
        packing = self._packings[at]
        with self._naming_cell(at, start):
            return packing.split(column, packing.width)

    def _piece_rows(self, positions: Sequence[int]) -> int:
        width = sum(self._packings[at].width if at in self._packings else 1 for at in positions)
        return max(_PIECE_CELLS // max(width, 4), _FEWEST_ROWS)

    def _read(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        with self._reporting():
            yield from (batch for batch in self._batches(positions, rows) if len(batch[0]))

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (GeneratorExit, ImportError, KeyboardInterrupt, SystemExit):
            raise
        except MemoryError as error:
            raise MemoryError(f"{self.name} is damaged, or too large for the memory") from error
        except BaseException as error:  # on a damaged file libraries raise anything, even a panic
            problem = error if isinstance(error, UnreadableError) else self._problem(error)
            raise ValueError(f"{self.name} {problem}") from error

    def _problem(self, error: BaseException) -> str:
        """What to say when the reading library fails."""
        return f"is damaged, or is not {self.kind} ({str(error).strip():.200})"

    @contextlib.contextmanager
    def _naming_cell(self, at: int, start: int) -> Iterator[None]:
        try:
            yield
        except cells.BadCellError as error:
            row, name = start + error.row, self.schema.names[at]
            raise ValueError(
                f'{self.name}: row {row} (from 0) has {error.cell!r:.60} for "{name}", '
                f"which {error.problem or self._advice(str(error.cell), row)}"
            ) from None

    def _advice(self, cell: str, row: int) -> str:
        if {*cell} & {*",."} and cells.is_like_number(cell) and not self.dialect.decimal:
            return self._two_ways
        return "is not a number; correct it, or leave it empty"

    @property
    def _two_ways(self) -> str:
        option = f"{self.flag}decimal"
        return f"can be read in two ways; name the decimal mark with {option} , or {option} ."

    def _decimal(self, at: int) -> str | None:
        return self.dialect.decimal

    @property
    def _is_mark_sure(self) -> bool:
        return self.dialect.decimal is not None

    def _numeric(self) -> list[int]:
        return [at for at in self.own if cells.is_number(self.schema.types[at])]


class UnreadableError(Exception):
    """A reader's own finding, worded to follow the file's name."""


def cut_short(found: int, declared: int) -> UnreadableError:
    return UnreadableError(f"is cut short: it has {found:,} of the {declared:,} points it declares")


def numbered(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def to_arrow(column: ArrayLike, is_missing: Array | None = None) -> pa.Array:
    """Several numbers for each row become a list."""
    array = np.asarray(column)
    if array.ndim > 1:
        flat = to_arrow(array.ravel(), None if is_missing is None else is_missing.ravel())
        return pa.FixedSizeListArray.from_arrays(flat, int(np.prod(array.shape[1:])))
    native = np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("=")
    return pa.array(array.astype(native, copy=False), mask=is_missing)


def arrow_type(dtype: np.dtype[np.generic]) -> pa.DataType:
    return to_arrow(np.empty(0, dtype)).type
