"""Giving each query a point of its own."""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

import math

from numpy.typing import ArrayLike

from .. import _arguments as arguments
from .._search import matching
from ..conditions import Where
from ..results import Neighbors
from .holder import Holder


class Matching(Holder):
    def match(
        self,
        x: ArrayLike,
        *,
        max_distance: ArrayLike = math.inf,
        allowed: ArrayLike | None = None,
        where: Where | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """Give each of `x` a point of its own, the closest pairs first.

        The answer is that of going through all pairs in order of (distance, query, index), and
        keeping a pair when both are still free. That need not give the least total distance.

        Parameters
        ----------
        x, max_distance, allowed, where
            As in `query`.
        workers : int, optional
            Threads to find the nearest points with. Clashes are settled on one.

        Returns
        -------
        Neighbors
            Distances and indices, shaped `(...)`; `inf` and `MISSING` for a query left over.

        Examples
        --------
        >>> from nearwood import KDTree
        >>> KDTree([[0], [10]]).match([[2], [1]])
        Neighbors(distances=array([8., 1.]), indices=array([1, 0]))
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        rows, shape = arguments.queries(snapshot.plan, x)
        only = arguments.filter_for(snapshot, x, shape, allowed, None, where)
        request = arguments.request(shape, 1, workers, max_distance, 0, only, x)
        found = matching.match(snapshot, rows, request)
        return Neighbors(*(part.reshape(shape)[()] for part in found))
