"""From neighbours to predictions: the one vote and the one mean that every interface uses.

Neighbours come as flat lists: those of query `q` are at `offsets[q]:offsets[q + 1]`.
"""

from typing import Any

import numpy as np

from .kernels import lists
from .kernels.layout import Array

WEIGHTS = ("uniform", "distance")
NOBODY = -1

_EQUAL_WEIGHTS = np.empty(0)
_NO_LEADERS = np.empty(0, np.int64)


def encode(labels: Array) -> tuple[Array, Array]:
    """The distinct labels, and each label's number among them. All but objects come sorted."""
    if labels.dtype.kind == "O":
        numbers: dict[Any, int] = {}
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)
        return np.fromiter(numbers, object, len(numbers)), codes
    if labels.dtype.kind in "iu" and len(labels) and labels.min() >= 0 and labels.max() < 2**16:
        is_used = np.bincount(labels.astype(np.intp)) > 0  # many times quicker than sorting
        return np.flatnonzero(is_used).astype(labels.dtype), (np.cumsum(is_used) - 1)[labels]
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.int64, copy=False)


def regular_offsets(rows: int, k: int) -> Array:
    return np.arange(rows + 1) * k


def row_numbers(offsets: Array) -> Array:
    """The query of each entry of a flat list."""
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def inverse_distances(distances: Array, offsets: Array) -> Array:
    """1 / distance; but where a query has neighbours at distance 0, they share all the weight."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1.0 / distances
    is_exact = np.isinf(weights)
    if is_exact.any():
        rows = row_numbers(offsets)
        has_exact = np.bincount(rows[is_exact], minlength=len(offsets)) > 0
        weights = np.where(has_exact[rows], is_exact, weights)
    return weights


def vote(
    offsets: Array,
    codes: Array,
    class_count: int,
    weights: Array | None = None,
    *,
    ties_to_lowest: bool = False,
    leaders: Array = _NO_LEADERS,
) -> Array:
    """The winning code of each query, or `NOBODY`, which as a neighbour's code abstains.

    A tie goes to the class that is listed first, or to the lowest. `leaders`, if given, is filled
    with the winner after each neighbour's vote. No weight may be negative.
    """
    winners = np.empty(len(offsets) - 1, np.int64)
    weights = _EQUAL_WEIGHTS if weights is None else np.require(weights, np.float64, ["C", "W"])
    scratch = np.zeros(class_count), np.zeros(class_count, np.int64)
    offsets, codes = (np.require(array, np.int64, ["C", "W"]) for array in (offsets, codes))
    lists.vote(offsets, codes, weights, ties_to_lowest, *scratch, winners, leaders)
    return winners


def mean(offsets: Array, targets: Array, weights: Array | None = None) -> Array:
    """The mean of each query's targets, which may be rows; NaN if it has none."""
    counts = np.diff(offsets)
    means = np.full((len(counts), *targets.shape[1:]), np.nan)
    starts, column = offsets[:-1][counts > 0], (-1,) + (1,) * (targets.ndim - 1)
    if not len(starts):
        return means
    if weights is None:
        totals = counts[counts > 0]
    else:
        totals, weights = np.add.reduceat(weights, starts), weights.reshape(column)
        targets = np.where(weights == 0, 0.0, targets) * weights  # an ignored NaN stays ignored
    with np.errstate(invalid="ignore"):
        means[counts > 0] = np.add.reduceat(targets, starts, dtype=np.float64) / totals.reshape(
            column
        )
    return means
