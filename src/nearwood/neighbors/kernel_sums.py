"""`nearwood.KDTree.density`, on scikit-learn's terms.

scikit-learn's sums are not divided by the total weight, they take an absolute tolerance too, and
their kernels are normalised as if the metric were Euclidean.
"""

import math
from typing import Any

import numpy as np

from .. import metrics
from .._base import inputs
from .._base.row_errors import renumbered
from .._base.types import Array
from .._internal import log_kernel_volume
from ..tree import KDTree
from .search import TreeSearch

_EUCLIDEAN = metrics.Minkowski(2.0)
_ROUGH = 0.25  # the relative tolerance of a first pass


def is_supported(metric: metrics.Metric | None) -> bool:
    if isinstance(metric, metrics.Minkowski):
        return metric.p == 2
    return isinstance(metric, metrics.Mahalanobis | metrics.Geographic)


class KernelSums:
    """Sums over the points of a search whose metric `is_supported`."""

    def __init__(self, search: TreeSearch, weights: Array | None) -> None:
        self._search, self._weights, self._tree = search, weights, search.tree
        self._log_mass = math.log(len(self._tree) if weights is None else weights.sum())
        if not isinstance(self._tree.metric, metrics.Geographic) and self._tree.metric.embeds:
            self._tree = KDTree(self._tree.metric.embed(self._tree.points[:], "X"), workers=1)

    def logs(self, X: Array, h: float, kernel: str, atol: float, rtol: float) -> Array:
        """The logarithm of the sum at each row of `X`."""
        if not (atol >= 0 and rtol >= 0):
            raise ValueError(f"atol and rtol must be 0 or more, not {atol} and {rtol}")
        if atol == 0 or rtol >= _ROUGH:
            return self._logs(X, h, kernel, rtol)
        # The tree's tolerance is relative, so first find out roughly how large the sums are.
        logs = self._logs(X, h, kernel, _ROUGH)
        with np.errstate(over="ignore"):
            tolerances = rtol + (1 - _ROUGH) * np.exp(math.log(atol) - logs)
        if (is_too_rough := tolerances < _ROUGH).any():
            logs[is_too_rough] = self._logs(X[is_too_rough], h, kernel, tolerances.min())
        return logs

    def _logs(self, X: Any, h: float, kernel: str, rtol: float) -> Array:
        tree, rows = self._tree, self._search.placed(X)
        with renumbered(name="X"):
            if tree is not self._search.tree:
                inputs.check_coordinates(rows, "X")
                rows = self._search.tree.metric.embed(rows, "X")
            logs = tree.density(
                rows, h, kernel=kernel, weights=self._weights, rtol=min(rtol, 1.0), log=True
            )
        ours = log_kernel_volume(kernel, float(h), tree.metric, tree.dimensions)
        flat = log_kernel_volume(kernel, float(h), _EUCLIDEAN, X.shape[1])
        return logs + (ours - flat + self._log_mass)
