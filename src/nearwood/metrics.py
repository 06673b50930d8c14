"""Metrics as users see them: what `tree.metric` holds.

A built-in metric *embeds* points in the space in which the kernels measure: wrapped into the
periodic box, or turned into unit vectors.
"""

import math
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ._base import inputs
from ._base.types import MAX_COORDINATE, Array
from ._kernels.layout import BLOCK, Points
from ._kernels.search import distances

EARTH_RADIUS = 6_371_008.8  # metres

_NAMED_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}
_KERNELS = {1.0: distances.Metric, 2.0: distances.Euclidean, math.inf: distances.Chebyshev}


@dataclass(frozen=True)
class Metric:
    """A distance between points. Calling it measures exactly as a search does."""

    compiled: Any = field(init=False, default=None, compare=False, repr=False)

    embeds: ClassVar[bool] = False  # whether a search's coordinates differ from the caller's ...
    bends: ClassVar[bool] = False  # ... and even run along other axes

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def degree(self) -> float:
        """The power of the distance with which its reduced form grows, at least."""
        return 1.0

    def check_axes(self, dimensions: int, columns: inputs.Columns) -> None:
        """Refuse points that this metric cannot measure, by their shape and column names."""

    def embed(self, rows: Array, name: str) -> Array:
        return rows

    def embeds_like(self, other: "Metric") -> bool:
        """Whether a tree that was built for one metric serves the other."""
        return not other.embeds if not self.embeds else self == other

    def wrapping(self, dimensions: int) -> tuple[Array, Array] | None:
        """The start and the length of each axis that wraps round; an infinite length if not."""
        return None

    def chart(self, rows: Array) -> Array:
        """The caller's coordinates, with those that wrap round brought into their first turn."""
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
        """The distance between two points, or between the rows of batches that broadcast."""
        first, second = inputs.reals(a, "a"), inputs.reals(b, "b")
        if not first.ndim or first.shape[-1:] != second.shape[-1:] or not first.shape[-1]:
            raise ValueError(
                f"a and b must have one dimension, not {first.shape} and {second.shape}"
            )
        self.check_axes(first.shape[-1], None)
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

    def _compile(self, compiled: distances.Metric) -> None:
        object.__setattr__(self, "compiled", compiled)


_NO_IDS = np.empty(0, np.int32)


@dataclass(frozen=True)
class Minkowski(Metric):
    """The p-norm of the gaps between two points, for p from 1 to infinity."""

    p: float

    def __post_init__(self) -> None:
        if not isinstance(self.p, numbers.Real):
            raise TypeError(f"Minkowski's p must be a number, not {self.p!r:.60}")
        if not self.p >= 1:
            raise ValueError(
                f"Minkowski's p must be at least 1, not {self.p}; for less, see nearwood.Monotone"
            )
        self._compile(_KERNELS.get(self.p, distances.Minkowski)(None, float(self.p)))

    @property
    def name(self) -> str:
        return {p: name for name, p in _NAMED_POWERS.items()}.get(self.p, "minkowski")

    @property
    def degree(self) -> float:
        return 2.0 if self.p == 2 else 1.0


@dataclass(frozen=True)
class Periodic(Minkowski):
    """The p-norm in a box whose opposite faces are joined."""

    period: tuple[float, ...]

    embeds = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._compile(self.compiled._replace(period=np.array(self.period)))

    def check_axes(self, dimensions: int, columns: inputs.Columns) -> None:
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
    """1 - cos of the angle between two vectors."""

    embeds = bends = True

    def __post_init__(self) -> None:
        self._compile(distances.Cosine())

    def embed(self, rows: Array, name: str) -> Array:
        largest = np.abs(rows).max(axis=1, keepdims=True)
        inputs.refuse_rows(largest == 0, name, "is a zero vector, which has no cosine distance")
        scaled = np.divide(rows, largest, dtype=np.float64, order="C")
        scaled /= np.sqrt(np.square(scaled).sum(axis=1, keepdims=True))
        return scaled


