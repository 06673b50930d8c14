"""Finding the rows that lie in sparser surroundings than their neighbours do."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils.metaestimators import available_if

from .._base.pickles import exported_by
from .._base.types import Array
from ..results import Neighbors
from .base import KSearcher

_NEIGHBORS_AT_ONCE = 2**15  # so that NumPy's temporary arrays stay in the cache
# As in scikit-learn:
_LEAST_REACH = 1e-10  # so that a row among its copies has a finite density
_USUAL_OFFSET = -1.5
_ABSURD_FACTOR = 1e7


def _judges_new_rows(estimator: Any) -> bool:
    if not estimator.novelty:
        raise AttributeError(
            "score_samples is not available when novelty=False; negative_outlier_factor_ has the "
            "scores of the training rows"
        )
    return True


@exported_by("nearwood.neighbors")
class LocalOutlierFactor(KSearcher, sklearn.neighbors.LocalOutlierFactor):
    """Score each row by how much denser its neighbours' surroundings are than its own.

    Parameters
    ----------
    n_neighbors : int
    contamination : "auto" or float
        The share of the training rows that count as outliers. With "auto", those with a factor
        above 1.5 do.
    novelty : bool
        If false, `fit_predict` labels the training rows. If true, `predict`, `decision_function`
        and `score_samples` judge new ones.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        See `NearestNeighbors`.

    Attributes
    ----------
    negative_outlier_factor_ : array of shape (n_samples,)
        About -1 for an ordinary row, and lower for an outlier.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int
        How many were used. `NearestNeighbors` lists the other attributes.

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [50]])
    array([ 1,  1,  1,  1, -1])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the training rows, and score each of them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> LocalOutlierFactor(1).fit([[0], [1], [2], [9]]).negative_outlier_factor_.round(6)
        array([-1., -1., -1., -7.])
        """
        self._validate_params()
        made, X = self._start_fit(X)
        self._store(X := self._validated(X), made)
        count = self.n_samples_fit_
        self.n_neighbors_ = max(1, min(self.n_neighbors, count - 1))
        if self.n_neighbors > count:
            warnings.warn(
                f"n_neighbors ({self.n_neighbors}) is greater than the total number of samples "
                f"({count}). n_neighbors will be set to (n_samples - 1) for estimation.",
                stacklevel=2,
            )
        found = self._nearest(None, self.n_neighbors_)
        # Code written for scikit-learn's class reads these two by name.
        self._distances_fit_X_ = found.distances
        self._lrd = self._densities(found)
        scores = self.negative_outlier_factor_ = self._scores(found, self._lrd, X)
        self.offset_: Any = _USUAL_OFFSET
        if self.contamination != "auto":
            self.offset_ = np.percentile(scores, 100.0 * self.contamination)
        if scores.min() < -_ABSURD_FACTOR and not self.novelty:
            warnings.warn(
                "Duplicate values are leading to incorrect results. Increase the number of "
                "neighbors for more accurate results.",
                stacklevel=2,
            )
        return self

    @available_if(_judges_new_rows)
    def score_samples(self, X: Any) -> Array:
        """Give the negative outlier factor of new rows. It needs `novelty=True`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)

        Returns
        -------
        array of shape (n_queries,)

        Examples
        --------
        >>> model = LocalOutlierFactor(1, novelty=True).fit([[0], [1], [2]])
        >>> model.score_samples([[1.5], [9]]).round(6)
        array([-1., -7.])
        """
        if (X := self._batch(X)) is None:
            raise ValueError("X is None; negative_outlier_factor_ scores the training rows")
        found = self._nearest(X, self.n_neighbors_)
        return self._scores(found, self._densities(found), X)

    def _densities(self, found: Neighbors) -> Array:
        """One over each row's mean *reach* to its neighbours.

        A reach is the distance to a neighbour, but at least that neighbour's own k-th distance.
        """
        radii, sums = self._distances_fit_X_[:, -1], np.empty(len(found.indices))
        # Many lookups are quicker in a copy of the column, which fits in the cache.
        look_up = radii.copy().take if 8 * found.indices.size > len(radii) else radii.__getitem__
        for rows in _runs(found):
            reaches = look_up(found.indices[rows])
            np.maximum(reaches, found.distances[rows], out=reaches)
            sums[rows] = np.einsum("ij->i", reaches)
        return 1.0 / (sums / self.n_neighbors_ + _LEAST_REACH)

    def _scores(self, found: Neighbors, densities: Array, X: Any) -> Array:
        sums = [np.einsum("ij->i", self._lrd.take(found.indices[rows])) for rows in _runs(found)]
        scores = np.concatenate(sums) / (-self.n_neighbors_ * densities)
        return scores.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else scores


def _runs(found: Neighbors) -> Iterator[slice]:
    count, k = found.indices.shape
    size = 1 + _NEIGHBORS_AT_ONCE // k
    return (slice(start, start + size) for start in range(0, count, size))
