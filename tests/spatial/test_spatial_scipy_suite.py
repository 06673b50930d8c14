"""The k-d tree tests that ship with SciPy, run with nearwood's classes in place of SciPy's."""

import importlib.util
import inspect
from unittest import mock

import pytest
import scipy.spatial

from nearwood import spatial

# Each fails with the error given, for both classes. tests/test_spatial.py covers the rest of each.
EXCEPTIONS = {
    "test_kdtree_weights": (AttributeError, "calls SciPy's private _build_weights"),
    "test_kdtree_duplicated_inputs": (AssertionError, "expects equal points to share one leaf"),
    "test_query_pairs_eps": (AssertionError, "expects eps to add pairs that lie beyond the radius"),
}


def load_suite():
    """A private instance of the module, which binds the classes as it is imported."""
    spec = importlib.util.find_spec("scipy.spatial.tests.test_kdtree")
    module = importlib.util.module_from_spec(spec)
    with (
        mock.patch.multiple(scipy.spatial, KDTree=spatial.KDTree, cKDTree=spatial.cKDTree),
        mock.patch("scipy.spatial._ckdtree.cKDTreeNode", spatial.cKDTreeNode),
    ):
        spec.loader.exec_module(module)
    return module


suite = load_suite()
kdtree_type = suite.kdtree_type
globals().update({name: test for name, test in vars(suite).items() if name[:4].lower() == "test"})
if hasattr(suite, "test_immutable"):  # SciPy 1.18 and later
    EXCEPTIONS["test_immutable"] = (pytest.fail.Exception, "expects attributes to be read-only")
    EXCEPTIONS["test_kdtree_attributes"] = (AssertionError, "expects data to be a view")
for name, (error, reason) in EXCEPTIONS.items():
    globals()[name] = pytest.mark.xfail(reason=reason, raises=error, strict=True)(globals()[name])


def test_the_suite_runs_on_our_classes():
    assert (suite.KDTree, suite.cKDTree) == (spatial.KDTree, spatial.cKDTree)
    assert suite.Test_random_cKDTree.kdtree_type is spatial.cKDTree
    assert inspect.getmodule(scipy.spatial.KDTree).__name__.startswith("scipy")
