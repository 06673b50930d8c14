"""Metrics of directions, which search among unit vectors."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._base import arrays, axes, inputs, pickles
from .._base.types import Array, Columns
from .._kernels.embedding import NORMALISED, ON_SPHERE, Embedding, find_divisors
from .._kernels.search import distances
from .base import Metric, runs_of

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
        self._set(compiled=distances.HalfChord(), embedding=Embedding(NORMALISED))

    def _why_not_embedded(self) -> str:
        return "is a zero vector, which has no cosine distance"


def unit_divisors(rows: Array) -> Array:
    """For each row, the two numbers by which `Cosine` divides it in turn."""
    divisors = np.empty((len(rows), 2))
    for run in runs_of(rows):
        find_divisors(arrays.read_only(rows[run]), divisors[run], np.empty(rows.shape[1]))
    return divisors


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

    def _set_sphere(self, diameter: float, first_longitude: float) -> None:
        starts, lengths = np.zeros(2), np.full(2, math.inf)
        longitude_axis = 1 - self.latitude_axis
        starts[longitude_axis], lengths[longitude_axis] = first_longitude, 4 * self.pole
        embedding = Embedding(
            ON_SPHERE, starts, lengths, latitude_axis=self.latitude_axis, pole=self.pole
        )
        self._set(compiled=distances.Arc(None, diameter), embedding=embedding)

    def _why_not_embedded(self) -> str:
        what = self.axis_names[self.latitude_axis]
        return f"has a {what} beyond ±{self.pole:g}; the order must be {self._order}"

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
        # As plain floats: a compiled search serves all spheres, and trusts the types it first saw.
        self._set(radius=inputs.scale(self.radius, "radius"))
        self._set(full_turn=inputs.scale(self.full_turn, "full_turn"))
        self._set_sphere(2.0 * self.radius, -0.5 * self.full_turn)

    @property
    def pole(self) -> float:
        return self.full_turn / 4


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
        self._set_sphere(360 / math.pi, 0.0)  # on this sphere a degree is 1 long
