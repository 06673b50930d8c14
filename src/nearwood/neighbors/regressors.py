"""Predicting the mean of the neighbours' targets."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.neighbors

from .._base import inputs
from .._base.pickles import exported_by
from .._base.types import Array
from .._learn import voting
from .predictors import KPredictor, Predictor, RadiusPredictor


class Regressor(Predictor):
    """A predictor of numbers, or of rows of them."""

    _no_voters = "no neighbors that count"

    @property
    def _y(self) -> Array:
        """The targets, under the name that code written for scikit-learn's class reads."""
        return self._targets

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the training set.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            How many copies of itself each row counts as in a prediction. Weights that average
            less than 1, zeros aside, are scaled up to average 1.

        Returns
        -------
        self

        Examples
        --------
        >>> KNeighborsRegressor(1).fit([[0], [9]], [3, 7]).n_samples_fit_
        2
        """
        X, y, made = self._training_set(X, y, sample_weight, y_numeric=True)
        if y.dtype.kind not in "biuf":
            raise ValueError(f"y must hold numbers to be averaged, not {y.dtype}")
        self._targets = np.array(y, np.float64, order="C")
        inputs.refuse_rows(~np.isfinite(self._targets), "y", "is missing or infinite")
        self._store(X, made)
        return self

    def predict(self, X: Any) -> Array:
        """Predict each row's mean target, or NaN if it has no neighbour.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            With None, each training row is predicted from the others.

        Returns
        -------
        array of shape (n_queries,) or (n_queries, n_outputs)

        Examples
        --------
        >>> KNeighborsRegressor(2).fit([[0], [9]], [3, 7]).predict([[8]])
        array([5.])
        """
        means = np.concatenate(self._in_runs(self._means, self._batch(X)))
        if np.isnan(means).any():  # no target is NaN
            message = f"One or more samples have {self._no_voters}; predicting NaN."
            warnings.warn(message, stacklevel=2)
        return means

    def _means(self, X: Any, _rows: slice) -> Array:
        offsets, indices, weights = self._ballots(X)
        return voting.mean(offsets, self._targets.take(indices, axis=0), weights)


@exported_by("nearwood.neighbors")
class KNeighborsRegressor(Regressor, KPredictor, sklearn.neighbors.KNeighborsRegressor):
    """Predict the mean target of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int
    weights : {"uniform", "distance"}, callable or None
        With "distance" a target counts 1 / distance, and neighbours at distance 0 share all the
        weight. A function maps an array of distances to weights of the same shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        See `NearestNeighbors`, which also lists the attributes.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[2]])
    array([15.])
    """


@exported_by("nearwood.neighbors")
class RadiusNeighborsRegressor(
    Regressor, RadiusPredictor, sklearn.neighbors.RadiusNeighborsRegressor
):
    """Predict the mean target of the training rows within a radius; NaN if there are none.

    Parameters
    ----------
    radius : float
    weights : {"uniform", "distance"}, callable or None
        As for `KNeighborsRegressor`, but a function gets an object array of arrays.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        See `NearestNeighbors`, which also lists the attributes.

    Examples
    --------
    >>> RadiusNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    _no_voters = "no neighbors within specified radius"
