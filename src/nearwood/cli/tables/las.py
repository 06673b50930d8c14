"""LAS and LAZ. x, y and z are real coordinates, with the file's scale and offset applied."""

import contextlib
import logging
import os
import struct
from collections.abc import Iterator

import laspy
import numpy as np
import pyarrow as pa

from . import las_system
from .table import Table, UnreadableError, cut_short, to_arrow

RECORD = -1  # the position of a column that has each point's bytes, as the file holds them

_VLR_BYTES, _EVLR_BYTES = 54, 60
_POINTWISE = 1  # the compressor of the first LAZ files, which have no chunks
_LAYERED = 3  # that of LAS 1.4, whose chunks list the size of each layer
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}  # by the kind of item; extra bytes have one each
_MOST_POINTS_A_BYTE = 1000  # in LAZ; copies of one point reach about 200
_LARGEST_CHUNK = 2**20  # of points, that several threads may each hold
_VARIABLE_CHUNKS = 2**32 - 1

logging.getLogger("laspy").addHandler(logging.NullHandler())  # it logs what it also raises


class Las(Table):
    kind = "a LAS or LAZ file"
    gap = "the withheld flag, or a coordinate marked as no_data"

    def _open(self) -> pa.Schema:
        self._check_header()
        with self.path.open("rb") as file:
            self.las_header = header = laspy.LasHeader.read_from(file, read_evlrs=True)
        self.expected_rows = header.point_count
        self._backend = laspy.LazBackend.LazrsParallel
        if not header.are_points_compressed:
            room = self.path.stat().st_size - header.offset_to_point_data
            if header.number_of_evlrs and header.start_of_first_evlr >= header.offset_to_point_data:
                room = header.start_of_first_evlr - header.offset_to_point_data
            if (found := room // header.point_format.size) < header.point_count:
                raise cut_short(found, header.point_count)
        elif header.point_count:
            self._check_chunks()
        if self.dialect.crs is None:
            try:
                self.system = las_system.declared(header)
            except ValueError as error:
                raise UnreadableError(
                    f"has a header in which {error}; name the system with {self.flag}crs, "
                    f"or pass {self.flag}crs none"
                ) from None
        self.no_data = {
            extra.format_name(): extra.no_data
            for record in header.vlrs.get("ExtraBytesVlr")
            for extra in record.extra_bytes_structs
            if extra.data_type and extra.no_data is not None
        }
        names = [
            name.lower() if name in ("X", "Y", "Z") else name
            for name in header.point_format.dimension_names
        ]
        self.withheld_at = names.index("withheld")
        blank = laspy.ScaleAwarePointRecord.zeros(2, header=header)
        return pa.schema(
            pa.field(name, self._column(blank, name).type, name in self.no_data) for name in names
        )

    def _check_header(self) -> None:
        """laspy believes every count, and would loop or allocate accordingly."""
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            top = file.read(247)
            if not top.startswith(b"LASF"):
                raise UnreadableError("is not a LAS or LAZ file: it does not begin with LASF")
            start, records = struct.unpack_from("<II", top, 96)
            fits = records * _VLR_BYTES <= start <= size
            place, extended = struct.unpack_from("<QI", top, 235) if top[25] >= 4 else (0, 0)
            fits &= not extended or place + extended * _EVLR_BYTES <= size
            for _ in range(extended if fits else 0):
                file.seek(min(place + 20, size))
                place += _EVLR_BYTES + int.from_bytes(file.read(8), "little")
            if not fits or (extended and place > size):
                raise UnreadableError("is cut short: its header lists more than the file holds")

    def _check_chunks(self) -> None:
        """lazrs ends the whole process if it cannot have the memory that a count asks for."""
        header, size = self.las_header, self.path.stat().st_size
        if header.point_count > _MOST_POINTS_A_BYTE * size:
            raise UnreadableError(f"is too small for the {header.point_count:,} points it declares")
        settings = header.vlrs.get("LasZipVlr")[0].record_data
        compressor, chunk = struct.unpack_from("<H10xI", settings)
        if compressor == _POINTWISE or _LARGEST_CHUNK < chunk != _VARIABLE_CHUNKS:
            self._backend = laspy.LazBackend.Lazrs
        if compressor == _POINTWISE:
            return
        with self.path.open("rb") as file:
            file.seek(header.offset_to_point_data)
            [place] = struct.unpack("<q", file.read(8))
            if place == -1:  # a writer that could not go back has left it at the end
                file.seek(-8, os.SEEK_END)
                [place] = struct.unpack("<q", file.read(8))
            if not header.offset_to_point_data < place <= size - 8:
                raise UnreadableError("is cut short: its table of chunks is missing")
            file.seek(place + 4)
            if int.from_bytes(file.read(4), "little") > size // header.point_format.size + 1:
                raise UnreadableError("is damaged: it lists more chunks than it has room for")
            file.seek(header.offset_to_point_data)
            with _without_panic_report():
                import lazrs

                chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(settings))
        points = sum(count for count, _ in chunks)
        if sum(length for _, length in chunks) > size:
            raise UnreadableError("is damaged: its chunks are larger than the file")
        if points < header.point_count:
            raise cut_short(points, header.point_count)
        if compressor == _LAYERED:
            self._check_layers(settings, [length for _, length in chunks])

    def _check_layers(self, settings: bytes, lengths: list[int]) -> None:
        """A chunk begins with a whole point, its number of points, and the layers' sizes."""
        items = struct.iter_unpack("<HH2x", settings[34:])
        count = sum(_LAYERS.get(kind, size) for kind, size in items)
        place = self.las_header.offset_to_point_data + 8
        with self.path.open("rb") as file:
            for length in filter(None, lengths):
                file.seek(place + self.las_header.point_format.size + 4)
                if sum(struct.unpack(f"<{count}I", file.read(4 * count))) > length:
                    raise UnreadableError("is damaged: a chunk lists more bytes than it has")
                place += length

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        declared, count, names = self.las_header.point_count, 0, self.schema.names
        with laspy.open(self.path, laz_backend=self._backend, read_evlrs=False) as reader:
            while count < declared:
                with _without_panic_report():
                    points = reader.read_points(rows)
                if not len(points):
                    raise cut_short(count, declared)
                count += len(points)
                yield [
                    _as_bytes(points) if at == RECORD else self._column(points, names[at])
                    for at in positions
                ]

    def _column(self, points: laspy.ScaleAwarePointRecord, name: str) -> pa.Array:
        is_missing = points.array[name] == self.no_data[name] if name in self.no_data else None
        return to_arrow(points[name], is_missing)


def _as_bytes(points: laspy.ScaleAwarePointRecord) -> pa.Array:
    records = points.array
    content = pa.py_buffer(records.view(np.uint8))
    return pa.Array.from_buffers(pa.binary(records.itemsize), len(records), [None, content])


@contextlib.contextmanager
def _without_panic_report() -> Iterator[None]:
    """Rust writes several lines to standard error before a panic becomes an exception."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
