"""`nearwood.spatial` against SciPy where SciPy is right, and against known answers where not."""

import copy
import gc
import inspect
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import oracle
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

from nearwood import spatial
from nearwood._base import memory
from nearwood.spatial import KDTree, cKDTree

NAMES = ["KDTree", "cKDTree"]
SETTINGS = [(2, None), (1, None), (np.inf, None), (3, None), (2, 1.0), (1, [1, 0, 1])]
CORNERS = np.array([[0.0, 0], [1, 0], [0, 2], [3, 3]])


def both(name, points, **settings):
    return [getattr(module, name)(points, **settings) for module in (spatial, scipy.spatial)]


def assert_alike(ours, theirs):
    """The same types, shapes and content, all the way down."""
    assert type(ours) is type(theirs)
    if isinstance(ours, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.object_:
        assert len(ours) == len(theirs)
        for a, b in zip(ours, theirs, strict=True):
            assert_alike(a, b)
    elif isinstance(ours, int):
        assert ours == theirs
    else:
        assert_allclose(ours, theirs, rtol=1e-12)


# The same as SciPy


@pytest.mark.parametrize("name", NAMES)
def test_every_name_and_argument(name):
    ours, theirs = both(name, CORNERS)
    assert {word for word in dir(theirs) if word[0] != "_"} <= set(dir(ours))
    for attribute in ("n", "m", "leafsize", "data", "mins", "maxes", "size", "indices"):
        assert_alike(getattr(ours, attribute), getattr(theirs, attribute))
    assert ours.boxsize is None
    assert_alike(*(tree.boxsize for tree in both(name, CORNERS, boxsize=[0, 4])))
    for word, method in vars(scipy.spatial.KDTree).items():
        if inspect.isfunction(method):
            mine, original = (
                [(p.name, p.default) for p in inspect.signature(function).parameters.values()]
                for function in (getattr(KDTree, word), method)
            )
            assert mine == original


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(), (1,), (0,), (40,), (2, 3)])
@pytest.mark.parametrize("k", [1, 4, [1], [3, 1, 400], 400, np.int32(2), 2.0])
@pytest.mark.parametrize("bound", [np.inf, 0.15, 0])
def test_query_shapes(rng, name, shape, k, bound):
    trees, x = both(name, rng.random((300, 3))), rng.random((*shape, 3))
    assert_alike(*(tree.query(x, k, distance_upper_bound=bound) for tree in trees))


@pytest.mark.parametrize(("p", "boxsize"), SETTINGS)
def test_points_in_every_norm_and_box(rng, p, boxsize):
    trees, x = both("cKDTree", rng.random((900, 3)), boxsize=boxsize), rng.uniform(-0.2, 1, (40, 3))
    for queries in (x, x.reshape(2, 20, 3), *x[:10]):
        assert_alike(*(tree.query(queries, 3, p=p) for tree in trees))
        for r in (0.1, rng.uniform(0, 0.8, queries.shape[:-1])):
            for options in ({"return_sorted": True}, {"return_length": True}):
                assert_alike(*(tree.query_ball_point(queries, r, p, **options) for tree in trees))


@pytest.mark.parametrize(("p", "boxsize"), SETTINGS)
@pytest.mark.parametrize("r", [0.0, 0.05, 0.4])
def test_pairs_in_every_norm_and_box(rng, p, boxsize, r):
    a, b = (both("cKDTree", rng.random((n, 3)), boxsize=boxsize) for n in (300, 200))
    ours, theirs = (tree.query_pairs(r, p) for tree in a)
    assert ours == theirs
    assert sorted(a[0].query_pairs(r, p, output_type="ndarray").tolist()) == sorted(map(list, ours))
    for others in (a, b):
        sides = list(zip(a, others, strict=True))
        assert_alike(*(one.query_ball_tree(other, r, p) for one, other in sides))
        ours, theirs = (one.sparse_distance_matrix(other, r, p, "dict") for one, other in sides)
        assert ours.keys() == theirs.keys()
        assert_allclose([ours[key] for key in theirs], list(theirs.values()), rtol=1e-12)


