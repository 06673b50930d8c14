"""High dimensions, where a scan of all points takes over from the tree."""

import copy
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearwood
from nearwood import KDTree
from nearwood._search import scanning


def force_the_scan(patch):
    patch.setattr(scanning, "FEWEST_PRODUCTS", 0)  # or small calls would go straight to the tree
    patch.setattr(scanning, "is_quicker", lambda *_: True)


@pytest.fixture
def scans(monkeypatch):
    """An entry for each search that went by the scan."""
    runs, run = [], scanning.run
    monkeypatch.setattr(scanning, "run", lambda *arguments: runs.append(run(*arguments)))
    return runs


@settings(max_examples=60)
@given(
    st.integers(0, 2**32),
    st.sampled_from(oracle.SHAPES),
    st.sampled_from([7, 16, 33, 199]),
    st.sampled_from([1, 4, 40]),
    st.sampled_from([1e-125, 1.0, 1e110]),
    st.sampled_from(["euclidean", "cosine"]),
)
def test_a_forced_scan_is_exact(seed, shape, d, k, scale, metric):
    rng = np.random.default_rng(seed)
    both = rng.permutation(oracle.cloud(shape, 750, d, rng)) * scale
    tree, x = KDTree(both[45:], metric=metric), both[:45]
    distances, allowed = oracle.scan(tree, x), rng.random(705) < rng.choice([0.01, 0.8])
    reach = np.sort(distances)[:, rng.integers(60)]
    with pytest.MonkeyPatch.context() as patch:
        force_the_scan(patch)
        oracle.assert_same(tree.query(x, k), oracle.nearest(distances, k))
        expected = oracle.nearest(distances, k, eligible=allowed & (distances <= reach[:, None]))
        oracle.assert_same(tree.query(x, k, max_distance=reach, allowed=allowed), expected)
        is_match = distances <= reach[:, None]
        oracle.assert_matches(tree.query_radius(x, reach), is_match, tree.indices, distances)
        within = np.triu(oracle.scan(tree, both[45:]) <= reach[0], 1)
        assert len(tree.pairs(reach[0]).i) == within.sum()


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 5e9), (np.float32, 100)])
def test_the_scan_takes_over(dtype, offset, scans, rng):
    points = (rng.normal(size=(6000, 50)) + offset).astype(dtype)
    points[0] = 1e30
    x = rng.normal(size=(700, 50)) + offset
    expected = oracle.nearest(oracle.norms(x, points), 5)
    oracle.assert_same(KDTree(points, workers=2).query(x, 5), expected)
    assert len(scans) == 1


def test_the_tree_keeps_data_that_prunes(scans, rng):
    points = rng.random((40_000, 2)) @ rng.normal(size=(2, 30))
    assert (KDTree(points).nearest(points[:100]).indices == np.arange(100)).all()
    assert scans == []


def test_query_self_and_changed_trees(scans, rng):
    points = rng.normal(size=(2500, 40))
    tree = KDTree(points)
    tree.remove(np.arange(0, 2500, 2))
    tree.remove([1, 77])
    indices, allowed = tree.indices, rng.random(2500) < 0.9
    distances = oracle.norms(points[indices], points[indices])
    expected = oracle.nearest(distances[:20], 3, indices, allowed[indices])
    oracle.assert_same(tree.query(points[indices[:20]], 3, allowed=allowed), expected)
    others = ~np.eye(len(indices), dtype=bool)
    oracle.assert_same(tree.query_self(3), oracle.nearest(distances, 3, indices, others))
    assert len(scans) == 2


def test_map_coordinates_keep_their_centimetres(scans, rng):
    points = 5e6 + rng.normal(size=(3000, 32))
    points[:3] = 5e6
    points[:3, 0] = 500_000 + np.array([0, 0.03, 0.05])
    x = np.vstack([points[0], 5e6 + rng.normal(size=(100, 32))])
    x[0, 0] = 500_000.029
    found = KDTree(points).nearest(x)
    assert (found.indices[0], found.distances[0]) == (1, pytest.approx(0.001, abs=1e-9))
    assert len(scans) == 1


