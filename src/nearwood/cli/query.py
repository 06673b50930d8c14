"""`nearwood query`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._base.types import Array
from ..results import Matches, Neighbors, no_neighbors
from . import data, lines, output, queries, tables
from .data import Data
from .options import QueryJob
from .queries import QueryBatch
from .space import blaming

_PIECE_MATCHES = 2**20


def run(job: QueryJob) -> None:
    output.check(job.output, output.TABLES + output.SCANS, job.data, job.queries)
    table = queries.open_file(job.queries, job) if job.queries else None
    asked_at = [table.header.find(name) for name in job.keep_query] if table else []
    loaded = data.load(job.data, job.source, keep=job.keep + ([] if table else job.keep_query))
    radius = None if job.radius is None else loaded.space.radius(job.radius)
    k, space = lines.k_to_search(job, len(loaded.tree)), loaded.space
    if radius is None:
        output.check_size(job.output, table or len(loaded.tree), k - (table is None))

    count, fields = len(job.keep), list(loaded.kept.schema)
    placed = queries.placing(table, job, space) if table else queries.Placing([*loaded.coordinates])
    if output.is_scan(job.output):
        _write_points(job, loaded, table or loaded.table, placed, k, radius)
        return
    if table:
        asked = [table.schema.field(at) for at in asked_at]
        batches = queries.from_file(table, placed, job, space, asked_at, k)
    else:
        asked = fields[count:]
        batches = queries.from_tree(loaded, job, loaded.kept.columns[count:], k)
    with output.table(job.output, lines.schema(asked, fields[:count])) as write:
        for own, ours, theirs in _lines(job, loaded, batches, k, radius):
            write([*own, *ours, *theirs])


def _write_points(
    job: QueryJob,
    loaded: Data,
    table: tables.Table | None,
    placed: queries.Placing,
    k: int,
    radius: float | None,
) -> None:
    """In a scan each line is its query's point, with all its fields."""
    if table is None:
        raise ValueError(f"{job.output} needs the points' own file, which a saved tree is not")
    asked = [table.schema.field(at) for at in table.own]
    matched = list(loaded.kept.schema)[: len(job.keep)]
    fields = list(lines.schema(asked, matched))
    added = fields[: -len(asked + matched)] + fields[len(fields) - len(matched) :]
    with output.extended(job.output, table, placed.positions, added) as (carried, write):
        batches = queries.from_file(table, placed, job, loaded.space, carried, k)
        for own, ours, theirs in _lines(job, loaded, batches, k, radius):
            write([*ours, *own, *theirs])


def _lines(
    job: QueryJob, loaded: Data, batches: Iterator[QueryBatch], k: int, radius: float | None
) -> Iterator[tuple[list[Array | pa.Array], list[pa.Array], list[pa.Array]]]:
    """The four columns of the result, those of the queries, and those of the matched rows."""
    for batch in batches:
        for owners, ranks, indices, distances in _answers(job, loaded, batch, k, radius):
            theirs = [column.take(indices) for column in loaded.kept.columns[: len(job.keep)]]
            ours = [column.take(owners) for column in batch.extras]
            yield [batch.rows[owners], ranks, indices, distances], ours, theirs


def _answers(
    job: QueryJob, loaded: Data, batch: QueryBatch, k: int, radius: float | None
) -> Iterator[list[Array | pa.Array]]:
    """Lines of the result: the query's place in the batch, rank, index and distance."""
    complete, gaps = np.flatnonzero(batch.is_complete), np.flatnonzero(~batch.is_complete)
    with blaming(job.queries or job.data, batch.rows[complete]):
        for part, found in _search(loaded, batch.points, k, radius, job.source.workers):
            matches = lines.as_matches(found, None if job.queries else batch.rows[complete[part]])
            due = gaps.searchsorted(complete[part][-1])
            yield lines.of_matches(matches, complete[part], gaps[:due])
            gaps = gaps[due:]
    if len(gaps):
        yield lines.of_matches(lines.as_matches(no_neighbors(0, k), None), complete[:0], gaps)


def _search(
    loaded: Data, points: Array, k: int, radius: float | None, workers: int | None
) -> Iterator[tuple[slice, Neighbors | Matches]]:
    if not len(points):
        return
    if radius is None:
        yield slice(None), loaded.tree.query(points, k, workers=workers)
    else:
        yield from loaded.tree.iter_radius(
            points, radius, max_matches=_PIECE_MATCHES, sort=True, workers=workers
        )
