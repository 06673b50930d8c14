"""Far queries that share shortlists of the points, against brute force."""

import numpy as np
import oracle
import pytest

from nearwood import Before, Different, KDTree, Mahalanobis
from nearwood._search import shortlists

SHAPES = ["uniform", "clustered", "grid", "tenths", "duplicates", "line", "offset", "geometric"]


@pytest.fixture
def shared(monkeypatch, work):
    """Makes small searches share too, and records how many queries of each were answered so."""
    for name, value in {
        "_FEWEST_QUERIES": 1,
        "_WORK_FROM_AFAR": -100,
        "_LARGEST_CROWD": 32,
        "_SMALLEST_CROWD": 1,
        "_LISTED_PER_QUERY": 100,
        "_CROWDS_AT_ONCE": 7,
    }.items():
        monkeypatch.setattr(shortlists, name, value)
    counts, answer = [], shortlists.answer_from_afar

    def record(search, out):
        rest = answer(search, out)
        counts.append(search.count - rest.count)
        return rest

    monkeypatch.setattr(shortlists, "answer_from_afar", record)
    return counts


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_far_queries_get_the_same_answers(shape, dimensions, shared, rng):
    points, x = (oracle.cloud(shape, count, dimensions, rng) for count in (400, 1500))
    x[100:] += 1.5 * np.ptp(points, axis=0) * rng.choice([-1, 1], dimensions)
    points = points.astype(np.float32 if dimensions == 2 else float)
    tree = KDTree(points, in_place=shape == "grid", workers=2)
    tree.remove(np.arange(0, 400, 11))
    distances, allowed = oracle.scan(tree, x), rng.random(400) < 0.5
    limits = distances.min(axis=1) * rng.choice([0.9, 1, 1.01, np.inf], len(x)).clip(1e-9, 1e9)
    for k in (1, 5):
        oracle.assert_same(tree.query(x, k), oracle.nearest(distances, k, tree.indices))
        eligible = allowed[tree.indices] & (distances <= limits[:, None])
        expected = oracle.nearest(distances, k, tree.indices, eligible)
        oracle.assert_same(tree.query(x, k, allowed=allowed, max_distance=limits), expected)
    assert max(shared) > 0


@pytest.mark.parametrize("test", [Different, Before])
@pytest.mark.parametrize("metric", ["euclidean", Mahalanobis([[2, 1], [1, 3]])])
def test_the_points_of_a_region_share_those_of_another(test, metric, shared, rng):
    points = rng.integers(60, size=(1700, 2)).astype(float)
    tree = KDTree(np.vstack([points[:900], points]), metric=metric)
    tree.remove(np.arange(900))  # so that indices differ from ids
    keys = (tree.points[tree.indices] @ [1, 0.7] // 40).astype(int)
    eligible = keys != keys[:, None] if test is Different else keys < keys[:, None]
    expected = oracle.nearest(oracle.scan(tree, points), 3, tree.indices, eligible)
    oracle.assert_same(tree.query_self(3, where=test(np.pad(keys, (900, 0)))), expected)
    assert shared[0] > 300


@pytest.mark.parametrize("scale", [1e-125, 1e-90, 1e90, 1e148])
def test_extreme_scales_change_nothing(scale, shared, rng):
    tree, x = KDTree(scale * rng.random((200, 2))), scale * (3 + rng.random((500, 2)))
    oracle.assert_same(tree.query(x, 2), oracle.nearest(oracle.scan(tree, x), 2))
    assert shared == [500 if 1e-100 < scale < 1e100 else 0]


def test_fewer_points_than_neighbours_and_a_bad_query(shared, rng):
    tree, x = KDTree(rng.random((3, 2))), 5 + rng.random((200, 2))
    oracle.assert_same(tree.query(x, 4), oracle.nearest(oracle.scan(tree, x), 4))
    x[77, 1] = np.nan
    with pytest.raises(ValueError, match="x: row 77"):
        tree.query(x, 2)


def test_copies_behind_a_mask_are_not_taken_for_far(monkeypatch, rng):
    monkeypatch.delattr(shortlists, "answer_from_afar")
    points = oracle.cloud("duplicates", 40_000, 2, rng)
    allowed = points[:, 0] == points[0, 0]
    assert (KDTree(points).nearest(points, allowed=allowed).indices == 0).all()


def test_few_queries_for_the_points_share_nothing(shared, rng):
    tree, x = KDTree(rng.random((6000, 2))), 3 + rng.random((1400, 2))
    oracle.assert_same(tree.query(x, 2), oracle.nearest(oracle.scan(tree, x), 2))
    assert shared == []


def test_the_work_of_a_query_across_a_slanted_border_stays_level(work, rng):
    for count in (100_000, 500_000):
        points = rng.random((count, 3))
        work.clear()
        KDTree(points).query_self(3, where=Different(points.sum(axis=1) < 1.5))
        assert sum(work) < 24 * count  # without shortlists it is 31, and then 50