@pytest.mark.parametrize("output_type", ["dok_matrix", "coo_matrix", "dok_array", "coo_array"])
def test_matrices_keep_their_zeros(rng, output_type):
    points = rng.integers(0, 9, (60, 2))
    matrix = cKDTree(points[:40]).sparse_distance_matrix(cKDTree(points), 2, 2, output_type)
    distances = oracle.norms(points[:40], points)
    assert type(matrix) is getattr(scipy.sparse, output_type)
    assert matrix.nnz == np.count_nonzero(distances <= 2)
    assert_array_equal(matrix.tocsr().toarray(), np.where(distances <= 2, distances, 0))


@pytest.mark.parametrize("r", [0.3, [0.3], [], [0, 0.1, 0.1, 0.5, np.inf]])
@pytest.mark.parametrize("cumulative", [True, False])
def test_count_neighbors(rng, r, cumulative):
    a, b = both("KDTree", rng.random((200, 2))), both("KDTree", rng.random((90, 2)))
    u, v, w = rng.random(200), rng.random(200), rng.random(90)
    for others, choices in (
        (a, [None, u, list(u), (u, u), (u, v), (None, v), (None, None)]),
        (b, [None, (u, w), (u, None), (None, w)]),
    ):
        for weights in choices:
            counts = [
                one.count_neighbors(other, r, weights=weights, cumulative=cumulative)
                for one, other in zip(a, others, strict=True)
            ]
            assert_alike(*counts)


def test_a_bare_number_is_a_point_on_a_line():
    tree = cKDTree([[0], [1]])
    assert tree.query(0.75) == (0.25, 1)
    assert tree.query_ball_point(0.75, 0.5) == [1]


def test_frames_go_by_position():
    tree = cKDTree(pd.DataFrame(CORNERS, columns=["x", "y"]))
    assert_array_equal(tree.query(pd.DataFrame(CORNERS, columns=["a", "b"]))[1], range(4))


def test_an_empty_tree():
    tree, full = KDTree(np.empty((0, 2))), KDTree(CORNERS)
    assert tree.query([0, 0]) == (np.inf, 0)
    assert tree.query_ball_point([0, 0], 1) == tree.query_ball_tree(full, 1) == []
    assert full.query_ball_tree(tree, 1) == [[]] * 4
    assert (tree.size, tree.tree.children, len(tree.indices), *tree.mins) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("shape", ["uniform", "duplicates"])
def test_nodes_divide_the_points(rng, shape):
    points = oracle.cloud(shape, 200, 3, rng)
    tree = cKDTree(points, leafsize=5)
    nodes = [tree.tree]
    for node in nodes:
        assert_array_equal(node.indices, tree.indices[node.start_idx : node.end_idx])
        assert_array_equal(node.data_points, points[node.indices])
        if node.split_dim == -1:
            assert 1 <= node.children <= 5
        else:
            below, above = (side.data_points for side in (node.lesser, node.greater))
            assert below[:, node.split_dim].max() <= node.split <= above[:, node.split_dim].min()
            assert len(below) + len(above) == node.children
            assert node.lesser.level == node.level + 1
            nodes += [node.lesser, node.greater]
    assert len(nodes) == tree.size
    assert sorted(tree.indices) == list(range(200))


class Named(KDTree):
    def __init__(self, points, name):
        super().__init__(points, boxsize=4)
        self.name = name


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_used_subclass_is_copied_and_pickled(clone):
    def use(tree):
        return tree.query([3.5, 0]), tree.query_ball_point([0, 0], 1, p=1), tree.tree.children

    tree = Named(CORNERS, "corners")
    assert use(tree) == use(twin := clone(tree)) == ((0.5, 0), [0, 1], 4)
    assert (type(twin), twin.name) == (Named, "corners")


# One point takes a path of its own


