"""A static tree as part of a changing one: with its points' indices, values and removal marks."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array
from .._kernels import exclusions
from .._kernels.layout import RowPoints, Tree, UnitRows
from . import static
from .static import Plan, StaticTree

IDENTITY = np.empty(0, np.int64)
NONE_REMOVED = np.empty(0, np.uint32)


class Contents(NamedTuple):
    """Points in ascending order of index."""

    rows: Array
    indices: Array
    values: Array | None


class Segment(NamedTuple):
    static: StaticTree
    tree: Tree  # what kernels search
    values: Array | None  # by id
    size: int  # the points that are not removed
    removed: Array  # a bit for each position, in uint32 words; empty if none is removed
    remembered: dict[Any, Any]  # what searches keep between calls: conditions, routes and kernels

    @classmethod
    def of(cls, built: StaticTree, indices: Array, values: Array | None) -> "Segment":
        if len(indices) and indices[-1] == built.count - 1:
            indices = IDENTITY
        tree = Tree(built.count, built.points, built.planes, built.fans, indices)
        return cls(built, tree, values, built.count, NONE_REMOVED, {})

    @classmethod
    def build(cls, parts: Sequence[Contents], plan: Plan, workers: int) -> "Segment":
        """One segment of all the parts. Their values have one dtype, and are not copied."""
        rows, indices, values = parts[0]
        if len(parts) > 1:
            rows = np.concatenate([part.rows for part in parts])
            indices = np.concatenate([part.indices for part in parts])
            if values is not None:
                values = np.concatenate([part.values for part in parts])
            if any(a.indices[-1] > b.indices[0] for a, b in itertools.pairwise(parts)):
                order = np.argsort(indices, kind="stable")
                rows, indices = rows[order], indices[order]
                values = None if values is None else values[order]
        return cls.of(static.build(rows, plan, workers), indices, values)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.static.dtype

    def rows_of(self, ids: Array) -> Array:
        return self.static.rows(ids)

    def to_walk(self) -> Tree:
        """`tree`, for more than a few queries. Rows are too slow to read for those."""
        if type(self.static.points) in (RowPoints, UnitRows):
            return self.tree._replace(points=self.static.derived(StaticTree.in_columns))
        return self.tree

    def indices_of(self, ids: Array) -> Array:
        return self.tree.indices[ids] if len(self.tree.indices) else ids.astype(np.int64)

    def by_position(self, by_index: Array) -> Array:
        ids, indices = self.static.ids, self.tree.indices
        return (by_index.take(indices) if len(indices) else by_index).take(ids)

    def live_ids(self) -> Array:
        """The ids that are not removed, ascending."""
        if self.size == self.static.count:
            return np.arange(self.size)
        is_live = np.empty(self.static.count, np.bool_)
        marks = self.removed.astype("<u4", copy=False).view(np.uint8)
        is_live[self.static.ids] = np.unpackbits(marks, count=len(is_live), bitorder="little") == 0
        return np.flatnonzero(is_live)

    def contents(self) -> Contents:
        if self.size == self.static.count:
            indices = self.tree.indices if len(self.tree.indices) else np.arange(self.size)
            return Contents(self.static.rows(), indices, self.values)
        ids = self.live_ids()
        values = None if self.values is None else self.values[ids]
        return Contents(self.static.rows().take(ids, axis=0), self.indices_of(ids), values)

    def find(self, indices: Array) -> tuple[Array, Array]:
        """Which of some int64 indices are stored here, as a mask, and the ids of those."""
        if len(self.tree.indices):
            ids = self.tree.indices.searchsorted(indices)
            is_here = self.tree.indices.take(ids, mode="clip") == indices
        else:
            ids, is_here = indices, indices.view(np.uint64) < self.static.count
        ids = ids[is_here]
        if len(self.removed) and len(ids):
            is_here[is_here] = is_live = ~self.is_removed(self.static.positions(ids))
            ids = ids[is_live]
        return is_here, ids

    def is_removed(self, positions: Array) -> Array:
        is_removed = np.zeros(len(positions), np.bool_)
        if len(self.removed):
            exclusions.read_marks(self.removed, positions, is_removed)
        return is_removed

    def copy_of_marks(self) -> Array:
        """`removed`, with a bit for every position even if none is set."""
        words = self.static.count // 32 + 2
        return self.removed.copy() if len(self.removed) else np.zeros(words, np.uint32)

    def without(self, ids: Array) -> "Segment":
        """A copy in which some live, distinct ids are marked as removed."""
        removed = self.copy_of_marks()
        exclusions.mark(removed, self.static.positions(ids))
        return Segment(self.static, self.tree, self.values, self.size - len(ids), removed, {})

    def charted(self, plan: Plan, workers: int) -> "Segment":
        """The same points in a tree whose axes are the caller's."""
        chart = self.static.charted(plan, workers)
        return self if chart is self.static else self.in_tree(chart)

    def in_tree(self, other: StaticTree) -> "Segment":
        """The same points and removals, in another tree that knows them by the same ids."""
        whole = Segment.of(other, self.tree.indices, self.values)
        if self.size == other.count:
            return whole
        return whole.without(self.static.ids[self.is_removed(np.arange(other.count))])
