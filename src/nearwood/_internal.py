"""What adapters may use beyond `KDTree`'s public methods. None of it is for users."""

import copy

import numpy as np

from ._base import threads
from ._base.types import Array
from ._index.segment import IDENTITY, Contents, Segment
from ._index.snapshot import Snapshot
from ._kernels import lists, profiles, routing
from ._kernels.compiler.forms import compiling
from ._kernels.few_queries import LIST
from ._migration import engine_of_drop_in
from ._search import grouping, shapes, small
from ._search.clusters import lowest_linked
from ._search.regions import RegionTree
from ._search.volumes import log_volume
from .metrics import Metric
from .results import Matches
from .shape import LocalShape
from .tree import KDTree

__all__ = [
    "RegionTree",
    "are_cores",
    "ball",
    "bounding_box",
    "compiling",
    "engine_of_drop_in",
    "lists",
    "log_kernel_volume",
    "lowest_linked",
    "reshaped",
    "routing",
    "selected",
    "shape_of_summaries",
    "shape_summaries",
    "size_in_bytes",
    "tree_of_part",
    "without_own",
]


def tree_of_part(points: Array, metric: Metric, workers: int | None) -> KDTree:
    """A tree of some checked points of a larger set. Unlike a whole set, they may all be tiny."""
    tree = KDTree(points[:0], metric=metric, workers=workers)
    if len(points):
        plan = tree._snapshot.plan
        segment = Segment.build([Contents(points, IDENTITY, None)], plan, threads.count(workers))
        tree._snapshot = Snapshot(plan, (segment,), len(points), None)
    return tree


def reshaped(tree: KDTree, split: str, columns: tuple[str, ...] | None) -> KDTree:
    """The same points, indices and values, under another split rule or other column names."""
    old, twin = tree._snapshot, copy.copy(tree)
    plan, segments = old.plan._replace(columns=columns), old.segments
    if split != tree.split:
        leaf_size = KDTree(np.empty((0, 1)), split=split).leaf_size
        plan = plan._replace(split=split, leaf_size=leaf_size)
        parts = [segment.contents() for segment in segments]
        segments = (Segment.build(parts, plan, tree._threads()),) if parts else ()
    twin._snapshot = Snapshot(plan, segments, old.next_index, old.no_values)
    return twin


def bounding_box(tree: KDTree) -> Array:
    """The low and the high end of each embedded axis in turn. An empty tree gives zeros."""
    if len(tree):
        return tree._snapshot.whole(1).static.box
    return np.zeros(2 * tree.metric.embed(np.empty((0, tree.dimensions)), "points").shape[1])


def size_in_bytes(tree: KDTree) -> int:
    """The memory that a tree's points and nodes take."""
    return sum(
        array.nbytes
        for built in (segment.static for segment in tree._snapshot.segments)
        for array in (*built.points, built.planes, *built.fans, built.originals)
        if array is not None
    )


def ball(tree: KDTree, point: Array, r: float) -> Array:
    """The indices within a checked radius of one point, with none of `query_radius`'s checks."""
    snapshot = tree._snapshot
    fits = len(point) == snapshot.plan.dimensions
    if fits and (found := small.answer(snapshot, LIST, 1, point, r, None, False)):
        return found[0]
    return tree.query_radius(point, r, distances=False, workers=1).indices


def shape_summaries(tree: KDTree, x: Array, r: Array) -> Array:
    """A row for each checked query: what one of several trees adds to its `local_shape(r=r)`."""
    return shapes.summaries_within(tree._snapshot, x, np.array(r, ndmin=1), 1)


def shape_of_summaries(
    x: Array, parts: list[tuple[Array, Array]], toward: Array | None
) -> LocalShape:
    """Each part has some rows of `x`, and one tree's `shape_summaries` for them."""
    return shapes.of_summaries(
        x, parts, shapes.NO_VIEWPOINT if toward is None else np.array(toward)
    )


def are_cores(tree: KDTree, r: float, min_points: int) -> Array:
    """Which points `clusters` would take for cores, for checked arguments."""
    if not len(tree):
        return np.empty(0, np.bool_)
    return grouping.cores(tree._snapshot, np.array([r]), min_points, 1)


def log_kernel_volume(kernel: str, bandwidth: float, metric: Metric, dimensions: int) -> float:
    """The logarithm of what `density` divides each kernel by, for checked arguments."""
    return log_volume(profiles.Profile(profiles.NAMES.index(kernel), bandwidth), metric, dimensions)


def selected(found: Matches, is_kept: Array) -> Matches:
    """The matches that a flat mask marks."""
    offsets = found.offsets - np.flatnonzero(~is_kept).searchsorted(found.offsets)
    distances = None if found.distances is None else found.distances[is_kept]
    return Matches(found.indices[is_kept], distances, offsets, found.index_limit)


def without_own(found: Matches, own: Array) -> Matches:
    """The matches of the stored points `own`, less each itself. See also `Neighbors.without`."""
    return selected(found, found.indices != own.repeat(found.counts))