def test_single_points_equal_a_batch_from_many_threads(rng):
    tree, x = cKDTree(oracle.cloud("tenths", 5000, 3, rng)), oracle.cloud("tenths", 600, 3, rng)
    distances, indices = tree.query(x, 9)
    lists = tree.query_ball_point(x, 0.3)

    def ask(row):
        k = 2 + row % 8
        return k, tree.query(x[row], k), tree.query_ball_point(x[row], 0.3, return_sorted=True)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(len(x))))
    for row, (k, nearest, within) in enumerate(answers):
        oracle.assert_same(nearest, (distances[row, :k], indices[row, :k]))
        assert within == lists[row]


def test_a_single_point_of_any_layout():
    tree = cKDTree(CORNERS)
    for x in ([3, 2], np.float32([3, 2]), np.array([3, 2], ">f8"), np.array([2.0, 0, 3])[::-2]):
        assert tree.query(x) == (1, 3)
        assert tree.query_ball_point(x, 1) == [3]


# SciPy's wrong answers


def test_changing_the_source_changes_no_answer(rng):
    points, x = rng.random((300, 2)), rng.random((20, 2))
    tree, untouched = cKDTree(points), cKDTree(points.copy())
    points[:] = 5 * points[::-1]
    for ask in (
        lambda t: t.query(x, 3, p=1),
        lambda t: t.query_ball_point(x, 0.1),
        lambda t: t.query_ball_tree(t, 0.1),
        lambda t: t.count_neighbors(t, 0.1),
        lambda t: sorted(t.query_pairs(0.1)),
        lambda t: (t.mins, t.maxes, t.tree.data_points),
    ):
        assert_alike(ask(tree), ask(untouched))


def test_a_reported_distance_is_inside_its_ball_and_outside_its_bound(rng):
    tree, x = cKDTree(rng.random((1000, 3))), rng.random((1000, 3))
    distances, indices = tree.query(x)
    assert tree.query_ball_point(x, distances).tolist() == indices[:, None].tolist()
    for point, distance, index in zip(x, distances, indices, strict=True):
        assert tree.query_ball_point(point, distance) == [index]
        assert tree.query(point, distance_upper_bound=distance)[1] == tree.n
        assert tree.query(point, distance_upper_bound=np.nextafter(distance, 9))[1] == index


def test_overlapping_calls_leave_the_collector_on(monkeypatch):
    # What a thread sees when another one ends its pause just after this one has looked.
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: False)
        spatial.KDTree(CORNERS).query_ball_point(CORNERS, 1)
    was_enabled = gc.isenabled()
    gc.enable()
    assert was_enabled


def test_ties_go_to_the_lowest_index():
    grid = np.indices((10, 10)).reshape(2, -1).T
    corners = np.flatnonzero((grid < 9).all(axis=1))
    assert_array_equal(cKDTree(grid).query(grid[corners] + 0.5)[1], corners)


def test_a_large_p_neither_underflows_nor_overflows():
    assert cKDTree([[0.0007], [0.0005]]).query([0], p=200) == (0.0005, 1)
    assert cKDTree([[0], [5000]]).query([2600], p=100) == (2400, 1)


def test_the_edges_of_a_periodic_box():
    tree = cKDTree([[np.mod(-1e-20, 1.0)], [0.5]], boxsize=1)
    assert tree.query([0.125]) == (0.125, 0)
    assert tree.query_ball_point([1.0], 0.9, return_sorted=True) == [0, 1]
    assert cKDTree(CORNERS, boxsize=np.inf).query([3, 2]) == (1, 3)


def test_eps_leaves_a_radius_exact(rng):
    tree = cKDTree(rng.random((500, 2)))
    assert tree.query_pairs(0.1, eps=1) == tree.query_pairs(0.1)


def test_a_far_rank_costs_no_memory():
    assert_array_equal(cKDTree(CORNERS).query([0, 0], k=[2, 10**12])[1], [1, 4])


