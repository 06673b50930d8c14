"""scikit-learn's own checks of what an estimator must do."""

import inspect

import pytest
import sklearn.neighbors
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearwood import neighbors


def expected_failures(estimator):
    """Two checks predict far from all training rows: an error here, as it is in scikit-learn."""
    if getattr(estimator, "outlier_label", "no such parameter") is not None:
        return {}
    reason = "a query with no neighbour needs an outlier_label"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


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
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
@pytest.mark.filterwarnings("ignore:Precomputed sparse input", "ignore:Can.t check dok")
def test_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", neighbors.__all__)
def test_same_interface(name):
    ours, theirs = getattr(neighbors, name), getattr(sklearn.neighbors, name)

    def arguments(function):
        given = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in given]

    assert arguments(ours) == arguments(theirs)
    for method in (method for method in dir(theirs) if not method.startswith("_")):
        expected = arguments(getattr(theirs, method))
        assert arguments(getattr(ours, method))[: len(expected)] == expected, method
    for metric in ("minkowski", "precomputed", "nan_euclidean"):
        assert get_tags(ours(metric=metric)) == get_tags(theirs(metric=metric))
