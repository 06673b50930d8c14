"""Inputs that break other k-d trees."""

import sys
import tracemalloc

import numpy as np
import oracle
import proclimits
import pytest

from nearwood import KDTree, Neighbors
from nearwood._base import memory
from nearwood._kernels.search.conditions import ALL_POINTS
from nearwood._kernels.search.distances import Euclidean
from nearwood._kernels.search.packet import Batch
from nearwood._learn import predictions
from nearwood._search import executor
from nearwood._search.eligibility import UNRESTRICTED


@pytest.mark.parametrize("metric", oracle.METRICS)
def test_duplicates_cost_little(metric, work):
    points = np.tile([[0.25, 0.5], [0.5, 0.25]], (50_000, 1))
    tree = KDTree(points, **oracle.METRICS[metric])
    found = tree.query_self(5)
    assert tree.depth < 25
    assert sum(work) < 8 * len(points)
    assert found.indices[[0, 3, -1]].tolist() == [
        [2, 4, 6, 8, 10],
        [1, 5, 7, 9, 11],
        [1, 3, 5, 7, 9],
    ]
    assert not found.distances.any()


def test_a_whole_face_of_ties_costs_little(rng, work):
    tree = KDTree(
        np.column_stack([rng.random((200_000, 2)), np.zeros(200_000)]), metric="chebyshev"
    )
    assert (tree.query(rng.random((100, 3)) + np.array([0, 0, 5]), 3).indices == [0, 1, 2]).all()
    assert sum(work) < 100 * 500


@pytest.mark.parametrize("kind", ["sorted", "origin", "geometric", "constant"])
def test_skew_keeps_the_tree_shallow(kind, rng):
    points = rng.random((50_000, 2))
    if kind == "sorted":
        points.sort(axis=0)
    elif kind == "origin":
        points[:2000] = 0
    elif kind == "constant":
        points[:, 0] = 1
    else:
        points = (2.0 ** np.arange(-400, 400)).repeat(100)[:, None] * (
            1 + rng.random((80_000, 2)) / 1e6
        )
    tree, x = KDTree(points), points[::997] * 1.001
    assert tree.depth < 70
    oracle.assert_same(tree.query(x, 3), oracle.nearest(oracle.norms(x, points), 3))


def test_far_queries(rng):
    both = rng.normal(size=(20_100, 3)) + np.array([10, 0, 0])
    both /= np.linalg.norm(both, axis=1, keepdims=True)
    points, x = both[100:], -both[:100]
    oracle.assert_same(KDTree(points).query(x, 4), oracle.nearest(oracle.norms(x, points), 4))


def test_ties_go_to_the_lowest_index():
    grid, cells = np.argwhere(np.ones((10, 10))), np.argwhere(np.ones((9, 9)))
    assert (KDTree(grid, leaf_size=3).nearest(cells + 0.5).indices == cells @ [10, 1]).all()


def test_a_reported_distance_finds_its_neighbour_again(rng):
    tree, x = KDTree(rng.random((1000, 3))), rng.random((1000, 3))
    distances, indices = tree.nearest(x)
    assert (tree.query_radius(x, distances).indices == indices).all()
    assert (tree.nearest(x, max_distance=distances).indices == indices).all()


def test_a_point_is_never_its_own_neighbour():
    assert (KDTree(np.ones((50, 2))).query_self(2).indices != np.arange(50)[:, None]).all()


def test_map_coordinates():
    tree = KDTree([[500_000 + step, 5e6] for step in (0, 0.03, 0.05)])
    assert tree.nearest([500_000.029, 5e6]) == (pytest.approx(0.001, abs=1e-9), 1)


def test_float32_never_rounds_a_query_or_overflows():
    tree = KDTree(np.float32([[3_948_996], [3_948_996.25]]))
    assert tree.nearest([3_948_996.2]) == (pytest.approx(0.05), 1)
    assert tree.points[1].dtype == np.float32
    assert KDTree(np.float32([[3e19], [2e19]])).nearest([0]).indices == 1


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_coordinates_whose_squares_do_not_fit_are_refused(scale):
    with pytest.raises(ValueError, match="rescale"):
        KDTree([[3 * scale], [2 * scale]])


def test_a_huge_result_is_counted_refused_or_streamed(rng, work, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 2**34)
    points = rng.random((200_000, 3))
    tree = KDTree(points)
    assert (tree.count_radius(points, 2) == 200_000).all()
    assert tree.count_pairs(2) == 200_000 * 199_999 // 2
    assert sum(work) < 30 * len(points)
    for search in (lambda: tree.query_radius(points, 2), lambda: tree.pairs(2)):
        with pytest.raises(MemoryError, match=r"GiB.*iter_radius.*count_radius"):
            search()
    pieces = tree.iter_radius(points, 2, max_matches=10**6)
    tracemalloc.start()
    rows, found = next(pieces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows, len(found.indices)) == (slice(0, 5), 10**6)
    assert peak < 20 * 10**6


