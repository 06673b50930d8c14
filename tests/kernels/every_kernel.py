"""Call every kernel on awkward sizes, and print the names of those that were not reached."""

import gc
import importlib
import math
import pkgutil
import tempfile
from pathlib import Path

import dask
import numba
import numpy as np

import nearwood
from nearwood import KDTree, _kernels
from nearwood.distributed import DistributedKDTree

rng = np.random.default_rng(0)

for count in (1, 31, 33, 1025):
    points, x = rng.integers(4, size=(count, 3)) / 3, rng.random((70, 3))
    for options in ({}, {"split": "variance"}, {"leaf_size": 100}):
        tree = KDTree(points, np.arange(count) % 3, **options)
        tree.metric(x, x)
        tree.classify(x)
        tree.query(x, 40, allowed=np.arange(count) % 2 == 0)
        tree.query_radius(x, 0.7, sort=True)
        tree.count_radius(x, 0.7, beyond=0.1, where=nearwood.Same(np.arange(count) % 9, 1))
        tree.count_pairs(np.linspace(0, 1, 70), weights=np.ones(count))
        tree.clusters(0.4, 9)
        tree.thin(0.4)
        tree.farthest(count)
        tree.local_shape(20, 0.7)
        tree.local_shape(r=0.7, x=x)
        tree.density(x, 0.3, weights=np.ones(count))
        tree.insert(x[:3], [0, 1, 2])
        tree.query(x, 2)
        with tempfile.TemporaryDirectory() as folder:
            tree.save(Path(folder, "tree"))
            assert len(nearwood.load(Path(folder, "tree"))) == count + 3


@numba.njit
def ask(view, x):
    return view.query(x, 40), view.nearest(x), view.query_radius(x, 0.7, sort=True)


for count in (0, 5000):
    ask(KDTree(rng.random((count, 3))).for_numba(), x[0])
few = KDTree(x)
for _long_then_small in range(2):
    few.nearest(x[0]), few.query(rng.random((129, 3)), 99), few.query_box(x, x + 0.5)
    few.count_radius(x[:2], 0.5, allowed=x[:, 0] < 0.5)
few.remove([0, 69]), few.remove(32)
KDTree(x, metric=math.dist).clusters(0.2)
for reach in (9, np.full(3 * len(x), 9)):  # with one for all, the roles are swapped
    where = nearwood.Different(np.arange(70) % 3, 1)
    KDTree(x).match(np.vstack([x / 999, 0 * x, x]), max_distance=reach, where=where)
for count in (33, 300, 4097):
    nearwood.neighbor_list(
        rng.random((count, 3)), 2 / count ** (1 / 3), np.eye(3), full=True, vectors=True
    )
large = KDTree(rng.random((100_001, 3)))
large.density(x, 1, weights=np.ones(100_001))
large.density(x, 2, kernel="cosine")
large.query(rng.random((1025, 3)), 2)
large.farthest(99)
wide = KDTree(rng.normal(size=(1501, 21)))
wide.clusters(4.0)
wide.thin(4.0)
long = rng.normal(size=(3001, 351)).astype(np.float32)
KDTree(long, metric="cosine").pairs(0.1, KDTree(long[:1], metric="cosine"))
KDTree(long).query(long[:33], 2)
KDTree(np.asfortranarray(long[:, :13])).query(long[:33, :13], 2)
forest = DistributedKDTree(rng.random((1001, 3)), partition_size=100)
dask.compute(*forest.query(rng.random((70, 3)), 2))
dask.compute(*forest.local_shape(r=0.2))

for module in pkgutil.walk_packages(_kernels.__path__, f"{_kernels.__name__}."):
    importlib.import_module(module.name)
kernels = [
    found
    for found in gc.get_objects()
    if type(found).__name__ == "CPUDispatcher" and "nogil" in found.targetoptions
]
assert len(kernels) > 20
print("not reached:", sorted(found.__name__ for found in kernels if not found.signatures))
