"""Metrics as users see them: what `tree.metric` holds.

A built-in metric *embeds* points in the space in which the kernels measure: wrapped into the
periodic box, or turned into unit vectors.
"""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ._base import axes, inputs, labels, pickles
from ._base.types import MAX_COORDINATE, Array, Columns
from ._kernels.layout import BLOCK, Points
from ._kernels.search import distances

__all__ = [
    "EARTH_RADIUS",
    "Cosine",
    "Function",
    "Geographic",
    "Metric",
    "Minkowski",
    "Monotone",
    "Periodic",
    "Sky",
]

EARTH_RADIUS = 6_371_008.8  # metres

_NAMED_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}
_KERNELS = {1.0: distances.Manhattan, 2.0: distances.Euclidean, math.inf: distances.Chebyshev}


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

    embeds: ClassVar[bool] = False  # searches use other coordinates than the caller's
    bends: ClassVar[bool] = False  # those are unit vectors, whose axes are not the caller's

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
        >>> Cosine().embed(np.array([[3.0, 4.0]]), "x")
        array([[0.6, 0.8]])
        """
        return rows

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
        >>> Geographic().wrapping(2)
        (array([   0., -180.]), array([ inf, 360.]))
        """
        return None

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
        >>> Geographic().chart(np.array([[10.0, 190.0]]))
        array([[  10., -170.]])
        """
        wrapping = self.wrapping(rows.shape[1])
        if wrapping is None:
            return rows
        charted = rows.astype(np.float64)
        for column, start, length in zip(charted.T, *wrapping, strict=True):
            # One point is checked in Python, which is quicker than any call to NumPy.
            if length < math.inf and not (len(rows) == 1 and start <= column[0] < start + length):
                outside = (column < start) | (column >= start + length)
                turned = np.mod(column[outside], length)
                column[outside] = np.where(turned >= start + length, turned - length, turned)
        return charted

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
        return pickles.versioned(super().__getstate__(), {}, ("compiled",))

    def __setstate__(self, state: pickles.State) -> None:
        pickles.assign(self, pickles.opened(state)[0])
        self.__post_init__()

    def _compile(self, compiled: distances.Metric) -> None:
        object.__setattr__(self, "compiled", compiled)


_NO_IDS = np.empty(0, np.int32)


@pickles.exported_by("nearwood")
@dataclass(frozen=True)
class Minkowski(Metric):
    """The p-norm of the gaps between two points.

    Parameters
    ----------
    p : float
        From 1 to infinity: 1 is Manhattan, 2 Euclidean and `inf` Chebyshev.

    Examples
    --------
    >>> import nearwood
    >>> tree = nearwood.KDTree([(4, 0), (3, 3)], metric=nearwood.Minkowski(3))
    >>> tree.query((0, 0)).indices
    array([1])
    """

    p: float

    def __post_init__(self) -> None:
        inputs.refuse_units(self.p, "Minkowski's p")
        if not isinstance(self.p, numbers.Real):
            raise TypeError(f"Minkowski's p must be a number, not {self.p!r:.60}")
        if not self.p >= 1:
            raise ValueError(
                f"Minkowski's p must be at least 1, not {self.p}; for less, see nearwood.Monotone"
            )
        self._compile(_KERNELS.get(self.p, distances.PNorm)(None, float(self.p)))

    @property
    def name(self) -> str:
        return {p: name for name, p in _NAMED_POWERS.items()}.get(self.p, "minkowski")

    @property
    def degree(self) -> float:
        return 2.0 if self.p == 2 else 1.0


@dataclass(frozen=True)
class Periodic(Minkowski):
    """The p-norm to the nearest image, in a box whose opposite faces are joined.

    It is the metric of a tree that was given a `period`.

    Parameters
    ----------
    p : float
        As in `Minkowski`.
    period : tuple of float
        The box's length along each axis; `inf` for one that does not wrap round.

    Examples
    --------
    >>> print(Periodic(2, (10.0,))([1], [9]))
    2.0
    """

    period: tuple[float, ...]

    embeds = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._compile(self.compiled._replace(period=np.array(self.period)))

    def check_axes(self, dimensions: int, columns: Columns) -> None:
        if dimensions != len(self.period):
            raise ValueError(
                f"period has {len(self.period)} axes, but the points have {dimensions}"
            )

    def embeds_like(self, other: Metric) -> bool:
        return isinstance(other, Periodic) and self.period == other.period

    def wrapping(self, dimensions: int) -> tuple[Array, Array]:
        return np.zeros(dimensions), self.compiled.period

    def embed(self, rows: Array, name: str) -> Array:
        return self.chart(rows)


@dataclass(frozen=True)
class Cosine(Metric):
    """1 - cos of the angle between two vectors: `metric="cosine"`.

    Examples
    --------
    >>> print(Cosine()((1, 0), (0, 5)))
    1.0
    """

    embeds = bends = True

    def __post_init__(self) -> None:
        self._compile(distances.HalfChord())

    def embed(self, rows: Array, name: str) -> Array:
        return unit_vectors(rows, name)[0]


def unit_vectors(rows: Array, name: str) -> tuple[Array, Array]:
    """Rows scaled to length 1, and the two numbers by which each was divided in turn."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    inputs.refuse_rows(largest == 0, name, "is a zero vector, which has no cosine distance")
    scaled = np.divide(rows, largest, dtype=np.float64, order="C")
    scaled /= (lengths := np.sqrt(np.square(scaled).sum(axis=1, keepdims=True)))
    return scaled, np.array([largest[:, 0], lengths[:, 0]])