@pytest.mark.parametrize("in_place", [False, True])
def test_a_few_wide_axes_are_found_among_many(in_place, scans, rng, tmp_path):
    points = rng.normal(0, 1e-4, (20_000, 200))
    points[:, [70, 199]] = rng.random((20_000, 2))
    given = points.copy()
    tree = KDTree(given, in_place=in_place)
    assert in_place or (given == points).all()
    assert {node.axis for node in tree.nodes()} == {70, 199, None}
    tree.save(tmp_path / "tree")
    expected = oracle.nearest(oracle.norms(points[:20], given), 3)
    oracle.assert_same(nearwood.load(tmp_path / "tree").query(points[:20], 3), expected)
    assert scans == []


@pytest.mark.parametrize("kind", ["one-hot", "binary", "scaled", "huge"])
@pytest.mark.parametrize(("k", "groups"), [(1, 2), (10, 2), (200, 2), (10, 5)])
def test_the_scan_settles_its_own_ties(kind, k, groups, work, monkeypatch, rng):
    both = np.eye(20)[rng.integers(20, size=(3040, groups))].reshape(3040, -1)
    if kind != "one-hot":
        both = rng.integers(2, size=both.shape) * {"scaled": 0.3, "huge": 0.5}.get(kind, 1)
    both = both - (2**51 + 1) * (kind == "huge")
    force_the_scan(monkeypatch)
    found = KDTree(both[40:]).query(both[:40], k)
    oracle.assert_same(found, oracle.nearest(oracle.norms(both[:40], both[40:]), k))
    assert work == []


def test_one_query_is_scanned_as_sixteen_are(scans, work, rng):
    points, x = rng.normal(size=(6000, 100)), rng.normal(size=(16, 100))
    tree, expected = KDTree(points), oracle.nearest(oracle.norms(x, points), 4)
    for count in (16, 15, 1):
        oracle.assert_same(tree.query(x[:count], 4), [part[:count] for part in expected])
    assert len(scans) == 3
    assert sum(work) < 1000  # one short trial served them all


def test_long_float32_rows_are_kept_once_under_the_cosine_metric(scans, rng, tmp_path):
    points = rng.normal(size=(4000, 384)).astype(np.float32)
    x = rng.normal(size=(8, 384))
    KDTree(points, metric="cosine").query(x, 3)  # so that compiling is not counted
    tracemalloc.start()
    tree = KDTree(points, metric="cosine")
    found = tree.query(x, 3)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 2.5 * points.nbytes
    distances = oracle.scan(tree, x)
    oracle.assert_same(found, oracle.nearest(distances, 3))
    oracle.assert_matches(tree.query_radius(x, 0.9), distances <= 0.9, tree.indices, distances)
    tree.save(tmp_path / "tree")
    oracle.assert_same(nearwood.load(tmp_path / "tree").query(x, 3), found)
    assert len(scans) >= 3


def test_long_cosine_rows_that_prune_go_by_the_tree(scans, rng):
    points = (rng.random((20_000, 3)) @ rng.normal(size=(3, 64))).astype(np.float32)
    tree = KDTree(points, metric="cosine")
    distances = oracle.scan(tree, points[:10])
    oracle.assert_same(tree.query(points[:10], 3), oracle.nearest(distances, 3))
    assert scans == []
    i, j, _ = tree.pairs(0.0, KDTree(points[:50], metric="cosine"))
    assert sorted(i) == sorted(j) == list(range(50))


