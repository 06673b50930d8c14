"""What searches return."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._base.types import MISSING, Array

__all__ = ["MISSING", "Matches", "Neighbors", "Pairs"]


class Neighbors(NamedTuple):
    """Distances and indices of one shape. A slot with no neighbour holds `inf` and `MISSING`."""

    distances: Array
    indices: Array

    @property
    def found(self) -> Array:
        """Which slots hold a neighbour."""
        return np.not_equal(self.indices, MISSING)

    def without(self, own: Array) -> "Neighbors":
        """From `(m, k + 1)` neighbours of the stored points `own`, the `k` other than itself."""
        is_own = self.indices == own[:, None]
        is_own[:, -1] |= ~is_own.any(axis=1)  # equal points may have crowded it out
        shape = len(own), self.indices.shape[1] - 1
        return Neighbors(*(part[~is_own].reshape(shape) for part in self))


class Pairs(NamedTuple):
    """Point `i[n]` and point `j[n]` are `distances[n]` apart."""

    i: Array
    j: Array
    distances: Any  # None if they were not asked for


@dataclass(eq=False, repr=False, slots=True)
class Matches:
    """The matches of many queries, flat: those of query `q` are at `offsets[q]:offsets[q + 1]`.

    `distances` is `None` for a box query. Every index is below `index_limit`.
    """

    indices: Array
    distances: Any
    offsets: Array
    index_limit: int

    @property
    def counts(self) -> Array:
        """The number of matches of each query."""
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, query: int) -> Neighbors:
        if not -len(self) <= operator.index(query) < len(self):
            raise IndexError(f"there is no query {query}: these are the matches of {len(self)}")
        query %= len(self)
        run = slice(self.offsets[query], self.offsets[query + 1])
        distances: Any = None if self.distances is None else self.distances[run]
        return Neighbors(distances, self.indices[run])

    def __iter__(self) -> Iterator[Neighbors]:
        return (self[query] for query in range(len(self)))

    def __repr__(self) -> str:
        return f"<Matches: {len(self.indices):,} for {len(self):,} queries>"

    def to_sparse(self) -> Any:
        """A SciPy CSR array of distances, a row for each query, with its zeros stored.

        For a box query its entries are `True`.
        """
        from scipy.sparse import csr_array

        entries = np.ones(len(self.indices), bool) if self.distances is None else self.distances
        shape = (len(self), self.index_limit)
        return csr_array((entries, self.indices, self.offsets), shape=shape, copy=True)


def offsets_of(counts: Array) -> Array:
    """Where each run starts, and the last one ends, when runs of these lengths lie end to end."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=offsets[1:])
    return offsets


def no_neighbors(rows: int, k: int) -> Neighbors:
    return Neighbors(np.full((rows, k), np.inf), np.full((rows, k), MISSING))
