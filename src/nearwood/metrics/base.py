"""What every metric does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .._base import arrays, inputs, labels, pickles
from .._base.types import MAX_COORDINATE, Array, Columns
from .._kernels.embedding import Embedding, embed_rows
from .._kernels.layout import BLOCK, Points
from .._kernels.search import distances

_NO_IDS = np.empty(0, np.int32)
_COORDINATES_AT_ONCE = 2**18  # so that their copy as float64 stays in the cache


@pickles.exported_by("nearwood.metrics")
@dataclass(frozen=True)
class Metric:
    """A distance between points. Calling it measures exactly as a search does.

    Examples
    --------
    >>> import nearwood
    >>> metric = nearwood.KDTree([(0, 0)]).metric
    >>> metric.name, metric((0, 0), [(3, 4), (5, 12)])
    ('euclidean', array([ 5., 13.]))
    """

    compiled: Any = field(init=False, default=None, compare=False, repr=False)
    embedding: Embedding = field(init=False, default=Embedding(), compare=False, repr=False)
    # Searches use other coordinates than the caller's.
    embeds: bool = field(init=False, default=False, compare=False, repr=False)
    # They differ by more than wrapping round, so a box of the caller's is no box in them.
    bends: bool = field(init=False, default=False, compare=False, repr=False)

    @property
    def name(self) -> str:
        """What the metric is called, as in `KDTree(points, metric=name)`."""
        return type(self).__name__.lower()

    @property
    def degree(self) -> float:
        """2 if searches compare squared distances, or something that grows as fast; or else 1."""
        return 1.0

    def check_axes(self, dimensions: int, columns: Columns) -> None:
        """Refuse points that this metric cannot measure, by their shape and column names.

        Parameters
        ----------
        dimensions : int
            The number of coordinates of a point.
        columns : tuple or None
            Their names, if they have any.

        Examples
        --------
        >>> from nearwood.metrics import Sky
        >>> Sky().check_axes(2, ("dec", "ra"))
        Traceback (most recent call last):
        ValueError: sky points are (right ascension, declination), not ['dec', 'ra']
        """

    def embed(self, rows: Array, name: str) -> Array:
        """Turn points into the coordinates that searches use.

        Parameters
        ----------
        rows : array of shape (n, d)
            Finite points.
        name : str
            What to call them in an error.

        Returns
        -------
        array of shape (n, e)

        Examples
        --------
        >>> from nearwood.metrics import Cosine
        >>> Cosine().embed(np.array([[3.0, 4.0]]), "x")
        array([[0.6, 0.8]])
        """
        return self._embedded(self.embedding, rows, name) if self.embeds else rows

    def embeds_like(self, other: "Metric") -> bool:
        """Tell whether a tree that was built for one metric serves the other.

        Parameters
        ----------
        other : Metric

        Returns
        -------
        bool

        Examples
        --------
        >>> from nearwood.metrics import Cosine, Minkowski
        >>> Minkowski(2).embeds_like(Minkowski(1)), Minkowski(2).embeds_like(Cosine())
        (True, False)
        """
        return not other.embeds if not self.embeds else self == other

    def wrapping(self, dimensions: int) -> tuple[Array, Array] | None:
        """Tell where each axis starts, and after what length it repeats.

        Parameters
        ----------
        dimensions : int
            The number of coordinates of a point.

        Returns
        -------
        (starts, lengths) or None
            A length is `inf` for an axis that does not wrap round. `None` if none does.

        Examples
        --------
        >>> from nearwood.metrics import Geographic
        >>> Geographic().wrapping(2)
        (array([   0., -180.]), array([ inf, 360.]))
        """
        _, starts, lengths, *_ = self.embedding
        return (starts.copy(), lengths.copy()) if len(lengths) else None

    def chart(self, rows: Array) -> Array:
        """Bring the coordinates that wrap round into the range that `wrapping` gives.

        That is exact, but for a small negative coordinate on an axis that starts at 0, which is
        rounded as a period is added. No two coordinates ever swap their order round the axis.

        Parameters
        ----------
        rows : array of shape (n, d)

        Returns
        -------
        array of shape (n, d)

        Examples
        --------
        >>> from nearwood.metrics import Geographic
        >>> Geographic().chart(np.array([[10.0, 190.0]]))
        array([[  10., -170.]])
        """
        _, starts, lengths, *_ = self.embedding
        wrapping = Embedding(starts=starts, lengths=lengths)
        return self._embedded(wrapping, rows, "points") if len(lengths) else rows

    def __call__(self, a: Any, b: Any) -> Any:
        """Measure the distance between two points, or between the rows of two batches.

        Parameters
        ----------
        a, b : array-like of shape (d,) or (..., d)
            Their shapes must broadcast.

        Returns
        -------
        float64, or an array of shape (...)

        Examples
        --------
        >>> from nearwood.metrics import Minkowski
        >>> Minkowski(1)((0, 0), [(1, 2), (3, 4)])
        array([3., 7.])
        """
        labels.check_paired(a, "a", b, "b")
        first, second = inputs.reals(a, "a"), inputs.reals(b, "b")
        if not first.ndim or first.shape[-1:] != second.shape[-1:] or not first.shape[-1]:
            raise ValueError(
                f"a and b must have one dimension, not {first.shape} and {second.shape}"
            )
        self.check_axes(first.shape[-1], labels.names_of(a, "a") or labels.names_of(b, "b"))
        shape = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
        count = math.prod(shape)
        measured = np.empty(count + -count % BLOCK)
        sides = []
        for name, side in (("a", first), ("b", second)):
            rows = side.reshape(-1, side.shape[-1])
            inputs.check_coordinates(rows, name)
            rows = self.embed(rows, name)
            width = rows.shape[1]
            spread = np.broadcast_to(rows.reshape(*side.shape[:-1], width), (*shape, width))
            sides.append(np.zeros((width, len(measured))))
            sides[-1][:, :count] = spread.reshape(count, width).T
        distances.measure_pairs(self.compiled, sides[0], Points(sides[1], _NO_IDS), measured)
        return measured[:count].reshape(shape)[()]

    def __post_init__(self) -> None:
        """Check the fields, and set `compiled` if kernels can measure with this metric."""

    def __getstate__(self) -> pickles.State:
        derived = tuple(each.name for each in fields(self) if not each.init)
        return pickles.versioned(super().__getstate__(), {}, derived)

    def __setstate__(self, state: pickles.State) -> None:
        pickles.assign(self, pickles.opened(state)[0])
        self.__post_init__()

    def _set(self, **attributes: Any) -> None:
        pickles.assign(self, attributes)

    def _embedded(self, embedding: Embedding, rows: Array, name: str) -> Array:
        embedded = np.empty((len(rows), embedding.width(rows.shape[1])))
        for run in runs_of(rows):
            part = arrays.read_only(rows[run])
            if (done := embed_rows(embedding, part, embedded[run])) < len(part):
                raise inputs.BadRowError(name, run.start + done, self._why_not_embedded())
        return embedded

    def _why_not_embedded(self) -> str:
        return f"is beyond ±{MAX_COORDINATE:g} once the metric has scaled it; rescale the data"


def runs_of(rows: Array) -> Iterator[slice]:
    size = 1 + _COORDINATES_AT_ONCE // rows.shape[1]
    return (slice(start, start + size) for start in range(0, len(rows), size))


def check_names(ours: Columns, what: str, columns: Columns) -> None:
    """Refuse numbers that are labelled for the same columns as the points, in another order."""
    if ours and columns and ours != columns and not set(ours).isdisjoint(columns):
        raise ValueError(f"{what} has the columns {list(ours)}, but the points {list(columns)}")
