"""Planning a search: cutting the queries into blocks, and sharing them out among tasks.

A large batch is sampled first. Its sample, tried against that of the points, foretells how much
each piece will be asked, so that queries which crowd into one piece do not crowd into one task.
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
from . import blocks, pieces, values
from .blocks import Lengths, Sample
from .graph import Graph, Key, call
from .pieces import Forest
from .rounds import Desks
from .search import Search

TASK_BYTES = 128 * 2**20  # of questions and answers: what one task should handle

_SAMPLES_PER_TASK = 128
_LOOKUP_BYTES = 24  # a place, an index and a typical value


class Request(NamedTuple):
    radii: Any  # as the caller gave them
    radii_name: str
    k: int = 0  # 0 in a search by radius
    lists_matches: bool = False

    def visit_bytes(self, dimensions: int) -> int:
        """What one query takes for each piece that it asks."""
        return 8 * dimensions + 16 * self.k + 24


class Job(NamedTuple):
    forest: Forest
    search: Search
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

    def look_up(self, stored: list[Key], indices: list[Key], k: int) -> list[Key]:
        """As `values.look_up`, in blocks like the points', with about `k` indices a query."""
        nearest = self.forest.sketch.nearest(self.sample.points)
        expected = self.forest.sample.rows[nearest.indices[nearest.found]]
        size = self.sample.weight * k * _LOOKUP_BYTES / TASK_BYTES
        lengths = self.forest.lengths
        return values.look_up(self.search.graph, stored, lengths, indices, expected, size)

    def with_starts(self, label: str, function: Callable[..., Any], *keys: list[Key]) -> list[Key]:
        """A step whose function is first told the row at which its block starts."""
        rows = zip(blocks.starts_of(self.lengths), *keys, strict=True)
        return self.search.graph.step(label, ((call(function, at), *row) for at, *row in rows))


def for_queries(forest: Forest, x: Any, shape: tuple[int, ...] | None, request: Request) -> Job:
    """`x` is `(m, d)`, and `shape` that of the caller's batch, if it is known yet."""
    graph, metric = Graph(), forest.atlas.metric
    per_task = TASK_BYTES / request.visit_bytes(forest.sketch.dimensions)
    keys, gate = graph.include(blocks.lazy(x)), []
    if dask.is_dask_collection(x) and shape is not None and len(x) <= per_task:
        lengths, sample = x.chunks[0], forest.sample.emptied()
        gate = blocks.vet(graph, keys, metric, "x")
    else:
        lengths, sample = blocks.survey(x, metric, "x", max(per_task / _SAMPLES_PER_TASK, 1))
    keys = blocks.read(graph, keys, lengths, metric, "x", gate)
    shape = (sum(lengths),) if shape is None else shape
    return _plan(forest, graph, keys, lengths, shape, sample, request)


def for_stored_points(forest: Forest, request: Request) -> Job:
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
    request: Request,
) -> Job:
    radii = _radii(request, lengths, shape)
    loads = np.zeros(forest.atlas.pieces)
    if len(sample.rows):
        tried = radii[sample.rows] if radii.ndim else np.full(len(sample.rows), radii)
        loads = _loads(forest, sample, np.fmax(np.asarray(tried, np.float64), 0), request)

    least = request.visit_bytes(forest.sketch.dimensions)
    per_query = max(loads.sum() / max(sum(lengths), 1), least)
    finer = blocks.refined(lengths, max(int(TASK_BYTES / per_query), 1))
    keys, lengths = blocks.cut(graph, keys, lengths, finer), finer
    if radii.ndim:
        runs = zip(blocks.starts_of(lengths), graph.include(radii.rechunk((lengths,))), strict=True)
        calls = ((call(_checked_radii, request.radii_name, start), key) for start, key in runs)
        radii_keys = graph.step("radii", calls)
    else:
        radii_keys = graph.step("radii", [(call(np.asarray, radii),)] * len(keys))
    desks = Desks.for_loads(loads / TASK_BYTES, len(keys))
    search = Search(graph, forest.atlas, graph.include(forest.pieces), desks, keys, radii_keys)
    return Job(forest, search, lengths, shape, sample)


def _radii(request: Request, lengths: Lengths, shape: tuple[int, ...]) -> Any:
    """One number, or a Dask array of one for each query."""
    radii, name = request.radii, request.radii_name
    if isinstance(radii, da.Array) and radii.ndim != 1:
        radii = da.broadcast_to(radii, shape).ravel()
    elif not dask.is_dask_collection(radii):
        radii = inputs.radii(radii, name, shape)
        if len(radii) == 1:
            return radii[0]
    return blocks.aligned(radii, lengths, name, "queries")


def _checked_radii(name: str, start: int, radii: Array) -> Array:
    with blocks.rows_from(start):
        return inputs.radii(radii, name, radii.shape)


def _loads(forest: Forest, sample: Sample, radii: Array, request: Request) -> Array:
    """About how many bytes of questions and answers each piece has to handle."""
    atlas, loads = forest.atlas, np.zeros(forest.atlas.pieces)
    x, sizes = sample.points, np.full(len(radii), request.visit_bytes(forest.sketch.dimensions))
    embedded = atlas.metric.embed(x, "x")
    if request.k:
        homes = atlas.cuts.homes(embedded)
        loads += np.bincount(homes, sizes, len(loads))
        groups = atlas.in_reach(embedded, *_bounds(forest, x, radii, request.k), homes)
    else:
        groups = atlas.in_reach(embedded, radii)
    if request.lists_matches and groups:
        visits = np.bincount(np.concatenate(list(groups.values())), minlength=len(x))
        matches = forest.sketch.count_radius(x, radii) * forest.sample.weight
        sizes = sizes + 64 * matches / np.maximum(visits, 1)
    for piece, rows in groups.items():
        loads[piece] += sizes[rows].sum()
    return loads * sample.weight


def _bounds(forest: Forest, x: Array, radii: Array, k: int) -> tuple[Array, Array]:
    """A guess at each query's k-th distance and row."""
    distances, indices = forest.sketch.query(x, math.ceil(k / forest.sample.weight))
    rows = np.append(forest.sample.rows, 0).take(indices[:, -1], mode="clip")
    return np.minimum(distances[:, -1], radii), rows
