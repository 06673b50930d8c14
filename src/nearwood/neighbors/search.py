"""Who finds the neighbours: the tree where it can, and scikit-learn where it cannot.

`X` is a validated array or sparse matrix. In `nearest` it may be None, which asks for each stored
point's neighbours among the others.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from .. import metrics
from .._base import inputs, memory
from .._base.row_errors import renumbered
from .._base.types import Array
from ..results import Matches, Neighbors, offsets_of
from ..tree import KDTree
from .metric_names import is_stretched, tree_metric

# A short, wide table stays one leaf: splits would prune little, and are slow until compiled.
_FEW_ROWS, _MANY_AXES = 256, 10
# So does a longer one of long rows, if it can be scanned: that is as quick as a walk could be.
_FEW_LONG_ROWS, _LONG_ROW = 2048, 65


class ForeignSearch:
    """scikit-learn's search, with results in the tree's form."""

    def __init__(self, X: Any, **options: Any) -> None:
        """`X` may also be one of scikit-learn's trees or fitted estimators."""
        with config_context(skip_parameter_validation=True):  # the caller has checked them
            self.finder = NearestNeighbors(**options).fit(X)
        points = self.finder._fit_X  # noqa: SLF001
        self.points = points if issparse(points) else np.asarray(points)

    def stored(self) -> Any:
        return self.points

    def nearest(self, X: Any, k: int, workers: int, allowed: Array | None = None) -> Neighbors:
        """This search ignores `allowed`: callers give the other rows no weight in any case."""
        self.finder.n_jobs = workers
        return Neighbors(*self.finder.kneighbors(X, k))

    def within(self, X: Any, r: Any, workers: int, sort: bool, distances: bool) -> Matches:
        self.finder.n_jobs = workers
        found = self.finder.radius_neighbors(X, r, distances, sort)
        return flattened(found if distances else (None, found), self.points.shape[0])


class TreeSearch:
    """The tree's search. It hands sparse queries to scikit-learn."""

    origin: Array | None = None  # what is subtracted from every point and query

    def __init__(
        self,
        X: Array,
        metric: metrics.Metric,
        name: str,
        params: Any,
        workers: int,
        few: int = _FEW_ROWS,
    ):
        """A wide table of `few` rows or fewer stays one leaf."""
        self.name, self.params = name, params
        if is_stretched(metric):
            self.origin = _exact_origin(X)
        leaf_size = few if len(X) <= few and X.shape[1] >= _MANY_AXES else None
        with renumbered(name="X"):
            self.tree = KDTree(self.placed(X), metric=metric, leaf_size=leaf_size, workers=workers)

    def stored(self) -> Array:
        points = self.tree.points[:]
        return points if self.origin is None else points + self.origin

    def placed(self, X: Array) -> Array:
        """Points or queries in the tree's coordinates."""
        if self.origin is not None:
            return inputs.reals(X, "X") - self.origin
        return _with_exact_poles(X) if self.name == "haversine" else X

    def nearest(self, X: Any, k: int, workers: int, allowed: Array | None = None) -> Neighbors:
        if X is None:
            return self.tree.query_self(k, allowed=allowed, workers=workers)
        if issparse(X):
            return self._foreign().nearest(X, k, workers)
        X, zeros = self._measurable(X)
        with renumbered(name="X"):
            found = self.tree.query(X, k, allowed=allowed, workers=workers)
        if len(zeros):
            first = np.arange(k) if allowed is None else np.flatnonzero(allowed)[:k]
            found.distances[zeros, : len(first)], found.indices[zeros, : len(first)] = 1, first
        return found

    def within(self, X: Any, r: Any, workers: int, sort: bool, distances: bool) -> Matches:
        if issparse(X):
            return self._foreign().within(X, r, workers, sort, distances)
        X, zeros = self._measurable(X)
        with renumbered(only="x", name="X"):
            found = self.tree.query_radius(X, r, sort=sort, distances=distances, workers=workers)
        return _with_zero_vectors(found, zeros, r) if len(zeros) else found

    def _measurable(self, X: Array) -> tuple[Array, Array]:
        """The queries with ones in place of each zero vector, and the rows of those."""
        zeros = _zero_vectors(X, self.name)
        if len(zeros):
            X = X.copy()
            X[zeros] = 1
        return self.placed(X), zeros

    def _foreign(self) -> ForeignSearch:
        options = {"metric": self.name, "metric_params": self.params, "p": None}
        return ForeignSearch(self.stored(), algorithm="brute", **options)


