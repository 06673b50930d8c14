"""The points to ask about, in pieces, so that their number does not matter to memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.types import Array
from . import columns, progress, tables
from .data import Data, has_gap
from .messages import counted, listed, remark
from .options import Job
from .space import Space

_PIECE_ROWS = 2**18
_PIECE_NEIGHBORS = 2**20


class QueryBatch(NamedTuple):
    """`points` has the coordinates of those `rows` that are complete."""

    rows: Array
    is_complete: Array
    points: Array
    extras: list[pa.Array]


def open_file(path: Path, job: Job) -> tables.Table:
    return tables.open_table(path, job.query_dialect.over(job.source.dialect), "--query-")


def coordinates(table: tables.Table, path: Path, job: Job, space: Space) -> list[int]:
    """Find the columns that go with the tree's, and say which they are."""
    own = job.query_dialect.query_columns
    positions = columns.match(table.header, space.columns, space.is_named, space.metric, own)
    names = [table.header.names[at] for at in positions]
    taken_as = f", as {listed(space.columns)}" * (names != space.columns)
    remark(f"{path}: columns {listed(names)}{taken_as}")
    return positions


def from_file(
    table: tables.Table, job: Job, space: Space, extras: list[int], k: int
) -> Iterator[QueryBatch]:
    """The file's rows, few enough at a time that each may have `k` neighbours."""
    positions = coordinates(table, table.path, job, space)
    step, incomplete = _step(k), 0
    with progress.bar("Searching", table.expected_rows, prints=not job.output) as advance:
        for piece in table.pieces(positions, extras):
            for start in range(0, len(piece.points), step):
                part = slice(start, start + step)
                points = piece.points[part]
                is_complete = ~has_gap(points)
                rows = np.arange(len(points)) + piece.start + start
                if not is_complete.all():
                    points = points[is_complete]
                    incomplete += len(rows) - len(points)
                kept = [column[part] for column in piece.extras]
                yield QueryBatch(rows, is_complete, space.scaled(points), kept)
                advance(len(rows))
    remark_on_gaps(table.path, incomplete)


def remark_on_gaps(path: Path | None, count: int) -> None:
    if count:
        remark(f"{path}: no answer for {counted(count, 'row')} with an empty or NA coordinate")


def from_tree(data: Data, job: Job, extras: list[pa.ChunkedArray], k: int) -> Iterator[QueryBatch]:
    """The stored points themselves."""
    indices, step = data.tree.indices, _step(k)
    with progress.bar("Searching", len(indices), prints=not job.output) as advance:
        for start in range(0, len(indices), step):
            rows = indices[start : start + step]
            kept = [column.take(rows) for column in extras]
            yield QueryBatch(rows, np.ones(len(rows), bool), data.tree.points[rows], kept)
            advance(len(rows))


def _step(k: int) -> int:
    return min(max(_PIECE_NEIGHBORS // k, 1), _PIECE_ROWS)
