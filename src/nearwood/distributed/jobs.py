"""Planning a search: cutting the queries into blocks, and sharing them out among tasks.

A sample of the queries is tried against the sample of the points, to estimate each piece's load.
A busy piece then gets several tasks, so that crowded queries do not all wait for one.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .._base import inputs
from .._base.types import Array
from ..results import Neighbors
from . import blocks, pieces, reading, values
from .blocks import Lengths, Sample
from .graph import Graph, Key, call
from .indexes import IndexDigest
from .pieces import Forest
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
    lists_matches: bool = False
    lists_moments: bool = False

    def visit_bytes(self, dimensions: int) -> int:
        """What one query takes for each piece that it asks."""
        return 8 * dimensions + 16 * self.k + 24 + _MOMENT_BYTES * self.lists_moments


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


def for_queries(
    forest: Forest, x: Any, shape: tuple[int, ...] | None, request: SearchRequest
) -> PlannedSearch:
    """`x` is `(m, d)`, and `shape` that of the caller's batch, if it is known yet."""
    graph, convert = Graph(), call(reading.coordinates, forest.atlas.metric, "x")
    per_task = TASK_BYTES / request.visit_bytes(forest.sample_tree.dimensions)
    is_small = dask.is_dask_collection(x) and shape is not None and len(x) <= per_task
    if is_small and not is_for_each_query(request.radii):
        keys = reading.read_once(graph, x, "x", convert)
        lengths, sample, index = x.chunks[0], forest.sample.emptied(), None
    else:
        queries = reading.survey(x, "x", convert, max(per_task / _SAMPLES_PER_TASK, 1))
        keys = queries.read(graph)
        lengths, sample, index = queries.lengths, queries.sample, queries.index_digest
    shape = (sum(lengths),) if shape is None else shape
    return _plan(forest, graph, keys, lengths, shape, sample, request, index)


def is_for_each_query(radii: Any) -> bool:
    """Whether these are more than one number. Nothing is computed."""
    radii = getattr(radii, "_meta", radii)
    return isinstance(radii, list | tuple) or np.ndim(radii) > 0


def for_stored_points(forest: Forest, request: SearchRequest) -> PlannedSearch:
    graph = Graph()
    keys, shape = pieces.stored_points(graph, forest), (sum(forest.lengths),)
    return _plan(forest, graph, keys, forest.lengths, shape, forest.sample, request)


def _plan(
    forest: Forest,
    graph: Graph,
    keys: list[Key],
    lengths: Lengths,
    shape: tuple[int, ...],
    sample: Sample,
    request: SearchRequest,
    index: IndexDigest | None = None,
) -> PlannedSearch:
    radii = _radii(request, shape, index)
    loads = np.zeros(forest.atlas.pieces)
    if len(sample.rows):
        tried = radii[sample.rows] if radii.ndim else np.full(len(sample.rows), radii)
        loads = _loads(forest, sample, np.fmax(np.asarray(tried, np.float64), 0), request)

    least = request.visit_bytes(forest.sample_tree.dimensions)
    per_query = max(loads.sum() / max(sum(lengths), 1), least)
    finer = blocks.refined(lengths, max(int(TASK_BYTES / per_query), 1))
    keys, lengths = blocks.cut(graph, keys, lengths, finer), finer
    if radii.ndim:
        radii_keys = graph.include(radii.rechunk((lengths,)))
    else:
        radii_keys = graph.step("radii", [(call(np.asarray, radii),)] * len(keys))
    answerers = AnswerTasks.for_loads(loads / TASK_BYTES, len(keys))
    search = SearchSteps(
        graph, forest.atlas, graph.include(forest.pieces), answerers, keys, radii_keys
    )
    return PlannedSearch(forest, search, lengths, shape, sample)


def _radii(request: SearchRequest, shape: tuple[int, ...], index: IndexDigest | None) -> Any:
    """One number, or a Dask array of one for each query."""
    radii, name = request.radii, request.radii_name
    if not (dask.is_dask_collection(radii) and is_for_each_query(radii)):
        radii = inputs.radii(dask.compute(radii, traverse=False)[0], name, shape)
        return radii[0] if len(radii) == 1 else blocks.lazy(radii)
    if isinstance(radii, da.Array) and radii.ndim > 1:
        radii = da.broadcast_to(radii, shape).ravel()
    convert, graph = call(_checked_radii, name), Graph()
    surveyed = reading.survey_beside(radii, name, convert, math.prod(shape), index, "queries")
    return graph.array(surveyed.read(graph), (surveyed.lengths,), np.dtype(np.float64))


def _checked_radii(name: str, block: Any) -> Array:
    return inputs.radii(block, name, (len(block),))


def _loads(forest: Forest, sample: Sample, radii: Array, request: SearchRequest) -> Array:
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
        groups = atlas.in_reach(embedded, *_bounds(forest, x, radii, request.k), homes)
    else:
        groups = atlas.in_reach(embedded, radii)
    if request.lists_matches and groups:
        visits = np.bincount(np.concatenate(list(groups.values())), minlength=len(x))
        matches = forest.sample_tree.count_radius(x, radii) * forest.sample.weight
        sizes = sizes + 64 * matches / np.maximum(visits, 1)
    for piece, rows in groups.items():
        loads[piece] += sizes[rows].sum()
    return loads * sample.weight


def _bounds(forest: Forest, x: Array, radii: Array, k: int) -> tuple[Array, Array]:
    """A guess at each query's k-th distance and row."""
    distances, indices = forest.sample_tree.query(x, math.ceil(k / forest.sample.weight))
    rows = np.append(forest.sample.rows, 0).take(indices[:, -1], mode="clip")
    return np.minimum(distances[:, -1], radii), rows
