"""`DistributedKDTree.local_shape` against one tree's."""

import dask
import dask.array as da
import numpy as np
import oracle
import pytest

from nearwood import KDTree
from nearwood.distributed import DistributedKDTree, jobs


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


def both(points):
    chunks = da.from_array(points, chunks=(170, -1))
    return DistributedKDTree(chunks, partition_size=120), KDTree(points)


def assert_equal(many, one, k=None, r=None, **options):
    lazy, expected = many.local_shape(k, r, **options), one.local_shape(k, r, **options)
    assert [part.shape for part in lazy] == [part.shape for part in expected]
    counts, values, normals = dask.compute(*lazy)
    np.testing.assert_array_equal(counts, expected.counts, strict=True)
    if k is not None and k < len(one):
        np.testing.assert_array_equal(values, expected.eigenvalues, strict=True)
        np.testing.assert_array_equal(normals, expected.normals, strict=True)
        return
    largest = np.fmax(expected.eigenvalues[..., :1], 1e-300)
    np.testing.assert_allclose(values / largest, expected.eigenvalues / largest, atol=1e-12)
    is_settled = values[..., -2] - values[..., -1] > 1e-3 * largest[..., 0]
    np.testing.assert_allclose(normals[is_settled], expected.normals[is_settled], atol=1e-9)


@pytest.mark.parametrize("shape", ["uniform", "clustered", "grid", "duplicates", "offset"])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_shapes_equal_one_trees(shape, dimensions, rng):
    cloud = oracle.cloud(shape, 560, dimensions, rng)
    x = np.vstack([cloud[500:], rng.normal(size=(12, dimensions))]).reshape(2, -1, dimensions)
    many, one = both(cloud[:500])
    r, toward = np.median(one.query_self(12).distances[:, -1]), rng.random(dimensions)
    for limits in ((12, None), (None, r), (12, r)):
        assert_equal(many, one, *limits, toward=toward)
        assert_equal(many, one, *limits, x=x, toward=toward)


def test_neighbourhoods_larger_than_a_piece(rng, monkeypatch):
    monkeypatch.setattr(jobs, "TASK_BYTES", 400_000)
    many, one = both(rng.random((500, 3)))
    for limits in ((300, None), (10**12, None), (None, np.inf)):
        assert_equal(many, one, *limits)
    np.testing.assert_array_equal(many.local_shape(9).planarity, one.local_shape(9).planarity)


@pytest.mark.parametrize("count", [0, 2])
def test_few_points_and_few_queries(count, rng):
    many, one = both(rng.random((count, 3)))
    for limits in ((1, None), (None, 2)):
        for x in (None, np.zeros(3), np.zeros((0, 3))):
            assert_equal(many, one, *limits, x=x)


def test_bad_arguments_are_refused_at_once():
    with pytest.raises(TypeError, match="k, r or both"):
        DistributedKDTree(np.eye(3)).local_shape()
    with pytest.raises(ValueError, match="toward has the shape"):
        DistributedKDTree(np.eye(3)).local_shape(2, toward=(0, 0))
    with pytest.raises(ValueError, match="needs a Euclidean"):
        DistributedKDTree(np.eye(3), period=2).local_shape(2)
