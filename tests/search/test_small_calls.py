"""Calls with few queries, which one kernel takes from the caller's arrays to the result."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest

from nearwood import KDTree
from nearwood._search import executor


@pytest.fixture
def long_ways(monkeypatch):
    """Gets an entry whenever a search takes the executor."""
    taken, walk = [], executor.walk
    monkeypatch.setattr(executor, "walk", lambda *a, **k: taken.append(0) or walk(*a, **k))
    return taken


def warmed(points):
    """A tree whose kernels are loaded, without which no call is small."""
    tree, x = KDTree(points), points[:2]
    tree.nearest(x), tree.query(x, 2), tree.query_radius(x, 0.1, sort=True), tree.query_box(x, x)
    return tree


@pytest.mark.parametrize("shape", [(), (1,), (5,), (2, 1, 3), (300,)])
def test_results_have_the_shape_of_the_batch(shape, rng, long_ways):
    tree, x = warmed(rng.random((2000, 3))), rng.random((*shape, 3))
    distances = oracle.scan(tree, x.reshape(-1, 3))
    long_ways.clear()
    for k in (1, 7):
        found = tree.query(x, k)
        assert found.indices.shape == found.distances.shape == (*shape, k)
        oracle.assert_same([part.reshape(-1, k) for part in found], oracle.nearest(distances, k))
    (least, index), counts = tree.nearest(x), tree.count_radius(x, 0.1)
    assert not long_ways
    for got, expected in (
        (least, distances.min(axis=1)),
        (index, distances.argmin(axis=1)),
        (counts, (distances <= 0.1).sum(axis=1)),
    ):
        assert type(got) is type(expected.reshape(shape)[()])
        np.testing.assert_array_equal(got, expected.reshape(shape), strict=True)


def test_any_layout_and_any_plain_radius(rng, long_ways):
    tree, x = warmed(9 * rng.random((2000, 3))), rng.integers(9, size=(4, 3))
    distances, floats = oracle.scan(tree, x), x.astype(float)
    unaligned = np.frombuffer(b"\0" + floats.tobytes(), offset=1).reshape(4, 3)
    strided = np.repeat(floats, 2, axis=1)[:, ::2]
    long_ways.clear()
    for given in (
        x,
        x.tolist(),
        np.float32(x),
        x.astype(">f8"),
        floats.copy("F"),
        strided,
        unaligned,
    ):
        for r in (1, 1.0, np.float64(1), np.float32(1), [1, 0, 2, 1]):
            is_near = distances <= np.reshape(r, (-1, 1))
            oracle.assert_matches(tree.query_radius(given, r), is_near, tree.indices, distances)
            found = tree.query(given, 9, max_distance=r)
            oracle.assert_same(found, oracle.nearest(distances, 9, tree.indices, is_near))
        is_inside = ((tree.points[:] >= 1) & (tree.points[:] <= x[:, None] + 1)).all(axis=2)
        assert tree.query_box(given, given).offsets[-1] == 0
    oracle.assert_matches(tree.query_box(np.ones((4, 3)), x + 1), is_inside, tree.indices)
    assert not long_ways


@pytest.mark.parametrize("shape", ["uniform", "duplicates"])
def test_a_mask_counts_beside_removals_copies_and_the_buffer(shape, rng, long_ways):
    points = oracle.cloud_for("euclidean", shape, 60_010, 3, rng)
    tree = warmed(points[:60_000])
    tree.remove(np.arange(0, 60_000, 9))
    tree.insert(points[60_000:])
    indices = np.setdiff1d(np.arange(60_010), np.arange(0, 60_000, 9))
    x = points[-4:]
    distances = tree.metric(x[:, None], points[indices][None])
    r, allowed = np.sort(distances[0])[3000], rng.random(60_010) < 0.3
    long_ways.clear()
    for _ in range(8):  # until the removals and the copies have been summarised
        tree.query(points[:100], 3), tree.count_radius(x, r)
    is_kept = np.broadcast_to(allowed[indices], distances.shape)
    found = tree.query(x, 3, allowed=allowed)
    oracle.assert_same(found, oracle.nearest(distances, 3, indices, is_kept))
    is_kept = is_kept & (distances <= r)
    oracle.assert_matches(tree.query_radius(x, r, allowed=allowed), is_kept, indices, distances)
    assert tree.count_radius(x, r, allowed=allowed).tolist() == is_kept.sum(axis=1).tolist()
    assert not long_ways


def test_hundreds_of_neighbours(rng, long_ways):
    tree, x = warmed(rng.random((400, 3))), rng.random((20, 3))
    long_ways.clear()
    for k in (300, 512):
        oracle.assert_same(tree.query(x, k), oracle.nearest(oracle.scan(tree, x), k))
    assert not long_ways


def test_work_that_deserves_threads_is_left_to_them(rng, long_ways):
    tree, x = warmed(rng.random((20_000, 6))), rng.random((900, 6))
    long_ways.clear()
    tree.query(x[:100], 10)
    assert not long_ways
    tree.query(x, 10)
    assert long_ways


def test_small_calls_pay_for_the_rebuild_of_a_changed_tree(rng):
    tree = warmed(rng.random((3000, 3)))
    tree.insert(rng.random((40, 3)))
    tree.insert(rng.random(3))
    for x in rng.random((5000, 3)):
        tree.nearest(x)
    (whole,), buffer, _ = tree._snapshot.parts
    assert whole.size == 3041 and buffer is None


def test_no_call_keeps_a_reference_or_memory(rng):
    tree, x, bad = warmed(rng.random((20_000, 3))), rng.random(3), np.full(3, np.nan)
    allowed, r = np.ones(20_000, bool), np.array(0.05)

    def ask():
        for call in (tree.count_radius, tree.query_radius):
            call(x, r, allowed=allowed), call(x, 2.0)
            with pytest.raises(ValueError, match="NaN"):
                call(bad, 0.1)
        tree.query(x, 3), tree.nearest(x), tree.query_box(x, x)
        with pytest.raises(ValueError, match="NaN"):
            tree.query(bad, 100)

    def references():
        return [*map(sys.getrefcount, (x, bad, allowed, r))]

    ask()
    gc.collect()  # what earlier tests left
    before, nones = references(), sys.getrefcount(None)
    tracemalloc.start()
    for _ in range(300):
        ask()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 20_000 and references() == before and abs(sys.getrefcount(None) - nones) < 200


def test_threads_share_no_room(rng):
    tree, x = warmed(rng.random((5000, 3))), rng.random((2000, 3))
    whole = tree.query_radius(x, 0.2, sort=True)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda part: tree.query_radius(part, 0.2, sort=True), np.split(x, 200))
        assert (np.concatenate([part.indices for part in found]) == whole.indices).all()


def test_too_many_matches_for_a_small_call(rng):
    tree, x = warmed(rng.random((40_000, 3))), rng.random((100, 3))
    found = tree.query_radius(x, 0.5, distances=False)
    assert len(found.indices) > 2**20
    assert found.counts.tolist() == (oracle.scan(tree, x) <= 0.5).sum(axis=1).tolist()