@dataclass(frozen=True)
class Spherical(Metric):
    """What `Geographic` and `Sky` share: points are two angles, and distances are great circles.

    Attributes
    ----------
    axis_names : tuple of two str
        What the two angles are called, in the order in which points have them.
    latitude_axis : int
        Which of them runs from pole to pole.
    """

    axis_names: ClassVar[tuple[str, ...]]
    latitude_axis: ClassVar[int]

    embeds = bends = True

    @property
    def degree(self) -> float:
        return 2.0

    @property
    def pole(self) -> float:
        """The latitude of the north pole: a quarter of a full turn."""
        return 90.0

    def check_axes(self, dimensions: int, columns: Columns) -> None:
        if dimensions != 2:
            raise ValueError(f"{self.name} points are {self._order}, not {dimensions} numbers")
        if columns is not None and axes.contradict(columns, self.name):
            other = axes.metric_for(columns)
            advice = f'; those need metric="{other}"' if other not in (None, self.name) else ""
            raise ValueError(f"{self.name} points are {self._order}, not {list(columns)}{advice}")

    def embed(self, rows: Array, name: str) -> Array:
        angles, pole = self.chart(rows).T, self.pole
        latitude, longitude = angles[self.latitude_axis], angles[1 - self.latitude_axis]
        if (is_past_pole := np.abs(latitude) > pole).any():
            what = self.axis_names[self.latitude_axis]
            problem = f"has a {what} beyond ±{pole:g}; the order must be {self._order}"
            inputs.refuse_rows(is_past_pole, name, problem)
        to_radians = 0.5 * math.pi / pole
        ring = np.sin((pole - np.abs(latitude)) * to_radians)  # the cosine, but 0 at the poles
        vectors = np.empty((len(rows), 3))
        vectors[:, 0] = ring * np.cos(longitude * to_radians)
        vectors[:, 1] = ring * np.sin(longitude * to_radians)
        vectors[:, 2] = np.sin(latitude * to_radians)
        return vectors

    @property
    def _order(self) -> str:
        return f"({', '.join(self.axis_names)})"


@dataclass(frozen=True)
class Geographic(Spherical):
    """The great-circle distance between (latitude, longitude) points: `metric="geographic"`.

    Parameters
    ----------
    radius : float
        The sphere's radius, in the unit of the distances: by default the Earth's, in metres.
    full_turn : float
        360 for points in degrees, or 2π for radians.

    Examples
    --------
    >>> paris, london = (48.86, 2.35), (51.51, -0.13)
    >>> round(Geographic()(paris, london) / 1000)
    343
    """

    radius: float = EARTH_RADIUS
    full_turn: float = 360.0

    axis_names = tuple(role.value for role in axes.ORDER["geographic"])
    latitude_axis = 0

    def __post_init__(self) -> None:
        inputs.refuse_units(self.radius, "radius")
        self._compile(distances.Arc(None, 2.0 * self.radius))

    @property
    def pole(self) -> float:
        return self.full_turn / 4

    def wrapping(self, dimensions: int) -> tuple[Array, Array]:
        return np.array([0.0, -0.5 * self.full_turn]), np.array([math.inf, self.full_turn])


@dataclass(frozen=True)
class Sky(Spherical):
    """The angle between (right ascension, declination) points, all in degrees: `metric="sky"`.

    Examples
    --------
    >>> Sky()((359, 0), [(1, 0), (0, 90)]).round(9)
    array([ 2., 90.])
    """

    axis_names = tuple(role.value for role in axes.ORDER["sky"])
    latitude_axis = 1

    def __post_init__(self) -> None:
        self._compile(distances.Arc(None, 360 / math.pi))  # on this sphere, a degree is 1 long

    def wrapping(self, dimensions: int) -> tuple[Array, Array]:
        return np.zeros(2), np.array([360.0, math.inf])


