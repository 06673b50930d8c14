"""Searching one tree, on this machine."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.row_errors import renumbered
from .._base.types import Array
from ..joining.terms import Terms
from ..shape import LocalShape
from . import keys
from .batches import Batch
from .data import Data
from .keys import Keys
from .queries import FileRows
from .searcher import Answer, Run, Searcher

_VOTERS_AT_ONCE = 2**20


class LocalSearcher(Searcher):
    def __init__(self, data: Data) -> None:
        self.data, self.tree, self.space = data, data.tree, data.space
        self.count, self.row_count = len(data.tree), data.tree.next_index
        self.table, self.reader, self.kept_fields = data.table, data.reader, data.kept_fields
        self.key_kinds = {own.condition: own.kind for own in data.keys}

    def matches(self, asked: FileRows | None, terms: Terms) -> Answer[Iterator[Run]]:
        from ..joining import search  # which loads Numba, as the tree has by now

        conditions = [self._condition(own) for own in self.data.keys]

        def look_up(indices: pa.Array) -> list[pa.Array]:
            return [indices, *(column.take(indices) for column in self.data.kept)]

        def answer(batch: Batch) -> Iterator[Run]:
            own = None if asked else batch.complete_rows
            theirs = batch.keys if asked else [own] * len(conditions)
            where = [condition(them) for condition, them in zip(conditions, theirs, strict=True)]
            for matches in search.runs(self.tree, batch.points, terms, where, own):
                yield Run(matches, look_up)

        return answer

    def _condition(self, stored: Keys) -> Callable[[Any], Any]:
        """A function of the queries' keys, or of their rows if they are stored points."""
        words = None
        if stored.kind == keys.TEXT:  # numbered once, and not for every batch
            encoded = stored.cells.dictionary_encode()
            words, stored = encoded.dictionary, stored._replace(cells=encoded.indices)
        ours = self._by_index(stored.to_numpy())

        def condition(asked: Any) -> Any:
            if not isinstance(asked, Keys):
                return keys.where(stored.condition, ours, ours[asked])
            keys.check_kinds(stored.condition, stored.kind, asked.kind)
            if words is not None and asked.kind:
                asked = asked._replace(cells=pc.index_in(asked.cells, words).fill_null(-1))
            return keys.where(stored.condition, ours, asked.to_numpy())

        return condition

    def votes(self, asked: FileRows, k: int, weights: str) -> tuple[Answer[Array], pa.DataType]:
        assert self.tree.values is not None
        some, step = self.tree.values[self.tree.indices[:1]], max(_VOTERS_AT_ONCE // k, 1)

        def answer(batch: Batch) -> Array:
            parts = [some[:0]]
            for start in range(0, len(batch.points), step):
                with renumbered(start):
                    x = batch.points[start : start + step]
                    parts.append(self.tree.classify(x, k, weights=weights))
            return np.concatenate(parts)

        return answer, pa.array(some).type

    def clusters(self, r: float, min_points: int) -> Answer[Array]:
        return functools.partial(_of_rows, self._by_index(self.tree.clusters(r, min_points)))

    def shapes(self, k: int | None, r: float | None, toward: Array | None) -> Answer[LocalShape]:
        return lambda batch: self.tree.local_shape(k, r, x=batch.points, toward=toward)

    def spaced(self, spacing: float) -> Answer[Array]:
        return self._marking(self.tree.thin(spacing))

    def farthest(self, count: int) -> Answer[Array]:
        return self._marking(self.tree.farthest(count))

    def _marking(self, indices: Array) -> Answer[Array]:
        is_kept = np.zeros(self.row_count, bool)
        is_kept[indices] = True
        return functools.partial(_of_rows, is_kept)

    def _by_index(self, of_stored: Array) -> Array:
        if self.count == self.row_count:
            return of_stored
        spread = np.zeros(self.row_count, of_stored.dtype)
        spread[self.tree.indices] = of_stored
        return spread


def _of_rows(by_index: Array, batch: Batch) -> Array:
    return by_index[batch.complete_rows]
