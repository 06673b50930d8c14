"""LAS and LAZ. x, y and z are real coordinates, with the file's scale and offset applied."""

from collections.abc import Iterator

import laspy
import pyarrow as pa

from .table import Table, UnreadableError, to_arrow


class Las(Table):
    def _open(self) -> pa.Schema:
        with laspy.open(self.path) as reader:
            header = reader.header
        self.expected_rows = header.point_count
        blank = laspy.ScaleAwarePointRecord.zeros(1, header=header)
        names = [
            dimension.name.lower() if dimension.name in ("X", "Y", "Z") else dimension.name
            for dimension in header.point_format.dimensions
            if dimension.num_elements == 1
        ]
        return pa.schema([(name, to_arrow(blank[name]).type) for name in names])

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        count = 0
        with laspy.open(self.path) as reader:
            for points in reader.chunk_iterator(rows):
                count += len(points)
                yield [to_arrow(points[self.schema.names[at]]) for at in positions]
        if count != self.expected_rows:
            raise UnreadableError(
                f"is cut short: it has {count:,} of {self.expected_rows:,} points"
            )

    def _problem(self, error: Exception) -> str:
        return f"is cut short, or is not a LAS or LAZ file ({error})"
