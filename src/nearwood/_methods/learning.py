"""Predictions from the values of neighbours, and their accuracy."""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments as arguments
from .._base import inputs, memory
from .._base.types import Array
from .._learn import predictions
from .._learn.ballots import NO_FILL
from .._search.routes import route
from ..conditions import Where
from .holder import Holder


class Learning(Holder):
    def classify(
        self,
        x: ArrayLike,
        k: int = 5,
        *,
        weights: str = "uniform",
        power: float = 1,
        max_distance: ArrayLike = math.inf,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        fill: Any = NO_FILL,
        workers: int | None = None,
    ) -> Any:
        """Predict a label for each of `x`, by a vote of the `k` nearest points' values.

        Among tied classes, the one with the nearest member wins.

        Parameters
        ----------
        x, k, max_distance, allowed, beyond, where, workers
            As in `query`.
        weights : {"uniform", "distance"}
            With "distance" a vote counts `1 / distance ** power`, and neighbours at distance 0
            share all the weight.
        power : float
            At least 0. Uniform weights do not use it.
        fill : optional
            The answer for a query with no neighbour that counts; else that is an error.

        Returns
        -------
        array of shape (...)
            One label for one point.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> tree = KDTree([[0], [1], [5], [6]], ["low", "low", "high", "high"])
        >>> tree.classify([[2], [4]], k=3)
        array(['low', 'high'], dtype='<U4')
        """
        limits = max_distance, allowed, beyond, where
        return self._predict(predictions.classify, x, k, weights, power, limits, fill, workers)

    def regress(
        self,
        x: ArrayLike,
        k: int = 5,
        *,
        weights: str = "uniform",
        power: float = 1,
        max_distance: ArrayLike = math.inf,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        fill: Any = NO_FILL,
        workers: int | None = None,
    ) -> Any:
        """Predict a number for each of `x`, as the mean of the `k` nearest points' values.

        Parameters
        ----------
        x, k, weights, power, max_distance, allowed, beyond, where, fill, workers
            As in `classify`.

        Returns
        -------
        float64 array of shape (...)
            If the values are rows, it has their axes too.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [1], [5]], [10, 20, 90]).regress([[0], [4]], k=2)
        array([15., 55.])
        """
        limits = max_distance, allowed, beyond, where
        return self._predict(predictions.regress, x, k, weights, power, limits, fill, workers)

    def score_k(self, k_max: int, *, weights: str = "uniform", workers: int | None = None) -> Array:
        """Measure the leave-one-out accuracy of `classify` for each k, from one search.

        Parameters
        ----------
        k_max : int
            The greatest k to try.
        weights, workers
            As in `classify`.

        Returns
        -------
        float64 array of shape (k_max,)
            The share of points that the others label rightly, for k = 1 to `k_max`.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [1], [5], [6]], ["low", "low", "high", "high"]).score_k(3)
        array([1., 1., 0.])
        """
        _, own, votes = self._leave_one_out(k_max, weights, workers)
        scores = np.count_nonzero(votes == own[:, None], axis=0) / len(own)
        return np.pad(scores, (0, k_max - len(scores)), mode="edge")

    def confusion(
        self, k: int = 5, *, weights: str = "uniform", workers: int | None = None
    ) -> tuple[Array, Array]:
        """Count how `classify` labels each stored point from the others.

        Parameters
        ----------
        k, weights, workers
            As in `classify`.

        Returns
        -------
        classes : array of shape (c,)
            The distinct labels.
        counts : int64 array of shape (c, c)
            As `counts[true, predicted]`.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> classes, counts = KDTree([[0], [1], [5]], ["a", "a", "b"]).confusion(1)
        >>> classes.tolist(), counts.tolist()
        (['a', 'b'], [[2, 0], [1, 0]])
        """
        classes, own, votes = self._leave_one_out(k, weights, workers)
        return classes.copy(), predictions.confusion(own, votes[:, -1], len(classes))

    def _predict(
        self,
        predict: Callable[..., Array],
        x: ArrayLike,
        k: int,
        weights: str,
        power: float,
        limits: tuple[Any, ...],
        fill: Any,
        workers: int | None,
    ) -> Any:
        snapshot, (max_distance, *conditions) = self._snapshot, limits
        predictions.check(snapshot, weights, as_labels=predict is predictions.classify)
        inputs.refuse_units(fill, "fill")
        rows, shape = arguments.queries(snapshot.plan, x)
        k = min(inputs.positive_integer(k, "k"), max(snapshot.size, 1))
        power, workers = inputs.not_negative(power, "power"), self._threads(workers)
        only = arguments.filter_for(snapshot, x, shape, *conditions)
        request = arguments.request(shape, k, workers, max_distance, 0, only, x)
        answers = predictions.predict(snapshot, rows, request, predict, weights, power, fill)
        return answers.reshape((*shape, *answers.shape[1:]))[()]

    def _leave_one_out(
        self, k: int, weights: str, workers: int | None
    ) -> tuple[Array, Array, Array]:
        snapshot = self._snapshot
        predictions.check(snapshot, weights, as_labels=True)
        if snapshot.size < 2:
            raise ValueError(
                f"leaving one point out needs two or more, and the tree has {snapshot.size}"
            )
        votes = snapshot.size * min(inputs.positive_integer(k, "k"), snapshot.size)
        memory.require(48 * votes + 8 * int(k), f"the votes up to k={k:,}", "lower k")
        request = arguments.request((), min(k, snapshot.size - 1), self._threads(workers))
        neighbors = route(snapshot).nearest_others(snapshot, request)
        return predictions.leave_one_out(snapshot, neighbors, weights, request.workers)
