"""The points to ask about, in pieces, so that their number does not matter to memory."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.types import Array
from . import columns, progress, systems, tables
from .data import Data, has_gap
from .messages import counted, listed, remark
from .options import Job
from .space import Space, blaming

_PIECE_ROWS = 2**18
_PIECE_NEIGHBORS = 2**20


class QueryBatch(NamedTuple):
    """`points` has the coordinates of those `rows` that are complete."""

    rows: Array
    is_complete: Array
    points: Array
    extras: list[pa.Array]


class Placing(NamedTuple):
    """The columns that go with the tree's, and a function that brings them into its system."""

    positions: list[int]
    convert: Callable[[Array], Array] = np.asarray


def open_file(path: Path, job: Job) -> tables.Table:
    return tables.open_table(path, job.dialect_of_queries, "--query-")


def placing(table: tables.Table, job: Job, space: Space) -> Placing:
    """Find the columns that go with the tree's, and say which they are."""
    target = space.system or (systems.WGS84 if space.metric == "geographic" else None)
    own = job.query_dialect.query_columns
    positions = columns.match(
        table.header, space.columns, space.is_named, space.metric, own, target is not None
    )
    names = [table.header.names[at] for at in positions]
    source = table.system_of(positions)
    if source is None and target and not target.is_geographic and any(map(columns.is_angle, names)):
        source = systems.WGS84
    found, conversion = Placing(positions), ""
    try:
        if source and target:
            convert, conversion = systems.conversion(source, target, space.axes)
            found = Placing(positions, convert)
        elif source and source.is_geographic and not any(map(columns.is_angle, space.columns)):
            raise ValueError("it is in degrees, and the data name no system; name it with --crs")
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from None
    taken_as = f", as {listed(space.columns)}" * (names != space.columns)
    remark(f"{table.name}: columns {listed(names)}{taken_as}{conversion}{table.reading}")
    return found


def from_file(
    table: tables.Table, placed: Placing, job: Job, space: Space, extras: list[int], k: int
) -> Iterator[QueryBatch]:
    """The file's rows, few enough at a time that each may have `k` neighbours."""
    step, incomplete = _step(k), 0
    with progress.bar("Searching", table.expected_rows, prints=not job.output) as advance:
        for piece in table.pieces(placed.positions, extras):
            for start in range(0, len(piece.points), step):
                part = slice(start, start + step)
                points = piece.points[part]
                is_complete = ~has_gap(points)
                rows = np.arange(len(points)) + piece.start + start
                if not is_complete.all():
                    points = points[is_complete]
                    incomplete += len(rows) - len(points)
                with blaming(table.path, rows[is_complete]):
                    points = space.scaled(placed.convert(points))
                yield QueryBatch(rows, is_complete, points, [own[part] for own in piece.extras])
                advance(len(rows))
    remark_on_gaps(table, incomplete)


def remark_on_gaps(table: tables.Table, count: int) -> None:
    if count:
        remark(f"{table.name}: no answer for {counted(count, 'row')} with {table.gap}")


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
