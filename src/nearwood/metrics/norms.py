"""The p-norms: plain, weighted, and in a periodic box."""

import math
import numbers
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .._base import inputs, labels, pickles
from .._base.types import MAX_COORDINATE, Columns
from .._kernels.embedding import SCALED, Embedding
from .._kernels.search import distances
from .base import Metric, check_names

NAMED_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}

_NAMES = {p: name for name, p in NAMED_POWERS.items()}
_KERNELS = {1.0: distances.Manhattan, 2.0: distances.Euclidean, math.inf: distances.Chebyshev}


@pickles.exported_by("nearwood")
@dataclass(frozen=True, repr=False)
class Minkowski(Metric):
    """The p-norm of the gaps between two points: `sum(weights * abs(a - b) ** p) ** (1 / p)`.

    Parameters
    ----------
    p : float
        From 1 to infinity: 1 is Manhattan, 2 Euclidean and `inf` Chebyshev.
    weights : array-like of shape (d,), optional
        As SciPy's `w`: finite, and not negative. An axis of weight 0 is ignored; with `p=inf`, all
        others count alike. With `p=2`, `1 / variances` gives the standardised Euclidean distance.

    Examples
    --------
    >>> import nearwood
    >>> tree = nearwood.KDTree([(4, 0), (3, 3)], metric=nearwood.Minkowski(3))
    >>> tree.query((0, 0)).indices
    array([1])
    >>> print(nearwood.Minkowski(1, weights=[10, 1])((0, 0), (3, 4)))
    34.0
    """

    p: float
    weights: Any = None
    _names: Columns = field(init=False, default=None, compare=False)

    def __post_init__(self) -> None:
        inputs.refuse_units(self.p, "Minkowski's p")
        if not isinstance(self.p, numbers.Real):
            raise TypeError(f"Minkowski's p must be a number, not {self.p!r:.60}")
        if not self.p >= 1:
            raise ValueError(
                f"Minkowski's p must be at least 1, not {self.p}; for less, see nearwood.Monotone"
            )
        self._set(compiled=_KERNELS.get(self.p, distances.PNorm)(None, float(self.p)))
        if self.weights is not None:
            names, weights = labels.names_of(self.weights, "weights"), _checked(self.weights)
            scales = np.array([_root(weight, float(self.p)) for weight in weights])
            self._set(weights=weights, _names=names, embeds=True, bends=True)
            self._set(embedding=Embedding(SCALED, factors=scales))

    def __repr__(self) -> str:
        given = ((each.name, getattr(self, each.name)) for each in fields(self) if each.init)
        shown = ", ".join(f"{name}={item!r}" for name, item in given if item is not None)
        return f"{type(self).__name__}({shown})"

    @property
    def name(self) -> str:
        return _NAMES.get(self.p, "minkowski") if self.weights is None else "weighted minkowski"

    @property
    def degree(self) -> float:
        return 2.0 if self.p == 2 else 1.0

    def check_axes(self, dimensions: int, columns: Columns) -> None:
        if self.weights is not None and len(self.weights) != dimensions:
            raise ValueError(
                f"weights has {len(self.weights)} axes, but the points have {dimensions}"
            )
        check_names(self._names, "weights", columns)


@pickles.exported_by("nearwood.metrics")
@dataclass(frozen=True, repr=False)
class Periodic(Minkowski):
    """The p-norm to the nearest image, in a box whose opposite faces are joined.

    It is the metric of a tree that was given a `period`.

    Parameters
    ----------
    p, weights
        As in `Minkowski`.
    period : tuple of float
        The box's length along each axis; `inf` for one that does not wrap round.

    Examples
    --------
    >>> print(Periodic(2, (10.0,))([1], [9]))
    2.0
    """

    weights: Any = field(default=None, kw_only=True)
    period: tuple[float, ...]

    embeds = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(period=checked_period(self.period, np.size(self.period)))
        period = lengths = np.array(self.period, np.float64)
        if self.weights is not None:
            super().check_axes(len(period), None)
            wraps = (period < math.inf) & (self.embedding.factors > 0)
            scaled = self.embed(np.where(wraps, period, 0)[None], "period")[0]
            period = np.where(scaled > 0, scaled, math.inf)
        self._set(compiled=self.compiled._replace(period=period))
        self._set(embedding=self.embedding._replace(starts=np.zeros(len(period)), lengths=lengths))

    def check_axes(self, dimensions: int, columns: Columns) -> None:
        if dimensions != len(self.period):
            raise ValueError(
                f"period has {len(self.period)} axes, but the points have {dimensions}"
            )

    def embeds_like(self, other: Metric) -> bool:
        if isinstance(other, Periodic) and self.weights is None and other.weights is None:
            return self.period == other.period
        return self == other


def checked_period(period: Any, dimensions: int) -> tuple[float, ...]:
    lengths = inputs.reals(period, "period").astype(np.float64)
    if lengths.shape not in ((), (dimensions,)):
        raise ValueError(f"period must be one number or {dimensions}, not of shape {lengths.shape}")
    if not ((lengths > 0) & ((lengths <= MAX_COORDINATE) | np.isinf(lengths))).all():
        raise ValueError(f"period must be positive, up to {MAX_COORDINATE:g} or inf, not {lengths}")
    return tuple(np.broadcast_to(lengths, dimensions).tolist())


def _checked(given: Any) -> tuple[float, ...]:
    weights = inputs.reals(given, "weights").astype(np.float64)
    if weights.ndim != 1 or not len(weights):
        raise ValueError(f"weights must have a number for each axis, not the shape {weights.shape}")
    is_bad = ~np.isfinite(weights) | (weights < 0)
    inputs.refuse_rows(is_bad, "weights", "is negative, NaN or infinite")
    return tuple(weights.tolist())


def _root(weight: float, p: float) -> float:
    if p == 2:
        return math.sqrt(weight)  # which, unlike a power, is rounded alike on every system
    return weight ** (1 / p) if weight else 0.0
