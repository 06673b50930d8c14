"""The other libraries, each called in its quickest way, behind one small interface."""

import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .data import Array

LEAF = 16  # as in SciPy and pykdtree


class Peer(NamedTuple):
    module: str
    build: Callable[[Array, int], Any]  # points, workers
    query: Callable[[Any, Array, int, int], Any]  # tree, x, k, workers
    distances: Callable[[Any], Array]  # from the result of a query; not timed


def _module(name: str) -> Any:
    return importlib.import_module(name)


def _scipy(**options: bool) -> Peer:
    return Peer(
        "scipy",
        lambda points, _: _module("scipy.spatial").cKDTree(points, **options),
        lambda tree, x, k, workers: tree.query(x, k, workers=workers),
        lambda found: found[0],
    )


def _pico_tree(points: Array, _: int) -> Any:
    pico = _module("pico_tree")
    return pico.KdTree(points, pico.Metric.L2Squared, LEAF)


_ALL = {
    "SciPy": _scipy(),
    "SciPy unbalanced": _scipy(balanced_tree=False, compact_nodes=False),
    "scikit-learn": Peer(
        "sklearn",
        lambda points, workers: (
            _module("sklearn.neighbors")
            .NearestNeighbors(algorithm="kd_tree", n_jobs=workers)
            .fit(points)
        ),
        lambda tree, x, k, _: tree.kneighbors(x, k),
        lambda found: found[0],
    ),
    "pykdtree": Peer(
        "pykdtree",
        lambda points, _: _module("pykdtree.kdtree").KDTree(points),
        lambda tree, x, k, _: tree.query(x, k, sqr_dists=True),
        lambda found: np.sqrt(found[0]),
    ),
    "napf": Peer(
        "napf",
        lambda points, workers: _module("napf").KDT(points, leaf_size=LEAF, nthread=workers),
        lambda tree, x, k, workers: tree.knn_search(x, k, workers),
        lambda found: np.sqrt(found[0]),
    ),
    "flannrust": Peer(
        "flannrust",
        lambda points, workers: _module("flannrust").KDTree(points, LEAF, threads=workers),
        lambda tree, x, k, workers: tree.query(x, k, workers=workers),
        lambda found: np.sqrt(found[0]),
    ),
    "pico_tree": Peer(
        "pico_tree",
        _pico_tree,
        lambda tree, x, k, _: tree.search_knn(x, k),
        lambda found: np.sqrt(found["distance"]),
    ),
}
PEERS = {name: peer for name, peer in _ALL.items() if importlib.util.find_spec(peer.module)}
