"""The vertices of a PLY file, with all their properties. It is read whole."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from trimesh.exchange.ply import load_ply

from .table import Table, UnreadableError, to_arrow


class Ply(Table):
    def _open(self) -> pa.Schema:
        with self.path.open("rb") as file:
            mesh = load_ply(file, fix_texture=False, skip_materials=True)
        vertices = mesh["metadata"]["_ply_raw"]["vertex"]
        self.expected_rows = vertices["length"]
        names = [name for name, kind in vertices["properties"].items() if "$LIST" not in kind]
        columns = [np.ravel(vertices["data"][name]) for name in names]
        if any(len(column) != self.expected_rows or column.dtype == object for column in columns):
            raise UnreadableError(f"is cut short: it lacks some of {self.expected_rows:,} vertices")
        self._vertices = pa.record_batch(list(map(to_arrow, columns)), names=names)
        return self._vertices.schema

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for start in range(0, len(self._vertices), rows):
            yield self._vertices.select(positions).slice(start, rows).columns

    def _problem(self, error: Exception) -> str:
        return f"is cut short, or is not a PLY file with vertices ({error})"
