"""Finding the rows that lie in sparser surroundings than their neighbours do."""

from typing import Any

import numpy as np
from sklearn.neighbors import LocalOutlierFactor as Namesake
from sklearn.utils.metaestimators import available_if

from .._base.pickles import exported_by
from .._base.types import Array
from .base import KSearcher


@exported_by("nearwood.neighbors")
class LocalOutlierFactor(KSearcher, Namesake):
    """Score each row by the density around its neighbours, beside that around itself.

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

    @available_if(Namesake._check_novelty_score_samples)  # noqa: SLF001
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
        X = self._queries(X)  # the inherited method drops the names of columns unchecked
        distances, indices = self._nearest(X, self.n_neighbors_)
        if X.dtype == np.float32:
            distances = distances.astype(np.float32)
        densities = self._local_reachability_density(distances, indices)
        return -np.mean(self._lrd[indices] / densities[:, None], axis=1)

    def _local_reachability_density(self, distances: Array, indices: Array) -> Array:
        """As inherited, but many lookups go to a copy of the column, which fits in the cache."""
        farthest = self._distances_fit_X_[:, -1]
        reach = (farthest.copy() if indices.size > len(farthest) else farthest)[indices]
        return 1.0 / (np.maximum(distances, reach).mean(axis=1) + 1e-10)
