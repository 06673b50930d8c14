"""What a cluster's workers do for the commands, beside searching a `DistributedKDTree`."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .. import metrics
from .._base import axes
from .._base.types import MISSING, Array
from .._internal import without_own
from ..distributed import reading
from ..distributed.columns import together
from ..distributed.exchange import Mail
from ..joining import search
from ..joining.terms import Terms
from ..results import Matches, Neighbors, offsets_of
from ..tree import KDTree
from . import batches, keys
from .batches import Batch, Reader
from .searcher import Run
from .shards import Shard
from .space import Space

# Reading


class Outline(NamedTuple):
    """Of a shard's complete rows. The two firsts are empty if there is no such row."""

    length: int
    first_point: Array
    first_gap: Array
    box: Array
    key_kinds: keys.Kinds


def read(shard: Shard, reader: Reader, space: Space | None) -> Batch:
    batch = reader.batch(shard.table, shard.read(reader.coordinates, reader.extras), space)
    name, count = space.metric if space else "euclidean", len(reader.coordinates)
    metric = metrics.resolve(name, None, count, None)
    batch = batch.placed(shard.table.path, lambda points: reading.coordinates(metric, "x", points))
    return batch._replace(given=batch.points[:0])


def outline(batch: Batch) -> Outline:
    points, gaps = batch.points, batch.rows[~batch.is_complete]
    box = np.array([points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf)])
    kinds = {own.condition: own.kind for own in batch.keys}
    return Outline(len(points), points[:1].copy(), gaps[:1].copy(), box, kinds)


def key_cells(at: int, batch: Batch) -> Array:
    return batch.keys[at].to_numpy()


def numbered_cells(batch: Batch) -> pa.Table:
    """The complete rows' numbers and their kept cells."""
    cells = [pa.array(batch.rows), *(own.cast(batches.wide(own.type)) for own in batch.cells)]
    return pa.table(cells, list(map(str, range(len(cells))))).filter(batch.is_complete)


def bare(batch: Batch) -> tuple[Array, Sequence[keys.Keys]]:
    return batch.points, batch.keys


# Matches


def as_matches(is_self: bool, start: int, length: int, found: Any) -> Matches:
    """A block of a search by `k` or by radius."""
    own = np.arange(start, start + length)
    if isinstance(found, Neighbors):
        return search.flattened(found.without(own) if is_self else found)
    rows, indices, distances = found
    matches = Matches(indices, distances, offsets_of(np.bincount(rows, None, length)), MISSING)
    return without_own(matches, own) if is_self else matches


def match_all(metric: str, terms: Terms, *sides: list[tuple[Array, Any]]) -> Matches:
    """The stored rows and the queries, as `bare` gives them, matched one to one."""

    def column(side: list[tuple[Array, Any]], at: int) -> Array:
        return together([own[at].to_numpy() for _, own in side])

    where = [
        keys.where(own.condition, *(column(side, at) for side in sides))
        for at, own in enumerate(sides[0][0][1])
    ]
    points, x = (np.concatenate([points for points, _ in side]) for side in sides)
    return next(search.runs(KDTree(points, metric=metric), x, terms, where))


def with_cells(
    kinds: list[pa.DataType], matches: Matches, replies: Mail | None = None
) -> tuple[Matches, list[pa.Array]]:
    """Matches whose indices are places in some columns: the rows' numbers, and their kept cells."""
    places = np.arange(len(matches.indices))
    columns = [pa.array(matches.indices), *(pa.array([], kind) for kind in kinds)]
    if replies is not None and replies.parcels:
        order = np.empty_like(places)
        order[np.concatenate(replies.column(0))] = places
        table = pa.concat_tables(replies.column(1)).take(order)
        columns = [column.combine_chunks() for column in table.columns]
    return dataclasses.replace(matches, indices=places), columns


def run_of(block: tuple[Matches, list[pa.Array]], queries: slice) -> Run:
    """Some of what `with_cells` gave."""
    matches, columns = block
    offsets = matches.offsets[queries.start : queries.stop + 1]
    part = slice(offsets[0], offsets[-1])
    some = Matches(matches.indices[part], matches.distances[part], offsets - offsets[0], MISSING)
    return Run(some, lambda places: [column.take(places) for column in columns])


# Samples


def reach_by_axis(space: Space, distance: float) -> Array:
    """Two points whose coordinates differ by more on some axis are farther apart than this."""
    reach = np.full(len(space.columns), math.inf if space.metric == "cosine" else distance)
    if space.metric in axes.ORDER:
        metric: Any = metrics.resolve(space.metric, None, 2, None)
        degree = metric((0, 0), np.eye(2)[metric.latitude_axis])
        reach[metric.latitude_axis], reach[1 - metric.latitude_axis] = distance / degree, math.inf
    return reach * (1 + 1e-9) + 1e-12


def thinned(
    space: Space, spacing: float, points: Array, earlier: list[tuple[Array, Array]]
) -> tuple[Array, Array]:
    """Which points of a block `thin` keeps, and those points, given the same for earlier blocks."""
    free = np.arange(len(points))
    for _, kept in earlier:
        if len(kept) and len(free):
            near = KDTree(kept, metric=space.metric).nearest(points[free], max_distance=spacing)
            free = free[~near.found]
    is_kept = np.zeros(len(points), bool)
    is_kept[free[KDTree(points[free], metric=space.metric).thin(spacing)]] = True
    return is_kept, points[is_kept]


def farthest(metric: str, count: int, parts: list[Array]) -> Array:
    tree = KDTree(np.concatenate(parts), metric=metric)
    is_kept = np.zeros(len(tree), bool)
    is_kept[tree.farthest(count)] = True
    return is_kept
