"""Boxes, trees in place, lists in pieces, regression, and changes in bulk, on skewed points."""

import copy
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsRegressor

import nearwood

from .. import data
from ..data import Array
from ..harness import Case, Options, Race
from ..peers import PEERS
from .radius import radius_for


def cases(options: Options) -> Iterator[Case]:
    for n in (3000, 300_000) if options.quick else (3000, 300_000, 3_000_000):
        for job in (query_box, in_place, iter_radius, regress, update, remove):
            yield Case(job.__name__, f"exponential 3-D {data.short(n)}", partial(job, n))


@lru_cache(maxsize=1)
def _skewed(n: int) -> tuple[Array, Array, nearwood.KDTree]:
    points, x = np.split(np.random.default_rng(n).exponential(size=(n + n // 10, 3)), [n])
    return points, x, nearwood.KDTree(points, points[:, 0], workers=1)


def _same_distances(ours: Any, name: str, theirs: Any) -> None:
    np.testing.assert_allclose(ours.distances.ravel(), PEERS[name].distances(theirs).ravel())


def _same_counts(ours: Array, name: str, theirs: Any) -> None:
    np.testing.assert_array_equal(ours, [len(found) for found in theirs], name)


def query_box(n: int) -> Race:
    points, x, tree = _skewed(n)
    half = 0.8 * radius_for(tree, x, 30)
    low, high = x - half, x + half
    peers = {"SciPy": partial(cKDTree(points).query_ball_point, x, half, np.inf)}
    if "pico_tree" in PEERS:
        corners = np.stack([low, high], axis=1).reshape(-1, 3)
        peers["pico_tree"] = partial(PEERS["pico_tree"].build(points, 1).search_box, corners)
    return Race(lambda: tree.query_box(low, high).counts, peers, _same_counts)


def in_place(n: int) -> Race:
    points, x, _ = _skewed(n)
    tree = nearwood.KDTree(points.copy(), in_place=True, workers=1)
    peers = {name: partial(p.query, p.build(points, 1), x, 5, 1) for name, p in PEERS.items()}
    return Race(partial(tree.query, x, 5), peers, _same_distances)


def iter_radius(n: int) -> Race:
    points, x, tree = _skewed(n)
    r = radius_for(tree, x, 30)
    peers = {"SciPy": partial(cKDTree(points).query_ball_point, x, r, return_sorted=False)}
    if "pico_tree" in PEERS:
        peers["pico_tree"] = partial(PEERS["pico_tree"].build(points, 1).search_radius, x, r * r)

    def ours() -> Array:
        pieces = tree.iter_radius(x, r, max_matches=2**18)
        return np.concatenate([piece.counts for _, piece in pieces])

    return Race(ours, peers, _same_counts)


def regress(n: int) -> Race:
    points, x, tree = _skewed(n)
    peers = {"scikit-learn": partial(KNeighborsRegressor().fit(points, points[:, 0]).predict, x)}
    return Race(
        partial(tree.regress, x, 5), peers, lambda a, _, b: np.testing.assert_allclose(a, b)
    )


def _changed(n: int, change: Any, after: Array) -> Race:
    """The change and one batch of queries, beside building anew and asking."""
    _, x, tree = _skewed(n)

    def ours() -> nearwood.Neighbors:
        change(twin := copy.copy(tree))
        return twin.query(x)

    def anew(peer: Any) -> Any:
        return peer.query(peer.build(after, 1), x, 1, 1)

    return Race(ours, {name: partial(anew, p) for name, p in PEERS.items()}, _same_distances)


def update(n: int) -> Race:
    after, moved = _skewed(n)[0].copy(), np.arange(0, n, 10)
    after[moved] += 0.01
    return _changed(n, lambda tree: tree.update(moved, after[moved]), after)


def remove(n: int) -> Race:
    gone = np.arange(0, n, 10)
    return _changed(n, lambda tree: tree.remove(gone), np.delete(_skewed(n)[0], gone, axis=0))
