"""`nearwood warmup`: make the common calls once, on a few points, so that their kernels stay."""

import importlib.util
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import nearwood

from .._base.types import Array
from .._internal import compiling
from .messages import remark

_POINTS = 2**15  # enough for a build to share its work among threads


@compiling()
def run(metrics: Sequence[str], float32: bool) -> None:
    points = np.random.default_rng(0).uniform(-90, 90, (_POINTS, 2))
    for dtype in ["float64", "float32"] if float32 else ["float64"]:
        for metric in metrics:
            remark(f"{metric}, {dtype}")
            _exercise(points.astype(dtype), metric)
            if importlib.util.find_spec("dask"):
                _exercise_pieces(points[:1000].astype(dtype), metric)
    nearwood.KDTree(np.resize(points, (100, 16)))  # long rows are divided in another way
    for split in ("cycle", "variance"):
        nearwood.KDTree(points[:100], split=split).explain(points[0])
    for count in (2, 5000):  # a few atoms need no tree
        nearwood.neighbor_list(np.resize(points, (count, 2)), 1.0, 180 * np.eye(2))
    remark("The kernels are ready.")


def _exercise(points: Array, metric: str) -> None:
    built = nearwood.KDTree(points, np.arange(len(points)) % 3, metric=metric)
    built.remove([0])
    with tempfile.TemporaryDirectory(prefix="nearwood-") as folder:
        built.save(Path(folder, "warm.tree"))
        loaded = nearwood.load(Path(folder, "warm.tree"), mmap=False)
    x = points[:100]
    for tree in (built, loaded):
        radius = tree.query(x).distances.max() + tree.query_self(2).distances.min()
        tree.query_radius(x, radius, sort=True)
        tree.query(points, allowed=np.arange(tree.next_index) % 2 == 0)
        tree.count_radius(x, radius)
        list(tree.iter_radius(x, radius, sort=True))
        where = nearwood.Different(np.arange(tree.next_index) % 3, 0)
        tree.query(x, 2, beyond=0, where=where)
        tree.query_radius(x, radius, where=where)
        tree.match(x[[0, 0]], where=where)
        tree.query_box(x, x)
        tree.pairs(radius)
        tree.clusters(radius, 3)
        tree.thin(radius)
        tree.farthest(2)
        if metric == "euclidean":
            tree.local_shape(3)
            tree.local_shape(r=radius)
        if metric in ("euclidean", "geographic", "sky"):
            tree.density(x, 90, weights=np.ones(tree.next_index))
        tree.count_pairs([radius], weights=np.ones(len(tree)))
        for weights in ("uniform", "distance"):
            tree.classify(x, weights=weights)
            tree.regress(x, weights=weights)
            tree.score_k(2, weights=weights)
    loaded.for_numba()
    # Now that their searches are in memory, these are small calls, which have kernels of their own.
    loaded.nearest(x[0]), loaded.count_radius(x[0], 0), loaded.query_radius(x[0], 0)
    loaded.query_box(x[0], x[0])
    loaded.insert(x, np.zeros(len(x), int))
    loaded.query(x, 2)


def _exercise_pieces(points: Array, metric: str) -> None:
    import dask

    labels = np.arange(len(points)) % 3
    tree = nearwood.distributed.DistributedKDTree(points, labels, metric=metric, partition_size=300)
    others = tree.query_self(2, where=nearwood.Different(labels))
    dask.compute(*others, *tree.query(points, 2), tree.classify(points), tree.clusters(1.0, 3))
    tree.query_radius(points, 1.0).compute()
