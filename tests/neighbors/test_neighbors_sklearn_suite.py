"""The tests that ship with `sklearn.neighbors`, run with nearwood's names in place of its own."""

import importlib.util
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import sklearn.cluster  # imported before the swap, so that they keep scikit-learn's names
import sklearn.manifold
import sklearn.neighbors

from nearwood import neighbors

# The other files test only objects that nearwood passes on as they are.
FILES = "neighbors neighbors_pipeline neighbors_tree ball_tree kd_tree graph kde lof".split()  # noqa: SIM905
NAMES = {name: getattr(neighbors, name) for name in neighbors.__all__}

pytestmark = pytest.mark.filterwarnings("ignore")  # `pytest.warns` still sees them

_ORDER = "expects unsorted matches in the order of scikit-learn's own nodes"
_ALGORITHM = "expects the limits of scikit-learn's kd_tree, but the tree ignores `algorithm`"
# Each test, the cases of it that cannot pass (all, if empty), and why.
EXCEPTIONS = {
    "neighbors_auto_algorithm": (("kd_tree", "ball_tree"), "reads the private _fit_method"),
    "neighbors_neighbors_metrics": (("haversine",), _ALGORITHM),
    "neighbors_predict_sparse_ball_kd_tree": ((), _ALGORITHM),
    "neighbors_k_and_radius_neighbors_duplicates": ((), "expects a tie to go to the higher row"),
    "kd_tree_kd_tree_numerical_consistency": (("euclidean", "chebyshev", "minkowski"), _ORDER),
    "ball_tree_ball_tree_numerical_consistency": (("euclidean", "chebyshev", "minkowski"), _ORDER),
}


@pytest.fixture(autouse=True)
def _expect_failure(request):
    cases, reason = EXCEPTIONS.get(request.node.originalname.removeprefix("test_"), ((), None))
    if reason and (not cases or request.node.callspec.id.endswith(cases)):
        errors = AssertionError, pytest.fail.Exception
        request.applymarker(pytest.mark.xfail(reason=reason, raises=errors, strict=True))


@pytest.fixture
def global_dtype():
    return np.float64


@pytest.fixture
def global_random_seed():
    return 42


def load(file):
    """A private instance of a test module, which binds our names as it is imported."""
    source = importlib.util.find_spec(f"sklearn.neighbors.tests.test_{file}").origin
    spec = importlib.util.spec_from_file_location(f"swapped_{file}", source)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # for pickle to find
    with (
        mock.patch.multiple(sklearn.neighbors, **NAMES),
        mock.patch.multiple(
            "sklearn.neighbors._kd_tree", KDTree=neighbors.KDTree, KDTree64=neighbors.KDTree
        ),
        mock.patch.multiple(
            "sklearn.neighbors._ball_tree",
            BallTree=neighbors.BallTree,
            BallTree64=neighbors.BallTree,
        ),
    ):
        spec.loader.exec_module(module)
    module.neighbors = SimpleNamespace(**NAMES)
    return module


SUITES = {file: load(file) for file in FILES}
for file, suite in SUITES.items():
    for name, test in vars(suite).items():
        if name.startswith("test_"):
            globals()[f"test_{file}_{name.removeprefix('test_')}"] = test


def test_the_suite_runs_on_our_classes():
    assert SUITES["neighbors"].neighbors.NearestNeighbors is neighbors.NearestNeighbors
    assert SUITES["kde"].KernelDensity is neighbors.KernelDensity
    assert SUITES["neighbors_tree"].KDTree is SUITES["kd_tree"].KDTree64 is neighbors.KDTree
    assert SUITES["ball_tree"].BallTree64 is neighbors.BallTree
    assert sklearn.neighbors.KDTree.__module__.startswith("sklearn")
