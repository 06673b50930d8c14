"""Who finds the neighbours: the tree where it can, and scikit-learn where it cannot.

`X` is a validated array or sparse matrix. For `nearest`, None asks for each stored point's others.
"""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
import sklearn.neighbors
from scipy.sparse import issparse

from .. import metrics
from .._base import memory
from .._base.row_errors import renumbered
from .._base.types import Array
from ..results import Matches, Neighbors, offsets_of
from ..tree import KDTree

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_TREE_METRICS = {
    **dict.fromkeys(("euclidean", "l2"), metrics.Minkowski(2.0)),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), metrics.Minkowski(1.0)),
    **dict.fromkeys(("chebyshev", "infinity"), metrics.Minkowski(math.inf)),
    "cosine": metrics.Cosine(),
    "haversine": metrics.Geographic(radius=1.0, full_turn=2 * math.pi),
}


class ForeignSearch:
    """scikit-learn's search, with results in the tree's form."""

    def __init__(self, X: Any, **options: Any) -> None:
        self.points = X
        self.finder = sklearn.neighbors.NearestNeighbors(**options).fit(X)

    def stored(self) -> Any:
        return self.points

    def nearest(self, X: Any, k: int, workers: int, allowed: Array | None = None) -> Neighbors:
        """This search ignores `allowed`: callers give the other rows no weight in any case."""
        return Neighbors(*self.finder.set_params(n_jobs=workers).kneighbors(X, k))

    def within(self, X: Any, r: Any, workers: int, sort: bool, distances: bool) -> Matches:
        found = self.finder.set_params(n_jobs=workers).radius_neighbors(X, r, distances, sort)
        lists = found[1] if distances else found
        return Matches(
            np.concatenate(lists).astype(np.int64, copy=False),
            np.concatenate(found[0]) if distances else None,
            offsets_of(np.fromiter(map(len, lists), np.int64)),
            self.points.shape[0],
        )


class TreeSearch:
    """The tree's search. It hands sparse queries to scikit-learn."""

    def __init__(self, X: Array, metric: metrics.Metric, name: str, params: Any, workers: int):
        with renumbered(name="X"):
            self.tree = KDTree(_with_exact_poles(X, name), metric=metric, workers=workers)
        self.name, self.params = name, params

    def stored(self) -> Array:
        return self.tree.points[self.tree.indices]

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
        with renumbered(name="X"):
            found = self.tree.query_radius(X, r, sort=sort, distances=distances, workers=workers)
        return _with_zero_vectors(found, zeros, r) if len(zeros) else found

    def _measurable(self, X: Array) -> tuple[Array, Array]:
        """Queries that the tree takes, and the rows where it got a stand-in for a zero vector."""
        zeros = _zero_vectors(X, self.name)
        if len(zeros):
            X = X.copy()
            X[zeros] = 1
        return _with_exact_poles(X, self.name), zeros

    def _foreign(self) -> ForeignSearch:
        options = {"metric": self.name, "metric_params": self.params, "p": None}
        return ForeignSearch(self.stored(), algorithm="brute", **options)


Search = TreeSearch | ForeignSearch


def from_state(state: dict[str, Any]) -> Search:
    """A search from its `vars`, which a pickle holds without naming its class."""
    search: Any = object.__new__(TreeSearch if "tree" in state else ForeignSearch)
    vars(search).update(state)
    return search


def effective_metric(metric: Any, p: Any, given: dict[str, Any] | None) -> tuple[Any, Any]:
    """The metric and its parameters as scikit-learn reports them: Minkowski's p=2 is Euclidean."""
    params = dict(given or {})
    if "p" in params and p is not None:
        warnings.warn("metric_params has a p, so the parameter p is ignored", SyntaxWarning, 4)
    if metric != "minkowski":
        return metric, params
    p, w = params.pop("p", p), params.pop("w", None)
    if not isinstance(p, Real):
        raise ValueError(f"metric='minkowski' needs a number as p, not {p!r:.60}")
    if w is None and float(p) in _NAMED_POWERS:
        return _NAMED_POWERS[float(p)], params
    return metric, {**params, "p": p, "w": w}


def build(X: Any, name: Any, params: dict[str, Any], workers: int, **options: Any) -> Search:
    """A search of `X` with an effective metric. `options` are for scikit-learn alone."""
    metric = _tree_metric(name, params)
    if metric is not None and not issparse(X) and not len(_zero_vectors(X, name)):
        return TreeSearch(X, metric, name, params, workers)
    if name != "precomputed":  # which is too large to keep twice
        X = X.copy()  # scikit-learn would search the caller's array, whatever became of it
    return ForeignSearch(X, metric=name, metric_params=params, p=None, **options)


def _tree_metric(name: Any, params: dict[str, Any]) -> metrics.Metric | None:
    if name == "minkowski" and params.keys() == {"p", "w"}:
        is_plain = params["w"] is None and params["p"] >= 1
        return metrics.Minkowski(float(params["p"])) if is_plain else None
    return _TREE_METRICS.get(name) if isinstance(name, str) and not params else None


def _zero_vectors(X: Array, name: str) -> Array:
    """Under cosine the tree refuses all-zero rows, which for scikit-learn are 1 from any row."""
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


def _with_exact_poles(X: Array, name: str) -> Array:
    """In float32 a pole's latitude rounds to a little beyond π/2, which the tree would refuse."""
    if name != "haversine" or not (is_pole := np.abs(X[:, 0]) == np.float32(math.pi / 2)).any():
        return X
    X = X.astype(np.float64)
    X[is_pole, 0] = np.copysign(math.pi / 2, X[is_pole, 0])
    return X
