"""Inputs on which a search could cost far more than the job needs."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

import nearwood

from .. import data
from ..data import Array
from ..harness import Case, Options, Race


def cases(options: Options) -> Iterator[Case]:
    for how in ("removed", "masked"):
        yield Case("dead strip", f"{how}, 2-D 4M", partial(_dead_strip, how, options.workers))
    yield Case("one long query", "50k × 384 float32", _one_long_query)
    for kind in ("2 one-hot", "8 one-hot", "binary"):
        yield Case("ties", f"{kind}, 20k × 80", partial(_ties, kind, options.workers))
    yield Case("many bins", "500 beside 10", partial(_many_bins, options.workers))


def _same(ours: Array, name: str, theirs: Array) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, err_msg=name)


def _dead_strip(how: str, workers: int) -> Race:
    """Take away 19% of the points, and ask where they were."""
    points = data.synthetic("uniform", 4_000_000, 2, 1)[0]
    tree, is_live = nearwood.KDTree(points, workers=workers), points[:, 0] > 0.19
    x = points[~is_live][:100_000]

    def ours() -> Array:
        if how == "masked":
            return tree.query(x, 10, allowed=is_live).distances
        changed = copy.copy(tree)
        changed.remove(np.flatnonzero(~is_live))
        return changed.query(x, 10).distances

    def anew() -> Array:
        return nearwood.KDTree(points[is_live], workers=workers).query(x, 10).distances

    return Race(ours, {"building anew": anew}, _same)


def _one_long_query() -> Race:
    points, (x,) = data.synthetic("gaussian", 50_000, 384, 1, "float32")
    tree, halves = nearwood.KDTree(points), 0.5 * np.square(points).sum(axis=1)

    def check(ours: Array, name: str, theirs: Array) -> None:
        np.testing.assert_array_equal(np.sort(ours), np.sort(theirs), name)

    peers = {"NumPy": lambda: np.argpartition(halves - points @ x, 10)[:10]}
    return Race(lambda: tree.query(x, 10).indices, peers, check, rounds=7)


def _ties(kind: str, workers: int) -> Race:
    rng = np.random.default_rng(0)
    both: Any = rng.integers(2, size=(21_000, 80)).astype(float)
    if kind != "binary":
        features = int(kind.split()[0])
        levels = rng.integers(80 // features, size=(21_000, features))
        both = np.eye(80 // features)[levels].reshape(-1, 80)
    points, x = both[1000:], both[:1000]
    ours, theirs = nearwood.KDTree(points, workers=workers), NearestNeighbors().fit(points)
    peers = {"scikit-learn": lambda: theirs.kneighbors(x, 10)[0]}
    return Race(lambda: ours.query(x, 10).distances, peers, _same)


def _many_bins(workers: int) -> Race:
    tree = nearwood.KDTree(data.synthetic("uniform", 100_000, 3, 1)[0], workers=workers)

    def total(bins: int) -> Array:
        return tree.count_pairs(np.linspace(0, 0.1, bins + 1)[1:])[-1]

    return Race(partial(total, 500), {"10 bins": partial(total, 10)}, _same)
