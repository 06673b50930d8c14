"""Which neighbours count in a prediction, and how much: what classifiers and regressors share.

A sample weight of w stands for w copies of its row, as everywhere in scikit-learn. Bagging relies
on that: it draws its samples as weights from any estimator that takes them.
"""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing, indexable

from .._base import inputs, memory
from .._base.row_errors import renumbered
from .._base.types import Array
from .._internal import selected
from .._learn import voting
from .._learn.ballots import Ballots
from ..results import Matches, offsets_of
from .base import KSearcher, RadiusSearcher, Searcher, ragged
from .sample_weights import as_copies
from .search import Search, TreeSearch, flattened

Part = TypeVar("Part")

_CACHED_COORDINATES = 2**18
_FEW_NEIGHBORS, _MANY_NEIGHBORS = 2**16, 2**23  # in one run of queries
_SHORTEST_RUN = 2048
_ROUNDING = 1e-9  # the share by which a sum of sample weights may fall short of k


class Predictor(Searcher):
    """An estimator that predicts from its neighbours' targets."""

    def _training_set(
        self, X: Any, y: Any, sample_weight: Any, **options: Any
    ) -> tuple[Any, Array, Search | None]:
        """Validated X and y, and the search that `X` came with, if any."""
        self._validate_params()
        made, X = self._start_fit(X)
        X, y = self._validated(X, y, multi_output=True, **options)
        if issparse(y):
            size = 16 * y.shape[0] * y.shape[1]  # the table, and its codes or float64 copy
            memory.require(size, f"a dense copy of y, of shape {y.shape}", "fit fewer outputs")
            y = y.toarray()
        self._copies = None if sample_weight is None else as_copies(sample_weight, len(y))
        self._check_copies()
        return X, y, made

    def _check_copies(self) -> None:
        """Warn if the sample weights do not look like counts."""

    def _voters(self, X: Any) -> tuple[Matches, Array | None]:
        """The neighbours that count, and how many copies of each if there are sample weights."""
        raise NotImplementedError

    def _call_weights(self, function: Callable[[Any], Any], found: Matches) -> Array:
        """Flat weights from the user's function, which sees distances in scikit-learn's shape."""
        raise NotImplementedError

    def _in_runs(self, answer: Callable[[Any, slice], Part], X: Any) -> list[Part]:
        """Split `X` into runs of rows, and list `answer(X[rows], rows)` for each."""
        size = self._run_length(X)
        if size is None or len(X) <= size:
            return [answer(X, slice(None))]
        parts = []
        for start in range(0, len(X), size):
            with renumbered(start, only="X"):
                parts.append(answer(X[start : start + size], slice(start, start + size)))
        return parts

    def _run_length(self, X: Any) -> int | None:
        """How many queries to take at a time, if not all."""
        return None

    def _ballots(self, X: Any) -> Ballots:
        """Each query's voters. If it has any, their weights add up to more than zero."""
        found, copies = self._voters(X)
        if callable(self.weights):
            weights = self._call_weights(self.weights, found)
            if not (weights >= 0).all():
                raise ValueError("weights: the function returned a negative number or NaN")
            is_kept = weights > 0
            found = selected(found, is_kept)
            weights = voting.finite_weights(weights[is_kept], found.offsets)
            copies = None if copies is None else copies[is_kept]
        elif self.weights == "distance":
            weights = voting.inverse_distances(found.distances, found.offsets)
        else:
            return Ballots(found.offsets, found.indices, copies)
        return Ballots(
            found.offsets, found.indices, weights if copies is None else weights * copies
        )


