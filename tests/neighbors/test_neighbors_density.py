"""`KernelDensity` and `kernel_density`, against full sums and against scikit-learn's."""

import pickle

import numpy as np
import pytest
import sklearn.neighbors as original
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from nearwood import neighbors

KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


def both(*data, **options):
    return [module.KernelDensity(**options).fit(*data) for module in (neighbors, original)]


def gaussian_logs(distances, bandwidth, dimensions):
    volume = dimensions * np.log(bandwidth * np.sqrt(2 * np.pi))
    return logsumexp(-0.5 * (distances / bandwidth) ** 2, axis=1) - volume


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_kernels(kernel, is_weighted, rng):
    X, x, weights = rng.random((300, 3)), rng.random((40, 3)), rng.integers(4, size=300) + 0.5
    ours, theirs = both(X, None, weights if is_weighted else None, kernel=kernel, bandwidth=0.4)
    assert_allclose(ours.score_samples(x), theirs.score_samples(x), atol=1e-9)
    assert ours.score(x) == pytest.approx(theirs.score(x))


@pytest.mark.parametrize(
    ("metric", "params", "is_ours"),
    [
        ("seuclidean", {"V": np.array([0.2, 3])}, True),
        ("mahalanobis", {"V": np.array([[2, 1], [1, 3.0]])}, True),
        ("mahalanobis", {"VI": np.ones((2, 2))}, True),
        ("haversine", None, True),
        ("manhattan", None, False),
        ("canberra", None, False),
    ],
)
def test_metrics_are_normalised_as_in_scikit_learn(metric, params, is_ours, rng):
    X, x = 0.6 + rng.random((200, 2)) / 2, 0.6 + rng.random((30, 2)) / 2
    ours, theirs = both(X, metric=metric, metric_params=params, bandwidth=0.3)
    assert_allclose(ours.score_samples(x), theirs.score_samples(x), atol=1e-9)
    assert (ours.tree_._sums is not None) == is_ours
    assert_array_equal(pickle.loads(pickle.dumps(ours)).score_samples(x), ours.score_samples(x))
    with pytest.raises(ValueError, match="NaN"):
        ours.tree_.kernel_density([[0.7, 0.7], [np.nan, 0.7]], 1)


def test_logarithms_are_right_far_from_the_points(rng):
    X, x = rng.normal(size=(500, 2)), np.geomspace([1, 1], [1e4, 1], 20)
    expected = gaussian_logs(cdist(x, X), 0.1, 2) - np.log(500)
    assert_allclose(neighbors.KernelDensity(bandwidth=0.1).fit(X).score_samples(x), expected, 1e-12)


@pytest.mark.parametrize(("atol", "rtol"), [(1e-6, 0), (1, 0), (1e9, 0), (1e-3, 1e-3), (1, 0.5)])
def test_tolerances(atol, rtol, rng):
    X, x = rng.normal(size=(3000, 2)), 2 * rng.normal(size=(100, 2))
    found = neighbors.KDTree(X).kernel_density(x, 0.3, atol=atol, rtol=rtol)
    assert_allclose(found, np.exp(gaussian_logs(cdist(x, X), 0.3, 2)), rtol + 1e-13, atol)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_density_in_the_plane_integrates_to_one(kernel):
    """scikit-learn's cosine kernel gives 0.36."""
    step = 0.02 if kernel not in ("gaussian", "exponential") else 0.2
    grid = step * (np.mgrid[-60:60, -60:60].reshape(2, -1).T + 0.5)
    logs = neighbors.KernelDensity(kernel=kernel).fit([[0, 0]]).score_samples(grid)
    assert np.exp(logs).sum() * step**2 == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
@pytest.mark.parametrize("bandwidth", [0.2, "scott", "silverman"])
def test_samples_are_scikit_learns(kernel, bandwidth, rng):
    ours, theirs = both(
        rng.random((50, 2)), None, rng.random(50), kernel=kernel, bandwidth=bandwidth
    )
    assert_array_equal(ours.sample(20, random_state=0), theirs.sample(20, random_state=0))


@pytest.mark.parametrize(
    ("options", "problem"),
    [({"h": 0}, "bandwidth"), ({"kernel": "box"}, "kernel"), ({"atol": -1}, "atol")],
)
def test_bad_arguments(options, problem):
    with pytest.raises(ValueError, match=problem):
        neighbors.KDTree([[0], [1]]).kernel_density([[0]], **{"h": 1, **options})
