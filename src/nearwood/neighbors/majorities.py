"""Stopping a count early: if the nearest k // 2 + 1 rows agree, the others cannot outvote them."""

from collections.abc import Callable

import numpy as np

from .._base.row_errors import renumbered
from .._base.types import Array
from .._learn.voting import NOBODY
from .search import Search

_FEWEST_NEIGHBORS, _FEWEST_QUERIES = 5, 4096
_MOST_AXES = 16  # with more, the search is apt to be a scan, whose time hardly depends on k
_SAMPLE = 128  # queries
_ENOUGH = 0.9  # of the queries must be settled, since the others are searched twice


def early_winners(search: Search, codes: Array, k: int, workers: int, X: Array) -> Array:
    """Each query's class among k equal votes, or `NOBODY` if that is still open."""
    first, *others = codes.take(search.nearest(X, k // 2 + 1, workers).indices).T
    return np.where(np.all([votes == first for votes in others], axis=0), first, NOBODY)


def would_pay(early: Callable[[Array], Array], X: Array, k: int) -> bool:
    """Whether `early` settles nearly all of a sample of the queries."""
    if k < _FEWEST_NEIGHBORS or len(X) < _FEWEST_QUERIES or X.shape[1] > _MOST_AXES:
        return False
    step = len(X) // _SAMPLE
    with renumbered(lambda row: row * step):
        return bool(np.mean(early(X[::step]) != NOBODY) >= _ENOUGH)
