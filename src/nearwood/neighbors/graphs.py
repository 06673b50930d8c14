"""Graphs in one call: scikit-learn's own functions, handed an estimator of ours."""

from typing import Any

from sklearn.neighbors import kneighbors_graph as graph_of_nearest
from sklearn.neighbors import radius_neighbors_graph as graph_within

from .unsupervised import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each row of `X` to its nearest rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or a fitted estimator
    n_neighbors : int
    mode : {"connectivity", "distance"}
        Whether the entries are ones or distances.
    include_self : bool or "auto"
        Whether a row counts as its own neighbour. With "auto" it does for "connectivity".
    metric, p, metric_params, n_jobs
        See `NearestNeighbors`.

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [5]], 1, mode="distance").toarray()[2]
    array([0., 4., 0.])
    """
    measure = {"metric": metric, "p": p, "metric_params": metric_params}
    if not hasattr(X, "kneighbors_graph"):
        X = NearestNeighbors(n_neighbors=n_neighbors, n_jobs=n_jobs, **measure).fit(X)
    return graph_of_nearest(X, n_neighbors, mode=mode, include_self=include_self, **measure)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each row of `X` to the rows at most `radius` from it.

    Parameters
    ----------
    X, mode, metric, p, metric_params, include_self, n_jobs
        As for `kneighbors_graph`.
    radius : float

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [5]], 2).toarray()[0]
    array([0., 1., 0.])
    """
    measure = {"metric": metric, "p": p, "metric_params": metric_params}
    if not hasattr(X, "radius_neighbors_graph"):
        X = NearestNeighbors(radius=radius, n_jobs=n_jobs, **measure).fit(X)
    return graph_within(X, radius, mode=mode, include_self=include_self, **measure)
