"""`KDTree` and `BallTree` against scikit-learn's."""

import copy
import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
import sklearn.neighbors as original
from numpy.testing import assert_allclose, assert_array_equal

from nearwood import neighbors

KINDS = {
    "euclidean": ("KDTree", {}),
    "manhattan": ("KDTree", {"metric": "p", "p": 1}),
    "weighted": ("BallTree", {"p": 2, "w": np.array([0.2, 3])}),
    "seuclidean": ("BallTree", {"metric": "seuclidean", "V": np.array([0.2, 3])}),
    "mahalanobis": ("BallTree", {"metric": "mahalanobis", "V": np.array([[2, 1], [1, 3.0]])}),
    "haversine": ("BallTree", {"metric": "haversine"}),
    "canberra": ("BallTree", {"metric": "canberra"}),
}


@pytest.fixture
def X(rng):
    return 0.6 + rng.random((200, 2)) / 2


@pytest.fixture
def x(rng):
    return 0.6 + rng.random((30, 2)) / 2


def both(kind, X, **more):
    name, options = KINDS[kind]
    return [getattr(module, name)(X, **options, **more) for module in (neighbors, original)]


@pytest.mark.parametrize("kind", KINDS)
def test_searches(kind, X, x, rng):
    ours, theirs = both(kind, X)
    assert isinstance(ours, type(theirs))
    assert (ours._search is None) == (kind == "canberra")
    assert_allclose(ours.query(x, 3)[0], theirs.query(x, 3)[0], strict=True)
    assert_array_equal(ours.query(x, 3, False), theirs.query(x, 3, False), strict=True)
    for r in (0.05, [0.05], rng.random(30) / 9):
        found, expected = (each.query_radius(x, r, True, False, True) for each in (ours, theirs))
        assert (found[0].dtype, found[0].shape) == (object, (30,))
        assert_array_equal(np.concatenate(found[0]), np.concatenate(expected[0]), strict=True)
        assert_allclose(np.concatenate(found[1]), np.concatenate(expected[1]))
        assert list(map(sorted, ours.query_radius(x, r))) == list(map(sorted, expected[0]))
        counts = (each.query_radius(x, r, count_only=True) for each in (ours, theirs))
        assert_array_equal(*counts, strict=True)
    pairs = theirs.two_point_correlation(x, [0.01, 0.1, 0.3])
    assert_array_equal(
        ours.two_point_correlation(x, [0.3, 0.01, 0.1]), pairs[[2, 0, 1]], strict=True
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("clone", [copy.copy, lambda tree: pickle.loads(pickle.dumps(tree))])
def test_a_tree_owns_its_data_and_comes_back(kind, clone, X, x):
    given, weights = X.copy(), np.arange(200.0)
    tree = both(kind, given, sample_weight=weights)[0]
    given[:], weights[:], expected = 0, 0, both(kind, X)[0].query(x, 3)
    for each in (tree, clone(tree)):
        oracle.assert_same(each.query(x, 3), expected)
        assert_array_equal(each.data, X, strict=True)
        assert (type(each), each.sum_weight, each.sample_weight[5]) == (type(tree), 19_900, 5)


def test_the_layout_that_is_shown_is_scikit_learns(X):
    ours, theirs = both("euclidean", X, leaf_size=7)
    np.testing.assert_equal(ours.get_arrays(), theirs.get_arrays())
    assert_array_equal(ours.idx_array, theirs.idx_array)


def test_any_kind_of_table(X):
    whole = (100 * X).astype(int)
    expected = oracle.nearest(oracle.norms(whole, whole), 2)
    for table in (whole, whole.tolist(), pd.DataFrame(whole), whole.astype(object)):
        tree = neighbors.KDTree(table)
        oracle.assert_same(tree.query(table, 2), expected)
        assert tree.data.dtype == np.float64


def test_a_latitude_past_the_pole_gets_a_warning_and_degrees_an_error(rng):
    X = rng.uniform(-3, 3, (50, 2))
    with pytest.warns(UserWarning, match="latitude beyond"):
        ours, theirs = both("haversine", X)
        assert_allclose(ours.query(X, 3)[0], theirs.query(X, 3)[0], atol=1e-14)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).data, X)
    with pytest.raises(ValueError, match="X: row 0 has a latitude beyond"):
        neighbors.BallTree([[48.9, 2.4]], metric="haversine")


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda tree: tree.query([0, 0]), "Expected 2D array"),
        (lambda tree: tree.query([[0, 0, 0]]), "dimension must match"),
        (lambda tree: tree.query([[0, 0]], 3), "k must be less"),
        (lambda tree: tree.query([[0, 0], [np.nan, 0]]), "X: row 1 has a NaN"),
        (lambda tree: tree.query_radius([[np.nan, 0]], 1, count_only=True), "X: row 0 has a NaN"),
        (lambda tree: tree.query_radius([[0, 0]], 1, True, True), "cannot both"),
        (lambda tree: tree.query_radius([[0, 0]], 1, sort_results=True), "return_distance must"),
        (lambda tree: tree.two_point_correlation([[0, 0]], [[1]]), "1-dimensional"),
        (lambda tree: type(tree)(tree.data, metric="haversine"), "not valid"),
        (lambda tree: type(tree)(tree.data, leaf_size=0), "leaf_size"),
        (lambda tree: type(tree)(tree.data, sample_weight=[1, -1]), "sample_weight: row 1"),
        (lambda tree: type(tree)(tree.data[:0]), "0 sample"),
    ],
)
def test_bad_input(call, problem):
    with pytest.raises(ValueError, match=problem):
        call(neighbors.KDTree([[0, 0], [1, 1]]))


def test_a_bad_radius_is_not_blamed_on_the_queries():
    tree, x, r = neighbors.KDTree([[0], [1]]), [[0], [1]], [1, -1]
    for count_only in (False, True):
        with pytest.raises(ValueError, match=r"^r: row 1 is negative"):
            tree.query_radius(x, r, count_only=count_only)
    with pytest.raises(ValueError, match=r"^r: row 1 is negative"):
        tree.two_point_correlation(x, r)