@pytest.mark.parametrize("size", [10, 30, 100, 300])
def test_rounding_a_bound_loses_no_tie(size, monkeypatch, rng):
    """Points 0 and 1 tie. The bound for the one at the centre is exact, and the other's is not."""
    force_the_scan(monkeypatch)
    for _ in range(10):
        x = rng.normal(0, size / 4, 16).round()
        far = rng.normal(0, 10 * size, (200, 16)).round()
        points = np.vstack([0 * x, 2 * x, far, -far, np.zeros((110, 16))])
        assert KDTree(points).nearest(x).indices == 0


@pytest.mark.parametrize("scale", [1e-120, 1e-25, 1e25, 1e140])
def test_queries_and_points_of_far_different_sizes(scale, monkeypatch, rng):
    force_the_scan(monkeypatch)
    points, x = rng.normal(size=(300, 16)), rng.normal(size=(40, 16))
    points[::50] *= 1e8
    for points_scale, x_scale in ((scale, 1), (1, scale)):
        ours, asked = points * points_scale, x * x_scale
        oracle.assert_same(
            KDTree(ours).query(asked, 3), oracle.nearest(oracle.norms(asked, ours), 3)
        )


def test_long_rows_that_do_not_prune_are_kept_once(scans, work, rng):
    points, x = rng.normal(size=(3001, 199)), rng.normal(size=(300, 199))
    expected = oracle.nearest(oracle.norms(x, points), 3)
    KDTree(points).query(x, 3)  # so that compiling is not counted
    work.clear()
    tracemalloc.start()
    tree = KDTree(points)
    oracle.assert_same(tree.query(x[:5], 3), [part[:5] for part in expected])
    assert work == []  # so few queries are not worth a trial
    oracle.assert_same(tree.query(x, 3), expected)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1.7 * points.nbytes
    assert len(scans) == 3


def test_long_rows_that_prune_are_kept_once(scans, rng):
    points = rng.random((5000, 2)) @ rng.normal(size=(2, 199))
    KDTree(points).nearest(points[:9])  # so that compiling is not counted
    tracemalloc.start()
    tree = KDTree(points)
    assert (tree.nearest(points[:9]).indices == np.arange(9)).all()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1.5 * points.nbytes
    assert scans == []


@pytest.mark.parametrize("d", [65, 79, 80, 81, 199])
def test_rows_and_columns_are_sketched_alike(d, rng):
    points = rng.normal(size=(70, d))
    points[::2] = points[::2].round()
    points[::4, rng.integers(d)] += 0.5
    points[2, -1] += 0.5
    in_rows = KDTree(points)._snapshot.segments[0].static
    in_columns = copy.copy(in_rows)
    in_columns.points = in_rows.in_columns()
    assert in_columns.points is not in_rows.points
    ours, theirs = (scanning._sketch(tree, 1) for tree in (in_rows, in_columns))
    np.testing.assert_allclose(ours.lengths[:70], theirs.lengths[:70], rtol=1e-14)
    np.testing.assert_array_equal(ours.directions[:2], theirs.directions[:2])
    np.testing.assert_array_equal(ours.whole[:2], theirs.whole[:2])


@pytest.mark.parametrize("d", [16, 199])
def test_points_on_a_shell_are_told_apart_from_its_centre(d, monkeypatch, rng):
    force_the_scan(monkeypatch)
    points = rng.normal(size=(400, d))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tree = KDTree(points)
    sketch = scanning._sketch(tree._snapshot.segments[0].static, 1)
    assert sketch.longest < np.inf
    x = np.vstack(
        [sketch.centre, 0 * sketch.centre, points[:9], 1e-9 * points[:9], 1e9 * points[:9]]
    )
    oracle.assert_same(tree.query(x, 7), oracle.nearest(oracle.scan(tree, x), 7))


def test_clusters_on_a_shell_are_not_linked_by_estimates(scans, rng):
    points = rng.normal(size=(1500, 40))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    tree = KDTree(points)
    closest = tree.query_self(1).distances.min()
    scans.clear()
    assert len(set(tree.clusters(np.nextafter(closest, 0), 1))) == 1500
    assert len(set(tree.clusters(closest, 1))) == 1499
    assert scans
