"""`nearwood query`."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from .._base.types import Array
from ..results import Matches, offsets_of
from . import data, output, progress, queries
from .data import Data
from .messages import counted, remark
from .options import QueryJob
from .queries import Batch
from .space import blaming

_OWN = pa.schema({"query": "int64", "rank": "int64", "index": "int64", "distance": "float64"})
_PIECE_MATCHES = 2**20


@progress.announcing_compilation()
def run(job: QueryJob) -> None:
    output.check(job.output, output.TABLES, job.data, job.queries)
    table = queries.open_file(job.queries, job) if job.queries else None
    asked_at = [table.header.find(name) for name in job.keep_query] if table else []
    loaded = data.load(job.data, job.source, keep=job.keep + ([] if table else job.keep_query))
    radius = None if job.radius is None else loaded.space.radius(job.radius)
    available = len(loaded.tree) - (table is None)
    k = min(job.k or 1, max(available, 1))
    if job.k and job.k > available:
        remark(f"{job.data}: a query can have only {counted(available, 'neighbour')}, not {job.k}")

    count, fields = len(job.keep), list(loaded.kept.schema)
    if table:
        asked = [table.schema.field(at) for at in asked_at]
        batches = queries.from_file(table, job, loaded.space, asked_at, k)
    else:
        asked = fields[count:]
        batches = queries.from_tree(loaded, job, loaded.kept.columns[count:], k)
    with output.table(job.output, result_schema(asked, fields[:count])) as write:
        for batch in batches:
            for owners, ranks, indices, distances in _answers(job, loaded, batch, k, radius):
                theirs = [column.take(indices) for column in loaded.kept.columns[:count]]
                ours = [column.take(owners) for column in batch.extras]
                write([batch.rows[owners], ranks, indices, distances, *ours, *theirs])


def result_schema(asked: Sequence[pa.Field], matched: Sequence[pa.Field]) -> pa.Schema:
    """A kept column whose name is taken gets query_ or match_ before it."""
    uses = Counter(field.name.casefold() for field in (*_OWN, *asked, *matched))
    kept = [
        (prefix * (uses[field.name.casefold()] > 1) + field.name, field.type)
        for prefix, fields in (("query_", asked), ("match_", matched))
        for field in fields
    ]
    return pa.schema([*_OWN, *kept])


def _answers(
    job: QueryJob, loaded: Data, batch: Batch, k: int, radius: float | None
) -> Iterator[list[Array | pa.Array]]:
    """Lines of the result: the query's place in the batch, rank, index and distance."""
    complete, gaps = np.flatnonzero(batch.is_complete), np.flatnonzero(~batch.is_complete)
    is_self = job.queries is None
    with blaming(job.queries or job.data, batch.rows[complete]):
        for part, matches in _search(loaded, batch.points, k + is_self, radius, job.source.workers):
            if is_self:
                matches = _others(matches, batch.rows[part], k if radius is None else None)
            owners = complete[part].repeat(matches.counts)
            lines = [owners, _ranks(matches), matches.indices, matches.distances]
            due = gaps.searchsorted(complete[part][-1])
            yield _with_blanks(lines, gaps[:due])
            gaps = gaps[due:]
    if len(gaps):
        yield [gaps, *(pa.nulls(len(gaps), kind) for kind in _OWN.types[1:])]


def _search(
    loaded: Data, points: Array, k: int, radius: float | None, workers: int | None
) -> Iterator[tuple[slice, Matches]]:
    tree = loaded.tree
    if not len(points):
        return
    if radius is not None:
        yield from tree.iter_radius(
            points, radius, max_matches=_PIECE_MATCHES, sort=True, workers=workers
        )
        return
    distances, indices = tree.query(points, min(k, len(tree)), workers=workers)
    offsets = np.arange(len(points) + 1) * indices.shape[1]
    yield slice(None), Matches(indices.ravel(), distances.ravel(), offsets, tree.next_index)


def _others(matches: Matches, own: Array, k: int | None) -> Matches:
    """Without each query's own row. Where its twins crowded it out of k + 1, the last one goes."""
    is_own = matches.indices == own.repeat(matches.counts)
    if k is not None:
        by_query = is_own.reshape(len(own), -1)
        by_query[:, -1] |= ~by_query.any(axis=1)
    counts = np.diff(offsets_of(~is_own * 1)[matches.offsets])
    return Matches(
        matches.indices[~is_own],
        matches.distances[~is_own],
        offsets_of(counts),
        matches.index_limit,
    )


def _ranks(matches: Matches) -> Array:
    return np.arange(1, len(matches.indices) + 1) - matches.offsets[:-1].repeat(matches.counts)


def _with_blanks(lines: list[Array], gaps: Array) -> list[Array | pa.Array]:
    """With an empty line in the place of each query that lacks a coordinate."""
    if not len(gaps):
        return lines
    owners, *answers = lines
    places = owners.searchsorted(gaps)
    is_blank = np.insert(np.zeros(len(owners), bool), places, True)
    blanked = [pa.array(np.insert(column, places, 0), mask=is_blank) for column in answers]
    return [np.insert(owners, places, gaps), *blanked]