def test_a_containers_limit_counts(monkeypatch):
    budget = proclimits.MemoryBudget(limit=300_000_000, used=240_000_000, available=60_000_000)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert memory.available() == 60_000_000
    with pytest.raises(MemoryError, match="9,000,000 matches"):
        KDTree(np.zeros((3000, 1))).query_radius(np.zeros((3000, 1)), 0)


@pytest.mark.parametrize(("in_place", "kept", "peak"), [(False, 1.5, 2.5), (True, 0.5, 0.8)])
@pytest.mark.parametrize("split", ["midpoint", "cycle"])
def test_memory(split, in_place, kept, peak, rng):
    points = rng.random((500_000, 3))
    KDTree(points[:100].copy(), split=split, in_place=in_place)
    tracemalloc.start()
    tree = KDTree(points, split=split, in_place=in_place, workers=1)
    used = np.array(tracemalloc.get_traced_memory()) / points.nbytes
    tracemalloc.stop()
    assert len(tree) == 500_000
    assert used[0] < kept
    assert used[1] < peak


@pytest.mark.parametrize("split", ["midpoint", "variance"])
def test_threads_do_not_change_the_tree(split, rng):
    one = rng.normal(size=(150_000, 3))
    three = one.copy()
    KDTree(one, split=split, in_place=True, workers=1)
    KDTree(three, split=split, in_place=True, workers=3)
    np.testing.assert_array_equal(one, three)


def test_very_many_dimensions(rng):
    points = rng.random((70, 100_000))
    assert KDTree(points).nearest(points[5]) == (0, 5)


@pytest.mark.parametrize("count", [0, 3, 20_000])
def test_a_narrow_mask_costs_little(count, rng, work):
    points = rng.random((50_000, 2))
    tree, allowed = KDTree(points), points[:, 0] < np.sort(points[:, 0])[count]
    found, others = tree.query(points, 4, allowed=allowed), tree.query_self(4, allowed=allowed)
    assert sum(work) < 100 * len(points)
    distances = oracle.norms(points[:40], points)
    oracle.assert_same([part[:40] for part in found], oracle.nearest(distances, 4, None, allowed))
    is_other = allowed & ~np.eye(40, len(points), dtype=bool)
    oracle.assert_same([part[:40] for part in others], oracle.nearest(distances, 4, None, is_other))


def test_counting_duplicates_on_the_boundary_costs_little(work):
    points = np.tile([[0.0, 0.0], [0.3, 0.4]], (20_000, 1))
    tree = KDTree(points, **oracle.METRICS["minkowski"])
    tree.remove([7, 8])
    assert (tree.count_radius(points[:5000], tree.metric(*points[:2])) == 39_998).all()
    assert sum(work) < 20 * 5000


def test_eps_loses_no_neighbour_to_points_just_beyond_the_reach():
    tree = KDTree([[np.nextafter(1, 2)]] * 32 + [[0.9]])
    assert tree.query([0], 2, max_distance=1, eps=0.5).indices[0] == 32


def test_means_of_huge_values_and_weights_stay_finite():
    assert KDTree([[0], [1]], [1e308, 1e308]).regress([0], 2) == 1e308
    close = KDTree([[0], [1e-300]], [1e10, 3e10], metric="manhattan")
    assert close.regress([5e-301], 2, weights="distance") == pytest.approx(2e10)


def test_predictions_come_in_slabs(rng, monkeypatch):
    tree, x = KDTree(rng.random((200, 2)), rng.integers(3, size=200)), rng.random((100, 2))
    reach = np.where(np.arange(100) == 77, 0, np.inf)
    whole = tree.classify(x, max_distance=reach, fill="none")
    monkeypatch.setattr(predictions, "_NEIGHBORS_AT_ONCE", 50)
    assert tree.classify(x, max_distance=reach, fill="none").tolist() == whole.tolist()
    with pytest.raises(ValueError, match="x: row 77 has no neighbour"):
        tree.regress(x, max_distance=reach)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files")
def test_offsets_beyond_32_bits(tmp_path, rng):
    """Arrays of 2**31 entries and more, in sparse files of which only a few pages are touched."""

    def sparse(name, dtype, shape):
        return np.asarray(np.memmap(tmp_path / name, dtype, "w+", shape=shape))

    points, x = rng.random((500, 3)).astype(np.float32), rng.random((1, 3))
    tree = KDTree(points)._snapshot.segments[0].tree
    coords = sparse("coords", np.float32, (3, 2**30 + 64))
    coords[:, : len(tree.points.ids)] = tree.points.coords
    tree = tree._replace(points=tree.points._replace(coords=coords))
    row, k = 2**24, 128
    out = Neighbors(*(sparse(kind, kind, (row + 1, k)) for kind in ("f8", "i8")))
    queries = sparse("queries", np.float64, (row + 1, 3))
    queries[row] = x
    batch = Batch(executor.read_only(queries), np.array([row], np.int32), np.array([np.inf]))

    def collect(room, _):
        return room.nearest(out, k, 1.0, 1)

    executor.walk(tree, Euclidean(), UNRESTRICTED[ALL_POINTS], collect, batch, 0, 1)
    oracle.assert_same([part[row:] for part in out], oracle.nearest(oracle.norms(x, points), k))
