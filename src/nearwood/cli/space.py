"""How a file's columns become a tree's coordinates. A saved tree carries this as metadata."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._base import axes
from .._base.errors import BadRowError
from .._base.types import Array
from .header import axis_of
from .messages import listed, named
from .systems import Axes, System

# For each metric that has a unit, the units that a radius may come in, as multiples of it.
_UNITS = {
    "geographic": {"m": 1.0, "km": 1000.0, "mi": 1609.344, "ft": 0.3048, "nmi": 1852.0},
    "sky": {"deg": 1.0, "arcmin": 1 / 60, "arcsec": 1 / 3600},
}
_METRIC_OF_UNIT = {unit: metric for metric, units in _UNITS.items() for unit in units}


@dataclass(frozen=True)
class Space:
    """Unless the columns are named, those of the queries are matched with them by position."""

    columns: list[str]
    metric: str
    is_named: bool = True
    label: str | None = None
    means: list[float] | None = None
    deviations: list[float] | None = None
    system: System | None = None  # of the file's coordinates

    @property
    def axes(self) -> Axes:
        """Which of the columns are x, y and z."""
        return [1, 0] if self.metric == "geographic" else list(map(axis_of, self.columns))

    @property
    def is_converted(self) -> bool:
        """Whether the tree holds metres in the place of the file's mixture of units."""
        return bool(self.system and not self.means and self.system.has_mixed_units(self.axes))

    def __str__(self) -> str:
        unit = ""
        if self.metric == "geographic":
            unit = f", in metres; {listed(self.columns[:1])} is the latitude"
        elif self.metric == "sky":
            unit = f", in degrees; {listed(self.columns[1:])} is the declination"
        elif self.system and not self.means and {0, 1} <= set(self.axes):
            units = "converted to metres" if self.is_converted else f"in {self.system.unit_name}"
            unit = f", {units} ({self.system.name})"
        scaling = ", standardised" if self.means else ""
        return f"columns {listed(self.columns)}{scaling}; metric {self.metric}{unit}"

    def standardised(self, means: Array, deviations: Array) -> "Space":
        """A column that does not vary, but for rounding, is not stretched."""
        if self.metric in axes.ORDER:
            raise ValueError(
                f"--scale would bend {_angles(self.metric)}; drop it, or pass --metric euclidean"
            )
        varies = deviations > 4 * np.spacing(np.abs(means))
        return replace(
            self, means=means.tolist(), deviations=np.where(varies, deviations, 1.0).tolist()
        )

    def scaled(self, points: Array) -> Array:
        """The file's coordinates as the tree's."""
        if self.system and self.is_converted:
            return self.system.in_metres(points, self.axes)
        if self.means is None or self.deviations is None:
            return points
        return (points - np.array(self.means)) / np.array(self.deviations)

    def point(self, text: str, option: str) -> Array:
        """The value of an option that is a point, as the tree's coordinates."""
        numbers = [math.nan]
        with contextlib.suppress(ValueError):
            numbers = [float(cell) for cell in text.split(",")]
        if not all(map(math.isfinite, numbers)) or len(numbers) != len(self.columns):
            raise ValueError(
                f"{option} must have a number for each of {listed(self.columns)}, "
                f"with commas between them, not {text!r}"
            )
        return self.scaled(np.array([numbers]))[0]

    def distance(self, text: str, option: str = "--radius") -> float:
        """The value of an option that is a distance."""
        pattern = rf"(.*?)\s*({'|'.join(_METRIC_OF_UNIT)})?"
        parts = re.fullmatch(pattern, text.strip().lower(), re.DOTALL)
        assert parts
        number, unit = parts.groups()
        size = self._size_of(unit) if unit else 1.0
        if size is None:
            raise ValueError(
                f"{option} {text}: {unit} is a unit that needs {_angles(_METRIC_OF_UNIT[unit])}; "
                "give a plain number, in the units of the coordinates"
            )
        distance = math.nan
        with contextlib.suppress(ValueError):
            distance = float(number) * size
        if not distance >= 0:
            raise ValueError(f"{option} must be a distance such as 0.5 or 25km, not {text!r}")
        return distance

    def _size_of(self, unit: str) -> float | None:
        """One such unit as a distance in the tree, if that is known."""
        if self.metric == _METRIC_OF_UNIT[unit]:
            return _UNITS[self.metric][unit]
        metres, system = _UNITS["geographic"].get(unit), self.system
        are_lengths = self.metric in ("euclidean", "manhattan", "chebyshev") and not self.means
        if not (metres and system and are_lengths and set(self.axes) in ({0, 1}, {0, 1, 2})):
            return None
        if self.is_converted:
            return metres
        return None if system.is_geographic else metres / system.unit


def _angles(metric: str) -> str:
    return " and ".join(role.value for role in axes.ORDER[metric])


@contextlib.contextmanager
def blaming(path: Path, rows: Array | range) -> Iterator[None]:
    """Reword the tree's complaint about one of `rows` so that it names the file's row."""
    try:
        yield
    except BadRowError as error:
        raise ValueError(f"{named(path)}: row {rows[error.row]} (from 0) {error.problem}") from None
