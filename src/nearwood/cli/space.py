"""How a file's columns become a tree's coordinates. A saved tree carries this as metadata."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._base.inputs import BadRowError
from .._base.types import Array
from .messages import listed

_METRES = {"m": 1.0, "km": 1000.0, "mi": 1609.344, "ft": 0.3048, "nmi": 1852.0}


@dataclass(frozen=True)
class Space:
    """`is_named` is false for all the columns of a file without names: their order counts."""

    columns: list[str]
    metric: str
    is_named: bool = True
    label: str | None = None
    means: list[float] | None = None
    deviations: list[float] | None = None

    def __str__(self) -> str:
        unit = ", in metres" if self.metric == "geographic" else ""
        scaling = ", standardised" if self.means else ""
        return f"columns {listed(self.columns)}{scaling}; metric {self.metric}{unit}"

    def standardised(self, means: Array, deviations: Array) -> "Space":
        """A column that does not vary, but for rounding, is not stretched."""
        if self.metric == "geographic":
            raise ValueError(
                "--scale would bend latitude and longitude; drop it, or pass --metric euclidean"
            )
        varies = deviations > 4 * np.spacing(np.abs(means))
        return replace(
            self, means=means.tolist(), deviations=np.where(varies, deviations, 1.0).tolist()
        )

    def scaled(self, points: Array) -> Array:
        if self.means is None or self.deviations is None:
            return points
        return (points - np.array(self.means)) / np.array(self.deviations)

    def radius(self, text: str) -> float:
        """The value of --radius."""
        parts = re.fullmatch(rf"(.*?)\s*({'|'.join(_METRES)})?", text.strip().lower(), re.DOTALL)
        assert parts
        number, unit = parts.groups()
        if unit and self.metric != "geographic":
            raise ValueError(
                f"--radius {text}: a unit needs latitude and longitude; "
                "give a plain number, in the units of the coordinates"
            )
        radius = math.nan
        with contextlib.suppress(ValueError):
            radius = float(number) * _METRES.get(unit, 1.0)
        if not radius >= 0:
            raise ValueError(f"--radius must be a distance such as 0.5 or 25km, not {text!r}")
        return radius


@contextlib.contextmanager
def blaming(path: Path, rows: Array | range) -> Iterator[None]:
    """Reword the tree's complaint about one of `rows` so that it names the file's row."""
    try:
        yield
    except BadRowError as error:
        raise ValueError(f"{path}: row {rows[error.row]} (from 0) {error.problem}") from None
