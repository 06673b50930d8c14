"""The Point Cloud Library's PCD. A packed colour becomes red, green and blue.

Python's readers of it take in the points whole, and round those in text to float32.
"""

import math
import struct
from collections.abc import Iterator

import lzf
import numpy as np
import pyarrow as pa

from ..._base import memory
from ..._base.types import Array
from .. import cells
from .records import Records, as_written, parsed
from .table import UnreadableError, to_arrow

_PADDING = "_"
_KINDS = {"F": "f", "I": "i", "U": "u"}
_CHANNELS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}  # by their place in the 32 bits
_TIGHTEST_PACKING = 88  # of LZF: 264 bytes in 3


class Pcd(Records):
    kind = "a PCD file"

    def _open(self) -> pa.Schema:
        with self.path.open("rb") as file:
            given = {words[0].upper(): words[1:] for words in self._header(file, b"DATA")}
        count = math.prod(map(int, given.get("POINTS") or given["WIDTH"] + given.get("HEIGHT", [])))
        self.expected_rows, self._encoding = count, given["DATA"][0].lower()
        self._dtype = _dtype(given)
        if self._encoding not in ("ascii", "binary", "binary_compressed") or count < 0:
            raise UnreadableError(f"has a bad header: {count} points as {self._encoding:.40}")
        if self._encoding == "binary":
            self._check_size(self._dtype.itemsize)
        elif self.expected_rows > _TIGHTEST_PACKING * self.path.stat().st_size:
            raise UnreadableError(f"is cut short: it declares {self.expected_rows:,} points")
        if self._encoding == "ascii":
            self._dtype = np.dtype([self._as_written(name) for name in self._dtype.names or ()])
        blank = self._columns(np.zeros(1, self._dtype))
        return pa.schema(pa.field(name, column.type, False) for name, column in blank.items())

    def _as_written(self, name: str) -> tuple[str, np.dtype[np.generic], tuple[int, ...]]:
        kind = self._dtype[name]
        is_widened = kind.base.kind == "f" and not self._is_color(name)
        return name, np.dtype(np.float64) if is_widened else kind.base, kind.shape

    def _is_color(self, name: str) -> bool:
        return name in ("rgb", "rgba") and self._dtype[name].itemsize == 4

    def _columns(self, records: Array) -> dict[str, pa.Array]:
        columns = {}
        for name in self._dtype.names or ():
            if self._is_color(name):
                bits = records[name].copy().view(np.uint32).ravel()
                for channel in list(_CHANNELS)[: len(name)]:
                    columns[channel] = to_arrow((bits >> _CHANNELS[channel]).astype(np.uint8))
            elif not name.startswith(f"{_PADDING}."):
                columns[name] = to_arrow(records[name])
        return columns

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        read = {"ascii": self._text, "binary": self._binary, "binary_compressed": self._compressed}
        for records in read[self._encoding](rows):
            columns = list(self._columns(records).values())
            yield [columns[at] for at in positions]

    def _text(self, rows: int) -> Iterator[Array]:
        names = self._dtype.names or ()
        counts, start = [int(np.prod(self._dtype[name].shape)) for name in names], 0
        for lines in self._lines(0, max(4 * rows // max(sum(counts), 4), 1)):
            found = iter(self._cells(lines, sum(counts), start))
            records = np.empty(len(lines), self._dtype)
            for name, count in zip(names, counts, strict=True):
                kind = as_written(self._dtype[name].base)
                numbers = np.column_stack([parsed(next(found), kind, start) for _ in range(count)])
                if self._is_color(name) and self._dtype[name].kind == "f":
                    numbers = _color_in_text(numbers)
                records[name] = numbers.reshape(records[name].shape)
            yield records
            start += len(lines)

    def _compressed(self, rows: int) -> Iterator[Array]:
        """One block for the whole file, with all of a field before the next."""
        count = self.expected_rows
        if not count:
            return
        names = [name for name in self._dtype.names or () if not name.startswith(f"{_PADDING}.")]
        with self.path.open("rb") as file:
            file.seek(self._offset)
            packed, size = struct.unpack("<II", file.read(8))
            if size == count * self._dtype.itemsize:  # most writers leave the padding out
                names = list(self._dtype.names or ())
            is_sound = size == count * sum(self._dtype[name].itemsize for name in names)
            room = self.path.stat().st_size - file.tell()
            if not is_sound or packed > room or size > _TIGHTEST_PACKING * packed:
                raise UnreadableError(f"is cut short: it lacks some of its {count:,} points")
            memory.require(size + packed, self.name, "save it without compression")
            content = lzf.decompress(file.read(packed), size)
        planes = np.frombuffer(content, [(name, self._dtype[name], (count,)) for name in names])[0]
        for start in range(0, count, rows):
            records = np.zeros(min(rows, count - start), self._dtype)
            for name in names:
                records[name] = planes[name][start : start + rows]
            yield records


def _dtype(given: dict[str, list[str]]) -> np.dtype[np.void]:
    """Files from before version 0.7 leave out what is then the default."""
    names = given.get("FIELDS") or given["COLUMNS"]
    kinds, sizes, counts = (
        given.get(key, [usual] * len(names))
        for key, usual in {"TYPE": "F", "SIZE": "4", "COUNT": "1"}.items()
    )
    if (width := sum(map(int, counts))) > cells.MOST_IN_A_ROW:
        raise UnreadableError(f"declares {width:,} numbers for each point")
    names = [f"{name}.{at}" if name == _PADDING else name for at, name in enumerate(names)]
    return np.dtype(
        [
            (name, f"<{_KINDS[kind]}{int(size)}", () if count == "1" else (int(count),))
            for name, kind, size, count in zip(names, kinds, sizes, counts, strict=True)
        ]
    )


def _color_in_text(numbers: Array) -> Array:
    """A colour that is declared as a float is written as one, or as the integer of its bits."""
    is_integer = (numbers >= 1) & (numbers < 2**32) & (numbers == np.floor(numbers))
    bits = np.where(is_integer, numbers, 0).astype(np.uint32)
    return np.where(is_integer, bits.view(np.float32), numbers.astype(np.float32))
