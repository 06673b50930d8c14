"""Neighbours without targets: plain searches, and graphs for the next step of a pipeline."""

import sklearn.neighbors

from .._base import pickles
from .._base.pickles import exported_by
from .base import KSearcher, RadiusSearcher, Searcher


@exported_by("nearwood.neighbors")
class NearestNeighbors(KSearcher, RadiusSearcher, sklearn.neighbors.NearestNeighbors):
    """Find the nearest training rows, or those within a radius.

    Parameters
    ----------
    n_neighbors : int
        The default for `kneighbors`.
    radius : float
        The default for `radius_neighbors`.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}
    leaf_size : int
        These two matter only where scikit-learn does the search; the tree tunes itself.
    metric : str or callable
        The tree searches dense data with "minkowski" (p >= 1), "euclidean", "manhattan",
        "chebyshev", "seuclidean", "mahalanobis", "cosine" and "haversine" (latitude and longitude
        in radians). Sparse data, "precomputed" and every other metric go to scikit-learn.
    p : float
        The power of "minkowski".
    metric_params : dict, optional
        More arguments for the metric: `w` for "minkowski", `V` for "seuclidean", and `V` or `VI`
        for "mahalanobis".
    n_jobs : int, optional
        Threads: one by default, unless a `joblib.parallel_config` says otherwise; -1 for all.

    Attributes
    ----------
    effective_metric_ : str or callable
    effective_metric_params_ : dict
        The metric in use: "minkowski" with p=2 shows as "euclidean", for example.
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : array of str
        Only after fitting a data frame.

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=1).fit([[0], [1], [5]]).kneighbors([[4]])
    (array([[1.]]), array([[2]]))
    """


class GraphTransformer(Searcher):
    """A transformer whose output has a column for each training row."""

    def __setstate__(self, state: pickles.State) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():  # release 0.1.0 did not store it
            self._n_features_out = self.n_samples_fit_


@exported_by("nearwood.neighbors")
class KNeighborsTransformer(GraphTransformer, KSearcher, sklearn.neighbors.KNeighborsTransformer):
    """Turn rows into a sparse graph of their k nearest training rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether the entries are distances or ones.
    n_neighbors : int
        With "distance" there is one more, since a training row finds itself.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        See `NearestNeighbors`, which also lists the attributes.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()[2]
    array([0., 4., 0.])
    """


@exported_by("nearwood.neighbors")
class RadiusNeighborsTransformer(
    GraphTransformer, RadiusSearcher, sklearn.neighbors.RadiusNeighborsTransformer
):
    """Turn rows into a sparse graph of the training rows within a radius.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether the entries are distances or ones.
    radius : float
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        See `NearestNeighbors`, which also lists the attributes.

    Examples
    --------
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[0], [1], [5]]).toarray()[0]
    array([0., 1., 0.])
    """
