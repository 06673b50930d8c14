"""`query` and `classify` with --scheduler. Workers read and search; the lines are written here."""

import contextlib
import dataclasses
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from distributed import Client, KilledWorker

from .. import metrics
from .._base import inputs
from .._base.types import Array
from .._internal import selected
from ..distributed import DistributedKDTree, blocks, reading
from ..distributed.blocks import Lengths
from ..distributed.exchange import Mail
from ..distributed.graph import Graph, Key, call
from ..distributed.jobs import SearchRequest
from ..distributed.tree import plan_search
from ..results import Matches, Neighbors, offsets_of
from . import cells, lines, output, progress, queries, shards, tables
from .classify import require_label
from .data import has_gap, no_complete_row, remark_on_points, select
from .options import ClassifyJob, Job, QueryJob
from .shards import Shard
from .space import Space, blaming


class _Block(NamedTuple):
    """A shard as it is read. `first_gap` has the first row that was left out, if any was."""

    points: Array
    table: pa.Table
    first_gap: Array


class _Rows(NamedTuple):
    """A file's rows in blocks: their points, and tables of their numbers and other columns."""

    points: list[Key]
    tables: list[Key]
    lengths: Lengths


class _LoadedTree(NamedTuple):
    tree: DistributedKDTree
    space: Space
    rows: _Rows  # the complete ones
    fields: list[pa.Field]  # of the columns that were asked for
    has_gaps: bool
    first_point: Array


def query(job: QueryJob, address: str) -> None:
    with _connected(job, address) as client:
        graph, is_self = Graph(), job.queries is None
        opened = _open_queries(job)
        asked_at = [opened[0].header.find(name) for name in job.keep_query] if opened else []
        data = _load(graph, job, job.keep + job.keep_query * is_self, None)
        count, k = len(job.keep), lines.k_to_search(job, len(data.tree))
        if opened:
            asked = _load_queries(graph, job, data, *opened, asked_at)
            asked_fields = [opened[0].schema.field(at) for at in asked_at]
        else:
            asked, asked_fields = data.rows, data.fields[count:]
        schema = lines.schema(asked_fields, data.fields[:count])

        request = (
            SearchRequest(np.inf, "max_distance", k)
            if job.radius is None
            else SearchRequest(data.space.radius(job.radius), "--radius", lists_matches=True)
        )
        plan = plan_search(data.tree, _points(graph, asked, data.space), request)
        found = plan.search.nearest(k) if job.radius is None else plan.search.matches()
        plan.search.graph.tasks.update(graph.tasks)
        graph = plan.search.graph
        owners = blocks.cut(graph, asked.tables, asked.lengths, plan.lengths)
        matches = plan.with_starts("matches", call(_matches, is_self), found, owners)
        more = []
        if count or data.has_gaps:  # an index is then looked up, to give a row and its cells
            indices = graph.map("indices", operator.attrgetter("indices"), matches)
            more = [plan.look_up(data.rows.tables, data.rows.lengths, indices, k)]
        written = graph.map(
            "lines", call(_lines, schema, len(asked_fields)), owners, matches, *more
        )
        _write(client, graph, written, job, schema, opened and opened[0])


def classify(job: ClassifyJob, address: str) -> None:
    if job.queries is None:
        raise ValueError("--scheduler needs QUERIES; leave-one-out scores are for one machine")
    require_label(job)
    with _connected(job, address) as client:
        graph, opened = Graph(), _open_queries(job)
        assert opened
        data = _load(graph, job, [], job.label)
        asked = _load_queries(graph, job, data, *opened, opened[0].own)
        added = [pa.field("predicted", cells.label_type(data.fields[-1].type))]
        schema = pa.schema([*output.own_fields(opened[0], added, "query_"), *added])
        votes = data.tree.classify(_points(graph, asked, data.space), job.k, weights=job.weights)
        owners = blocks.cut(graph, asked.tables, asked.lengths, votes.chunks[0])
        written = graph.map("lines", call(_predictions, schema), owners, graph.include(votes))
        _write(client, graph, written, job, schema, opened[0])


# On this machine


