"""Everything a tree holds at one moment.

A change makes a new snapshot and swaps it in with one assignment. So a query sees the tree
before or after it, a failed change leaves no trace, and copies are free, all without a lock.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .._base.types import Array
from .._kernels.layout import Tree
from .buffer import Buffer
from .segment import Segment
from .settling import settled
from .static import Plan

Derived = TypeVar("Derived")

# Searching one more segment costs about as much as rebuilding this many points:
_COST_PER_QUERY = 1
_COST_PER_CALL = 50
_COST_OF_ANY_REBUILD = 3000


# The segments; the buffer and the part of it that counts, if there is one; and what small calls
# keep for searching these. One tuple, so that a reader never sees half of a change.
Parts: TypeAlias = tuple[tuple[Segment, ...], Buffer | None, Tree | None, dict[int, Any]]


class Snapshot:
    """Segments, none of them empty, from the largest to the smallest; and perhaps a buffer.

    `no_values` is an empty array with the dtype and the shape of the values, if there are any.
    A snapshot may rearrange its `parts`. They hold the same points, so no reader can tell.
    """

    def __init__(
        self, plan: Plan, segments: tuple[Segment, ...], next_index: int, no_values: Array | None
    ) -> None:
        self.plan, self.next_index, self.no_values = plan, next_index, no_values
        self.parts: Parts = segments, None, None, {}
        self.size = sum([segment.size for segment in segments])
        self._overhead = 0
        self._derived: dict[Any, Any] = {}

    def extended(self, count: int, parts: Parts) -> "Snapshot":
        """The next snapshot, whose parts have `count` more points."""
        new = object.__new__(Snapshot)
        new.plan, new.next_index, new.no_values = self.plan, self.next_index + count, self.no_values
        new.parts, new.size, new._overhead, new._derived = parts, self.size + count, 0, {}
        return new

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.settled(1)

    def settled(self, workers: int) -> tuple[Segment, ...]:
        """All the points as segments. Only small calls search the buffer as it is."""
        segments, buffer, buffered, _ = self.parts
        if buffer and buffered:
            segments = settled(segments, buffer.contents(buffered.size), self.plan, workers)
            self.parts = segments, None, None, {}
        return segments

    def derived(self, make: Callable[["Snapshot"], Derived]) -> Derived:
        """`make(self)`, computed on first use and kept."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]

    def whole(self, workers: int) -> Segment:
        """All the points, of which there must be some, as one fresh segment."""
        segments = self.settled(workers)
        if len(segments) > 1 or segments[0].static.count > self.size:
            built = Segment.build([part.contents() for part in segments], self.plan, workers)
            segments = (self._derived.setdefault(Segment, built),)  # of racing threads, one wins
            self.parts = segments, None, None, {}
        return segments[0]

    def is_due_for_rebuild(self, queries: int, cost_per_call: int = _COST_PER_CALL) -> bool:
        """Note a search of the parts, and tell whether those have cost as much as a rebuild."""
        self._overhead += len(self.parts[0]) * (queries * _COST_PER_QUERY + cost_per_call)
        return self._overhead > self.size + _COST_OF_ANY_REBUILD

    def to_search(self, queries: int, workers: int) -> tuple[Segment, ...]:
        segments = self.settled(workers)
        if not segments or segments[0].tree.size == segments[0].size == self.size:
            return segments
        return (self.whole(workers),) if self.is_due_for_rebuild(queries) else segments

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
