"""Checking `sample_weight`."""

from typing import Any

import numpy as np

from .._base import inputs
from .._base.types import Array


def checked(sample_weight: Any, count: int) -> Array:
    """A copy, with one weight for each row."""
    given = inputs.reals(sample_weight, "sample_weight")
    if given.shape not in ((), (count,)):
        raise ValueError(f"sample_weight must have the shape ({count},), not {given.shape}")
    weights = np.full(count, given, np.float64)
    is_bad = ~np.isfinite(weights) | (weights < 0)
    inputs.refuse_rows(is_bad, "sample_weight", "is negative, NaN or infinite")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row")
    return weights


def as_copies(sample_weight: Any, count: int) -> Array:
    """How many copies each row stands for: at least one on average, among those that count.

    Otherwise weights that were scaled to add up to 1 would make every row everyone's neighbour.
    """
    weights = checked(sample_weight, count)
    return weights / min(1.0, weights[weights > 0].mean())