# Bad input


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda t: cKDTree([1, 2]), ValueError, r"data must be of shape \(n, m\)"),
        (lambda t: cKDTree([[0], [np.inf]]), ValueError, "data must be finite.*row 1"),
        (lambda t: cKDTree([[0], [1e200]]), ValueError, "row 1.*rescale"),
        (lambda t: cKDTree([[1j]]), TypeError, "complex data"),
        (lambda t: cKDTree(np.ma.masked_equal(CORNERS, 2)), ValueError, "row 2 has a masked"),
        (lambda t: cKDTree(CORNERS, leafsize=0), ValueError, "leafsize"),
        (lambda t: cKDTree(CORNERS, boxsize=-4), ValueError, "boxsize must be positive"),
        (lambda t: cKDTree(CORNERS, boxsize=np.nan), ValueError, "boxsize must be positive"),
        (lambda t: cKDTree(CORNERS, boxsize=[4, 4, 4]), ValueError, "boxsize must be one"),
        (lambda t: cKDTree(CORNERS, boxsize=2.5), ValueError, "row 3 lies outside"),
        (lambda t: t.query([[0, 0], [0, np.nan]]), ValueError, "x must be finite.*row 1"),
        (lambda t: t.query([0, np.inf]), ValueError, "x must be finite"),
        (lambda t: t.query([0]), ValueError, "2 dimensions"),
        (lambda t: t.query([]), ValueError, r"x is empty.*\(0, 2\)"),
        (lambda t: t.query_ball_point([], 1), ValueError, "x is empty"),
        (lambda t: t.query([0, 0], p=np.ones(2)), ValueError, "p must be one number"),
        (lambda t: t.query([0, 0], eps=np.ones(2)), ValueError, "eps must be one number"),
        (lambda t: t.query([0, 0], k=0), ValueError, "k must be at least 1"),
        (lambda t: t.query([0, 0], k=[0, 1]), ValueError, "k must be at least 1"),
        (lambda t: t.query([0, 0], k=2.5), TypeError, "k must be an integer"),
        (lambda t: t.query([0, 0], p=0.5), ValueError, "p must be at least 1"),
        (lambda t: t.query([0, 0], eps=-1), ValueError, "eps"),
        (lambda t: t.query([0, 0], workers=0), ValueError, "workers"),
        (lambda t: t.query([0, 0], distance_upper_bound=-1), ValueError, "distance_upper_bound"),
        (
            lambda t: t.query(CORNERS, distance_upper_bound=np.ones(4)),
            ValueError,
            "bound must be one",
        ),
        (lambda t: t.query_pairs([1, 2]), ValueError, "r must be one number, not"),
        (lambda t: t.query_ball_point([0, 0, 0], 1), ValueError, "2 dimensions"),
        (lambda t: t.query_ball_point([0, 0], -1), ValueError, "r must not be negative"),
        (lambda t: t.query_ball_point(CORNERS, [1, 1, np.nan, 1]), ValueError, "r: row 2"),
        (lambda t: t.query_pairs(np.nan), ValueError, "r must not be negative or NaN"),
        (lambda t: t.query_pairs(1, output_type="list"), ValueError, "output_type"),
        (lambda t: t.query_ball_tree(cKDTree([[0]]), 1), ValueError, "other has 1 dimensions"),
        (lambda t: t.query_ball_tree(cKDTree(CORNERS, boxsize=4), 1), ValueError, "boxsize"),
        (lambda t: t.query_ball_tree(scipy.spatial.KDTree(CORNERS), 1), TypeError, "not a scipy"),
        (lambda t: t.count_neighbors(t, [-1, 1]), ValueError, "r: row 0"),
        (lambda t: t.count_neighbors(t, [[1]]), ValueError, "one-dimensional"),
        (lambda t: t.count_neighbors(t, 1, weights=[1, 2]), ValueError, "each of 4 points"),
        (lambda t: t.count_neighbors(cKDTree(CORNERS), 1, weights=[1] * 4), ValueError, "tuple"),
        (lambda t: t.sparse_distance_matrix(t, -1), ValueError, "max_distance"),
    ],
)
def test_bad_input_is_named(call, error, words):
    tree = cKDTree(CORNERS)
    with pytest.raises(error, match=words):
        call(tree)
    assert tree.query([3, 2]) == (1, 3)


