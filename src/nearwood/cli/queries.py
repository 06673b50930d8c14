"""The rows to answer, in batches, so that their number does not matter to memory."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from . import batches, columns, keys, output, saved, systems, tables
from .batches import Batch, Reader
from .data import Data
from .header import is_angle
from .messages import listed, remark
from .options import Job
from .space import Space


class FileRows(NamedTuple):
    """The rows of QUERIES, or those of DATA when it is read again."""

    table: tables.Table
    reader: Reader
    space: Space

    @property
    def expected(self) -> int | None:
        return self.table.expected_rows

    def carrying(self, names: Sequence[str]) -> tuple["FileRows", list[pa.Field]]:
        positions = self.table.header.find_all(names, self.table.own)
        return self._carrying(positions), list(map(self.table.schema.field, positions))

    @contextlib.contextmanager
    def rewritten(
        self, path: Path | None, added: Sequence[pa.Field], prefix: str
    ) -> Iterator[tuple["FileRows", output.Write]]:
        """The rows with all their columns, and what writes those and then the `added`."""
        with output.extended(path, self.table, self.reader.coordinates, added, prefix) as extension:
            yield self._carrying(extension.carried), extension.write

    def batches(self, least: float) -> Iterator[Batch]:
        blocks = self.table.pieces(self.reader.coordinates, self.reader.extras)
        for block in batches.merged(blocks, least):
            yield self.reader.batch(self.table, block, self.space)

    def _carrying(self, positions: list[int]) -> "FileRows":
        return self._replace(reader=self.reader._replace(carried=positions))


class StoredRows(NamedTuple):
    """The tree's own points. Of their columns it has only those that a saved tree has."""

    path: Path
    data: Data
    carried: Sequence[pa.Array] = ()

    @property
    def expected(self) -> int | None:
        return len(self.data.tree)

    def carrying(self, names: Sequence[str]) -> tuple["StoredRows", list[pa.Field]]:
        carried, fields = saved.kept(self.path, self.data.tree, self.data.space, names)
        return self._replace(carried=carried), fields

    @contextlib.contextmanager
    def rewritten(
        self, path: Path | None, added: Sequence[pa.Field], prefix: str
    ) -> Iterator[tuple["StoredRows", output.Write]]:
        """A column `index` has the rows' numbers in the file that the tree was built from."""
        rows, fields = self.carrying(["all"])
        numbers, index = pa.array(np.arange(self.data.tree.next_index)), pa.field("index", "int64")
        fields = [index, *output.renamed_fields(fields, [index, *added], prefix), *added]
        with output.table(path, pa.schema(fields)) as write:
            yield rows._replace(carried=[numbers, *rows.carried]), write

    def batches(self, least: float) -> Iterator[Batch]:
        tree = self.data.tree
        indices, step = tree.indices, int(min(max(batches.USUAL_ROWS, least), len(tree)))
        for start in range(0, len(indices), step):
            rows = indices[start : start + step]
            cells, points = [column.take(rows) for column in self.carried], tree.points[rows]
            yield Batch(rows, np.ones(len(rows), bool), cells, points, points)


Rows = FileRows | StoredRows


def of_file(table: tables.Table, job: Job, space: Space, kinds: keys.Kinds) -> FileRows:
    """QUERIES, for data in this space whose keys are of these kinds."""
    keyed = [
        keys.column_for(condition, table.header.find(condition.name), kind != keys.TEXT)
        for condition, kind in kinds.items()
    ]
    return FileRows(table, _placing(table, job, space)._replace(keys=keyed), space)


def _placing(table: tables.Table, job: Job, space: Space) -> Reader:
    """Find the columns that go with the tree's, and say which they are."""
    target = space.system or (systems.WGS84 if space.metric == "geographic" else None)
    own = job.query_dialect.query_columns
    positions = columns.match(
        table.header, space.columns, space.is_named, space.metric, own, target is not None
    )
    names = [table.header.names[at] for at in positions]
    source = table.system_of(positions)
    if source is None and target and not target.is_geographic and any(map(is_angle, names)):
        source = systems.WGS84
    found, conversion = Reader(positions), ""
    try:
        if source and target:
            convert, conversion = systems.conversion(source, target, space.axes)
            found = Reader(positions, convert=convert)
        elif source and source.is_geographic and not any(map(is_angle, space.columns)):
            raise ValueError("it is in degrees, and the data name no system; name it with --crs")
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from None
    taken_as = f", as {listed(space.columns)}" * (names != space.columns)
    remark(f"{table.name}: columns {listed(names)}{taken_as}{conversion}{table.reading}")
    return found
