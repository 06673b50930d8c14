"""Clusters and samples, against their definitions on a table of all distances."""

import math
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN

import nearwood
from nearwood import KDTree
from nearwood._kernels.collect import clusters
from nearwood._kernels.layout import BLOCK, UnitRows
from nearwood._search import derived_groups, fullscan, grouping, samples, scanning, switching

seeds, shapes = st.integers(0, 2**32), st.sampled_from(oracle.SHAPES)
LAYOUTS = [{}, {}, {"leaf_size": 3}, {"leaf_size": 100}, {"split": "cycle"}]


def plain_clusters(table, r, min_points):
    is_near = table <= r
    cores, labels = np.flatnonzero(is_near.sum(axis=1) >= min_points), np.full(len(table), -1)
    if len(cores):
        components = connected_components(is_near[np.ix_(cores, cores)], directed=False)[1]
        firsts = np.unique(components, return_index=True)[1]
        numbers = firsts.argsort().argsort()[components]
        is_reached = is_near[:, cores].any(axis=1)
        labels[is_reached] = numbers[table[:, cores].argmin(axis=1)][is_reached]
    return labels


def plain_thin(table, spacing):
    kept = []
    for row, distances in enumerate(table):
        if not (distances[kept] <= spacing).any():
            kept.append(row)
    return kept


def plain_farthest(table, count, start):
    picks, gaps = [start], np.full(len(table), np.inf)
    while len(picks) < count:
        gaps = np.minimum(gaps, table[picks[-1]])
        gaps[picks[-1]] = -1
        picks.append(gaps.argmax())
    return picks


def assert_equal(found, expected):
    np.testing.assert_array_equal(found, np.asarray(expected, np.int64), strict=True)


def assert_all_three(tree, rng, table=None):
    """At a radius that is the distance of some pair, so that a last bit matters."""
    indices = tree.indices
    table = oracle.scan(tree, tree.points[indices]) if table is None else table
    count = len(table)
    r = np.sort(table[rng.integers(count)])[int(count ** rng.random()) - 1]
    for min_points in (1, 2, int(2 * count ** rng.random()), (table <= r).sum(axis=1).max()):
        assert_equal(tree.clusters(r, min_points), plain_clusters(table, r, min_points))
    assert_equal(tree.thin(r), indices[plain_thin(table, r)])
    start, n = rng.integers(count), rng.choice([count, rng.integers(count) + 1])
    assert_equal(tree.farthest(n, start=indices[start]), indices[plain_farthest(table, n, start)])


def cloud_for(metric, shape, rng, most=700):
    return oracle.cloud_for(metric, shape, rng.integers(1, most), rng.integers(1, 5), rng)


@pytest.fixture
def uncompiled(monkeypatch):
    """Send every job the way of one that is too small to compile for."""
    for name in ("clusters", "spaced", "farthest"):
        plain = getattr(derived_groups, name)
        monkeypatch.setattr(grouping, name, lambda *given, plain=plain: plain(fullscan, *given))


@pytest.mark.parametrize("metric", ["euclidean", "geographic"])
@given(seeds, shapes, st.sampled_from(LAYOUTS))
def test_the_answers_are_those_of_the_definitions(metric, seed, shape, layout):
    rng = np.random.default_rng(seed)
    assert_all_three(KDTree(cloud_for(metric, shape, rng), **oracle.METRICS[metric], **layout), rng)


@pytest.mark.parametrize("metric", ["euclidean", "geographic"])
@given(seeds, shapes, st.sampled_from(LAYOUTS), st.integers(1, 30), st.integers(1, 3))
def test_picks_that_wait_change_no_sample(metric, seed, shape, layout, per_early_pick, places):
    rng = np.random.default_rng(seed)
    tree = KDTree(cloud_for(metric, shape, rng), **oracle.METRICS[metric], **layout)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_POINTS_PER_EARLY_PICK", per_early_pick)
        patch.setattr(samples, "_PLACES", places)
        found = tree.farthest(len(tree))
    assert_equal(found, plain_farthest(oracle.scan(tree, tree.points[:]), len(tree), 0))


@given(seeds, shapes, st.integers(7, 40), st.integers(0, 12))
def test_many_axes_by_any_mix_of_walks_and_scans(seed, shape, axes, even):
    rng = np.random.default_rng(seed)
    tree = KDTree(oracle.cloud(shape, rng.integers(1, 500), axes, rng), workers=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "even_work", lambda *_: even)
        patch.setattr(switching, "_LITTLE_WORK", 0)
        patch.setattr(switching, "_PIECE", 150)
        patch.setattr(switching, "_PRODUCTS_PER_STEP", 1)
        patch.setattr(samples, "_FEWEST_PER_ROUND", 1 + 5 * even)
        patch.setattr(samples, "_PRODUCTS_PER_CALL", int(2 ** rng.uniform(8, 22)))
        assert_all_three(tree, rng)


