"""Searching with a Python function as the metric, which no kernel can call.

One generator gives a query's neighbours in order, and every kind of search takes what it needs.
"""

import heapq
import itertools
import math
from collections.abc import Iterator

import numpy as np

from .._base import inputs
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from ..metrics import Metric, Monotone
from ..results import Matches, Neighbors, no_neighbors, offsets_of

Neighbor = tuple[float, int]

_NODE, _POINT = 0, 1  # at one distance, boxes are opened before any point is given out


def nearest(
    snapshot: Snapshot, x: Array, k: int, radii: Array, allowed: Array, own: Array | None = None
) -> Neighbors:
    """`own` has, for each query, an index to leave out."""
    found = no_neighbors(len(x), k)
    for row, neighbors in enumerate(_searches(snapshot, x, radii)):
        wanted = (
            (distance, index)
            for distance, index in neighbors
            if (not len(allowed) or allowed[index]) and (own is None or index != own[row])
        )
        for rank, neighbor in enumerate(itertools.islice(wanted, k)):
            found.distances[row, rank], found.indices[row, rank] = neighbor
    return found


def within(snapshot: Snapshot, x: Array, radii: Array) -> Matches:
    kind = np.dtype([("distance", np.float64), ("index", np.int64)])
    rows = [np.fromiter(neighbors, kind) for neighbors in _searches(snapshot, x, radii)]
    counts = np.zeros(len(x), np.int64)
    counts[: len(rows)] = list(map(len, rows))
    flat = np.concatenate([np.empty(0, kind), *rows])
    offsets = offsets_of(counts)
    return Matches(flat["index"].copy(), flat["distance"].copy(), offsets, snapshot.next_index)


def count(snapshot: Snapshot, x: Array, radii: Array) -> Array:
    counts = np.zeros(len(x), np.int64)
    for row, found in enumerate(_searches(snapshot, x, radii)):
        counts[row] = sum(1 for _ in found)
    return counts


def _searches(snapshot: Snapshot, x: Array, radii: Array) -> Iterator[Iterator[Neighbor]]:
    """The neighbours of each query in turn; nothing at all if the tree is empty."""
    metric, segments = snapshot.plan.metric, snapshot.segments
    inputs.check_coordinates(x, "x")
    queries = np.array(metric.embed(x, "x"), np.float64)
    queries.flags.writeable = False
    if not segments:
        return
    for row, (query, radius) in enumerate(
        zip(queries, np.broadcast_to(radii, len(x)), strict=True)
    ):
        yield heapq.merge(*(_in_order(segment, metric, query, row, radius) for segment in segments))


def _in_order(
    segment: Segment, metric: Metric, query: Array, row: int, radius: float
) -> Iterator[Neighbor]:
    """Best first: always take the nearest of the boxes and points seen so far."""
    (coords, ids), nodes, boxes = segment.tree[:3]
    prunes = isinstance(metric, Monotone)

    def measure(point: Array) -> float:
        distance = float(metric(query, point))
        if math.isnan(distance):
            raise inputs.BadRowError(
                "x", row, f"is at a distance of NaN from {point}, by the metric"
            )
        return distance

    queue = [(-math.inf, _NODE, 0)]
    while queue and queue[0][0] <= radius:
        distance, kind, number = heapq.heappop(queue)
        if kind == _POINT:
            yield distance, number
        elif prunes and (right := int(nodes["right"][number])):
            for child in (number + 1, number + right):
                closest = np.clip(query, boxes[child, 0::2], boxes[child, 1::2])
                heapq.heappush(queue, (measure(closest), _NODE, child))
        else:
            positions = np.arange(nodes["start"][number], nodes["end"][number])
            positions = positions[~segment.is_removed(positions)]
            points = coords.T[positions].astype(np.float64, order="C")
            for point, index in zip(
                points, segment.indices_of(ids[positions]).tolist(), strict=True
            ):
                heapq.heappush(queue, (measure(point), _POINT, index))
