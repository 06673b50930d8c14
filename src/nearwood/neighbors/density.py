"""Estimating a probability density as a sum of kernels."""

from typing import Any, Self

import sklearn.neighbors

from .._base.pickles import exported_by
from . import tables
from .trees import BallTree, KDTree


@exported_by("nearwood.neighbors")
class KernelDensity(sklearn.neighbors.KernelDensity):
    """Estimate a density by placing a kernel on each training row.

    `score_samples` gives the logarithm of the density, `score` its sum, and `sample` draws from it.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman"
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
    metric : str
        The tree sums over "euclidean", "seuclidean", "mahalanobis" and "haversine" distances. The
        rest go to scikit-learn. As there, only a Euclidean density integrates to 1.
    metric_params : dict, optional
    atol, rtol : float
        The error of the density may be up to `atol + rtol * density`. A larger `rtol` is quicker.
    algorithm, breadth_first, leaf_size
        These matter only where scikit-learn does the sum.

    Attributes
    ----------
    tree_ : KDTree or BallTree
    bandwidth_ : float
    n_features_in_ : int
    feature_names_in_ : array of str
        Only after fitting a data frame.

    Examples
    --------
    >>> import numpy as np
    >>> model = KernelDensity(kernel="tophat").fit([[0], [1], [5], [9]])
    >>> np.exp(model.score_samples([[0.5], [3]])).round(9)
    array([0.25, 0.  ])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How much each row's kernel counts.

        Returns
        -------
        self

        Examples
        --------
        >>> KernelDensity(bandwidth="scott").fit([[row] for row in range(32)]).bandwidth_
        0.5
        """
        self._validate_params()
        X = tables.validated(self, X)
        count, dimensions = X.shape
        suits_kd = self.algorithm == "auto" and self.metric in KDTree.valid_metrics
        kind = KDTree if suits_kd or self.algorithm == "kd_tree" else BallTree
        params = self.metric_params or {}
        if self.metric not in kind.valid_metrics:
            raise ValueError(f"invalid metric for {kind.__name__}: {self.metric!r}")
        self.tree_ = kind(X, self.leaf_size, self.metric, sample_weight, **params)
        sizes = {"scott": count, "silverman": count * (dimensions + 2) / 4}
        self.bandwidth_ = self.bandwidth
        if isinstance(self.bandwidth, str):
            self.bandwidth_ = sizes[self.bandwidth] ** (-1 / (dimensions + 4))
        return self