@pytest.mark.parametrize("metric", oracle.METRICS)
@pytest.mark.parametrize("shape", ["grid", "clustered", "duplicates"])
def test_uncompiled_answers_are_the_same(metric, shape, rng, uncompiled):
    assert_all_three(KDTree(cloud_for(metric, shape, rng, 400), **oracle.METRICS[metric]), rng)


@pytest.mark.parametrize("metric", [math.dist, nearwood.Monotone(math.dist)])
@pytest.mark.parametrize("shape", ["grid", "uniform"])
def test_a_function_as_the_metric(metric, shape, rng):
    points = oracle.cloud(shape, 90, 2, rng)
    table = np.array([[math.dist(a, b) for b in points] for a in points])
    assert_all_three(KDTree(points, metric=metric), rng, table)


def test_a_cluster_goes_round_a_periodic_box(uncompiled):
    tree = KDTree([[0.5], [5], [9.5], [8.5]], period=10)
    assert_equal(tree.clusters(1), [0, 1, 0, 0])


@pytest.mark.parametrize("seed", range(4))
def test_changed_and_loaded_trees(seed, tmp_path):
    rng = np.random.default_rng(seed)
    tree = KDTree(oracle.cloud("tenths", 500, 3, rng))
    tree.insert(oracle.cloud("tenths", 60, 3, rng))
    tree.remove([0, *rng.choice(np.arange(1, 560), 80, replace=False)])
    tree.update(tree.indices[:20], oracle.cloud("tenths", 20, 3, rng))
    tree.save(tmp_path / "tree")
    for each in (tree, nearwood.load(tmp_path / "tree")):
        assert each.farthest(1) == each.indices[0]
        assert_all_three(each, rng)


@pytest.mark.parametrize("positions", [[7], [2999, 0, 5]])
def test_rows_of_a_compact_cosine_tree_are_asked_as_they_are_stored(positions, rng):
    tree = KDTree(rng.normal(size=(3000, 351)).astype(np.float32), metric="cosine")
    (segment,) = tree._snapshot.segments
    assert type(segment.static.points) is UnitRows
    expected = segment.static.in_columns().coords.T[positions]
    found = segment.static.points_at(np.array(positions))
    np.testing.assert_array_equal(found, expected, strict=True)


def test_an_empty_tree():
    tree = KDTree(np.empty((0, 2)))
    assert_equal(tree.clusters(1.0), [])
    assert_equal(tree.thin(1.0), [])
    with pytest.raises(ValueError, match="at most the number of points, 0"):
        tree.farthest(1)


def test_a_border_point_goes_to_its_nearest_core_and_then_to_the_lowest_index():
    left, right = [[0], [-1], [-1], [-1]], [[4], [5], [5], [5]]
    assert KDTree([*left, *right, [2.25]]).clusters(2.25, 4)[-1] == 1
    assert KDTree([*left, *right, [2.0]]).clusters(2, 4)[-1] == 0
    assert KDTree([*right, *left, [2.0]]).clusters(2, 4)[-1] == 0


@pytest.mark.parametrize(("r", "min_points"), [(0.004, 1), (0.006, 5), (0.012, 20)])
def test_scikit_learn_agrees_at_map_coordinates(r, min_points, rng):
    points = rng.random((40_000, 2)) ** 2 + [770_500, 6_277_500]
    theirs = DBSCAN(r, min_samples=min_points, algorithm="kd_tree").fit(points)
    ours, cores = KDTree(points).clusters(r, min_points), theirs.core_sample_indices_
    assert_equal(ours[cores], theirs.labels_[cores])
    assert_equal(np.flatnonzero(ours < 0), np.flatnonzero(theirs.labels_ < 0))


@pytest.mark.parametrize(("r", "min_points"), [(0.0022, 1), (0.001, 5), (0.003, 8), (0.05, 2000)])
def test_threads_change_no_label(r, min_points, rng):
    tree = KDTree(rng.random((300_000, 2)))
    alone = tree.clusters(r, min_points, workers=1)
    for workers in (2, 7):
        assert_equal(tree.clusters(r, min_points, workers=workers), alone)


