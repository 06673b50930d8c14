"""What the estimators put in place of their namesakes' fitting and searching.

Each estimator lists these mixins before its namesake in scikit-learn. The namesake supplies the
parameters and their checks, the tags, and every method that is not replaced here.

scikit-learn's estimators get their neighbours from `kneighbors` or `radius_neighbors`. Ours take
quicker ways, unless a user's subclass overrides that method.
"""

import itertools
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base import inputs, pickles
from .._base.types import Array
from .._internal import without_own
from ..results import Matches, Neighbors
from . import search, tables
from .metric_names import effective_metric

Mixin: Any = object  # a mixin uses what its later bases define, and those are untyped


class Searcher(Mixin):
    """An estimator that stores its training points in a search."""

    # scikit-learn reads these and `_fit_X` from an estimator that it is given in place of points.
    _fit_method, _tree = "brute", None

    @property
    def _fit_X(self) -> Any:
        return self._search.stored()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_search")

    def __getstate__(self) -> pickles.State:
        ours = {"search": vars(self._search)} if self.__sklearn_is_fitted__() else {}
        return pickles.versioned(super().__getstate__(), ours, ("_search",))

    def __setstate__(self, state: pickles.State) -> None:
        others, ours = pickles.opened(state)
        super().__setstate__(others)
        if ours is not None and "search" in ours:
            self._search: search.Search = search.from_state(ours["search"])

    def _fit(self, X: Any, y: Any = None) -> Self:
        """What `fit` calls in scikit-learn's estimators that take no targets."""
        made, X = self._start_fit(X)
        self._store(self._validated(X), made)
        return self

    def _start_fit(self, X: Any) -> tuple[search.Search | None, Any]:
        """A ready search, if `X` is a tree or a fitted estimator; and the points.

        The estimator counts as unfitted from here until `_store`.
        """
        made = getattr(X, "_search", None)
        if made is not None and isinstance(X, Searcher):
            self._check_same_metric(X)
        if made is None and isinstance(X, KDTree | BallTree | BaseEstimator):
            name, params = effective_metric(self.metric, self.p, self.metric_params)
            made = search.ForeignSearch(X, metric=name, metric_params=params, p=None)
        self.__dict__.pop("_search", None)
        return (made, made.stored()) if isinstance(made, search.Search) else (None, X)

    def _check_same_metric(self, given: "Searcher") -> None:
        """scikit-learn would use either metric, depending on the algorithm that `given` chose."""
        name, ours = effective_metric(self.metric, self.p, self.metric_params)
        theirs = given.effective_metric_params_
        if name != given.effective_metric_ or not all(
            np.array_equal(ours.get(key), theirs.get(key)) for key in ours | theirs
        ):
            raise ValueError(
                f"X is an estimator with another metric ({given.effective_metric_!r}) or other "
                "parameters for it; give both the same, or fit on the points"
            )

    def _store(self, X: Any, made: search.Search | None) -> None:
        metric = effective_metric(self.metric, self.p, self.metric_params)
        self._search = made or search.build(
            X,
            *metric,
            self._workers(),
            algorithm=self.algorithm,
            leaf_size=self.leaf_size,
            n_neighbors=getattr(self, "n_neighbors", None),
        )
        self.effective_metric_, self.effective_metric_params_ = metric
        self.n_samples_fit_: int = X.shape[0]

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        return None if X is None else self._validated(X, reset=False)

    def _batch(self, X: Any) -> Any:
        """The rows to predict or score. An overriding search gets them as the user gave them."""
        if not self._is_search_overridden():
            return self._queries(X)
        check_is_fitted(self)
        return X

    def _is_search_overridden(self) -> bool:
        ours = KSearcher.kneighbors, RadiusSearcher.radius_neighbors
        return any(getattr(type(self), method.__name__, method) is not method for method in ours)

    def _validated(self, *data: Any, **options: Any) -> Any:
        if self.metric == "precomputed":  # converting a sparse format could drop stored zeros
            return validate_data(self, *data, accept_sparse=True, **options)
        return tables.validated(self, *data, accept_sparse="csr", **options)

    def _stored(self) -> Any:
        points: Any = self._search.stored()
        return points.tocsr() if issparse(points) else points

    def _row_count(self, X: Any) -> int:
        if X is None:
            return self.n_samples_fit_
        return int(X.shape[0]) if issparse(X) else len(X)

    def _workers(self) -> int:
        return effective_n_jobs(self.n_jobs)


