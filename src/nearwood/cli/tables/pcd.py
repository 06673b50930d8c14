"""The Point Cloud Library's PCD. A packed colour becomes red, green and blue.

pypcd4 reads the header. It would take in the points whole, and round those in text to float32.
"""

import struct
from collections.abc import Iterator

import lzf
import numpy as np
import pyarrow as pa
from pypcd4.pypcd4 import PCD_TYPE_TO_NUMPY_TYPE, Encoding, MetaData

from ..._base import memory
from ..._base.types import Array
from .records import Records, as_written, parsed
from .table import UnreadableError, to_arrow

_PADDING = "_"
_CHANNELS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}  # by their place in the 32 bits
_TIGHTEST_PACKING = 88  # of LZF: 264 bytes in 3
_WIDEST = 2**16


class Pcd(Records):
    kind = "a PCD file"

    def _open(self) -> pa.Schema:
        with self.path.open("rb") as file:
            facts = _facts(self._header(file, b"DATA"))
        self.expected_rows, self._encoding = facts.points, facts.data
        if sum(facts.count) > _WIDEST:
            raise UnreadableError(f"declares {sum(facts.count):,} numbers for each point")
        described = zip(facts.fields, facts.type, facts.size, facts.count, strict=True)
        self._dtype = np.dtype(
            [
                (name, PCD_TYPE_TO_NUMPY_TYPE[kind, size], (count,) if count > 1 else ())
                for name, kind, size, count in described
            ]
        )
        if self._encoding is Encoding.BINARY:
            self._check_size(self._dtype.itemsize)
        elif self.expected_rows > _TIGHTEST_PACKING * self.path.stat().st_size:
            raise UnreadableError(f"is cut short: it declares {self.expected_rows:,} points")
        if self._encoding is Encoding.ASCII:
            self._dtype = np.dtype([self._as_written(name) for name in facts.fields])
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
        read = {Encoding.ASCII: self._text, Encoding.BINARY: self._binary}
        for records in read.get(self._encoding, self._compressed)(rows):
            columns = list(self._columns(records).values())
            yield [columns[at] for at in positions]

    def _text(self, rows: int) -> Iterator[Array]:
        names = self._dtype.names or ()
        counts, start = [int(np.prod(self._dtype[name].shape)) for name in names], 0
        for lines in self._lines(0, max(4 * rows // max(sum(counts), 4), 1)):
            found, records = (
                iter(self._cells(lines, sum(counts), start)),
                np.empty(len(lines), self._dtype),
            )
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


def _facts(lines: list[list[str]]) -> MetaData:
    """Files from before version 0.7 leave out what is then the default."""
    given = {words[0].upper(): words[1:] for words in lines}
    names = given.get("FIELDS") or given["COLUMNS"]
    points = given.get("POINTS") or [int(given["WIDTH"][0]) * int(given.get("HEIGHT", "1")[0])]
    return MetaData(
        fields=[f"{name}.{at}" if name == _PADDING else name for at, name in enumerate(names)],
        size=given.get("SIZE", [4] * len(names)),
        type=given.get("TYPE", ["F"] * len(names)),
        count=given.get("COUNT", [1] * len(names)),
        points=points[0],
        width=points[0],
        data=given["DATA"][0].lower(),
    )


def _color_in_text(numbers: Array) -> Array:
    """A colour that is declared as a float is written as one, or as the integer of its bits."""
    is_integer = (numbers >= 1) & (numbers < 2**32) & (numbers == np.floor(numbers))
    bits = np.where(is_integer, numbers, 0).astype(np.uint32)
    return np.where(is_integer, bits.view(np.float32), numbers.astype(np.float32))
