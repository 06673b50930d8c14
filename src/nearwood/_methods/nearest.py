"""The searches for nearest neighbours."""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

import math
from typing import Any

from numpy.typing import ArrayLike

from .. import _arguments as arguments
from .._base import inputs, labels
from .._kernels.few_queries import NEAREST
from .._search import small
from .._search.routes import route
from ..conditions import Where
from ..results import Neighbors
from .holder import Holder

_PLAIN_NUMBERS = int, float
_new = tuple.__new__  # twice as quick as a named tuple's own constructor


class Nearest(Holder):
    def query(
        self,
        x: ArrayLike,
        k: int = 1,
        *,
        max_distance: ArrayLike = math.inf,
        eps: float = 0,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """Find the `k` nearest points to each of `x`.

        Parameters
        ----------
        x : array-like of shape (d,) or (..., d)
            One point or a batch.
        k : int
            How many neighbours to find.
        max_distance : float, or one for each query
            Only points at most this far away count.
        eps : float
            Above 0, the i-th neighbour may be up to `1 + eps` times as far as the true one.
        allowed : boolean array of shape (next_index,), optional
            Only points whose index is marked count.
        beyond : float, or one for each query, optional
            Only points farther than this count. `beyond=0` passes over coincident points.
        where : Same, Different, Before, or a list of them, optional
            Only points whose keys stand so to the query's count.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        Neighbors
            Distances and indices, shaped `(..., k)`; `inf` and `MISSING` where there is none.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> tree = KDTree([(0, 0), (3, 4), (6, 8)])
        >>> tree.query((0, 0), k=2)
        Neighbors(distances=array([0., 5.]), indices=array([0, 1]))
        >>> tree.query([(3, 3), (9, 9)], max_distance=2).found
        array([[ True],
               [False]])
        """
        if type(k) is not int or k < 1:
            k = inputs.positive_integer(k, "k")
        return self._neighbors(x, k, True, max_distance, eps, allowed, beyond, where, workers)

    def nearest(
        self,
        x: ArrayLike,
        *,
        max_distance: ArrayLike = math.inf,
        eps: float = 0,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """Find the one nearest point to each of `x`.

        Parameters
        ----------
        x, max_distance, eps, allowed, beyond, where, workers
            As in `query`.

        Returns
        -------
        Neighbors
            Distances and indices, shaped `(...)`: two numbers for one point.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([(0, 0), (3, 4)]).nearest([(0, 1), (3, 2)])
        Neighbors(distances=array([1., 2.]), indices=array([0, 1]))
        """
        return self._neighbors(x, 1, False, max_distance, eps, allowed, beyond, where, workers)

    def query_self(
        self,
        k: int = 1,
        *,
        max_distance: ArrayLike = math.inf,
        eps: float = 0,
        allowed: ArrayLike | None = None,
        beyond: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """Find each stored point's `k` nearest other points.

        A point is left out by its index, so its duplicates are still found.

        Parameters
        ----------
        k, max_distance, eps, allowed, beyond, workers
            As in `query`.
        where : Same, Different, Before, or a list of them, optional
            Each takes the keys of the points alone, as in `Same(keys)`.

        Returns
        -------
        Neighbors
            Distances and indices, shaped `(n, k)`, with a row for each of `tree.indices`.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [1], [5]]).query_self().indices[:, 0]
        array([1, 0, 1])
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        labels.check_aligned(max_distance, "max_distance", allowed, "allowed")
        shape = (snapshot.size,)
        only = arguments.filter_for(snapshot, None, shape, allowed, beyond, where)
        request = arguments.request(shape, k, workers, max_distance, eps, only)
        return route(snapshot).nearest_others(snapshot, request)

    def _neighbors(
        self,
        x: ArrayLike,
        k: int,
        has_k: bool,
        max_distance: ArrayLike,
        eps: float,
        allowed: ArrayLike | None,
        beyond: ArrayLike | None,
        where: Where | None,
        workers: int | None,
    ) -> Neighbors:
        snapshot = self._snapshot
        array = arguments.batch(snapshot.plan, x)
        if beyond is None and where is None and type(eps) in _PLAIN_NUMBERS and not eps:
            reach: Any = max_distance
            if reach is not math.inf:
                reach = arguments.reach(x, array, reach, "max_distance")
            mask = None if allowed is None else inputs.allowed(allowed, snapshot.next_index)
            if workers is not None:
                inputs.workers(workers)
            if found := small.answer(snapshot, NEAREST, k, array, reach, mask, has_k):
                return _new(Neighbors, found)
        shape, workers = array.shape[:-1], self._threads(workers)
        only = arguments.filter_for(snapshot, x, shape, allowed, beyond, where)
        request = arguments.request(shape, k, workers, max_distance, eps, only, x)
        if len(shape) == 1 and has_k:
            return route(snapshot).nearest(snapshot, array, request)
        found = route(snapshot).nearest(snapshot, array.reshape(-1, array.shape[-1]), request)
        shape = (*shape, k) if has_k else shape
        return Neighbors(found.distances.reshape(shape)[()], found.indices.reshape(shape)[()])
