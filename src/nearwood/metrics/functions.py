"""Metrics that are Python functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._base import pickles
from .._base.types import Array
from .base import Metric


@pickles.exported_by("nearwood.metrics")
@dataclass(frozen=True)
class Function(Metric):
    """A Python function of which nothing is known, so that a search measures every point.

    Parameters
    ----------
    function : callable
        `function(a, b) -> float`, for two points as arrays.

    Examples
    --------
    >>> import math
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
