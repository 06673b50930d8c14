"""A build copies its points in one of three ways, by the length of their rows."""

import math
import pickle

import numpy as np
import oracle
import pytest

from nearwood import KDTree, load
from nearwood._index import building
from nearwood._kernels.build import split

LENGTHS = [3, 7, 13, 67]


def arrays_of(tree):
    built = tree._snapshot.segments[0].static
    return built.ids, built.in_columns().coords, *built.fans


@pytest.mark.parametrize("count", [1, 3, 33, 1001, 20_003])
@pytest.mark.parametrize("d", [13, 67])
def test_dividing_by_id_gives_the_tree_that_moving_the_points_does(count, d, monkeypatch, rng):
    points = rng.normal(size=(count, d)).round(1)
    by_id = KDTree(points, workers=2)
    monkeypatch.setattr(building, "_SHORT_ROW", d)
    for ours, theirs in zip(arrays_of(by_id), arrays_of(KDTree(points, workers=1)), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("d", LENGTHS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rows_of_any_layout_are_copied(d, dtype, rng):
    points = rng.normal(size=(203, d)).astype(dtype)
    unaligned = np.frombuffer(b"0" + points.tobytes(), dtype, offset=1).reshape(-1, d)
    for given in (points.copy(), np.asfortranarray(points), points.repeat(2, 1)[:, ::2], unaligned):
        was_writable = given.flags.writeable
        tree = KDTree(given)
        assert given.flags.writeable == was_writable
        if was_writable:
            given[:] = 0
        np.testing.assert_array_equal(tree.points[:], points)


@pytest.mark.parametrize("d", LENGTHS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e151])
def test_a_bad_coordinate_is_named_wherever_it_is(d, bad, rng):
    for row, axis in ((0, 0), (4321, d // 2), (9002, d - 1), (slice(1, None, 5), 1)):
        points = rng.normal(size=(9003, d))
        points[row, axis] = bad
        with pytest.raises(ValueError, match=f"row {getattr(row, 'start', row)} has a"):
            KDTree(points, workers=2)


@pytest.mark.parametrize("d", LENGTHS)
@pytest.mark.parametrize(("dtype", "size"), [(np.float64, 1e150), (np.float32, 3e38)])
def test_the_largest_coordinates_are_taken(d, dtype, size, rng):
    points = (rng.uniform(-1, 1, (1100, d)) * size).astype(dtype)
    np.testing.assert_array_equal(KDTree(points).points[:], points)


@pytest.mark.parametrize("d", LENGTHS)
def test_a_nan_that_another_thread_has_since_overwritten_is_not_kept(d, monkeypatch, rng):
    points = rng.normal(size=(9003, d))
    points[4321, 1] = np.nan
    monkeypatch.setattr(building.inputs, "check_coordinates", lambda *_: None)  # it finds none
    with pytest.raises(ValueError, match="points was changed"):
        KDTree(points)


@pytest.mark.parametrize("d", [13, 67])
def test_rows_that_change_before_they_are_copied_make_a_sound_tree(d, monkeypatch, rng, tmp_path):
    points, divide = rng.normal(size=(500, d)), building.divide

    def divide_and_shuffle(*arguments):
        pieces = divide(*arguments)
        rng.shuffle(points)
        return pieces

    monkeypatch.setattr(building, "divide", divide_and_shuffle)
    tree = KDTree(points)
    tree.save(tmp_path / "tree")
    np.testing.assert_array_equal(load(tmp_path / "tree").points[:], tree.points[:])


@pytest.mark.parametrize("extent", [(-9.0, -7.0), (7.0, 9.0)])
def test_no_child_is_empty_if_the_rows_change_after_they_are_measured(extent, monkeypatch, rng):
    points = building.copy_points(rng.random((100, 1)), "points", 1)
    monkeypatch.setattr(split, "extent", lambda *_: extent)
    with np.errstate(over="ignore"):  # the pivots' generator wraps round
        _, cut, middle = split.Midpoint(1).split(points, 0, 100, 0, np.ones(1))
    assert 0 < middle < 100
    assert points.coords[0, :middle].max() <= cut <= points.coords[0, middle:100].min()


def test_a_tree_that_keeps_rows_does_all_that_others_do(rng):
    points, x = rng.normal(size=(300, 67)), rng.normal(size=(5, 67))
    tree, distances = KDTree(points), oracle.norms(x, points)
    expected = oracle.nearest(distances, 3)
    oracle.assert_same(pickle.loads(pickle.dumps(tree)).query(x, 3), expected)
    oracle.assert_matches(tree.query_radius(x, 11.0), distances <= 11, tree.indices, distances)
    np.testing.assert_array_equal(tree.root.points, points[tree.root.indices])
    tree.metric = math.dist
    np.testing.assert_array_equal(tree.query(x, 3).indices, expected[1])
    tree.insert(points[:200] + 1)
    np.testing.assert_array_equal(tree.points[:], np.vstack([points, points[:200] + 1]))