class KPredictor(Predictor, KSearcher):
    """A predictor that asks the `n_neighbors` nearest rows."""

    def _check_copies(self) -> None:
        copies, k = self._copies, self.n_neighbors or 1
        if copies is not None and 1 < k <= np.median(copies[copies > 0]):
            warnings.warn(
                f"sample_weight counts copies, and most rows have n_neighbors = {k} or more, so "
                "the nearest decides alone; if they are not counts, divide them by their mean",
                stacklevel=4,
            )

    def _run_length(self, X: Any) -> int | None:
        if not self._is_on_tree(X) or callable(self.weights):  # a function may want all at once
            return None
        # With few training rows, short runs keep all the work in the cache. With many, the search
        # gains more from a long run, which it can put in order.
        is_small = self.n_samples_fit_ * X.shape[1] < _CACHED_COORDINATES
        neighbors = _FEW_NEIGHBORS * self._workers() if is_small else _MANY_NEIGHBORS
        k = inputs.positive_integer(self.n_neighbors, "n_neighbors")
        return max(neighbors // k, _SHORTEST_RUN)

    def _is_on_tree(self, X: Any) -> bool:
        if self._is_search_overridden():
            return False
        return isinstance(X, np.ndarray) and isinstance(self._search, TreeSearch)

    def _voters(self, X: Any) -> tuple[Matches, Array | None]:
        if self._copies is None:
            distances, indices = self._nearest(X)
        else:
            found, copies = self._nearest_copies(X, self._copies)
            if not callable(self.weights) or (copies % 1).any():
                return found, copies
            # The function may weigh by rank, so give it the k columns that real copies would give.
            distances, indices = (
                flat.repeat(copies.astype(np.int64)).reshape(len(found), -1)
                for flat in (found.distances, found.indices)
            )
        offsets = voting.regular_offsets(*indices.shape)
        return Matches(indices.ravel(), distances.ravel(), offsets, self.n_samples_fit_), None

    def _nearest_copies(self, X: Any, copies: Array) -> tuple[Matches, Array]:
        """Take the nearest rows until their weights add up to k; the last may count in part."""
        k, size = inputs.positive_integer(self.n_neighbors, "n_neighbors"), len(copies)
        enough, allowed = k * (1 - _ROUNDING), None if copies.all() else copies > 0
        if (total := copies.sum() - (copies.max() if X is None else 0)) < enough:
            raise ValueError(f"n_neighbors = {k}, but sample_weight adds up to only {total:g}")
        queries = self._stored() if X is None else indexable(X)[0]
        or_nothing = np.append(copies, 0.0)  # for a slot with no neighbour
        rows, width, parts = np.arange(self._row_count(X)), min(k + (X is None), size), []
        while len(rows):
            distances, indices = (
                self._nearest(_safe_indexing(queries, rows), width)
                if self._is_search_overridden()
                else self._search.nearest(queries[rows], width, self._workers(), allowed)
            )
            offered = or_nothing.take(indices, mode="clip")
            if X is None:
                offered[indices == rows[:, None]] = 0
            after = offered.cumsum(axis=1)
            before = np.pad(after[:, :-1], [(0, 0), (1, 0)])
            is_done = (after[:, -1] >= enough) | (width == size)
            votes = is_done[:, None] & (before < enough) & (offered > 0)
            shares = np.minimum(offered, k - before)
            owners = rows.repeat(votes.sum(axis=1))
            parts.append((owners, indices[votes], distances[votes], shares[votes]))
            rows, width = rows[~is_done], min(2 * width, size)
        owners, indices, distances, shares = map(np.concatenate, zip(*parts, strict=True))
        order, offsets = owners.argsort(kind="stable"), offsets_of(np.bincount(owners))
        return Matches(indices[order], distances[order], offsets, size), shares[order]

    def _call_weights(self, function: Callable[[Any], Any], found: Matches) -> Array:
        # Fractional copies make unequal lists: the short ones repeat their last distance.
        stops = found.offsets[1:, None]
        slots = found.offsets[:-1, None] + np.arange(found.counts.max())
        weights = np.asarray(function(found.distances[np.minimum(slots, stops - 1)]), np.float64)
        if weights.shape != slots.shape:
            raise ValueError(
                f"weights: the function must return the shape {slots.shape}, not {weights.shape}"
            )
        return weights[slots < stops]


class RadiusPredictor(Predictor, RadiusSearcher):
    """A predictor that asks the rows within `radius`."""

    def _voters(self, X: Any) -> tuple[Matches, Array | None]:
        if self._is_search_overridden():
            found = flattened(self.radius_neighbors(X), self.n_samples_fit_)
        else:
            found = self._within(X, None, False, self.weights not in ("uniform", None))
        if self._copies is None:
            return found, None
        found = selected(found, self._copies[found.indices] > 0)
        return found, self._copies[found.indices]

    def _call_weights(self, function: Callable[[Any], Any], found: Matches) -> Array:
        lists = function(ragged(found.distances, found.offsets))
        if [np.shape(part) for part in lists] != [(count,) for count in found.counts.tolist()]:
            raise ValueError("weights: the function must return one weight for each distance")
        return np.concatenate(list(lists)).astype(np.float64, copy=False)
