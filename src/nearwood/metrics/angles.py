"""Metrics of directions, which search among unit vectors."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._base import axes, inputs, pickles
from .._base.types import Array, Columns
from .._kernels.search import distances
from .base import Metric

EARTH_RADIUS = 6_371_008.8  # metres


@pickles.exported_by("nearwood.metrics")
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
        self._set(compiled=distances.HalfChord())

    def embed(self, rows: Array, name: str) -> Array:
        return unit_vectors(rows, name)[0]


def unit_vectors(rows: Array, name: str) -> tuple[Array, Array]:
    """Rows scaled to length 1, and the two numbers by which each was divided in turn."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    inputs.refuse_rows(largest == 0, name, "is a zero vector, which has no cosine distance")
    scaled = np.divide(rows, largest, dtype=np.float64, order="C")
    scaled /= (lengths := np.sqrt(np.square(scaled).sum(axis=1, keepdims=True)))
    return scaled, np.array([largest[:, 0], lengths[:, 0]])


@pickles.exported_by("nearwood.metrics")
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


@pickles.exported_by("nearwood.metrics")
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
        self._set(compiled=distances.Arc(None, 2.0 * self.radius))

    @property
    def pole(self) -> float:
        return self.full_turn / 4

    def wrapping(self, dimensions: int) -> tuple[Array, Array]:
        return np.array([0.0, -0.5 * self.full_turn]), np.array([math.inf, self.full_turn])


@pickles.exported_by("nearwood.metrics")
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
        self._set(compiled=distances.Arc(None, 360 / math.pi))  # on this sphere a degree is 1 long

    def wrapping(self, dimensions: int) -> tuple[Array, Array]:
        return np.zeros(2), np.array([360.0, math.inf])
