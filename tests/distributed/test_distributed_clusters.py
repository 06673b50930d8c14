"""`DistributedKDTree.clusters` against `KDTree.clusters`, on Dask's local scheduler."""

import dask
import dask.array as da
import numpy as np
import oracle
import pytest

from nearwood import KDTree
from nearwood.distributed import DistributedKDTree, clusters


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


def both(points, size, **options):
    lazy = da.from_array(points, chunks=(170, -1))
    return DistributedKDTree(lazy, partition_size=size, **options), KDTree(points, **options)


def assert_same(many, one, r, min_points):
    lazy = many.clusters(r, min_points)
    assert (lazy.shape, lazy.dtype) == ((len(one),), np.int64)
    np.testing.assert_array_equal(lazy.compute(), one.clusters(r, min_points), strict=True)


@pytest.mark.parametrize("shape", ["uniform", "clustered", "tenths", "duplicates", "line"])
@pytest.mark.parametrize("metric", ["euclidean", "geographic"])
def test_labels_equal_one_trees(metric, shape, rng, monkeypatch):
    monkeypatch.setattr(clusters, "_VISITS_AT_ONCE", 64 * 40)
    monkeypatch.setattr(clusters, "_PROBES", 10)
    many, one = both(oracle.cloud_for(metric, shape, 600, 3, rng), 100, **oracle.METRICS[metric])
    distances = np.sort(one.query_self(200).distances, axis=0)[300]  # each is that of some pair
    for rank, min_points in [(0, 1), (2, 1), (2, 2), (4, 7), (20, 25), (199, 220), (199, 3)]:
        assert_same(many, one, distances[rank], min_points)


@pytest.mark.parametrize("count", [0, 1, 300])
def test_no_points_and_no_cores(count, rng):
    many, one = both(rng.random((count, 2)), 100)
    assert_same(many, one, 0.01, 1)
    assert_same(many, one, 0.01, 50)


@pytest.mark.parametrize("shape", ["uniform", "duplicates"])
def test_few_points_travel_when_the_radius_spans_the_pieces(shape, rng, monkeypatch):
    points = np.vstack([oracle.cloud(shape, 20_000, 3, rng), [(50, 50, 50)]])
    many, sent, send = DistributedKDTree(points, partition_size=5000), [], clusters._travellers

    def counted(cores, names, visits):
        sent.extend(map(len, visits.values()))
        return send(cores, names, visits)

    monkeypatch.setattr(clusters, "_travellers", counted)
    assert_same(many, KDTree(points), 2.0, 5)
    assert 0 < sum(sent) < len(points) / 3


def test_bad_arguments_are_refused_at_once():
    tree = DistributedKDTree([[0], [1]])
    with pytest.raises(ValueError, match="r must not be negative"):
        tree.clusters(-1)
    with pytest.raises(TypeError, match="min_points must be an integer"):
        tree.clusters(1, 2.5)
