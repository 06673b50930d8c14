"""The vertices of a PLY file, with all their properties but lists. Faces are never read."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base.types import Array
from .. import systems
from .records import Records, as_written, parsed
from .table import UnreadableError, arrow_type, to_arrow

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
SYSTEM_COMMENT = "crs"
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    dtype: np.dtype[np.generic]
    count_dtype: np.dtype[np.generic] | None  # for a list


@dataclass
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(own.count_dtype is not None for own in self.properties)

    @property
    def dtype(self) -> np.dtype[np.void]:
        """Of the properties that are not lists."""
        return np.dtype([own[:2] for own in self.properties if own.count_dtype is None])

    def read_one(self, file: BinaryIO) -> bytes:
        """A binary record, without its lists."""
        kept = []
        for _, dtype, count_dtype in self.properties:
            if count_dtype is None:
                kept.append(_exactly(file, dtype.itemsize))
            else:
                [count] = np.frombuffer(_exactly(file, count_dtype.itemsize), count_dtype).tolist()
                file.seek(max(count, 0) * dtype.itemsize, 1)
        return b"".join(kept)

    def without_lists(self, line: bytes) -> bytes:
        words, kept, at = line.split(), [], 0
        for own in self.properties:
            kept += words[at : at + (own.count_dtype is None)]
            at += 1 if own.count_dtype is None else 1 + int(words[at])
        return b" ".join(kept)


class Ply(Records):
    kind = "a PLY file"

    def _open(self) -> pa.Schema:
        with self.path.open("rb") as file:
            elements = self._elements(self._header(file, b"end_header"))
            names = [element.name for element in elements]
            if "vertex" not in names:
                raise UnreadableError("has no vertices")
            *before, self._vertex = elements[: names.index("vertex") + 1]
            self.expected_rows, self._dtype = self._vertex.count, self._vertex.dtype
            lists = [own.name for own in self._vertex.properties if own.count_dtype is not None]
            self.unread = lists + [
                own.name for own in elements if own.count and own.name != "vertex"
            ]
            self._lines_before = sum(element.count for element in before)
            if not self._is_text:
                self._pass_over(file, before)
                self._check_size(self._dtype.itemsize)
            elif self.expected_rows > self.path.stat().st_size:
                raise UnreadableError(f"is cut short: it declares {self.expected_rows:,} points")
        kinds = {name: self._dtype[name] for name in self._dtype.names or ()}
        return pa.schema(
            pa.field(name, as_written(kind) if self._is_text else arrow_type(kind), False)
            for name, kind in kinds.items()
        )

    def _elements(self, lines: list[list[str]]) -> list[_Element]:
        if lines[0] != ["ply"] and lines[0] != ["PLY"]:
            raise UnreadableError("is not a PLY file: it does not begin with ply")
        elements, order, system = [], None, ""
        self.comments: list[str] = []
        for words in lines:
            match words:
                case ["format", form, *_] if form in _ORDERS:
                    order = _ORDERS[form]
                case ["comment", first, *rest] if first == SYSTEM_COMMENT and rest:
                    system += " ".join(rest)
                case ["comment" | "obj_info", *_]:
                    self.comments.append(" ".join(words))
                case ["element", name, count, *_] if count.isdecimal():
                    elements.append(_Element(name, int(count)))
                case ["property", "list", count, kind, name, *_] if elements and order:
                    types = _dtype(kind, order), _dtype(count, order)
                    elements[-1].properties.append(_Property(name, *types))
                case ["property", kind, name, *_] if elements and order:
                    elements[-1].properties.append(_Property(name, _dtype(kind, order), None))
                case ["format" | "element" | "property", *_]:
                    raise UnreadableError(f"has a bad line in its header: {' '.join(words):.80}")
        self._is_text = order == "="
        if system and self.dialect.crs is None:
            with contextlib.suppress(ValueError):  # a comment may say anything
                self.system = systems.parse(system)
        return elements

    def _pass_over(self, file: BinaryIO, elements: list[_Element]) -> None:
        for element in elements:
            if not element.has_lists:
                self._offset += element.count * element.dtype.itemsize
                continue
            file.seek(self._offset)
            for _ in range(element.count):
                element.read_one(file)
            self._offset = file.tell()

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        if not self._is_text:
            names = [self.schema.names[at] for at in positions]
            for records in self._ragged(rows) if self._vertex.has_lists else self._binary(rows):
                yield [to_arrow(records[name]) for name in names]
            return
        start = 0
        for lines in self._lines(self._lines_before, rows):
            if self._vertex.has_lists:
                lines = list(map(self._vertex.without_lists, lines))
            found = self._cells(lines, len(self.own), start)
            yield [parsed(found[at], self.schema.types[at], start) for at in positions]
            start += len(lines)

    def _ragged(self, rows: int) -> Iterator[Array]:
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for start in range(0, self.expected_rows, rows):
                count = min(rows, self.expected_rows - start)
                records = b"".join(self._vertex.read_one(file) for _ in range(count))
                yield np.frombuffer(records, self._dtype)


def _dtype(name: str, order: str) -> np.dtype[np.generic]:
    """The format's own names, or those such as uint8 and float32, which are also NumPy's."""
    if name not in TYPES and name.rstrip("0123456789") not in ("int", "uint", "float"):
        raise UnreadableError(f"has a property of the unknown type {name:.40}")
    return np.dtype(order + np.dtype(TYPES.get(name, name)).str[1:])


def _exactly(file: BinaryIO, size: int) -> bytes:
    if len(content := file.read(size)) < size:
        raise UnreadableError("is cut short")
    return content
