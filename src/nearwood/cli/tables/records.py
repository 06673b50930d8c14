"""What PLY and PCD share: a header of text, and then points as lines or as binary records."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ..._base.types import Array
from .. import cells
from .table import Table, UnreadableError, arrow_type, cut_short
from .text.splitting import SPACES, Splitter, Syntax, blocks_of

_LONGEST_HEADER = 2**20
_LINES_A_BLOCK, _BYTES_A_READ = 2**16, 2**20


class Records(Table):
    """`_open` sets the `expected_rows`, their `_dtype`, and the `_offset` at which they begin."""

    expected_rows: int
    _dtype: np.dtype[np.void]
    _offset: int

    def _header(self, file: BinaryIO, last_word: bytes) -> list[list[str]]:
        """The words of each line, up to the line that begins with `last_word`."""
        top, lines = file.read(_LONGEST_HEADER), []
        self._offset = 0
        # Only old Macs end a line with \r alone. Elsewhere it may be the first byte of the data.
        is_mac = b"\n" not in top.partition(last_word)[0]
        for line in top.splitlines(keepends=True) if is_mac else io.BytesIO(top):
            self._offset += len(line)
            if words := line.decode(errors="replace").removeprefix("\ufeff").split():
                lines.append(words)
            if line.lstrip().startswith(last_word):
                return lines
        raise UnreadableError(f"is not {self.kind}: it has no header up to {last_word.decode()}")

    def _check_size(self, row_bytes: int) -> None:
        found = max(self.path.stat().st_size - self._offset, 0) // max(row_bytes, 1)
        if found < self.expected_rows:
            raise cut_short(found, self.expected_rows)

    def _binary(self, rows: int) -> Iterator[Array]:
        rows = max(min(rows, 2**25 // self._dtype.itemsize), 1)
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for start in range(0, self.expected_rows, rows):
                count = min(rows, self.expected_rows - start)
                yield np.frombuffer(file.read(count * self._dtype.itemsize), self._dtype, count)

    def _lines(self, skip: int, rows: int) -> Iterator[list[bytes]]:
        """The points' lines, after `skip` lines of something else."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            blocks, count = map(bytes.splitlines, blocks_of(file, _BYTES_A_READ)), 0
            filled = filter(bytes.strip, itertools.chain.from_iterable(blocks))
            own = itertools.islice(filled, skip, skip + self.expected_rows)
            while lines := list(itertools.islice(own, min(rows, _LINES_A_BLOCK))):
                count += len(lines)
                yield lines
        if count < self.expected_rows:
            raise cut_short(count, self.expected_rows)

    def _cells(self, lines: list[bytes], width: int, start: int) -> list[pa.Array]:
        nothing_more: io.BufferedReader = io.BufferedReader(io.BytesIO())
        splitter = Splitter(nothing_more, Syntax(SPACES, quotes=False), width, 0, self.flag)
        with contextlib.suppress(UnreadableError):
            found = splitter.columns(b"\n".join(lines))
            if len(found[0]) == len(lines):  # or else one was taken for a comment
                return found
        row = next(at for at, line in enumerate(lines) if len(line.split()) != width)
        raise UnreadableError(
            f"is cut short or damaged: point {start + row} (from 0) has "
            f"{len(lines[row].split())} numbers, not {width}"
        )


def as_written(dtype: np.dtype[np.generic]) -> pa.DataType:
    """The type for a number in text. One that is declared as float32 may have more digits."""
    return pa.float64() if dtype.kind == "f" else arrow_type(dtype)


def parsed(column: pa.Array, kind: pa.DataType, start: int) -> pa.Array:
    """Text as numbers. Some writers put 255.0 for a whole one."""
    try:
        return column.cast(kind)
    except pa.ArrowInvalid:
        try:
            return pa.array(cells.numbers(column)).cast(kind)
        except cells.BadCellError as error:
            problem = f"has {error.cell!r:.60} in point {start + error.row} (from 0), not a number"
            raise UnreadableError(problem) from None
