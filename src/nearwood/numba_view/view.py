"""`NumbaView`, as Python sees it."""

from __future__ import annotations

import math
import operator
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from .._base.pickles import exported_by
from .._index.buffer import Buffer
from .._index.segment import NONE_REMOVED
from .._index.snapshot import Snapshot
from .._kernels.search.conditions import ALL_POINTS
from .._search import stops
from .._search.eligibility import UNRESTRICTED
from ..results import Neighbors
from . import link
from . import methods as methods


@exported_by("nearwood.numba_view")
class NumbaView:
    """What `KDTree.for_numba` returns. Pass it to a `@numba.njit` function as an argument.

    Its methods take one point `x`: an array, a tuple or a list of numbers. They give the answers of
    `KDTree`'s methods, in Python and in compiled code, `prange` included. All views have one Numba
    type, so a function is compiled once for all trees, and may use `cache=True`.

    Numba drops an exception that is raised inside `prange`. So bad input there raises its
    `ValueError` once the function that was given the view returns.

    Examples
    --------
    >>> import nearwood
    >>> view = nearwood.KDTree([(0, 0), (3, 4), (9, 9)]).for_numba()
    >>> len(view), view.dimensions
    (3, 2)
    """

    def __init__(self, tree: Any, snapshot: Snapshot, workers: int) -> None:
        metric = snapshot.plan.metric
        if metric.compiled is None:
            raise TypeError("for_numba needs a built-in metric, not a Python function")
        self._tree = tree
        if not numba.config.DISABLE_JIT:
            self._numba_type_ = link.VIEW
            whole, dimensions = _one_tree(snapshot, workers), snapshot.plan.dimensions
            kernels = stops.all_kernels(whole, metric.compiled)
            part = whole, UNRESTRICTED[ALL_POINTS], NONE_REMOVED, kernels
            axes = metric.embedding.width(dimensions)
            packed = stops.packed([part], metric.compiled, metric.embedding, dimensions, axes)
            self._link = link.Link(self, packed, snapshot)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("for_numba"), (self._tree,)  # addresses would not travel

    def __len__(self) -> int:
        return len(self._tree)

    def __repr__(self) -> str:
        return f"<NumbaView of {self._tree!r}>"

    @property
    def dimensions(self) -> int:
        """The number of coordinates of a point."""
        return self._tree.dimensions

    def nearest(self, x: ArrayLike, max_distance: float = math.inf) -> Neighbors:
        """Find the nearest point.

        Parameters
        ----------
        x : array-like of shape (d,)
        max_distance : float
            With no point this near, the answer is `inf` and `MISSING`.

        Returns
        -------
        Neighbors
            One distance and one index.

        Examples
        --------
        >>> import nearwood
        >>> print(*nearwood.KDTree([(0, 0), (9, 9)]).for_numba().nearest((3, 4)))
        5.0 0
        """
        return self._tree.nearest(_one_point(x), max_distance=max_distance)

    def query(self, x: ArrayLike, k: int = 1, max_distance: float = math.inf) -> Neighbors:
        """Find the `k` nearest points.

        Parameters
        ----------
        x : array-like of shape (d,)
        k : int
        max_distance : float
            Places that no point this near fills hold `inf` and `MISSING`.

        Returns
        -------
        Neighbors
            Shaped `(k,)`.

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [5], [9]]).for_numba().query([4], 2)
        Neighbors(distances=array([1., 4.]), indices=array([1, 0]))
        """
        return self._tree.query(_one_point(x), k, max_distance=max_distance)

    def query_radius(self, x: ArrayLike, r: float, sort: bool = False) -> Neighbors:
        """Find the points within `r`.

        Parameters
        ----------
        x : array-like of shape (d,)
        r : float
        sort : bool
            Put them in order of (distance, index).

        Returns
        -------
        Neighbors
            As long as there are matches.

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [5], [9]]).for_numba().query_radius([4], 4, sort=True)
        Neighbors(distances=array([1., 4.]), indices=array([1, 0]))
        """
        return self._tree.query_radius(_one_point(x), r, sort=sort)[0]

    def count_radius(self, x: ArrayLike, r: float) -> int:
        """Count the points within `r`.

        Parameters
        ----------
        x : array-like of shape (d,)
        r : float

        Returns
        -------
        int

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [5], [9]]).for_numba().count_radius([4], 4)
        2
        """
        return int(self._tree.count_radius(_one_point(x), r))


def _one_point(x: ArrayLike) -> ArrayLike:
    if np.ndim(x) != 1:
        raise ValueError(f"x must be one point, of the shape (d,), not {np.shape(x)}")
    return x


def _one_tree(snapshot: Snapshot, workers: int) -> Any:
    if not snapshot.size:
        return Buffer(snapshot.plan, np.dtype(np.float64), snapshot.next_index, None, 1).tree
    return snapshot.whole(workers).to_walk()
