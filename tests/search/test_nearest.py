import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import nearwood
from nearwood import MISSING, KDTree

seeds = st.integers(0, 2**32)
shapes = st.sampled_from(oracle.SHAPES)
counts = st.sampled_from([0, 1, 2, 31, 33, 65, 200, 1500])
ks = st.sampled_from([1, 2, 5, 17, 70, 300])
dimensions = st.sampled_from([1, 2, 3, 5, 12])
splits = st.sampled_from(["midpoint", "cycle", "variance"])


@pytest.mark.parametrize("metric", oracle.METRICS)
@given(seeds, shapes, counts, ks, dimensions, splits, st.sampled_from([None, 1, 7, 100]))
def test_query_equals_a_full_scan(metric, seed, shape, n, k, d, split, leaf_size):
    rng = np.random.default_rng(seed)
    both = rng.permutation(oracle.cloud_for(metric, shape, n + 50, d, rng))
    tree = KDTree(both[:n], split=split, leaf_size=leaf_size, **oracle.METRICS[metric])
    oracle.assert_same(tree.query(both[n:], k), oracle.nearest(oracle.scan(tree, both[n:]), k))


@pytest.mark.parametrize(
    ("metric", "p"), [("euclidean", 2), ("manhattan", 1), ("chebyshev", np.inf)]
)
@given(seeds, shapes, ks, dimensions)
def test_answers_equal_numpy_to_the_last_bit(metric, p, seed, shape, k, d):
    both = oracle.cloud(shape, 540, d, np.random.default_rng(seed))
    found = KDTree(both[40:], metric=metric).query(both[:40], k)
    oracle.assert_same(found, oracle.nearest(oracle.norms(both[:40], both[40:], p), k))


@given(arrays(float, (90, 2), elements=st.floats(-1e150, 1e150)), ks)
def test_any_floats(both, k):
    both[-1] = 1
    found = KDTree(both[10:], leaf_size=4).query(both[:10], k)
    oracle.assert_same(found, oracle.nearest(oracle.norms(both[:10], both[10:]), k))


@given(seeds, shapes, counts, ks, dimensions)
def test_float32_points_and_float64_queries(seed, shape, n, k, d):
    both = oracle.cloud(shape, n + 20, d, np.random.default_rng(seed))
    points = both[:n].astype(np.float32)
    expected = oracle.nearest(oracle.norms(both[n:], points), k)
    oracle.assert_same(KDTree(points).query(both[n:], k), expected)


@given(seeds, shapes, counts, ks, dimensions, st.sampled_from([np.float32, np.float64]))
def test_query_self_leaves_out_only_the_point_itself(seed, shape, n, k, d, dtype):
    points = oracle.cloud(shape, n, d, np.random.default_rng(seed)).astype(dtype)
    expected = oracle.nearest(oracle.norms(points, points), k, eligible=~np.eye(n, dtype=bool))
    oracle.assert_same(KDTree(points).query_self(k), expected)


@pytest.mark.parametrize("metric", oracle.METRICS)
@given(seeds, shapes, ks, st.sampled_from([0.0, 0.02, 0.7, 1.0]))
def test_max_distance_and_allowed(metric, seed, shape, k, share):
    rng = np.random.default_rng(seed)
    both = oracle.cloud_for(metric, shape, 640, 3, rng)
    tree, x = KDTree(both[40:], **oracle.METRICS[metric]), both[:40]
    distances, allowed = oracle.scan(tree, x), rng.random(600) < share
    reach = np.sort(distances)[np.arange(40), rng.integers(30, size=40)]
    reach = np.where(rng.random(40) < 0.5, reach, np.nextafter(reach, 0))
    expected = oracle.nearest(distances, k, eligible=allowed & (distances <= reach[:, None]))
    oracle.assert_same(tree.query(x, k, max_distance=reach, allowed=allowed), expected)


def test_query_self_takes_a_reach_for_each_point(rng):
    points, reach, allowed = rng.random((300, 2)), rng.random(300) / 5, rng.random(300) < 0.5
    distances = oracle.norms(points, points)
    eligible = allowed & (distances <= reach[:, None]) & ~np.eye(300, dtype=bool)
    found = KDTree(points).query_self(4, max_distance=reach, allowed=allowed)
    oracle.assert_same(found, oracle.nearest(distances, 4, eligible=eligible))


@pytest.mark.parametrize("metric", oracle.METRICS)
@pytest.mark.parametrize("k", [1, 8])
def test_eps_keeps_its_guarantee(metric, k, rng):
    both = oracle.cloud_for(metric, "uniform", 4300, 4, rng)
    tree, x = KDTree(both[300:], **oracle.METRICS[metric]), both[:300]
    exact, rough = tree.query(x, k), tree.query(x, k, eps=1.0)
    assert (rough.distances <= 2 * exact.distances).all()
    assert (rough.indices != exact.indices).any()
    np.testing.assert_array_equal(
        rough.distances, tree.metric(x[:, None], tree.points[rough.indices])
    )


@pytest.mark.parametrize("k", [1, 6])
def test_threads_slabs_and_batches_change_nothing(k, rng):
    points, x = oracle.cloud("tenths", 70_000, 4, rng), rng.random((300_000, 4)).round(2)
    alone = KDTree(points, workers=1).query(x, k)
    tree = KDTree(points, workers=3)
    oracle.assert_same(tree.query(x, k), alone)
    oracle.assert_same(tree.query(x[-1], k), (alone.distances[-1], alone.indices[-1]))
    oracle.assert_same(tree.query(x[:40], k), oracle.nearest(oracle.norms(x[:40], points), k))


def test_k_as_large_as_the_tree(rng):
    points, x = oracle.cloud("tenths", 5000, 3, rng), rng.random((20, 3))
    oracle.assert_same(KDTree(points).query(x, 5002), oracle.nearest(oracle.norms(x, points), 5002))


def test_shapes(rng):
    tree, x = KDTree(rng.random((50, 3))), rng.random((4, 5, 3))
    assert tree.query(x[0, 0]).indices.shape == (1,)
    assert tree.query(x, 2).distances.shape == (4, 5, 2)
    assert tree.query(x[:0], 2).indices.shape == (0, 5, 2)
    assert tree.nearest(x[0, 0]).indices.shape == ()
    distances, indices = tree.nearest(x)
    np.testing.assert_allclose(np.linalg.norm(x - tree.points[indices], axis=-1), distances)


def test_spare_slots_are_marked():
    found = KDTree([[0.0], [3.0]]).query([1.0], 3)
    assert found.distances.tolist() == [1, 2, np.inf]
    assert found.indices.tolist() == [0, 1, MISSING]
    assert found.found.tolist() == [True, True, False]
    assert np.iinfo(np.int64).max == nearwood.MISSING
