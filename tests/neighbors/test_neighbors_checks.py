"""scikit-learn's own checks of what an estimator must do."""

import inspect

import pytest
import sklearn.neighbors
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearwood import neighbors

ESTIMATORS = [
    name
    for name in sklearn.neighbors.__all__
    if hasattr(getattr(sklearn.neighbors, name), "fit")
    and name not in ("NearestCentroid", "NeighborhoodComponentsAnalysis")
]


def expected_failures(estimator):
    if getattr(estimator, "metric", None) == "precomputed":
        return {"check_class_weight_classifiers": "it passes similarities for distances"}
    if getattr(estimator, "outlier_label", "no such parameter") is not None:
        return {}
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    reason = "it predicts far from all rows, which as in scikit-learn needs an outlier_label"
    return dict.fromkeys([*checks, "check_class_weight_classifiers"], reason)


@parametrize_with_checks(
    [
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsClassifier(metric="precomputed"),
        neighbors.KNeighborsRegressor(),
        neighbors.RadiusNeighborsClassifier(),
        neighbors.RadiusNeighborsClassifier(outlier_label="most_frequent"),
        neighbors.RadiusNeighborsRegressor(),
        neighbors.NearestNeighbors(),
        neighbors.KNeighborsTransformer(),
        neighbors.RadiusNeighborsTransformer(),
        neighbors.LocalOutlierFactor(),
        neighbors.LocalOutlierFactor(novelty=True),
        neighbors.KernelDensity(),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
@pytest.mark.filterwarnings("ignore:Precomputed sparse input", "ignore:Can.t check dok")
def test_check(estimator, check):
    check(estimator)


def arguments(function):
    given = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in given]


def test_every_public_name_is_here():
    assert sorted(neighbors.__all__) == sorted(sklearn.neighbors.__all__)
    same = {
        name for name in neighbors.__all__ if vars(neighbors)[name] is vars(sklearn.neighbors)[name]
    }
    functions = {"kneighbors_graph", "radius_neighbors_graph"}
    assert {*neighbors.__all__} - same == {*ESTIMATORS, *functions, "KDTree", "BallTree"}
    for name in functions:
        assert arguments(vars(neighbors)[name]) == arguments(vars(sklearn.neighbors)[name])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_same_interface(name):
    ours, theirs = getattr(neighbors, name), getattr(sklearn.neighbors, name)
    assert issubclass(ours, theirs)
    assert [each for each in arguments(ours) if each[0] != "class_weight"] == arguments(theirs)
    for method in (method for method in dir(theirs) if not method.startswith("_")):
        expected = arguments(getattr(theirs, method))
        assert arguments(getattr(ours, method))[: len(expected)] == expected, method
    for metric in ("minkowski", "precomputed", "nan_euclidean"):
        assert get_tags(ours(metric=metric)) == get_tags(theirs(metric=metric))
