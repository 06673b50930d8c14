"""Everything a tree holds at one moment.

A change makes a new snapshot and swaps it in with one assignment. So a query sees the tree
before or after it, a failed change leaves no trace, and copies are free, all without a lock.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._base.types import Array
from .segment import Segment
from .static import Plan

Derived = TypeVar("Derived")

# Searching one more segment costs about as much as rebuilding this many points:
_COST_PER_QUERY = 1
_COST_PER_CALL = 50
_COST_OF_ANY_REBUILD = 3000


class Snapshot:
    """Segments, none of them empty, from the largest to the smallest.

    `no_values` is an empty array with the dtype and the shape of the values, if there are any.
    """

    def __init__(
        self, plan: Plan, segments: tuple[Segment, ...], next_index: int, no_values: Array | None
    ) -> None:
        self.plan, self.segments = plan, segments
        self.next_index, self.no_values = next_index, no_values
        self.size = sum([segment.size for segment in segments])
        self._overhead = 0
        self._derived: dict[Any, Any] = {}

    def derived(self, make: Callable[["Snapshot"], Derived]) -> Derived:
        """`make(self)`, computed on first use and kept."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]

    def whole(self, workers: int) -> Segment:
        """All the points, of which there must be some, as one fresh segment."""
        segments = self.segments
        if len(segments) > 1 or segments[0].static.count > self.size:
            built = Segment.build([part.contents() for part in segments], self.plan, workers)
            segments = (self._derived.setdefault(Segment, built),)  # of racing threads, one wins
            self.segments = segments  # the same points, so no reader can tell
        return segments[0]

    def to_search(self, queries: int, workers: int) -> tuple[Segment, ...]:
        """The segments; rebuilt as one, once searching them apart has cost as much as that does."""
        segments = self.segments
        if not segments or segments[0].tree.size == segments[0].size == self.size:
            return segments
        self._overhead += len(segments) * (queries * _COST_PER_QUERY + _COST_PER_CALL)
        return (
            (self.whole(workers),)
            if self._overhead > self.size + _COST_OF_ANY_REBUILD
            else segments
        )

    def indices(self) -> Array:
        runs = [segment.indices_of(segment.live_ids()) for segment in self.segments]
        return np.sort(np.concatenate([np.empty(0, np.int64), *runs]), kind="stable")

    def locate(
        self, indices: Array, segments: tuple[Segment, ...]
    ) -> Iterator[tuple[Segment, Array, Array]]:
        """For flat indices: each segment, a mask of those it holds, and their ids there."""
        is_stored = np.zeros(len(indices), np.bool_)
        for segment in segments:
            is_here, ids = segment.find(indices)
            is_stored |= is_here
            yield segment, is_here, ids
        if not is_stored.all():
            raise NotStoredError(f"index {indices[is_stored.argmin()]} is not stored in the tree")

    def points(self, indices: Array) -> Array:
        segments = self.segments
        dtype = np.result_type(np.float32, *(segment.static.dtype for segment in segments))
        rows = np.empty((indices.size, self.plan.dimensions), dtype if segments else np.float64)
        for segment, is_here, ids in self.locate(indices.ravel(), segments):
            rows[is_here] = segment.static.rows(ids)
        return rows.reshape(*indices.shape, self.plan.dimensions)

    def values(self, indices: Array) -> Array:
        assert self.no_values is not None
        shape = self.no_values.shape[1:]
        values = np.empty((indices.size, *shape), self.no_values.dtype)
        for segment, is_here, ids in self.locate(indices.ravel(), self.segments):
            assert segment.values is not None
            values[is_here] = segment.values[ids]
        return values.reshape((*indices.shape, *shape))


class NotStoredError(KeyError, IndexError):
    """An index that was removed, or never given out."""

    __str__ = IndexError.__str__  # `KeyError` would put the sentence in quotes
