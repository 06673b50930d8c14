"""What is delicate in choosing the k nearest by rounded keys, and in climbing from a home leaf."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearwood import KDTree

seeds = st.integers(0, 2**32)
ks = st.sampled_from([1, 2, 7, 8, 9, 16, 33, 129, 600])


def check(tree, x, k, **options):
    eligible = options["allowed"][tree.indices] if "allowed" in options else True
    expected = oracle.nearest(oracle.scan(tree, x), k, tree.indices, eligible)
    oracle.assert_same(tree.query(x, k, **options), expected)


@settings(max_examples=40)
@given(seeds, ks, st.sampled_from([1e-4, 1e-7, 1e-10, 1e-13, 1e-16]))
def test_keys_that_collide(seed, k, thickness):
    """On a thin shell round the query, distances agree in more bits than a key has."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(3000, 3))
    points *= (1 + thickness * rng.random((3000, 1))) / np.linalg.norm(points, axis=1)[:, None]
    check(KDTree(points), rng.normal(size=(12, 3)) * thickness, k)


@settings(max_examples=40)
@given(seeds, ks, st.sampled_from([0.01, 0.1, 0.3]), st.sampled_from([0.0, 770_500.0]))
def test_near_ties_on_decimal_grids(seed, k, step, offset):
    both = offset + step * np.random.default_rng(seed).integers(14, size=(3040, 3))
    check(KDTree(both[40:]), both[:40], k)


@settings(max_examples=40)
@given(seeds, ks, st.sampled_from(["midpoint", "cycle"]), st.sampled_from([None, 5, 64]))
def test_long_runs_of_copies(seed, k, split, leaf_size):
    """Enough queries that spare copies get marked; then some of those that count are taken away."""
    rng = np.random.default_rng(seed)
    distinct = rng.integers(6, size=(60, 2)) * rng.choice([1.0, 0.7])
    points = distinct[np.minimum(rng.geometric(0.1, 2000), 59)]
    tree, x = KDTree(points, split=split, leaf_size=leaf_size), rng.integers(12, size=(90, 2)) / 2
    check(tree, x, k)
    others = ~np.eye(2000, dtype=bool)[:200]
    expected = oracle.nearest(oracle.norms(points[:200], points), k, eligible=others)
    oracle.assert_same([part[:200] for part in tree.query_self(k)], expected)
    check(tree, x, k, allowed=rng.random(2000) < 0.4)
    tree.remove(np.arange(300))
    check(tree, x, k)


@pytest.mark.parametrize("k", [2, 40, 1500])
@pytest.mark.parametrize("leaf_size", [32, 5000])
def test_lists_that_fill_up(k, leaf_size):
    """Every point is nearer than all before it, so none can be turned away."""
    points = np.linspace(2, 1, 5000)[:, None]
    check(KDTree(points, leaf_size=leaf_size), np.array([[0.0], [1.5], [3.0]]), k)


@settings(max_examples=30)
@given(seeds, ks, st.sampled_from([1e6, 1e11, 1e15]))
def test_clusters_far_apart_for_their_size(seed, k, distance):
    rng = np.random.default_rng(seed)
    both = rng.normal(size=(5, 3))[rng.integers(5, size=2020)] * distance + rng.random((2020, 3))
    x = np.vstack([both[:20], rng.normal(size=(10, 3)) * distance])
    check(KDTree(both[20:]), x, k)


@pytest.mark.parametrize("k", [1, 10])
def test_far_clusters_and_far_queries_still_prune(k, rng, work):
    points = rng.random((100_000, 3)) + 1e9 * rng.integers(2, size=(100_000, 1))
    KDTree(points).query(np.vstack([points[:100], rng.normal(size=(100, 3)) * 1e8]), k)
    assert sum(work) < 200 * 150


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@given(seeds, ks, st.sampled_from([5e-324, 1e-310, 1e-160, 1e-154, 1e148]))
def test_subnormal_and_huge_distances(metric, seed, k, unit):
    rng = np.random.default_rng(seed)
    both = rng.integers(-90, 90, (620, 2)) * unit
    both[-1] = 1
    check(KDTree(both[20:], metric=metric), both[:20], k)


@given(seeds, st.sampled_from([1, 4]), st.sampled_from([0.7, 31.7]))
def test_the_climb_crosses_a_periodic_seam(seed, k, period):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(0, period / 300, 30), rng.random(30) * period])
    check(KDTree(rng.random((4000, 2)) * period, period=[period, np.inf]), x, k)


@given(seeds, st.sampled_from([2, 3]), st.sampled_from([0.5, 1.5, 10.0]))
def test_a_query_from_outside_meets_each_point_once(seed, d, r):
    rng = np.random.default_rng(seed)
    points, x = rng.random((4000, d)), rng.uniform(-1, 2, (20, d))
    tree, distances = KDTree(points), oracle.norms(x, points)
    oracle.assert_matches(tree.query_radius(x, r), distances <= r, tree.indices, distances)
    np.testing.assert_array_equal(tree.count_radius(x, r), (distances <= r).sum(axis=1))
    counts = KDTree(x).count_pairs([r, 2 * r], tree)
    assert counts.tolist() == [(distances <= r).sum(), (distances <= 2 * r).sum()]
    is_inside = ((points >= x[:, None]) & (points <= x[:, None] + r)).all(axis=2)
    oracle.assert_matches(tree.query_box(x, x + r), is_inside, tree.indices)


@pytest.mark.parametrize("k", [2, 10, 100])
def test_a_tight_cluster_seen_from_afar_prunes(k, rng, work):
    KDTree(1 + 1e-7 * rng.random((100_000, 3))).query(3 * rng.random((200, 3)), k)
    assert sum(work) < 200 * (60 + k)


@pytest.mark.parametrize("shape", ["uniform", "clustered", "grid", "duplicates"])
@pytest.mark.parametrize("k", [4096, 11_000, 20_000])
def test_thousands_of_neighbours_of_a_few_queries(shape, k, rng):
    both = oracle.cloud(shape, 12_003, 3, rng)
    tree, x = KDTree(both[3:-500], workers=64), both[:3]
    tree.insert(both[-500:])
    check(tree, x, k)
    check(tree, x[:1], k, allowed=rng.random(12_000) < 0.5)
    distances = oracle.scan(tree, x)
    reach = np.sort(distances)[[0, 1, 2], [10, 5000, -1]]
    expected = oracle.nearest(distances, k, eligible=distances <= reach[:, None])
    oracle.assert_same(tree.query(x, k, max_distance=reach), expected)
