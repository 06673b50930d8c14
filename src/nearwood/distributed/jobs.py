"""Planning a search: cutting the queries into blocks, and sharing them out among tasks.

A sample of the queries is tried against the sample of the points, to estimate each piece's load.
A busy piece then gets several tasks, so that crowded queries do not all wait for one.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import numpy as np

from .._base.types import Array
from ..results import Neighbors
from . import blocks, columns, conditions, pieces, reading, values
from .blocks import Lengths, Sample
from .columns import Rows
from .conditions import Checked, Conditions
from .graph import Graph, Key, call
from .pieces import Forest
from .pinning import paired, refuse_shuffled
from .rounds import AnswerTasks
from .search import SearchSteps

TASK_BYTES = 128 * 2**20  # of questions and answers: what one task should handle

_SAMPLES_PER_TASK = 128
_MOMENT_BYTES = 104  # 13 numbers
_LOOKUP_BYTES = 24  # a place, an index and a typical value


class SearchRequest(NamedTuple):
    """What to find for each query."""

    radii: Any  # as the caller gave them
    radii_name: str
    k: int = 0  # 0 in a search by radius
    conditions: Conditions = Conditions()
    lists_matches: bool = False
    lists_moments: bool = False

    def visit_bytes(self, dimensions: int) -> int:
        """What one query takes for each piece that it asks."""
        entries = dimensions + len(self.conditions.where)
        return 8 * entries + 16 * self.k + 24 + _MOMENT_BYTES * self.lists_moments


class PlannedSearch(NamedTuple):
    """Queries in blocks, to which a caller adds the steps that it needs."""

    forest: Forest
    search: SearchSteps
    lengths: Lengths  # of the blocks of queries
    shape: tuple[int, ...]  # of the caller's batch
    sample: Sample  # of the queries

    def array(self, keys: list[Key], dtype: Any, *row_shape: int) -> Any:
        chunks = (self.lengths, *((length,) for length in row_shape))
        flat = self.search.graph.array(keys, chunks, np.dtype(dtype))
        return flat.reshape((*self.shape, *row_shape))

    def neighbors(self, found: list[Key], k: int) -> Neighbors:
        distances, indices = (self.search.graph.item(at, found) for at in range(2))
        return Neighbors(self.array(distances, np.float64, k), self.array(indices, np.int64, k))

    def look_up(self, stored: list[Key], lengths: Lengths, indices: list[Key], k: int) -> list[Key]:
        """As `values.look_up`, with about `k` indices a query."""
        nearest = self.forest.sample_tree.nearest(self.sample.points)
        expected = self.forest.sample.rows[nearest.indices[nearest.found]]
        size = self.sample.weight * k * _LOOKUP_BYTES / TASK_BYTES
        return values.look_up(self.search.graph, stored, lengths, indices, expected, size)

    def with_starts(self, label: str, function: Callable[..., Any], *keys: list[Key]) -> list[Key]:
        """A step whose function is first told the row at which its block starts."""
        rows = zip(blocks.starts_of(self.lengths), *keys, strict=True)
        return self.search.graph.step(label, ((call(function, at), *row) for at, *row in rows))


def lined_up(x: Any, request: SearchRequest) -> tuple[Any, SearchRequest]:
    """The queries and all that has an entry for each, as `paired` gives them."""
    named = [(request.radii_name, request.radii), *request.conditions.by_query()]
    is_batch = getattr(x, "ndim", 2) > 1
    x, *found = paired(
        x,
        "x",
        *(
            (name, data if is_batch and columns.is_for_each_row(data) else None)
            for name, data in named
        ),
    )
    radii, *rest = (old if new is None else new for (_, old), new in zip(named, found, strict=True))
    return x, request._replace(radii=radii, conditions=request.conditions.with_by_query(*rest))


def for_queries(
    forest: Forest, x: Any, shape: tuple[int, ...] | None, request: SearchRequest
) -> PlannedSearch:
    """`x` is `(m, d)`, and `shape` that of the caller's batch, if it is known yet."""
    graph, convert = Graph(), call(reading.coordinates, forest.atlas.metric, "x")
    per_task = TASK_BYTES / request.visit_bytes(forest.sample_tree.dimensions)
    is_small = dask.is_dask_collection(x) and shape is not None and len(x) <= per_task
    if is_small and not columns.is_for_each_row(request.radii) and not request.conditions.are_any:
        keys = reading.read_once(graph, x, "x", convert)
        lengths, sample, index = x.chunks[0], forest.sample.emptied(), None
    else:
        queries = reading.survey(x, "x", convert, max(per_task / _SAMPLES_PER_TASK, 1))
        keys = queries.read(graph)
        lengths, sample, index = queries.lengths, queries.sample, queries.index_digest
    shape = (sum(lengths),) if shape is None else shape
    rows = Rows("queries", shape, index, sample.rows)
    tested = conditions.checked(request.conditions, forest, rows, are_stored=False)
    return _plan(forest, graph, keys, lengths, rows, sample, request, tested)


