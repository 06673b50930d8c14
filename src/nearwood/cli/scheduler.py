"""Searching on a Dask cluster. Workers read and search, and their answers come here in order."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from distributed import Client, KilledWorker

from .._base.types import Array
from ..distributed import DistributedKDTree, blocks, values
from ..distributed.blocks import Lengths
from ..distributed.conditions import Conditions
from ..distributed.graph import Graph, Key, call
from ..distributed.jobs import SearchRequest
from ..distributed.tree import plan_search
from ..joining.terms import Terms
from ..shape import LocalShape
from . import cells, data, keys, progress, shards, tables, tasks
from .batches import Batch, Reader
from .options import Job
from .queries import FileRows
from .searcher import Answer, Run, Searcher
from .space import Space
from .tables import Table


@contextlib.contextmanager
def connected(job: Job, wanted: data.Wanted) -> Iterator[Searcher]:
    for path in filter(None, (job.data, job.queries)):
        shards.check(path)
    table = tables.open_table(job.data, job.source.dialect)
    try:
        with Client(job.scheduler) as client:
            yield ClusterSearcher(client, table, job, wanted)
    except KilledWorker as error:
        raise OSError(f"workers keep dying, perhaps for lack of memory: {error}") from None


class _Blocks(NamedTuple):
    """A file as a `Batch` for each shard, and what a first reading found in each."""

    batches: list[Key]
    outlines: list[tasks.Outline]

    @property
    def lengths(self) -> Lengths:
        return tuple(own.length for own in self.outlines)

    @property
    def key_kinds(self) -> keys.Kinds:
        return {key: kind for own in self.outlines for key, kind in own.key_kinds.items() if kind}


class _Plan(NamedTuple):
    """`Matches` for blocks of so many queries, and how to fetch the cells of their indices."""

    graph: Graph
    matches: list[Key]
    lengths: Lengths
    look_up: Callable[[list[Key], Lengths, list[Key]], list[Key]]


class ClusterSearcher(Searcher):
    """Its tree numbers only the complete rows, so indices are translated if any row has a gap."""

    def __init__(self, client: Client, table: Table, job: Job, wanted: data.Wanted) -> None:
        self._client, self._graph, self.table = client, Graph(), table
        self.space, self.reader = data.select(table, job.source, wanted)
        self.kept_fields = data.kept_fields(table, self.reader)
        self._stored = self._read(table, self.reader, None if job.source.scale else self.space)
        self.count, self.row_count = sum(self._stored.lengths), table.count()
        if not self.count:
            raise data.no_complete_row(table, self.reader)
        outlines = self._stored.outlines
        if job.source.scale:
            first = np.concatenate([own.first_point for own in outlines])[0]
            moments = data.moments(self._points(self._stored), first)
            self.space = self.space.standardised(*dask.compute(*moments))
            self._stored = self._read(table, self.reader, self.space)
        self.key_kinds = self._stored.key_kinds
        left_out, gaps = self.row_count - self.count, [own.first_gap for own in outlines]
        data.remark_on_points(
            table, self.reader, self.space, self.count, left_out, np.concatenate(gaps)
        )

    def matches(self, asked: FileRows | None, terms: Terms) -> Answer[Iterator[Run]]:
        queries = self._read_queries(asked) if asked else self._stored
        for condition, kind in queries.key_kinds.items():
            keys.check_kinds(condition, self.key_kinds[condition], kind)
        stored = self._graph.map("cells", tasks.numbered_cells, self._stored.batches)
        plan = self._match(queries, terms) if terms.one_to_one else self._search(queries, terms)
        graph, replies = plan.graph, []
        if self.kept_fields or self.count < self.row_count:
            indices = graph.map("indices", operator.attrgetter("indices"), plan.matches)
            replies = [plan.look_up(stored, self._stored.lengths, indices)]
        kinds = [field.type for field in self.kept_fields]
        answers = graph.map("answers", call(tasks.with_cells, kinds), plan.matches, *replies)
        stream = self._stream(graph, answers, plan.lengths)
        return lambda batch: (tasks.run_of(own, rows) for own, rows in stream.parts(batch))

    def _search(self, queries: _Blocks, terms: Terms) -> _Plan:
        is_self = queries is self._stored
        k = 0 if terms.k is None else min(terms.k + is_self, self.count)
        where = [
            keys.where(own.condition, self._keys(self._stored, at), self._keys(queries, at))
            for at, own in enumerate(self.reader.keys)
        ]
        only = Conditions(where=where)
        request = SearchRequest(terms.max_distance, "--radius", k, only, lists_matches=not k)
        plan = plan_search(self._tree, self._points(queries), request)
        graph, found = plan.search.graph, plan.search.nearest(k) if k else plan.search.matches()
        graph.tasks.update(self._graph.tasks)
        places = zip(blocks.starts_of(plan.lengths), plan.lengths, found, strict=True)
        calls = ((call(tasks.as_matches, is_self, *place), own) for *place, own in places)
        look_up = functools.partial(plan.look_up, k=k or 1)
        return _Plan(graph, graph.step("matches", calls), plan.lengths, look_up)

    def _match(self, queries: _Blocks, terms: Terms) -> _Plan:
        """Each choice depends on all the points, so one worker takes them."""
        graph, matching = self._graph, call(tasks.match_all, self.space.metric, terms)
        sides = (graph.map("bare", tasks.bare, own.batches) for own in (self._stored, queries))
        look_up = functools.partial(values.look_up, graph, expected=np.empty(0, np.int64), size=0)
        found = graph.step("match", [(matching, *sides)])
        return _Plan(graph, found, (sum(queries.lengths),), look_up)

    def votes(self, asked: FileRows, k: int, weights: str) -> tuple[Answer[Array], pa.DataType]:
        votes = self._tree.classify(self._points(self._read_queries(asked)), k, weights=weights)
        return self._answer(votes), self._label_type

    def clusters(self, r: float, min_points: int) -> Answer[Array]:
        return self._answer(self._tree.clusters(r, min_points))

    def shapes(self, k: int | None, r: float | None, toward: Array | None) -> Answer[LocalShape]:
        graph = Graph()
        shapes: Any = self._tree.local_shape(k, r, toward=toward)
        parts = [graph.include(part, optimize=False) for part in shapes]
        stream = self._stream(
            graph, graph.map("shape", LocalShape, *parts), shapes.counts.chunks[0]
        )

        def answer(batch: Batch) -> LocalShape:
            found = [[part[rows] for part in own] for own, rows in stream.parts(batch)]
            return LocalShape(*map(np.concatenate, zip(*found, strict=True)))

        return answer

    def spaced(self, spacing: float) -> Answer[Array]:
        """A block waits only for the earlier blocks that are near it."""
        graph, points = self._graph, self._field("points", self._stored)
        boxes = np.array([own.box for own in self._stored.outlines])
        slack = tasks.reach_by_axis(self.space, spacing)
        thinned: list[Key] = []
        for at, (low, high) in enumerate(boxes):
            gaps = np.maximum(boxes[:at, 0] - high, low - boxes[:at, 1])
            near = [thinned[other] for other in np.flatnonzero((gaps <= slack).all(axis=1))]
            thinning = call(tasks.thinned, self.space, spacing)
            thinned += graph.step("thin", [(thinning, points[at], near)])
        return self._stream(graph, graph.item(0, thinned), self._stored.lengths).take

    def farthest(self, count: int) -> Answer[Array]:
        """Each choice depends on all the points, so one worker takes them."""
        graph, points = self._graph, self._field("points", self._stored)
        marks = graph.step("farthest", [(call(tasks.farthest, self.space.metric, count), points)])
        return self._stream(graph, marks, (self.count,)).take

    @functools.cached_property
    def _tree(self) -> DistributedKDTree:
        labels = None
        if self.reader.label is not None:
            dtype = cells.labels(pa.array([], self._label_type))[0].dtype
            labels = self._column(self._field("labels", self._stored), self._stored, dtype)
        with progress.bar("Building the tree"):
            return DistributedKDTree(self._points(self._stored), labels, metric=self.space.metric)

    @property
    def _label_type(self) -> pa.DataType:
        assert self.table
        return cells.label_type(self.table.schema.types[self.reader.label])

    def _read(self, table: Table, reader: Reader, space: Space | None) -> _Blocks:
        graph = self._graph
        read = graph.step(
            "parquet", ((call(tasks.read, own, reader, space),) for own in shards.of(table))
        )
        with progress.bar(f"Reading {table.path.name}"):
            outlines = graph.compute(graph.map("outline", tasks.outline, read))
        return _Blocks(read, outlines)

    def _read_queries(self, asked: FileRows) -> _Blocks:
        return self._read(asked.table, asked.reader, self.space)

    def _field(self, name: str, rows: _Blocks) -> list[Key]:
        return self._graph.map(Graph.INSTANT, operator.attrgetter(name), rows.batches)

    def _points(self, rows: _Blocks) -> Any:
        chunks = rows.lengths, (len(self.space.columns),)
        return self._graph.array(self._field("points", rows), chunks, np.dtype(np.float64))

    def _column(self, parts: list[Key], rows: _Blocks, dtype: np.dtype[Any]) -> Any:
        return self._graph.array(parts, (rows.lengths,), dtype)

    def _keys(self, rows: _Blocks, at: int) -> Any:
        """Each block has the dtype that its own cells need."""
        parts = self._graph.map("keys", call(tasks.key_cells, at), rows.batches)
        return self._column(parts, rows, np.dtype(object))

    def _answer(self, array: Any) -> Answer[Array]:
        graph = Graph()
        return self._stream(graph, graph.include(array), array.chunks[0]).take

    def _stream(self, graph: Graph, results: list[Key], lengths: Lengths) -> "_Stream":
        return _Stream(self._client.get(graph.tasks, results, sync=False), lengths)


class _Stream:
    """Blocks of answers, each for so many complete rows. It lets go of those that are used up."""

    def __init__(self, futures: Sequence[Any], lengths: Lengths) -> None:
        self._waiting = list(zip(futures, lengths, strict=True))[::-1]
        self._block: Any = None
        self._used = self._length = 0

    def parts(self, batch: Batch) -> Iterator[tuple[Any, slice]]:
        """The blocks that answer for the next batch, and their rows that do. At least one."""
        needed = len(batch.points)
        while True:
            if self._block is None or (needed and self._used == self._length):
                future, self._length = self._waiting.pop()
                self._block, self._used = future.result(), 0
            start, self._used = self._used, min(self._used + needed, self._length)
            needed -= self._used - start
            yield self._block, slice(start, self._used)
            if not needed:
                return

    def take(self, batch: Batch) -> Array:
        return np.concatenate([block[rows] for block, rows in self.parts(batch)])
