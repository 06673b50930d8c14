"""Point clouds as text: a point on each line, and as a rule no header."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from ..table import UnreadableError, cut_short, numbered
from . import layout
from .delimited import Delimited

_COMMENT = re.compile(rb"#[^\r\n]*")
_COUNT = re.compile(rb"([\r\n])[ \t]*(\d++)[ \t]*(?![^\r\n])")  # alone on its line
_COLORS = ["red", "green", "blue"]
_PTS_COLUMNS = {4: ["intensity"], 6: _COLORS, 7: ["intensity", *_COLORS]}


class Xyz(Delimited):
    kind = "an XYZ file"

    def _tidy(self, block: bytes) -> bytes:
        return _COMMENT.sub(b"", block) if b"#" in block else block

    def _names(self, found: layout.Layout) -> Sequence[str] | None:
        if found.width == 1:
            raise UnreadableError("has a single cell on each line, not the coordinates of a point")
        return found.names or (found.first if self.dialect.header else None)

    def _made_up_names(self) -> list[str]:
        """In a molecule's file, the element comes before x, y and z."""
        names = numbered(self._layout.width)
        start = int(len(names) > 3 and list(self._layout.numeric[:3]) == [1, 2, 3])
        return [*names[:start], *"xyz", *names[start + 3 :]][: len(names)]


class Pts(Xyz):
    """Leica's PTS: one scan or more, each after a line with its number of points."""

    kind = "a PTS file"
    _declared = 0

    def _tidy(self, block: bytes) -> bytes:
        parts = _COUNT.split(b"\n" + super()._tidy(block))
        self._declared += sum(map(int, parts[2::3]))
        del parts[2::3]
        return b"".join(parts)[1:]

    def _made_up_names(self) -> list[str]:
        names = super()._made_up_names()
        return [*names[:3], *_PTS_COLUMNS.get(len(names), names[3:])]

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        self._declared = count = 0
        for batch in super()._batches(positions, rows):
            count += len(batch[0])
            yield batch
        if count < self._declared:
            raise cut_short(count, self._declared)