def for_stored_points(forest: Forest, request: SearchRequest) -> PlannedSearch:
    for name, data in (request.radii_name, request.radii), ("beyond", request.conditions.beyond):
        refuse_shuffled(data, name)
    graph, sample = Graph(), forest.sample
    rows = Rows("queries", (sum(forest.lengths),), forest.index_digest, sample.rows)
    tested = conditions.checked(request.conditions, forest, rows, are_stored=True)
    keys = pieces.stored_points(graph, forest)
    return _plan(forest, graph, keys, forest.lengths, rows, sample, request, tested)


def _plan(
    forest: Forest,
    graph: Graph,
    keys: list[Key],
    lengths: Lengths,
    rows: Rows,
    sample: Sample,
    request: SearchRequest,
    tested: Checked,
) -> PlannedSearch:
    radii = columns.of_distances(request.radii, request.radii_name, rows)
    loads = np.zeros(forest.atlas.pieces)
    if len(sample.rows):
        tried = np.broadcast_to(radii.sample, len(sample.rows))
        loads = _loads(forest, sample, tried, request, tested.for_samples())

    least = request.visit_bytes(forest.sample_tree.dimensions)
    per_query = max(loads.sum() / max(sum(lengths), 1), least)
    finer = blocks.refined(lengths, max(int(TASK_BYTES / per_query), 1))
    keys, lengths = blocks.cut(graph, keys, lengths, finer), finer
    answerers = AnswerTasks.for_loads(loads / TASK_BYTES, len(keys))
    held, radii_keys = graph.include(forest.pieces), radii.in_blocks(graph, lengths)
    search = SearchSteps(graph, forest.atlas, held, answerers, keys, radii_keys)
    if request.conditions.are_any:
        ours, guide = conditions.shared_out(graph, forest, held, tested)
        theirs = [column.in_blocks(graph, lengths) for column in tested.theirs]
        search = search._replace(tests=tested.tests, ours=ours, theirs=theirs, guide=guide)
    return PlannedSearch(forest, search, lengths, rows.shape, sample)


def _loads(
    forest: Forest, sample: Sample, radii: Array, request: SearchRequest, options: dict[str, Any]
) -> Array:
    """About how many bytes of questions and answers each piece has to handle."""
    atlas, loads = forest.atlas, np.zeros(forest.atlas.pieces)
    x, sizes = (
        sample.points,
        np.full(len(radii), request.visit_bytes(forest.sample_tree.dimensions)),
    )
    embedded = atlas.metric.embed(x, "x")
    if request.k:
        homes = atlas.cuts.homes(embedded)
        loads += np.bincount(homes, sizes, len(loads))
        groups = atlas.in_reach(embedded, *_bounds(forest, x, radii, request.k, options), homes)
    else:
        groups = atlas.in_reach(embedded, radii)
    if request.lists_matches and groups:
        visits = np.bincount(np.concatenate(list(groups.values())), minlength=len(x))
        matches = forest.sample_tree.count_radius(x, radii, **options) * forest.sample.weight
        sizes = sizes + 64 * matches / np.maximum(visits, 1)
    for piece, rows in groups.items():
        loads[piece] += sizes[rows].sum()
    return loads * sample.weight


def _bounds(
    forest: Forest, x: Array, radii: Array, k: int, options: dict[str, Any]
) -> tuple[Array, Array]:
    """A guess at each query's k-th distance and row."""
    distances, indices = forest.sample_tree.query(x, math.ceil(k / forest.sample.weight), **options)
    rows = np.append(forest.sample.rows, 0).take(indices[:, -1], mode="clip")
    return np.minimum(distances[:, -1], radii), rows
