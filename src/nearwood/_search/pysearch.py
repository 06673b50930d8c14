"""Searching with a Python function as the metric, which no kernel can call.

One generator gives a query's neighbours in order, and every kind of search takes what it needs.
"""

import heapq
import itertools
import math
from collections.abc import Iterator

import numpy as np

from .._base import inputs
from .._base.types import MISSING, Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.layout import WIDTH
from ..metrics import Metric, Monotone
from ..results import Matches, Neighbors, offsets_of
from .executor import embedded
from .filters import EVERYONE, Filter
from .knn import Request
from .outputs import room_for_neighbors

Neighbor = tuple[float, int]

_CHILD, _POINT = 0, 1  # at one distance, boxes are opened before any point is given out


def nearest(snapshot: Snapshot, x: Array, request: Request, own: Array | None = None) -> Neighbors:
    """`own` has, for each query, an index to leave out."""
    k, radii, _, only, _ = request
    found = room_for_neighbors(len(x), k)
    found.distances[:], found.indices[:] = math.inf, MISSING
    for row, neighbors in enumerate(_searches(snapshot, x, radii, only)):
        wanted = (neighbor for neighbor in neighbors if own is None or neighbor[1] != own[row])
        for rank, neighbor in enumerate(itertools.islice(wanted, k)):
            found.distances[row, rank], found.indices[row, rank] = neighbor
    return found


def count_within(
    snapshot: Snapshot, x: Array, radii: Array, _workers: int, only: Filter = EVERYONE
) -> Array:
    counts = np.zeros(len(x), np.int64)
    for row, found in enumerate(_searches(snapshot, x, radii, only)):
        counts[row] = sum(1 for _ in found)
    return counts


def within(
    snapshot: Snapshot,
    x: Array,
    radii: Array,
    sort: bool,
    with_distances: bool,
    _workers: int,
    only: Filter = EVERYONE,
) -> Matches:
    kind = np.dtype([("distance", np.float64), ("index", np.int64)])
    rows = [np.fromiter(neighbors, kind) for neighbors in _searches(snapshot, x, radii, only)]
    if sort and not with_distances:
        rows = [np.sort(row, order="index") for row in rows]
    counts = np.zeros(len(x), np.int64)
    counts[: len(rows)] = list(map(len, rows))
    flat = np.concatenate([np.empty(0, kind), *rows])
    distances = flat["distance"].copy() if with_distances else None
    return Matches(flat["index"].copy(), distances, offsets_of(counts), snapshot.next_index)


def _searches(
    snapshot: Snapshot, x: Array, radii: Array, only: Filter
) -> Iterator[Iterator[Neighbor]]:
    """The neighbours of each query in turn; nothing at all if the tree is empty."""
    metric, segments = snapshot.plan.metric, snapshot.segments
    queries = np.array(embedded(snapshot, x), np.float64)
    queries.flags.writeable = False
    if not segments:
        return
    for row, (query, radius) in enumerate(
        zip(queries, np.broadcast_to(radii, len(x)), strict=True)
    ):
        own = only.of_rows(slice(row, row + 1))
        yield heapq.merge(*(_in_order(part, metric, query, row, radius, own) for part in segments))


def _in_order(
    segment: Segment, metric: Metric, query: Array, row: int, radius: float, only: Filter
) -> Iterator[Neighbor]:
    """Best first: always take the nearest of the boxes and points seen so far."""
    (coords, ids), fans = segment.tree.points, segment.tree.fans
    boxes = fans.boxes.reshape(-1, len(coords), 2, WIDTH)

    def measure(point: Array) -> float:
        distance = float(metric(query, point))
        if math.isnan(distance):
            raise inputs.BadRowError(
                "x", row, f"is at a distance of NaN from {point}, by the metric"
            )
        return distance

    def add_points(start: int, end: int) -> None:
        positions = np.arange(start, end)
        positions = positions[~segment.is_removed(positions)]
        points = coords.T[positions].astype(np.float64, order="C")
        indices, distances = segment.indices_of(ids[positions]), np.array([*map(measure, points)])
        (kept,) = only.passes(indices, distances[None])
        for distance, index in zip(distances[kept].tolist(), indices[kept].tolist(), strict=True):
            heapq.heappush(queue, (distance, _POINT, index))

    def add_children(fan: int) -> None:
        for child in fans.ends[fan : fan + WIDTH].nonzero()[0].tolist():
            closest = np.clip(query, *boxes[fan // WIDTH, :, :, child].T)
            heapq.heappush(queue, (measure(closest), _CHILD, fan + child))

    queue: list[tuple[float, int, int]] = []
    if isinstance(metric, Monotone):
        add_children(0)
    else:
        add_points(0, segment.static.count)
    while queue and queue[0][0] <= radius:
        distance, kind, number = heapq.heappop(queue)
        if kind == _POINT:
            yield distance, number
        elif fans.below[number]:
            add_children(int(fans.below[number]))
        else:
            add_points(fans.starts[number], fans.ends[number])