@dataclass(frozen=True)
class Geographic(Metric):
    """The great-circle distance between (latitude, longitude) points.

    By default they are in degrees, and distances in metres on the Earth.
    """

    radius: float = EARTH_RADIUS
    full_turn: float = 360.0

    embeds = bends = True

    def __post_init__(self) -> None:
        self._compile(distances.Arc(None, 2.0 * self.radius))

    @property
    def degree(self) -> float:
        return 2.0

    def check_axes(self, dimensions: int, columns: inputs.Columns) -> None:
        if dimensions != 2:
            raise ValueError(
                f"geographic points are (latitude, longitude), not {dimensions} numbers"
            )
        if columns is not None:
            words = [set(re.findall("[A-Z]?[a-z]+|[A-Z]+", str(column))) for column in columns]
            first, second = ({word.lower() for word in column} for column in words)
            if first & {"lon", "lng", "long", "longitude", "x"} or second & {"lat", "latitude"}:
                raise ValueError(
                    f"geographic points are (latitude, longitude), not {list(columns)}"
                )

    def wrapping(self, dimensions: int) -> tuple[Array, Array]:
        return np.array([0.0, -0.5 * self.full_turn]), np.array([math.inf, self.full_turn])

    def embed(self, rows: Array, name: str) -> Array:
        latitude, longitude = self.chart(rows).T
        pole, to_radians = self.full_turn / 4, 2 * math.pi / self.full_turn
        problem = f"has a latitude beyond ±{pole:g}; the order must be (latitude, longitude)"
        inputs.refuse_rows(np.abs(latitude) > pole, name, problem)
        ring = np.sin((pole - np.abs(latitude)) * to_radians)  # the cosine, but 0 at the poles
        vectors = np.empty((len(rows), 3))
        vectors[:, 0] = ring * np.cos(longitude * to_radians)
        vectors[:, 1] = ring * np.sin(longitude * to_radians)
        vectors[:, 2] = np.sin(latitude * to_radians)
        return vectors


@dataclass(frozen=True)
class Function(Metric):
    """A Python function `f(a, b) -> float` of which nothing is known, so nothing is pruned."""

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


@dataclass(frozen=True)
class Monotone(Function):
    """A function `f(a, b)`, with your word that it never shrinks when one axis's gap grows.

    That lets a search skip whole boxes. If it is not so, neighbours are missed.
    """


_NAMED: dict[str, Metric] = {
    **{name: Minkowski(p) for name, p in _NAMED_POWERS.items()},
    "cosine": Cosine(),
    "geographic": Geographic(),
}


def resolve(metric: Any, period: Any, dimensions: int, columns: inputs.Columns) -> Metric:
    """The metric that the `metric` and `period` arguments describe."""
    if isinstance(metric, str):
        metric = _NAMED.get(metric) or inputs.choice(metric, "metric", tuple(_NAMED))
    resolved = metric if isinstance(metric, Metric) else Function(metric)
    if period is not None and min(lengths := _period(period, dimensions)) < math.inf:
        if not isinstance(resolved, Minkowski):
            raise ValueError(f"period cannot be used with a {resolved.name} metric")
        resolved = Periodic(resolved.p, lengths)
    resolved.check_axes(dimensions, columns)
    return resolved


def _period(period: Any, dimensions: int) -> tuple[float, ...]:
    lengths = inputs.reals(period, "period").astype(np.float64)
    if lengths.shape not in ((), (dimensions,)):
        raise ValueError(f"period must be one number or {dimensions}, not of shape {lengths.shape}")
    if not ((lengths > 0) & ((lengths <= MAX_COORDINATE) | np.isinf(lengths))).all():
        raise ValueError(f"period must be positive, up to {MAX_COORDINATE:g} or inf, not {lengths}")
    return tuple(np.broadcast_to(lengths, dimensions).tolist())