def test_another_thread_finds_first_that_a_child_has_no_cores(monkeypatch):
    """It does so between this thread's two looks at the child. Run as Python, to arrange that."""
    fans = KDTree(np.arange(100.0)[:, None])._snapshot.segments[0].tree.fans
    parents = np.arange(100 + BLOCK, dtype=np.int32)
    parents[:100] = clusters.ALONE
    shared, each_lane = (
        np.full(len(fans.ends) + BLOCK, clusters.MIXED, np.int32),
        clusters.each_lane,
    )

    def overtaken(children):
        shared[: len(fans.ends)] = clusters.NO_CORES
        return each_lane(children)

    monkeypatch.setattr(clusters, "each_lane", overtaken)
    clusters._update_shared(clusters.Links(parents, shared, None), fans, 0, 100)
    assert (shared[: len(fans.ends)] == clusters.NO_CORES).all()


@pytest.mark.parametrize("shape", ["uniform", "duplicates", "grid", "clustered"])
@pytest.mark.parametrize("r", [0, 0.03, 0.3, 1, 100, math.inf])
def test_work_follows_the_points_at_any_radius(shape, r, rng, work):
    tree = KDTree(oracle.cloud(shape, 100_000, 3, rng), workers=1)
    for job in (lambda: tree.clusters(r, 10), lambda: tree.thin(r)):
        work.clear()
        job()
        assert 0 < sum(work) < 25 * len(tree)


@pytest.mark.parametrize("r", [5.6, 9, 100])
def test_a_wide_radius_needs_no_scan_of_many_axes(r, rng, work, monkeypatch):
    tree, scanned, run = KDTree(rng.normal(size=(30_000, 16)), workers=1), [], scanning.run
    monkeypatch.setattr(scanning, "run", lambda *given: scanned.extend(given[6]) or run(*given))
    assert not tree.clusters(r, 10).any()
    assert sum(work) < 50 * len(tree)
    assert len(scanned) < len(tree) / 10


def test_early_picks_measure_few_points(rng, work):
    tree = KDTree(rng.random((400_000, 2)))
    tree.farthest(90)
    assert sum(work) < 3 * len(tree) / 32  # one pass for each pick would be 90 times


def test_picks_among_many_axes_come_in_calls_that_hear_ctrl_c(rng, work, monkeypatch):
    monkeypatch.setattr(samples, "_PRODUCTS_PER_CALL", 2**20)
    KDTree(rng.normal(size=(20_000, 40))).farthest(200)
    assert max(work) < 4 * 20_000 / 16


@pytest.mark.parametrize("shape", ["uniform", "duplicates", "grid"])
def test_a_pick_visits_few_points(shape, rng, work):
    KDTree(oracle.cloud(shape, 100_000, 3, rng)).farthest(20_000)
    assert 0 < sum(work) < 100 * 20_000


@pytest.mark.parametrize("r", [0.005, 0.012, 2])
def test_memory_follows_the_points_at_any_radius(r, rng):
    tree = KDTree(rng.random((400_000, 3)), workers=1)
    for job in (lambda: tree.clusters(r, 7), lambda: tree.thin(r), lambda: tree.farthest(99)):
        job()  # compiling takes memory too
        tracemalloc.start()
        result = job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak - result.nbytes < 32 * len(tree)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda tree: tree.clusters(-1), ValueError, "r must not be negative"),
        (lambda tree: tree.clusters(math.nan), ValueError, "NaN"),
        (lambda tree: tree.clusters([1, 2, 3]), ValueError, "r must be one number"),
        (lambda tree: tree.clusters(1, 0), ValueError, "min_points must be at least 1"),
        (lambda tree: tree.clusters(1, 2.5), TypeError, "min_points must be an integer"),
        (lambda tree: tree.thin(-1), ValueError, "spacing must not be negative"),
        (lambda tree: tree.farthest(0), ValueError, "n must be at least 1"),
        (lambda tree: tree.farthest(4), ValueError, "n must be at most"),
        (lambda tree: tree.farthest(2, start=3), KeyError, "index 3 is not stored"),
        (lambda tree: tree.farthest(2, start=-1), KeyError, "index -1 is not stored"),
        (lambda tree: tree.farthest(2, start=0.5), TypeError, "start must be integers"),
        (lambda tree: tree.farthest(2, start=[0, 1]), TypeError, "start must be one index"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(KDTree([[0], [1], [2]]))


def test_more_min_points_than_any_integer_type_holds():
    assert_equal(KDTree([[0], [1]]).clusters(5, 10**30), [-1, -1])