def test_python_objects_that_cannot_fit_are_refused(rng, monkeypatch):
    """The engine's arrays do fit: it is the containers that would not."""
    tree = cKDTree(rng.random((1000, 2)))
    monkeypatch.setattr(memory, "available", lambda: 40 * 2**20)
    assert len(tree.query_pairs(2, output_type="ndarray")) == 499_500
    for call in (
        lambda: tree.query_pairs(2),
        lambda: tree.sparse_distance_matrix(tree, 2),
        lambda: tree.query_ball_point(np.zeros((500_000, 2)), 0),
    ):
        with pytest.raises(MemoryError, match="iter_radius"):
            call()


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        cKDTree(CORNERS).query_ball_point(CORNERS, 1)
        assert gc.isenabled() is is_enabled
    finally:
        gc.enable()


def test_only_sparse_matrices_need_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    tree = cKDTree(CORNERS)
    assert tree.sparse_distance_matrix(tree, 1, output_type="dict")[0, 1] == 1
    with pytest.raises(ImportError, match=r"pip install \".\[scipy\]\""):
        tree.sparse_distance_matrix(tree, 1)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "call",
    [
        lambda tree: sorted(tree.query_ball_point(CORNERS[0], np.array([1.5]))),
        lambda tree: tree.query_ball_point(CORNERS[0], np.array([1.5]), return_length=True),
        lambda tree: tree.query((2, 2), p=np.array(1.0)),
        lambda tree: tree.query((2, 2), p=Decimal(1), eps=np.array(1e-9)),
        lambda tree: tree.query((2, 2), k=True, workers=np.array(-1)),
        lambda tree: tree.query((2, 2), workers=None),
        lambda tree: tree.query_pairs(np.array(2.0), p=np.array(np.inf), eps=np.array(0.0)),
        lambda tree: tree.count_neighbors(tree, 3, p=np.array(1)),
        lambda tree: tree.query((2, 2), distance_upper_bound=sys.maxsize),
        lambda tree: tree.query_ball_point(CORNERS, sys.maxsize).tolist(),
        lambda tree: tree.query_pairs(10**30),
        lambda tree: tree.count_neighbors(tree, [1, sys.maxsize]).tolist(),
        lambda tree: [type(tree)(CORNERS, size).leafsize for size in (8.57, np.array(2.5), True)],
    ],
)
def test_numbers_may_come_in_any_form_that_scipy_takes(name, call):
    ours, theirs = both(name, CORNERS)
    assert call(ours) == call(theirs)


@pytest.mark.parametrize("base", [KDTree, cKDTree])
def test_a_subclass_may_use_any_private_name(base):
    class Mine(base):
        def __init__(self, data):
            super().__init__(data)
            self._points = self._engine = self._root = self._norms = self._index_type = "mine"

    tree = Mine(CORNERS)
    assert (tree.query((3, 2), p=1), tree.maxes.tolist(), tree.tree.children) == ((1, 3), [3, 3], 4)
    private = {name for name in dir(base(CORNERS)) if name[0] == "_" and not name.endswith("__")}
    assert all(name.startswith("_cKDTree__") for name in private)


def test_chosen_ranks_take_memory_for_themselves_alone(rng):
    (ours, theirs), x = both("KDTree", rng.random((3000, 2))), rng.random((2, 1000, 2))
    options = {"k": [2000, 1], "distance_upper_bound": 0.7}
    ours.query(x[0, :200], **options)  # compiles
    tracemalloc.start()
    distances, indices = ours.query(x, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2000 * 2000 / 8
    expected = theirs.query(x, **options)
    assert_allclose(distances, expected[0])
    assert_array_equal(indices, expected[1])
    x[1, 500] = np.nan
    with pytest.raises(ValueError, match="row 1500 "):
        ours.query(x, **options)
