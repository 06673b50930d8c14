"""Everything a tree holds at one moment.

A change makes a new snapshot and swaps it in with one assignment. So a query sees the tree
before or after it, a failed change leaves no trace, and copies are free, all without a lock.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .._base.types import Array
from .buffer import Buffer, Waiting
from .segment import Segment
from .settling import settled
from .static import Plan

Derived = TypeVar("Derived")

# Searching one more segment costs about as much as rebuilding this many points:
_COST_PER_QUERY = 1
_COST_PER_CALL = 50
_COST_OF_ANY_REBUILD = 3000


# The segments; the buffer, if there is one; and what small calls keep for searching these.
# One tuple, so that a reader never sees half of a change.
Parts: TypeAlias = tuple[tuple[Segment, ...], Buffer | None, dict[int, Any]]
Holder: TypeAlias = Segment | Waiting


class Snapshot:
    """Segments, none of them empty, from the largest to the smallest; and perhaps a buffer.

    `no_values` is an empty array with the dtype and the shape of the values, if there are any.
    A snapshot may rearrange its `parts`. They hold the same points, so no reader can tell.
    """

    def __init__(
        self,
        plan: Plan,
        segments: tuple[Segment, ...],
        next_index: int,
        no_values: Array | None,
        buffer: Buffer | None = None,
    ) -> None:
        self.plan, self.next_index, self.no_values = plan, next_index, no_values
        self.parts: Parts = segments, buffer, {}
        self.size = next_index - buffer.first if buffer else 0
        for segment in segments:
            self.size += segment.size
        self._overhead = 0
        self._derived: dict[Any, Any] = {}

    def appended(self, rows: Array, values: Array | None) -> "Snapshot | None":
        """The next snapshot, with more rows in the buffer. `None` if they cannot go there."""
        _, buffer, _ = parts = self.parts
        if not (buffer and buffer.append(self.next_index, rows, values)):
            return None
        new, count = object.__new__(Snapshot), len(rows)
        new.plan, new.next_index, new.no_values = self.plan, self.next_index + count, self.no_values
        new.parts, new.size, new._overhead, new._derived = parts, self.size + count, 0, {}
        return new

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.settled(1)

    def settled(self, workers: int) -> tuple[Segment, ...]:
        """All the points as segments. Only small calls and look-ups read the buffer as it is."""
        segments, buffer, _ = self.parts
        if buffer:
            waiting = buffer.below(self.next_index).contents()
            segments = settled(segments, waiting, self.plan, workers)
            self.parts = segments, None, {}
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
            self.parts = segments, None, {}
        return segments[0]

    def is_due_for_rebuild(self, queries: int) -> bool:
        """Note a search of the parts, and tell whether those have cost as much as a rebuild."""
        self._overhead += len(self.parts[0]) * (queries * _COST_PER_QUERY + _COST_PER_CALL)
        return self._overhead > self.size + _COST_OF_ANY_REBUILD

    def to_search(self, queries: int, workers: int) -> tuple[Segment, ...]:
        segments = self.settled(workers)
        if not segments or segments[0].tree.size == segments[0].size == self.size:
            return segments
        return (self.whole(workers),) if self.is_due_for_rebuild(queries) else segments

    def indices(self) -> Array:
        runs = [segment.indices_of(segment.live_ids()) for segment in self.segments]
        return np.sort(np.concatenate([np.empty(0, np.int64), *runs]), kind="stable")

    def points(self, indices: Array) -> Array:
        holders = self._holders()
        dtype = max([holder.dtype for holder in holders], default=np.dtype(np.float64))
        like = np.empty((0, self.plan.dimensions), dtype)
        return _read(indices, holders, like, lambda holder, ids: holder.rows_of(ids))

    def values(self, indices: Array) -> Array:
        assert self.no_values is not None
        return _read(indices, self._holders(), self.no_values, lambda held, ids: held.values[ids])

    def _holders(self) -> Sequence[Holder]:
        segments, buffer, _ = self.parts
        return (*segments, buffer.below(self.next_index)) if buffer else segments


def locate(indices: Array, holders: Sequence[Holder]) -> dict[int, tuple[Array, Array]]:
    """By the number of each holder that has some of the flat indices: a mask of those, and ids."""
    located, missing = {}, len(indices)
    for number, holder in enumerate(holders):
        if missing and len((found := holder.find(indices))[1]):
            located[number], missing = found, missing - len(found[1])
    if missing:
        is_stored = np.any([is_here for is_here, _ in located.values()], axis=0)
        raise NotStoredError(f"index {indices[is_stored.argmin()]} is not stored in the tree")
    return located


def _read(
    indices: Array, holders: Sequence[Holder], like: Array, read: Callable[[Any, Array], Array]
) -> Array:
    """For each index, an entry with the dtype and the shape of those of `like`."""
    located, shape = locate(indices.ravel(), holders), like.shape[1:]
    if len(located) == 1:
        ((number, (_, ids)),) = located.items()
        entries = np.ascontiguousarray(read(holders[number], ids), like.dtype)
    else:
        entries = np.empty((indices.size, *shape), like.dtype)
        for number, (is_here, ids) in located.items():
            entries[is_here] = read(holders[number], ids)
    return entries.reshape(indices.shape + shape)


class NotStoredError(KeyError, IndexError):
    """An index that was removed, or never given out."""

    __str__ = IndexError.__str__  # `KeyError` would put the sentence in quotes
