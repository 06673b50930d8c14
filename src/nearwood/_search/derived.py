"""The other kinds of search, for a route that has only `nearest` and `within` of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.types import Array
from .._index.snapshot import Snapshot
from ..results import Matches, Neighbors, Pairs
from .knn import Request

Within = Callable[..., Matches]


def nearest_others(
    nearest: Callable[..., Neighbors], snapshot: Snapshot, request: Request
) -> Neighbors:
    own = snapshot.indices()
    return nearest(snapshot, snapshot.points(own), request, own)


def pairs(
    within: Within,
    ours: Snapshot,
    theirs: Snapshot | None,
    r: Array,
    with_distances: bool,
    workers: int,
) -> Pairs:
    own = ours.indices()
    found = within(theirs or ours, ours.points(own), r, False, True, workers)
    i, j = own.repeat(found.counts), found.indices
    kept = slice(None) if theirs else i < j
    return Pairs(i[kept], j[kept], found.distances[kept] if with_distances else None)


def count_pairs(
    within: Within,
    ours: Snapshot,
    theirs: Snapshot | None,
    radii: Array,
    weights: Any,
    workers: int,
) -> Array:
    i, j, distances = pairs(within, ours, theirs, radii[-1:], True, workers)
    if weights is None:
        return np.bincount(radii.searchsorted(distances), minlength=len(radii))
    i, j = ours.indices().searchsorted(i), (theirs or ours).indices().searchsorted(j)
    products = weights[0][i] * weights[1][j]
    return np.bincount(radii.searchsorted(distances), products, len(radii)).astype(np.float64)
