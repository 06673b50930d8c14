"""Which points count for each query, as the caller asked. `eligibility` makes conditions of it."""

from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .._kernels.search.keyed import holds
from ..conditions import Clause


class Filter(NamedTuple):
    """An empty part leaves nothing out."""

    allowed: Array  # by index
    beyond: Array  # by row, or one for all
    clauses: tuple[Clause, ...]

    @property
    def is_by_query(self) -> bool:
        return bool(len(self.beyond) or self.clauses)

    def of_rows(self, rows: slice | Array) -> "Filter":
        if not self.is_by_query:
            return self
        clauses = (clause._replace(query_keys=clause.query_keys[rows]) for clause in self.clauses)
        return Filter(self.allowed, radii_of(self.beyond, rows), tuple(clauses))

    def passes(self, indices: Array, distances: Array) -> Array:
        """Whether each of some points counts, given the distances as `[row, point]`."""
        is_kept = np.ones(distances.shape, np.bool_)
        if len(self.allowed):
            is_kept &= self.allowed[indices]
        if len(self.beyond):
            is_kept &= distances > self.beyond[:, None]
        for test, point_keys, query_keys in self.clauses:
            is_kept &= holds(test, point_keys[indices], query_keys[:, None])
        return is_kept


EVERYONE = Filter(np.empty(0, np.bool_), np.empty(0), ())


def radii_of(radii: Array, rows: slice | Array) -> Array:
    """Some rows of distances that are given by row, or as one for all."""
    return radii if len(radii) < 2 else radii[rows]