Search = TreeSearch | ForeignSearch


def flattened(found: tuple[Any, Any], size: int) -> Matches:
    """The distances, or None, and the indices that `radius_neighbors` found among `size` rows."""
    distances, indices = found
    return Matches(
        np.concatenate(indices).astype(np.int64, copy=False),
        None if distances is None else np.concatenate(distances),
        offsets_of(np.fromiter(map(len, indices), np.int64)),
        size,
    )


def from_state(state: dict[str, Any]) -> Any:
    """Restore a search from its `vars`. Pickles hold those, so they name no private class."""
    search: Any = object.__new__(TreeSearch if "tree" in state else ForeignSearch)
    vars(search).update(state)
    return search


def build(X: Any, name: Any, params: dict[str, Any], workers: int, **options: Any) -> Search:
    """A search of `X` with an effective metric. `options` are for scikit-learn alone."""
    metric = None if issparse(X) else tree_metric(name, params, X.shape[1])
    if metric is not None and not len(_zero_vectors(X, name)):
        is_refused_by_sklearn = options["algorithm"] == "kd_tree" and is_stretched(metric)
        if not is_refused_by_sklearn:
            few = _FEW_LONG_ROWS if X.shape[1] >= _LONG_ROW and metric.degree == 2 else _FEW_ROWS
            return TreeSearch(X, metric, name, params, workers, few)
    if name != "precomputed":  # a matrix of distances is too large to keep twice
        X = X.copy()  # so that the caller may change the array afterwards
    return ForeignSearch(X, metric=name, metric_params=params, p=None, **options)


def _exact_origin(X: Array) -> Array | None:
    """An offset for the columns that lie far from zero, where scaling would round their gaps.

    Floats within a factor of two of each other are subtracted without rounding.
    """
    columns = np.ascontiguousarray(inputs.reals(X, "X").T)
    low, high = columns.min(axis=1).astype(np.float64), columns.max(axis=1)
    is_far = np.isfinite(low) & np.where(low > 0, high / 2 <= low, low / 2 >= high)
    return np.where(is_far, low, 0) if is_far.any() else None


def _zero_vectors(X: Array, name: str) -> Array:
    """The all-zero rows under cosine. The tree refuses them; scikit-learn puts them 1 from all."""
    return np.flatnonzero(~X.any(axis=1)) if name == "cosine" else np.empty(0, np.int64)


def _with_zero_vectors(found: Matches, zeros: Array, r: Any) -> Matches:
    """The queries `zeros` match every point if their radius reaches 1, and otherwise none."""
    size, counts = found.index_limit, found.counts.copy()
    is_real = np.ones(len(counts), bool)
    is_real[zeros] = False
    counts[zeros] = size * (np.broadcast_to(r, len(counts))[zeros] >= 1)
    total = int(counts.sum())
    memory.require(25 * total, f"{total:,} matches", "ask in smaller batches")
    source, target = is_real.repeat(found.counts), is_real.repeat(counts)
    indices, distances = np.empty(total, np.int64), None
    indices[target] = found.indices[source]
    indices[~target] = np.tile(np.arange(size), np.count_nonzero(counts[zeros]))
    if found.distances is not None:
        distances = np.ones(total)
        distances[target] = found.distances[source]
    return Matches(indices, distances, offsets_of(counts), size)


def _with_exact_poles(X: Array) -> Array:
    """In float32 a pole's latitude rounds to a little beyond π/2, which the tree would refuse."""
    if not (is_pole := np.abs(X[:, 0]) == np.float32(math.pi / 2)).any():
        return X
    X = X.astype(np.float64)
    X[is_pole, 0] = np.copysign(math.pi / 2, X[is_pole, 0])
    return X
