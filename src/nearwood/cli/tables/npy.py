"""NumPy's .npy: a matrix with a row for each point, or records with named fields."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._base.types import Array
from .table import Table, UnreadableError, numbered, to_arrow


class Npy(Table):
    kind = "an NPY file of numbers"

    def _open(self) -> pa.Schema:
        array = self._mapped()
        self.expected_rows = len(array)
        self.is_named = array.dtype.names is not None
        self.is_array = not self.is_named
        if array.ndim != 1 + self.is_array:
            raise UnreadableError(f"has the shape {array.shape}, not (points, coordinates)")
        if not array.nbytes:
            raise UnreadableError("has no rows of data")
        names = array.dtype.names or numbered(array.shape[1])
        kinds = [_column(np.array(array[:0]), at).type for at in range(len(names))]
        return pa.schema(pa.field(*own, False) for own in zip(names, kinds, strict=True))

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for start in range(0, len(self._mapped()), rows):
            part = np.array(self._mapped()[start : start + rows])  # mapped anew, so pages go back
            yield [_column(part, at) for at in positions]

    def _mapped(self) -> Array:
        array = np.lib.format.open_memmap(self.path, "r")
        return array if array.dtype.names or array.ndim > 1 else array.reshape(-1, 1)


def _column(array: Array, at: int) -> pa.Array:
    cells = array[array.dtype.names[at]] if array.dtype.names else array[:, at]
    if cells.dtype.names:
        parts = [_column(cells, place) for place in range(len(cells.dtype.names))]
        return pa.StructArray.from_arrays(parts, cells.dtype.names)
    return to_arrow(cells)