@contextlib.contextmanager
def _connected(job: Job, address: str) -> Iterator[Client]:
    if job.output is None or job.output.suffix.lower() != ".parquet":
        raise ValueError("--scheduler writes Parquet; name the file with -o FILE.parquet")
    output.check(job.output, (), job.data, job.queries)
    try:
        with Client(address) as client:
            yield client
    except KilledWorker as error:
        raise OSError(f"workers keep dying, perhaps for lack of memory: {error}") from None


def _open_queries(job: Job) -> tuple[tables.Table, list[Shard]] | None:
    return shards.open_all(job.queries, job.dialect_of_queries, "--query-") if job.queries else None


def _load(graph: Graph, job: Job, keep: list[str], label: str | None) -> _LoadedTree:
    path, source = job.data, job.source
    table, parts = shards.open_all(path, source.dialect, "--")
    space, coordinates, extras = select(table, source, label, keep)
    read = call(_read_data, path, coordinates, extras, label is not None)
    rows, firsts, gaps = _read_unchanged(graph, path, read, parts)
    lengths = rows.lengths
    if not sum(lengths):
        raise no_complete_row(table, space)
    first = firsts[0]
    if source.scale:
        shifted = _points(graph, rows, space) - first
        mean, deviation = dask.compute(shifted.mean(axis=0), shifted.std(axis=0))
        space = space.standardised(first + mean, deviation)
    rows = _scaled(graph, rows, path, space)

    fields, values = [_widened(table.schema.field(at)) for at in extras], None
    if label is not None:
        dtype = cells.labels(pa.array([], fields[-1].type))[0].dtype
        values = graph.array(graph.map("labels", _labels, rows.tables), (lengths,), dtype)
    with progress.bar("Building the tree"):
        tree = DistributedKDTree(_points(graph, rows, space), values, metric=space.metric)
    missing = sum(part.length for part in parts) - len(tree)
    remark_on_points(table, space, len(tree), missing, gaps)
    return _LoadedTree(tree, space, rows, fields, missing > 0, first)


def _read_unchanged(
    graph: Graph, path: Path, read: Callable[[Shard], _Block], parts: list[Shard]
) -> tuple[_Rows, Array, Array]:
    """The rows, and each shard's first point and first gap.

    Points and other columns are read at different times, so each reading must match this first one.
    """
    first = graph.step("parquet", ((call(read, part),) for part in parts))
    outlines = graph.compute(graph.map("outline", _outline, first))
    lengths, checksums, points, gaps = zip(*outlines, strict=True)
    expected = zip(checksums, parts, strict=True)
    again = graph.step("parquet", ((call(_reread, path, read, *shard),) for shard in expected))
    rows = _Rows(graph.item(0, again), graph.item(1, again), lengths)
    return rows, np.concatenate(points), np.concatenate(gaps)


def _widened(field: pa.Field) -> pa.Field:
    return field.with_type(pa.large_string()) if cells.is_text(field.type) else field


def _load_queries(
    graph: Graph,
    job: Job,
    data: _LoadedTree,
    table: tables.Table,
    parts: list[Shard],
    extras: list[int],
) -> _Rows:
    assert job.queries
    read = call(
        _read_queries,
        job.queries,
        queries.placing(table, job, data.space),
        extras,
        data.first_point,
    )
    rows, _, _ = _read_unchanged(graph, job.queries, read, parts)
    return _scaled(graph, rows, job.queries, data.space)


def _scaled(graph: Graph, rows: _Rows, path: Path, space: Space) -> _Rows:
    scale = call(_scale, path, space)
    return rows._replace(points=graph.map("scale", scale, rows.points, rows.tables))


def _points(graph: Graph, rows: _Rows, space: Space) -> Any:
    return graph.array(rows.points, (rows.lengths, (len(space.columns),)), np.dtype(np.float64))


def _write(
    client: Client,
    graph: Graph,
    keys: list[Key],
    job: Job,
    schema: pa.Schema,
    asked: tables.Table | None,
) -> None:
    """Fetch the blocks in order, and let go of each once it is written."""
    futures, blanks = client.get(graph.tasks, keys, sync=False)[::-1], 0
    with output.table(job.output, schema) as write, progress.bar("Searching", len(keys)) as advance:
        while futures:
            block, count = futures.pop().result()
            write(block.columns)
            blanks += count
            advance(1)
    if asked:
        queries.remark_on_gaps(asked, blanks)