@dataclass(frozen=True)
class Function(Metric):
    """A Python function of which nothing is known, so that a search measures every point.

    Parameters
    ----------
    function : callable
        `function(a, b) -> float`, for two points as arrays.

    Examples
    --------
    >>> Function(math.dist)((0, 0), (3, 4))
    5.0
    """

    function: Callable[[Array, Array], float]

    def __post_init__(self) -> None:
        if isinstance(self.function, type) and issubclass(self.function, Metric):
            raise TypeError(f"metric must be {self.function.__name__}(...), not the class itself")
        if not callable(self.function):
            raise TypeError(
                f"metric must be a name or a function, and {self.function!r:.60} is not callable"
            )

    def __call__(self, a: Any, b: Any) -> float:
        return self.function(a, b)


@pickles.exported_by("nearwood")
@dataclass(frozen=True)
class Monotone(Function):
    """A function `f(a, b)`, with your word that it never shrinks when one axis's gap grows.

    That lets a search skip whole boxes. If it is not so, neighbours are missed.

    Parameters
    ----------
    function : callable
        `function(a, b) -> float`, for two points as arrays.

    Examples
    --------
    >>> import nearwood
    >>> import numpy as np
    >>> roots = nearwood.Monotone(lambda a, b: np.sqrt(abs(a - b)).sum())
    >>> nearwood.KDTree([(4, 4), (0, 9)], metric=roots).query((0, 0))
    Neighbors(distances=array([3.]), indices=array([1]))
    """


_NAMED: dict[str, Metric] = {
    **{name: Minkowski(p) for name, p in _NAMED_POWERS.items()},
    "cosine": Cosine(),
    "geographic": Geographic(),
    "sky": Sky(),
}


def resolve(metric: Any, period: Any, dimensions: int, columns: Columns) -> Metric:
    """Make the metric that `KDTree`'s arguments describe.

    Parameters
    ----------
    metric : str, Metric, callable or None
        `None` is Euclidean, unless the columns are named as angles.
    period : float, array-like or None
        The lengths of a periodic box.
    dimensions, columns
        As in `Metric.check_axes`.

    Returns
    -------
    Metric

    Examples
    --------
    >>> resolve("manhattan", 10, 2, None)
    Periodic(p=1.0, period=(10.0, 10.0))
    """
    if metric is None:
        refuse_angles(columns)
        metric = "euclidean"
    if period is not None:
        labels.names_of(period, "period", columns)
    if isinstance(metric, str):
        metric = _NAMED.get(metric) or inputs.choice(metric, "metric", tuple(_NAMED))
    resolved = metric if isinstance(metric, Metric) else Function(metric)
    if period is not None and min(lengths := _period(period, dimensions)) < math.inf:
        if not isinstance(resolved, Minkowski):
            raise ValueError(f"period cannot be used with a {resolved.name} metric")
        resolved = Periodic(resolved.p, lengths)
    resolved.check_axes(dimensions, columns)
    return resolved


def refuse_angles(columns: Columns) -> None:
    """Refuse to take degrees for lengths, when the caller has named no metric.

    Parameters
    ----------
    columns : tuple or None
        The names of the coordinates.

    Examples
    --------
    >>> refuse_angles(("latency", "longevity"))
    >>> refuse_angles(("lat", "lon"))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: the columns ['lat', 'lon'] include a latitude and a longitude, ...
    """
    if columns is not None and (metric := axes.metric_for(columns)):
        first, second = (role.value for role in axes.ORDER[metric])
        raise ValueError(
            f"the columns {list(columns)!s:.200} include a {first} and a {second}, and degrees are "
            f'not lengths; build the tree from ({first}, {second}) with metric="{metric}", or '
            'pass metric="euclidean" to measure in the numbers as they are'
        )


def _period(period: Any, dimensions: int) -> tuple[float, ...]:
    lengths = inputs.reals(period, "period").astype(np.float64)
    if lengths.shape not in ((), (dimensions,)):
        raise ValueError(f"period must be one number or {dimensions}, not of shape {lengths.shape}")
    if not ((lengths > 0) & ((lengths <= MAX_COORDINATE) | np.isinf(lengths))).all():
        raise ValueError(f"period must be positive, up to {MAX_COORDINATE:g} or inf, not {lengths}")
    return tuple(np.broadcast_to(lengths, dimensions).tolist())
