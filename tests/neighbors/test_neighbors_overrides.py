"""A user's subclass changes the answers as it would in scikit-learn."""

import pandas as pd
import pytest
import sklearn.neighbors as original
from numpy.testing import assert_allclose, assert_array_equal

from nearwood import neighbors

pytestmark = pytest.mark.filterwarnings("error:X does not have valid feature names")


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((150, 3)), columns=["a", "b", "c"])


@pytest.fixture
def y(X):
    return (X["a"] > 0.5).to_numpy(float)


def mirrored(kind, method):
    """A subclass whose `method` searches around the mirror images of the queries."""

    def search(self, X=None, *args, **options):
        return getattr(kind, method)(self, None if X is None else 1 - X, *args, **options)

    return type("Mirrored", (kind,), {method: search})


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("name", "method", "size"),
    [
        ("KNeighborsClassifier", "kneighbors", 5),
        ("KNeighborsRegressor", "kneighbors", 5),
        ("RadiusNeighborsClassifier", "radius_neighbors", 0.5),
        ("RadiusNeighborsRegressor", "radius_neighbors", 0.5),
    ],
)
def test_predictions_follow_an_overriding_search(name, method, size, weights, X, y):
    ours, theirs = (
        mirrored(getattr(module, name), method)(size, weights=weights).fit(X, y)
        for module in (neighbors, original)
    )
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict(None), theirs.predict(None))
    if hasattr(theirs, "predict_proba"):
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_sample_weights_follow_an_overriding_search(X, y, rng):
    counts, kind = rng.integers(3, size=len(X)), neighbors.KNeighborsRegressor
    assert_allclose(
        mirrored(kind, "kneighbors")().fit(X, y, counts).predict(X),
        kind().fit(X, y, counts).predict(1 - X),
    )


def test_outlier_factors_follow_an_overriding_search(X):
    ours, theirs = (
        mirrored(module.LocalOutlierFactor, "kneighbors")(novelty=True).fit(X.to_numpy())
        for module in (neighbors, original)
    )
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.score_samples(X.to_numpy()), theirs.score_samples(X.to_numpy()))


@pytest.mark.parametrize("method", ["kneighbors", "radius_neighbors"])
def test_graphs_follow_an_overriding_search(method, X):
    ours, theirs = (
        getattr(mirrored(module.NearestNeighbors, method)(radius=0.3).fit(X), f"{method}_graph")(X)
        for module in (neighbors, original)
    )
    assert_array_equal(ours.toarray(), theirs.toarray())


def test_a_radius_vote_follows_overriding_probabilities(X, y):
    class Contrary(neighbors.RadiusNeighborsClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    model = Contrary(1e-6).fit(X, y)
    assert_array_equal(model.predict(X), 1 - y)