# On the workers. A table's first column has the row numbers. A query that lacks a coordinate has
# ~row there, which is negative.


def _read_data(
    path: Path, coordinates: list[int], extras: list[int], has_label: bool, shard: Shard
) -> _Block:
    points, table = shard.read(coordinates, extras)
    is_missing = has_gap(points)
    if has_label:
        is_missing |= cells.labels(table.columns[-1].combine_chunks())[1]
    points, table = points[~is_missing], table.filter(~is_missing)
    with blaming(path, table[0].to_numpy()):
        inputs.check_coordinates(points, "points")
    return _Block(points, table, shard.start + np.flatnonzero(is_missing)[:1])


def _outline(block: _Block) -> tuple[int, int, Array, Array]:
    points = block.points
    return len(points), reading.checksum(points), points[:1].copy(), block.first_gap


def _reread(path: Path, read: Callable[[Shard], _Block], checksum: int, shard: Shard) -> _Block:
    block = read(shard)
    if reading.checksum(block.points) != checksum:
        raise ValueError(f"{path} changed while it was being searched")
    return block


def _read_queries(
    path: Path, placed: queries.Placing, extras: list[int], stand_in: Array, shard: Shard
) -> _Block:
    points, table = shard.read(placed.positions, extras)
    is_gap, rows = has_gap(points), table[0].to_numpy()
    with blaming(path, rows[~is_gap]):
        points[~is_gap] = placed.convert(points[~is_gap])
    points[is_gap] = stand_in  # so that the row keeps its place; its answer is dropped
    return _Block(
        points, table.set_column(0, "0", pa.array(np.where(is_gap, ~rows, rows))), rows[:0]
    )


def _scale(path: Path, space: Space, points: Array, table: pa.Table) -> Array:
    metric = metrics.resolve(space.metric, None, points.shape[1], None)
    with blaming(path, _row_numbers(table)):
        return reading.coordinates(metric, "x", space.scaled(points))


def _row_numbers(table: pa.Table) -> Array:
    rows = table[0].to_numpy()
    return np.maximum(rows, ~rows)


def _labels(table: pa.Table) -> Array:
    return cells.labels(table.columns[-1].combine_chunks())[0]


def _matches(is_self: bool, start: int, found: Any, asked: pa.Table) -> Matches:
    """A block's answers. A query that lacks a coordinate has none."""
    if not isinstance(found, Neighbors):
        owners, indices, distances = found
        found = Matches(indices, distances, offsets_of(np.bincount(owners, None, len(asked))), 0)
    matches = lines.as_matches(found, np.arange(start, start + len(asked)) if is_self else None)
    return selected(matches, (asked[0].to_numpy() >= 0).repeat(matches.counts))


def _lines(
    schema: pa.Schema,
    asked_count: int,
    asked: pa.Table,
    matches: Matches,
    replies: Mail | None = None,
) -> tuple[pa.Table, int]:
    """A block of the result, and how many of its queries had a gap."""
    gaps, count = np.flatnonzero(asked[0].to_numpy() < 0), len(matches.indices)
    theirs = [
        pa.array(matches.indices),
        *(pa.array([], kind) for kind in schema.types[4 + asked_count :]),
    ]
    if replies is not None and replies.parcels:
        order = np.empty(count, np.int64)
        order[np.concatenate(replies.column(0))] = np.arange(count)
        theirs = pa.concat_tables(replies.column(1)).take(order).columns[: len(theirs)]
    numbered = dataclasses.replace(matches, indices=np.arange(count))  # as places in `theirs`
    owners, ranks, places, distances = lines.of_matches(numbered, np.arange(len(asked)), gaps)
    index, *kept = (column.take(places) for column in theirs)
    ours = [column.take(owners) for column in asked.columns[asked.num_columns - asked_count :]]
    block = [_row_numbers(asked)[owners], ranks, index, distances, *ours, *kept]
    return pa.table(block, schema=schema), len(gaps)


def _predictions(schema: pa.Schema, asked: pa.Table, votes: Array) -> tuple[pa.Table, int]:
    is_gap = asked[0].to_numpy() < 0
    predicted = pa.array(votes, schema.types[-1], mask=is_gap)
    return pa.table([*asked.columns[1:], predicted], schema=schema), int(is_gap.sum())
