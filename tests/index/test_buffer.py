"""Points that come a few at a time, and are searched before any build has taken them in."""

import copy
import pickle
import threading

import numpy as np
import oracle
import pytest

from nearwood import KDTree
from nearwood._base import inputs
from nearwood._index import static


def warm(tree, x):
    """Load the kernels, without which no call is small."""
    twin = copy.deepcopy(tree)
    twin.nearest(x), twin.query(x, 2), twin.query_radius(x, 0.1)


def is_buffered(tree):
    return tree._snapshot.parts[1] is not None


@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
@pytest.mark.parametrize("shape", ["uniform", "grid"])
def test_small_calls_see_each_insert_at_once(metric, shape, rng):
    points = oracle.cloud_for(metric, shape, 2600, 3, rng)
    tree, size, buffered = KDTree(points[:300], **oracle.METRICS[metric]), 300, 0
    warm(tree, points[0])
    tree.remove([5, 7])
    while size < len(points):
        tree.insert(points[size : size + rng.integers(1, 30)])
        size, x = tree.next_index, points[rng.integers(len(points), size=rng.integers(1, 4))]
        indices = np.delete(np.arange(size), [5, 7])
        distances = tree.metric(x[:, None], points[indices][None])
        for k in (1, 6, 100):
            oracle.assert_same(tree.query(x, k), oracle.nearest(distances, k, indices))
        r = np.sort(distances[0])[20]
        oracle.assert_matches(tree.query_radius(x, r), distances <= r, indices, distances)
        assert tree.count_radius(x[0], r) == (distances[0] <= r).sum()
        if metric == "euclidean":
            is_inside = ((points[indices] >= x[0] - r) & (points[indices] <= x[0] + r)).all(axis=1)
            oracle.assert_matches(tree.query_box(x[0] - r, x[0] + r), is_inside[None], indices)
        buffered += is_buffered(tree)
    assert buffered > 100


def test_single_inserts_are_seldom_built(rng, monkeypatch):
    points, builds, build = rng.random((5000, 3)), [], static.build
    tree = KDTree(points[:1], [0])
    warm(tree, points[0])
    monkeypatch.setattr(static, "build", lambda *given: builds.append(0) or build(*given))
    for index in range(1, len(points)):
        assert tree.nearest(points[index]).distances > 0
        tree.insert(points[index], index)
    assert len(builds) < 6
    assert (tree.values[:] == tree.indices).all() and (tree.points[:] == points).all()


def test_copies_that_share_a_buffer_go_their_own_ways():
    tree = KDTree([[1.0]], ["a"])
    warm(tree, [0.0])
    tree.insert([2.0], "b")
    first, second = copy.copy(tree), copy.copy(tree)
    first.insert([3.0], "c")
    second.insert([4.0], "d")
    assert [each.nearest([9.0]).distances for each in (tree, first, second)] == [7, 6, 5]
    assert ["".join(each.values) for each in (tree, first, second)] == ["ab", "abc", "abd"]


def test_a_refused_insert_leaves_the_buffer_as_it_was():
    tree = KDTree([[10.0, 10.0]], metric="geographic")
    tree.insert([20.0, 20.0])
    for bad in ([[0.0, 0.0], [np.nan, 0.0]], [[0.0, 0.0], [91.0, 0.0]]):
        with pytest.raises(ValueError, match="points: row 1"):
            tree.insert(bad)
    assert tree.insert([30.0, 30.0]) == [2] and is_buffered(tree)
    assert tree.points[:, 0].tolist() == [10, 20, 30]


def test_the_buffer_rounds_nothing_and_owns_its_rows():
    tree, row = KDTree(np.ones((1, 1), np.float32), [1]), np.array([0.1])
    tree.insert(np.float32([2]), 2)
    tree.insert(row, 2.5)
    row[0] = 7
    tree.insert(np.float32([3]), 3)
    for each in (pickle.loads(pickle.dumps(tree)), tree):
        assert each.points[:, 0].tolist() == [1, 2, 0.1, 3]
        assert each.values[:].tolist() == [1, 2, 2.5, 3]


def test_readers_see_a_whole_state_while_one_thread_inserts():
    tree, seen = KDTree([[1.0]]), []
    warm(tree, [0.0])

    def read():
        while len(tree) < 3000:
            distances, indices = tree.query([1e4], 3)
            found = indices < 3000
            seen.append((distances[found] == 1e4 - 1 - indices[found]).all())
            seen.append((np.diff(indices[found]) == -1).all())

    reader = threading.Thread(target=read)
    reader.start()
    for x in range(2, 3001):
        tree.insert([float(x)])
        if x % 500 == 0:
            tree.query_self()
    reader.join()
    assert seen and all(seen)


def test_look_ups_and_older_changes_leave_the_buffer_waiting(rng):
    points = rng.random((1060, 2))
    points[:1000] = points[:1000].astype(np.float32)
    tree, stored = KDTree(points[:1000].astype(np.float32), np.arange(1000)), np.arange(1000)
    tree.query(points[0], 2), KDTree(points).query(points[0], 2)
    for index in range(1000, 1060):
        tree.insert(points[index], index)
        gone, moved = rng.choice(stored[stored < 1000], 2, replace=False)
        tree.remove(gone)
        points[moved] = points[index]  # a tie, which the older index must win
        tree.update(moved, points[moved])
        stored = np.append(stored[stored != gone], index)
        assert tree.query(points[index], 2).indices.tolist() == [moved, index]
        np.testing.assert_array_equal(tree.points[stored], points[stored], strict=True)
        assert tree.values[stored].tolist() == stored.tolist() and len(tree) == 1000
        for absent in (gone, index + 1, -1):
            with pytest.raises(KeyError, match=f"index {absent} "):
                tree.values[[index, absent]]
        assert is_buffered(tree)
    tree.remove(1059)
    assert tree.indices.tolist() == stored[:-1].tolist()


def test_the_buffer_may_outlast_every_segment():
    tree = KDTree([[1.0]], ["a"])
    warm(tree, [0.0])
    tree.insert([2.0], "b")
    tree.remove(0)
    tree.insert([3.0], "c")
    assert len(tree) == 2 and tree.values[[2, 1]].tolist() == ["c", "b"]
    assert tree.query([0.0], 2).indices.tolist() == [1, 2]


def test_a_copy_does_not_see_rows_that_came_later():
    tree = KDTree([[1.0]])
    warm(tree, [0.0])
    tree.insert([2.0])
    twin = copy.copy(tree)
    tree.insert([3.0])
    assert twin.nearest([9.0]).indices == 1 and twin.count_radius([0.0], 9) == 2
    with pytest.raises(KeyError, match="index 2 "):
        twin.points[2]


def test_the_buffer_keeps_to_the_limit_on_points(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_POINTS", 3)
    tree = KDTree([[1.0]])
    tree.insert([2.0]), tree.insert([3.0])
    with pytest.raises(ValueError, match="3 at most"):
        tree.insert([4.0])
