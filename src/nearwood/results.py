"""What searches return."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._base.pickles import exported_by
from ._base.types import MISSING, Array

__all__ = ["MISSING", "Matches", "Neighbors", "Pairs"]


@exported_by("nearwood")
class Neighbors(NamedTuple):
    """The neighbours that a search found, nearest first.

    Attributes
    ----------
    distances : float64 array
        `inf` in a slot with no neighbour.
    indices : int64 array of the same shape
        `MISSING` in such a slot.

    Examples
    --------
    >>> import nearwood
    >>> distances, indices = nearwood.KDTree([[0], [5]]).query([4], k=2)
    >>> distances, indices
    (array([1., 4.]), array([1, 0]))
    """

    distances: Array
    indices: Array

    @property
    def found(self) -> Array:
        """Which slots hold a neighbour.

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [5]]).query([4], k=3).found
        array([ True,  True, False])
        """
        return np.not_equal(self.indices, MISSING)

    def without(self, own: Array) -> "Neighbors":
        """Drop each stored point from its own neighbours.

        Parameters
        ----------
        own : int array of shape (m,)
            The indices of the points whose `(m, k + 1)` neighbours these are.

        Returns
        -------
        Neighbors
            Shaped `(m, k)`.

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [5]]).query([[5]], k=2).without(np.array([1]))
        Neighbors(distances=array([[5.]]), indices=array([[0]]))
        """
        is_own = self.indices == own[:, None]
        is_own[:, -1] |= ~is_own.any(axis=1)  # equal points may have crowded it out
        shape = len(own), self.indices.shape[1] - 1
        return Neighbors(*(part[~is_own].reshape(shape) for part in self))


@exported_by("nearwood")
class Pairs(NamedTuple):
    """Pairs of points: point `i[n]` and point `j[n]` are `distances[n]` apart.

    Attributes
    ----------
    i, j : int64 arrays of shape (pairs,)
    distances : float64 array of that shape, or None if they were not asked for

    Examples
    --------
    >>> import nearwood
    >>> i, j, distances = nearwood.KDTree([[0], [1], [5]]).pairs(2)
    >>> i, j, distances
    (array([0]), array([1]), array([1.]))
    """

    i: Array
    j: Array
    distances: Any


@exported_by("nearwood")
@dataclass(eq=False, repr=False, slots=True)
class Matches:
    """The matches of many queries, flat: those of query `q` are at `offsets[q]:offsets[q + 1]`.

    `matches[q]` gives them as `Neighbors`, and iterating gives those of each query in turn.

    Attributes
    ----------
    indices : int64 array of shape (matches,)
    distances : float64 array of that shape, or None for a box or if they were not asked for
    offsets : int64 array of shape (queries + 1,)
    index_limit : int
        Every index is below it.

    Examples
    --------
    >>> import nearwood
    >>> matches = nearwood.KDTree([[0], [1], [5]]).query_radius([[0], [5]], 1, sort=True)
    >>> matches.indices, matches.offsets
    (array([0, 1, 2]), array([0, 2, 3]))
    >>> [found.indices.tolist() for found in matches]
    [[0, 1], [2]]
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
        """Convert to a sparse matrix of distances, in which zeros are stored.

        Returns
        -------
        scipy.sparse.csr_array of shape (queries, index_limit)
            Its entries are `True` if there are no distances.

        Examples
        --------
        >>> import nearwood
        >>> nearwood.KDTree([[0], [1], [5]]).query_radius([[2], [4]], 2).to_sparse().toarray()
        array([[2., 1., 0.],
               [0., 0., 1.]])
        """
        from scipy.sparse import csr_array

        entries = np.ones(len(self.indices), bool) if self.distances is None else self.distances
        shape = (len(self), self.index_limit)
        return csr_array((entries, self.indices, self.offsets), shape=shape, copy=True)


def offsets_of(counts: Array) -> Array:
    """Lay runs end to end.

    Parameters
    ----------
    counts : int array of shape (m,)
        The length of each run.

    Returns
    -------
    int64 array of shape (m + 1,)
        Where each run starts, and where the last one ends.

    Examples
    --------
    >>> offsets_of(np.array([2, 0, 3]))
    array([0, 2, 2, 5])
    """
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=offsets[1:])
    return offsets


def no_neighbors(rows: int, k: int) -> Neighbors:
    """`(rows, k)` slots, all of them empty."""
    return Neighbors(np.full((rows, k), np.inf), np.full((rows, k), MISSING))
