"""scikit-learn's two trees. Both search with `nearwood.KDTree`."""

import copyreg
import functools
import math
import warnings
from typing import Any

import numpy as np
import sklearn.neighbors

from .. import tree as engine
from .._base import inputs, pickles
from .._base.row_errors import renumbered
from .._base.types import Array
from . import kernel_sums, sample_weights, tables
from .base import Mixin, check_sorting, ragged
from .metric_names import tree_metric
from .search import TreeSearch, from_state


def _of_theirs(name: str) -> property:
    return property(lambda self: getattr(self._theirs, name), doc=f"scikit-learn's own `{name}`.")


class BinaryTree(Mixin):
    """What the two share. A metric that the tree lacks goes to scikit-learn's namesake."""

    _namesake: Any

    def __init__(
        self,
        data: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: Any = None,
        **kwargs: Any,
    ) -> None:
        if leaf_size < 1:
            raise ValueError("leaf_size must be greater than or equal to 1")
        rows = tables.as_rows(data)
        self._options = {"leaf_size": leaf_size, "metric": metric, **kwargs}
        self._weights: Array | None = None
        if sample_weight is not None:
            self._weights = sample_weights.checked(sample_weight, len(rows))
        self._search: TreeSearch | None = None
        ours = tree_metric(metric, kwargs, rows.shape[1]) if metric in self.valid_metrics else None
        if ours is None:
            self._points = np.array(rows, np.float64)
            self._theirs = self._built_by_sklearn()  # at once, to raise any error here
            return
        upright = _upright(rows) if metric == "haversine" else rows
        self._search = TreeSearch(upright, ours, metric, kwargs, 1)
        if upright is not rows:
            self._points = np.array(rows, np.float64)

    @property
    def data(self) -> Array:
        """The points, as a read-only array of float64."""
        view = self._points.view()
        view.flags.writeable = False
        return view

    @property
    def sample_weight(self) -> Array | None:
        """The weight of each point in `kernel_density`, or `None`."""
        return self._weights

    @property
    def sum_weight(self) -> float:
        """The sum of those weights, or the number of points."""
        return float(len(self._points) if self._weights is None else self._weights.sum())

    # These show the layout of scikit-learn's tree, which is built when one is first used.
    idx_array = _of_theirs("idx_array")
    node_data = _of_theirs("node_data")
    node_bounds = _of_theirs("node_bounds")
    get_arrays = _of_theirs("get_arrays")
    get_tree_stats = _of_theirs("get_tree_stats")
    get_n_calls = _of_theirs("get_n_calls")
    reset_n_calls = _of_theirs("reset_n_calls")

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """Find the `k` nearest points to each row of `X`, nearest first.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        k : int
        return_distance : bool
        dualtree, breadth_first, sort_results : bool
            These matter only where scikit-learn does the search.

        Returns
        -------
        distances, indices : arrays of shape (n_queries, k)
            Only `indices` without `return_distance`.

        Examples
        --------
        >>> KDTree([[0], [1], [5]]).query([[4]], k=2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        if self._search is None:
            return self._theirs.query(X, k, return_distance, dualtree, breadth_first, sort_results)
        if k > len(self._search.tree):
            raise ValueError("k must be less than or equal to the number of training points")
        distances, indices = self._search.nearest(self._queries(X), k, 1)
        return (distances, indices) if return_distance else indices

    def query_radius(
        self,
        X: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """Find the points at most `r` from each row of `X`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        r : float, or one for each query
        return_distance : bool
        count_only : bool
            Give only the number of points for each query.
        sort_results : bool
            Put the nearest first. It needs `return_distance`.

        Returns
        -------
        indices, distances : object arrays that hold an array for each query
            In this order, unlike `query`. Only `indices` without `return_distance`, and an array
            of counts with `count_only`.

        Examples
        --------
        >>> KDTree([[0], [1], [5]]).query_radius([[4]], 2, return_distance=True)
        (array([array([2])], dtype=object), array([array([1.])], dtype=object))
        """
        if self._search is None:
            return self._theirs.query_radius(X, r, return_distance, count_only, sort_results)
        if count_only and return_distance:
            raise ValueError("count_only and return_distance cannot both be true")
        check_sorting(sort_results, return_distance)
        rows = self._queries(X)
        if count_only:
            with renumbered(only="x", name="X"):
                return self._search.tree.count_radius(self._search.placed(rows), r)
        found = self._search.within(rows, r, 1, bool(sort_results), return_distance)
        indices = ragged(found.indices, found.offsets)
        return (indices, ragged(found.distances, found.offsets)) if return_distance else indices

    def kernel_density(
        self,
        X: Any,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Array:
        """Sum a kernel over the points, at each row of `X`. The sum integrates to `sum_weight`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        h : float
            The bandwidth.
        kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
        atol, rtol : float
            The error may be up to `atol + rtol * sum`.
        breadth_first : bool
            It matters only where scikit-learn does the sum.
        return_log : bool
            Give logarithms, which stay finite far from the points.

        Returns
        -------
        array of shape (n_queries,)

        Examples
        --------
        >>> KDTree([[0], [1], [5]]).kernel_density([[0.5]], 2, "tophat").round(9)
        array([0.5])
        """
        if self._sums is None:
            return self._theirs.kernel_density(X, h, kernel, atol, rtol, breadth_first, return_log)
        logs = self._sums.logs(self._queries(X), h, kernel, atol, rtol)
        return logs if return_log else np.exp(logs)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Array:
        """Count the pairs of a row of `X` and a point that are at most each `r` apart.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        r : float or array-like of shape (n_radii,)
            In any order.
        dualtree : bool
            It matters only where scikit-learn does the search.

        Returns
        -------
        int array of shape (n_radii,)

        Examples
        --------
        >>> KDTree([[0], [1], [5]]).two_point_correlation([[0], [4]], [1, 3])
        array([3, 4])
        """
        radii = np.atleast_1d(inputs.limits(r, "r"))
        if radii.ndim != 1:
            raise ValueError("r must be a 1-dimensional array")
        if self._search is None:  # scikit-learn's counts come in order of radius
            counts = self._theirs.two_point_correlation(X, radii, dualtree)
            return counts[radii.argsort().argsort()]
        tree, rows = self._search.tree, self._search.placed(self._queries(X))
        with renumbered(name="X"):
            asking = engine.KDTree(rows, metric=tree.metric, workers=1)
        with renumbered(name="r"):
            return asking.count_pairs(radii, tree)

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> pickles.State:
        if self._search is None:
            return pickles.versioned(vars(self), {}, ("_points",))
        is_as_given = self._search.name != "haversine"  # else `_upright` may have moved points
        without = ("_search", "_sums", "_theirs", *(["_points"] if is_as_given else []))
        return pickles.versioned(vars(self), {"search": vars(self._search)}, without)

    def __setstate__(self, state: pickles.State) -> None:
        others, ours = pickles.opened(state)
        pickles.assign(self, others)
        if ours is not None and "search" in ours:
            self._search = from_state(ours["search"])

    @functools.cached_property
    def _points(self) -> Array:
        points = self._theirs.data if self._search is None else self._search.stored()
        return np.asarray(points, np.float64)

    @functools.cached_property
    def _sums(self) -> kernel_sums.KernelSums | None:
        if self._search is None or not kernel_sums.is_supported(self._search.tree.metric):
            return None
        return kernel_sums.KernelSums(self._search, self._weights)

    @functools.cached_property
    def _theirs(self) -> Any:
        return self._built_by_sklearn()

    def _built_by_sklearn(self) -> Any:
        return self._namesake(self._points, sample_weight=self._weights, **self._options)

    def _queries(self, X: Any) -> Array:
        rows = tables.as_rows(X)
        if self._search is not None and rows.shape[1] != self._search.tree.dimensions:
            raise ValueError("query data dimension must match training data dimension")
        return _upright(rows) if self._options["metric"] == "haversine" else rows


@pickles.exported_by("nearwood.neighbors")
class KDTree(BinaryTree, sklearn.neighbors.KDTree):
    """scikit-learn's `KDTree`, for the p-norms.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        It is copied.
    leaf_size : int
        It matters only where scikit-learn does the search; the tree tunes itself.
    metric : str or DistanceMetric
        One of `valid_metrics`.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each point in `kernel_density`.
    kwargs
        The metric's parameters, such as `p`.

    Examples
    --------
    >>> KDTree([(0, 0), (3, 4)], p=1).query([(3, 3)])
    (array([[1.]]), array([[1]]))
    """

    _namesake = sklearn.neighbors.KDTree


@pickles.exported_by("nearwood.neighbors")
class BallTree(BinaryTree, sklearn.neighbors.BallTree):
    """scikit-learn's `BallTree`, which takes more metrics than its `KDTree`.

    Parameters
    ----------
    data, leaf_size, sample_weight, kwargs
        As for `KDTree`.
    metric : str, callable or DistanceMetric
        The tree searches with the p-norms, "seuclidean", "mahalanobis" and "haversine" (latitude
        and longitude in radians). The rest of `valid_metrics` go to scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> cities = np.radians([(48.86, 2.35), (51.51, -0.13)])
    >>> angles, _ = BallTree(cities, metric="haversine").query(np.radians([(50.85, 4.35)]))
    >>> round(6371 * angles.item())
    264
    """

    _namesake = sklearn.neighbors.BallTree


def _upright(rows: Array) -> Array:
    """Give the usual coordinates to places whose latitude runs over a pole.

    scikit-learn's trees take such latitudes. One beyond 2π must be in degrees, so it is left for
    the tree to refuse.
    """
    sizes = np.abs(rows[:, 0])
    if not np.float32(math.pi / 2) < sizes.max() <= 2 * math.pi:
        return rows
    warnings.warn(
        f"row {sizes.argmax()} has a latitude beyond ±π/2; haversine takes (latitude, longitude) "
        "in radians",
        stacklevel=3,
    )
    rows, is_past = rows.astype(np.float64), sizes > math.pi / 2
    latitudes = rows[is_past, 0]
    rows[is_past, 0] = np.arctan2(np.sin(latitudes), np.abs(np.cos(latitudes)))
    rows[is_past, 1] += math.pi * (np.cos(latitudes) < 0)
    return rows
