"""Neighbours without targets: plain searches, and graphs for the next step of a pipeline."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base.pickles import exported_by
from .base import KSearcher, RadiusSearcher, Searcher


class Unsupervised(Searcher):
    """An estimator that needs no targets."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> NearestNeighbors().fit([[0], [1], [5]]).n_samples_fit_
        3
        """
        self._store(self._training_data(X))
        return self


@exported_by("nearwood.neighbors")
class NearestNeighbors(Unsupervised, KSearcher, RadiusSearcher):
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
        "chebyshev", "cosine" and "haversine" (latitude and longitude in radians). Sparse data,
        "precomputed" and every other metric go to scikit-learn.
    p : float
        The power of "minkowski".
    metric_params : dict, optional
        More arguments for the metric.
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

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors, self.radius = n_neighbors, radius


class GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Unsupervised):
    """A transformer whose output has a column for each training row."""

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


@exported_by("nearwood.neighbors")
class KNeighborsTransformer(GraphTransformer, KSearcher):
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

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.mode, self.n_neighbors = mode, n_neighbors

    def transform(self, X: Any) -> Any:
        """Make the graph, with each row's entries nearest first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit)

        Examples
        --------
        >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [1], [5]]).transform([[4]]).data
        array([1., 3.])
        """
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


@exported_by("nearwood.neighbors")
class RadiusNeighborsTransformer(GraphTransformer, RadiusSearcher):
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

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.mode, self.radius = mode, radius

    def transform(self, X: Any) -> Any:
        """Make the graph; with "distance", each row's entries come nearest first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit)

        Examples
        --------
        >>> RadiusNeighborsTransformer(radius=3).fit([[0], [1], [5]]).transform([[4]]).data
        array([1., 3.])
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
