"""XYZ: a point on each line, its cells parted by spaces, with no header unless one is declared."""

import warnings
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .table import UnreadableError, numbered
from .text import TextTable


class Xyz(TextTable):
    def _open(self) -> pa.Schema:
        self.has_header_row = bool(self.dialect.header)
        first = next(self._lines(1), None)
        if first is None:
            raise UnreadableError("has no rows of data")
        self._width = first.shape[1]
        if self._width == 1:
            raise UnreadableError(f"begins with a single cell, {first[0, 0]!r:.60}; {self._remedy}")
        made_up = ["x", "y", "z", *numbered(self._width)[3:]][: self._width]
        self.expected_rows = self._estimate_rows(self.path)
        return self._schema(first[0].tolist() if self.has_header_row else made_up)

    def _rows(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for cells in self._lines(max(rows * len(positions) // (4 * self._width), 1)):
            if cells.shape[1] != self._width:
                raise ValueError("the number of columns changed")
            yield [pa.array(cells[:, at], pa.string()) for at in positions]

    def _lines(self, rows: int) -> Iterator[np.ndarray]:
        with self.path.open(encoding=self.dialect.encoding or "utf-8-sig") as file:
            skip = self.dialect.skip or 0
            while True:
                with warnings.catch_warnings(action="ignore"):  # of blank lines, and of the end
                    cells = np.loadtxt(
                        file,
                        object,
                        delimiter=self._delimiter,
                        skiprows=skip,
                        max_rows=rows,
                        ndmin=2,
                    )
                if not cells.size:
                    return
                yield cells
                skip = 0

    def _problem(self, error: Exception) -> str:
        if "number of columns changed" in str(error):
            return f"has lines with different numbers of cells; {self._remedy}"
        return super()._problem(error)