class KSearcher(Searcher):
    """An estimator that finds a number of neighbours."""

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest training rows to each row of `X`, nearest first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            Without it, each training row's neighbours among the others.
        n_neighbors : int, optional
            If not the estimator's own.
        return_distance : bool

        Returns
        -------
        distances, indices : arrays of shape (n_queries, n_neighbors)
            Only `indices` without `return_distance`.

        Examples
        --------
        >>> from nearwood.neighbors import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors([[4]], 2)
        (array([[1., 3.]]), array([[2, 1]]))
        """
        X = self._queries(X)
        distances, indices = self._search.nearest(X, self._k(X, n_neighbors), self._workers())
        return (distances, indices) if return_distance else indices

    def _nearest(self, X: Any, k: int | None = None) -> Neighbors:
        """As `kneighbors`, for `X` from `_batch`."""
        if self._is_search_overridden():
            found = self.kneighbors(X) if k is None else self.kneighbors(X, n_neighbors=k)
            return Neighbors(*found)
        return self._search.nearest(X, self._k(X, k), self._workers())

    def _k(self, X: Any, k: int | None = None) -> int:
        k = inputs.positive_integer(self.n_neighbors if k is None else k, "n_neighbors")
        if k + (X is None) > self.n_samples_fit_:
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, "
                f"but n_neighbors = {k}, n_samples_fit = {self.n_samples_fit_}, "
                f"n_samples = {self._row_count(X)}"
            )
        return k


class RadiusSearcher(Searcher):
    """An estimator that finds the neighbours within a distance."""

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The training rows at most `radius` from each row of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            Without it, each training row's neighbours among the others.
        radius : float, or one for each query, optional
            If not the estimator's own.
        return_distance : bool
        sort_results : bool
            Put the nearest first. It needs `return_distance`.

        Returns
        -------
        distances, indices : object arrays that hold an array for each query
            Only `indices` without `return_distance`.

        Examples
        --------
        >>> from nearwood.neighbors import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors([[4]], 2)
        (array([array([1.])], dtype=object), array([array([2])], dtype=object))
        """
        check_sorting(sort_results, return_distance)
        found = self._within(self._queries(X), radius, sort_results, return_distance)
        indices = ragged(found.indices, found.offsets)
        return (ragged(found.distances, found.offsets), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a sparse matrix.

        Parameters
        ----------
        X, radius, sort_results
            As for `radius_neighbors`.
        mode : {"connectivity", "distance"}
            Whether the entries are ones or distances.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit)

        Examples
        --------
        >>> from nearwood.neighbors import NearestNeighbors
        >>> NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors_graph([[4]], 3).toarray()
        array([[0., 1., 1.]])
        """
        # scikit-learn's method calls the override, or names the mistake in `mode`.
        if self._is_search_overridden() or mode not in ("connectivity", "distance"):
            return super().radius_neighbors_graph(X, radius, mode, sort_results)
        has_distances = mode == "distance"
        found = self._within(
            self._queries(X), radius, sort_results and has_distances, has_distances
        )
        entries = found.distances if has_distances else np.ones(len(found.indices))
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return kind((entries, found.indices, found.offsets), (len(found), self.n_samples_fit_))

    def _within(self, X: Any, radius: Any, sort: bool, has_distances: bool) -> Matches:
        radius = self.radius if radius is None else radius
        inputs.radii(radius, "radius", (self._row_count(X),))
        queries = self._stored() if X is None else X
        found = self._search.within(queries, radius, self._workers(), sort, has_distances)
        return without_own(found, np.arange(len(found))) if X is None else found


def check_sorting(sort_results: Any, return_distance: Any) -> None:
    if sort_results and not return_distance:
        raise ValueError("return_distance must be True if sort_results is True")


def ragged(flat: Array, offsets: Array) -> Array:
    """An object array with each query's part of a flat list."""
    parts = (flat[start:stop] for start, stop in itertools.pairwise(offsets.tolist()))
    return np.fromiter(parts, object, len(offsets) - 1)
