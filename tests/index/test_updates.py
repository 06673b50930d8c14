"""A tree that changes answers as a scan of the points that it should hold."""

import copy
import gc
import inspect
import itertools
import pickle
import shutil
import sys
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import nearwood
from nearwood import KDTree

SEEDS = st.integers(0, 2**16)
SHAPES = st.sampled_from(["uniform", "clustered", "tenths", "duplicates", "line"])
SPLITS = ["midpoint", "cycle", "variance"]


class ChangingTree(RuleBasedStateMachine):
    """The model is three plain arrays in order of index."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.left_behind = None

    def teardown(self):
        shutil.rmtree(self.folder, ignore_errors=True)  # on Windows, mapped files stay

    @initialize(
        metric=st.sampled_from(["euclidean", "manhattan", "periodic", "geographic"]),
        split=st.sampled_from(SPLITS),
        leaf_size=st.sampled_from([None, 3]),
        count=st.sampled_from([5000, 300, 1, 0]),
        shape=SHAPES,
        seed=SEEDS,
    )
    def build(self, metric, split, leaf_size, count, shape, seed):
        self.metric, self.rng = metric, np.random.default_rng(seed)
        self.points, self.indices = self.cloud(shape, count), np.arange(count)
        self.values, self.next_index = self.rng.integers(4, size=count), count
        self.tree = KDTree(
            self.points, self.values, split=split, leaf_size=leaf_size, **oracle.METRICS[metric]
        )

    def cloud(self, shape, count):
        return oracle.cloud_for(self.metric, shape, count, 2, self.rng)

    def some_rows(self, share):
        return self.rng.permutation(len(self.indices))[: max(1, int(share * len(self.indices)))]

    def queries(self):
        x = np.vstack([self.cloud("tenths", 4), self.points[self.some_rows(0)]])
        return x, self.tree.metric(x[:, None], self.points[None])

    @rule(counts=st.lists(st.sampled_from([0, 1, 7, 300, 1500]), max_size=3), shape=SHAPES)
    def insert(self, counts, shape):
        for count in counts:
            points, values = self.cloud(shape, count), self.rng.integers(4, size=count)
            added = self.tree.insert(*((points[0], values[0]) if count == 1 else (points, values)))
            assert added.tolist() == list(range(self.next_index, self.next_index + count))
            self.next_index += count
            self.points = np.vstack([self.points, points])
            self.values = np.append(self.values, values)
            self.indices = np.append(self.indices, added)

    @rule(share=st.sampled_from([0, 0.05, 0.15, 0.5, 1]))
    def remove(self, share):
        rows = self.some_rows(share)
        self.tree.remove(self.indices[rows])
        self.points, self.values, self.indices = (
            np.delete(array, rows, axis=0) for array in (self.points, self.values, self.indices)
        )

    @rule(share=st.sampled_from([0, 0.05, 1]), shape=SHAPES)
    def update(self, share, shape):
        rows = self.some_rows(share)
        self.points = self.points.copy()
        self.points[rows] = self.cloud(shape, len(rows))
        self.tree.update(self.indices[rows], self.points[rows])

    @rule()
    def fail_to_remove(self):
        absent = self.rng.choice(np.setdiff1d(np.arange(self.next_index + 1), self.indices))
        with pytest.raises(KeyError, match=f"index {absent} "):
            self.tree.remove([*self.indices[:3], absent])

    @rule(how=st.sampled_from(["map", "read", "copy", "deepcopy", "pickle"]))
    def carry_on_with_a_twin(self, how):
        self.left_behind = self.tree, self.indices, self.points
        if how in ("map", "read"):
            path = self.folder / str(
                len(list(self.folder.iterdir()))
            )  # Windows locks a mapped file
            self.tree.save(path)
            self.tree = nearwood.load(path, mmap=how == "map")
        elif how == "pickle":
            self.tree = pickle.loads(pickle.dumps(self.tree))
        else:
            self.tree = getattr(copy, how)(self.tree)

    @precondition(lambda self: self.metric in ("euclidean", "manhattan"))
    @rule(name=st.sampled_from(["euclidean", "manhattan"]))
    def assign_metric(self, name):
        self.tree.metric = name

    @rule(k=st.sampled_from([1, 4, 70]))
    def query_with_limits(self, k):
        x, distances = self.queries()
        allowed = self.rng.random(self.next_index) < 0.5
        limit = self.radius(distances)
        eligible = allowed[self.indices] & (distances <= limit)
        found = self.tree.query(x, k, max_distance=limit, allowed=allowed)
        oracle.assert_same(found, oracle.nearest(distances, k, self.indices, eligible))

    def radius(self, distances):
        return float(self.rng.choice(distances.ravel())) if distances.size else 1.0

    @rule()
    def query_radius(self):
        x, distances = self.queries()
        r = self.radius(distances)
        oracle.assert_matches(self.tree.query_radius(x, r), distances <= r, self.indices, distances)
        assert self.tree.count_radius(x, r).tolist() == (distances <= r).sum(axis=1).tolist()
        for rows, matches in self.tree.iter_radius(x, r, max_matches=500, sort=True):
            oracle.assert_matches(matches, distances[rows] <= r, self.indices, distances[rows])

    @precondition(lambda self: self.metric != "periodic")
    @rule()
    def query_box(self):
        low, high = np.sort([self.cloud("uniform", 3), self.cloud("uniform", 3)], axis=0)
        inside = ((self.points >= low[:, None]) & (self.points <= high[:, None])).all(axis=2)
        oracle.assert_matches(self.tree.query_box(low, high), inside, self.indices)

    @rule()
    def query_self(self):
        rows = self.some_rows(0.01)
        distances = self.tree.metric(self.points[rows, None], self.points[None])
        is_other = rows[:, None] != np.arange(len(self.indices))
        found = [part[rows] for part in self.tree.query_self(3)]
        oracle.assert_same(found, oracle.nearest(distances, 3, self.indices, is_other))

    @precondition(lambda self: len(self.indices) < 700)
    @rule()
    def pairs(self):
        distances = self.tree.metric(self.points[:, None], self.points[None])
        r = self.radius(distances) / 8
        i, j = self.indices[np.argwhere(np.triu(distances <= r, 1)).T]
        found = self.tree.pairs(r)
        order = np.lexsort((found.j, found.i))
        np.testing.assert_array_equal([found.i[order], found.j[order]], [i, j])
        assert self.tree.count_pairs(r) == len(i)

    @precondition(lambda self: len(self.indices))
    @rule()
    def predict(self):
        x, distances = self.queries()
        values = self.values[np.argsort(distances, axis=1, kind="stable")[:, :3]]
        np.testing.assert_array_equal(self.tree.classify(x, 1), values[:, 0])
        np.testing.assert_allclose(self.tree.regress(x, 3), values.mean(axis=1))

    @precondition(lambda self: len(self.indices) < 700)
    @rule()
    def walk_nodes(self):
        held = [index for node in self.tree.nodes() for index in node.indices]
        assert sorted(held) == self.indices.tolist()

    @invariant()
    def holds_the_model(self):
        tree = self.tree
        assert (len(tree), tree.next_index) == (len(self.indices), self.next_index)
        np.testing.assert_array_equal(tree.indices, self.indices, strict=True)
        np.testing.assert_array_equal(tree.points[self.indices], self.points, strict=True)
        np.testing.assert_array_equal(tree.values[self.indices], self.values, strict=True)
        x, distances = self.queries()
        oracle.assert_same(tree.query(x, 4), oracle.nearest(distances, 4, self.indices))

    @invariant()
    def leaves_its_twin_alone(self):
        if self.left_behind:
            tree, indices, points = self.left_behind
            np.testing.assert_array_equal(tree.indices, indices)
            np.testing.assert_array_equal(tree.points, points)


TestChangingTree = ChangingTree.TestCase
TestChangingTree.settings = settings(max_examples=60, stateful_step_count=40)


def segments(tree):
    return len(tree._snapshot.segments)


def contents(tree):
    values = tree.values[:]
    return tree.next_index, tree.indices.tolist(), tree.points[:].tolist(), values.dtype, [*values]


def changed_tree(rng, **options):
    """Three segments, two of them with removal marks."""
    tree = KDTree(rng.random((5000, 2)), np.arange(5000), **options)
    tree.insert(rng.random((300, 2)), np.arange(300))
    tree.remove([7, 4000, 5100])
    tree.update([9, 5], rng.random((2, 2)))
    assert segments(tree) == 3
    return tree


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("metric", [*oracle.METRICS])
def test_every_metric_and_rule_searches_a_changed_tree(metric, split, rng):
    tree, x = changed_tree(rng, split=split, **oracle.METRICS[metric]), rng.random((9, 2))
    oracle.assert_same(tree.query(x, 40), oracle.nearest(oracle.scan(tree, x), 40, tree.indices))


def test_a_function_metric_searches_a_changed_tree(rng):
    tree = changed_tree(rng, metric=nearwood.Monotone(lambda a, b: np.abs(a - b).max()))
    x = tree.points[[9, 5200]]
    distances = oracle.norms(x, tree.points[:], np.inf)
    oracle.assert_same(tree.query(x, 5), oracle.nearest(distances, 5, tree.indices))


def test_float32_widens_for_float64_points():
    tree = KDTree(np.float32([[0.1, 0.1]]))
    tree.insert(np.float32([0.2, 0.2]))
    assert tree.points.dtype == np.float32
    tree.update(1, [0.3, 0.3])
    assert tree.points[:, 0].tolist() == [float(np.float32(0.1)), 0.3]


def test_the_first_change_frees_an_in_place_tree_from_its_array(rng):
    points = rng.random((1000, 2))
    tree = KDTree(points, in_place=True)
    expected = points.copy()
    tree.remove(0)
    np.testing.assert_array_equal(points, expected)
    points[:] = 0
    assert tree.nearest(expected[1:]).indices.tolist() == list(range(1, 1000))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda t: t.insert([[0, 0], [np.nan, 0]], ["a", "b"]), ValueError, "row 1 has a NaN"),
        (lambda t: t.insert([[0, 0], [120, 0]], [1, 2]), ValueError, "row 1 has a latitude"),
        (lambda t: t.insert([0, 0, 0], 1), ValueError, "shape"),
        (lambda t: t.insert([0, 0]), ValueError, "values"),
        (lambda t: t.remove([1, 7]), KeyError, "index 7 is not stored"),
        (lambda t: t.remove([1, -1]), KeyError, "index -1 is not stored"),
        (lambda t: t.remove([True, False]), TypeError, "booleans"),
        (lambda t: t.remove([1.0]), TypeError, "integers"),
        (lambda t: t.update([1, 7], np.zeros((2, 2))), KeyError, "index 7 is not stored"),
        (lambda t: t.update([1, 1], np.zeros((2, 2))), ValueError, "more than once"),
        (lambda t: t.update([2, 1], [[np.inf, 0], [0, 0]]), ValueError, "row 0 has a NaN"),
        (lambda t: t.update([1, 2], [0, 0]), ValueError, "1 rows for 2 indices"),
    ],
)
def test_a_refused_change_leaves_no_trace(change, error, words, rng):
    tree = changed_tree(rng, metric="geographic")
    before = contents(tree)
    with pytest.raises(error, match=words):
        change(tree)
    assert contents(tree) == before


def interrupt(change, tree, calls):
    """Raise `KeyboardInterrupt` on entering the given function call. Tell whether it came."""
    counter = itertools.count()

    def trace(frame, event, argument):
        is_ours = frame.f_globals.get("__name__", "").startswith("nearwood")
        # A generator is also entered to be closed, and then Python drops the exception.
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_ours and not is_generator and next(counter) == calls:
            raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        change(tree)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize(
    "change",
    [
        lambda tree: tree.insert(np.ones((40, 2)), np.full(40, 0.5)),
        lambda tree: tree.remove(np.arange(4900, 5099)),
        lambda tree: tree.update([5, 6, 5001], np.ones((3, 2))),
    ],
    ids=["insert", "remove", "update"],
)
def test_ctrl_c_at_any_step_leaves_no_trace(change, rng):
    tree = changed_tree(rng)
    before, twin = contents(tree), copy.deepcopy(tree)
    change(twin)
    calls = 0
    while interrupt(change, tree, calls):
        assert contents(tree) == before
        calls += 1
    assert calls > 10
    assert contents(tree) == contents(twin) != before


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_queries_see_the_tree_before_or_after_a_change(restless_threads, rng):
    tree, crowd = KDTree(rng.random((6000, 2))), np.arange(0, 6000, 60)
    homes, done = np.array([[10.0, 0], [0, 20.0]]), threading.Event()
    tree.update(crowd, homes[[0] * 100])

    def watch():
        seen = set()
        while not done.is_set():
            counts, found = tree.query_radius(homes, 1.0).counts, tree.query(homes, 100)
            assert sorted(counts) == [0, 100]
            (home,) = np.flatnonzero(found.distances[:, 0] == 0)
            assert found.indices[home].tolist() == crowd.tolist()
            seen.add(home)
        return seen

    with ThreadPoolExecutor(2) as pool:
        watchers = [pool.submit(watch) for _ in range(2)]
        try:
            tree.query_radius(homes, 1.0), tree.query(homes, 100)  # compiled before the race
            for turn in range(300):
                tree.update(crowd, homes[[turn % 2] * 100])
                tree.remove(tree.insert(rng.random((20, 2))))
        finally:
            done.set()
    assert set.union(*(watcher.result() for watcher in watchers)) == {0, 1}


def test_changes_from_several_threads_are_all_kept(restless_threads):
    tree = KDTree(np.empty((0, 2)))
    with ThreadPoolExecutor(4) as pool:
        indices = np.concatenate(list(pool.map(lambda n: tree.insert((n, 0), n), range(600))))
    assert sorted(indices) == tree.indices.tolist() == list(range(600))
    assert tree.values[indices].tolist() == tree.points[indices, 0].tolist() == list(range(600))


@pytest.mark.parametrize("history", ["slid", "shrunk"])
def test_memory_follows_the_stored_points(history, rng):
    def grow(steps):
        tree = KDTree(rng.random((5000, 3)), np.arange(5000))
        for step in range(steps):
            tree.insert(rng.random((2000, 3)), np.arange(2000))
            if history == "slid":
                tree.remove(np.arange(2000 * step, 2000 * step + 2000))
        tree.remove(tree.indices[5000:])
        return tree

    grow(2)  # whatever compiling takes is not the tree's
    tracemalloc.start()
    tree = grow(100)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(tree) == 5000
    assert held < 3 * 5000 * 32


@pytest.mark.parametrize("order", ["sorted", "duplicate", "shrinking batches"])
def test_any_order_of_arrival_keeps_few_shallow_segments(order):
    points = np.arange(40_000.0).reshape(-1, 2) * (order != "duplicate")
    sizes = range(199, 0, -1) if order == "shrinking batches" else [1] * 1000 + [19] * 1000
    tree, most = KDTree(points[:0]), 0
    for batch in np.split(points, np.cumsum(sizes)):
        tree.insert(batch)
        most = max(most, segments(tree))
    assert most <= 5
    assert max(part.static.nodes["depth"].max() for part in tree._snapshot.segments) < 20
    oracle.assert_same(tree.query(points[-2:], 3), KDTree(points).query(points[-2:], 3))


def test_indices_beyond_32_bits(rng, tmp_path):
    tree, points = KDTree(rng.random((1000, 2)) + 5, np.zeros(1000)), rng.random((60, 2))
    added = []
    for start, batch in zip([2**31 - 10, 2**32 - 10, 2**53], np.split(points, 3), strict=True):
        tree._snapshot.settled(1)
        tree._snapshot.next_index = start  # as after that many inserts and removes
        added += tree.insert(batch, batch[:, 0]).tolist()
        assert added[-1] == start + 19
    tree.remove(added.pop())
    tree.update(added[-1], points[-1])
    points = np.vstack([points[:-2], points[-1]])
    copy.deepcopy(tree).save(tmp_path / "tree")
    for each in (tree, nearwood.load(tmp_path / "tree")):
        assert each.nearest(points).indices.tolist() == added
        assert each.query(points, 2).indices[:, 0].tolist() == added
        assert each.query_radius(points, 0).indices.tolist() == added
        assert each.values[added[0]] == points[0, 0]
        assert each.insert((0, 0), 0) == 2**53 + 20
