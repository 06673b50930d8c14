"""Ways round needless work, none of which may change an answer or an error."""

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors as original
from numpy.testing import assert_allclose, assert_array_equal

from nearwood import neighbors
from nearwood.neighbors.search import TreeSearch


@pytest.fixture
def X(rng):
    return rng.random((3000, 2))


@pytest.fixture
def x(rng):
    return rng.random((30_000, 2))


@pytest.fixture
def asked(monkeypatch):
    """The number of queries and of neighbours in each search."""
    calls, nearest = [], TreeSearch.nearest

    def record(search, X, k, *more):
        calls.append((len(X), k))
        return nearest(search, X, k, *more)

    monkeypatch.setattr(TreeSearch, "nearest", record)
    return calls


@pytest.mark.parametrize("k", [5, 6])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_vote_stops_early_only_where_classes_lie_apart(k, noise, X, x, asked, rng):
    y = np.array(list("cab"))[(3 * X[:, 0] + noise * rng.integers(3, size=len(X))).astype(int) % 3]
    predicted = neighbors.KNeighborsClassifier(k).fit(X, y).predict(x)
    assert_array_equal(predicted, original.KNeighborsClassifier(k).fit(X, y).predict(x))
    in_full = sum(count for count, width in asked if width == k)
    assert in_full == len(x) if noise else 0 < in_full < len(x) / 10


@pytest.mark.parametrize(
    ("options", "copies"),
    [({"weights": "distance"}, None), ({"class_weight": {1: 9}}, None), ({}, [1, 1, 4])],
)
def test_unequal_votes_are_all_counted(options, copies, X, x):
    model = neighbors.KNeighborsClassifier(**options)
    model.fit(X, X[:, 0] > 0.5, copies and np.resize(copies, len(X)))
    assert_array_equal(model.predict(x), model.predict_proba(x).argmax(axis=1))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_long_batch_is_predicted_in_runs(weights, X, x, asked, rng):
    y, x[20_000:20_100] = rng.integers(3, size=(len(X), 2)), X[:100]
    for name, method in (
        ("KNeighborsClassifier", "predict_proba"),
        ("KNeighborsRegressor", "predict"),
    ):
        models = (getattr(module, name)(weights=weights) for module in (neighbors, original))
        assert_allclose(*(getattr(model.fit(X, y), method)(x) for model in models), atol=1e-12)
    assert max(asked)[0] < len(x) / 2


@pytest.mark.parametrize("row", [234 * 100, 29_999])  # the first is in the sample of queries
@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
def test_an_error_names_the_row_of_the_whole_batch(name, row, X, x):
    x[row, 1] = np.nan
    with pytest.raises(ValueError, match=f"X: row {row} has a NaN"):
        getattr(neighbors, name)().fit(X, X[:, 0] > 0.5).predict(x)


@pytest.mark.parametrize("y", [np.arange(9), list(range(9)), pd.Series(range(9))])
def test_each_fit_sets_or_drops_the_names_of_columns(y, X):
    frame, model = pd.DataFrame({"a": X[:9, 0], "b": range(9)}), neighbors.KNeighborsRegressor(1)
    assert model.fit(frame, y).feature_names_in_.tolist() == ["a", "b"]
    assert_array_equal(model.predict(frame), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X[:9, :1], y), "feature_names_in_")
    with pytest.raises(ValueError, match=r"X has 2 features, but .* expecting 1"):
        model.predict(X)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(frame[:8], y)


@pytest.mark.parametrize("build", [neighbors.KDTree, neighbors.NearestNeighbors().fit])
@pytest.mark.parametrize("wrap", [np.array, list, pd.DataFrame])
def test_integers_are_never_rounded(build, wrap):
    last = 0 if wrap is np.array else 0.5
    with pytest.raises(ValueError, match="row 0"):
        build(wrap([[2**60 + 1, last], [2**60 + 2, last]]))
