"""From neighbours to predictions: the one vote and the one mean that every interface uses.

Neighbours come as flat lists: those of query `q` are at `offsets[q]:offsets[q + 1]`.
"""

import contextlib
from typing import Any

import numpy as np

from .._base import threads
from .._base.types import Array
from .._kernels import lists

WEIGHTS = ("uniform", "distance")
NOBODY = -1

_FEW_LABELS = 1000
_VOTES_PER_CALL = 2**17
_EQUAL_WEIGHTS = np.empty(0)
_NO_LEADERS = np.empty(0, np.int64)


def encode(labels: Array) -> tuple[Array, Array]:
    """The distinct labels, sorted if they can be, and each label's number among them."""
    kind = labels.dtype.kind
    if kind == "O":
        return _encode_objects(labels.tolist())
    if kind in "biu" and len(labels):
        low, high = int(labels.min()), int(labels.max())
        if high - low < 2**16 and high < 2**63:  # counting is many times quicker than sorting
            steps = np.subtract(labels, low, dtype=np.int64, casting="unsafe")
            is_used = np.bincount(steps) > 0
            classes = (np.flatnonzero(is_used) + low).astype(labels.dtype)
            return classes, steps if is_used.all() else (np.cumsum(is_used) - 1).take(steps)
    if kind in "US" and len(labels) > _FEW_LABELS:
        return _encode_text(labels)
    return _encode_by_sorting(labels)


def _encode_by_sorting(labels: Array) -> tuple[Array, Array]:
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.int64, copy=False)


def _encode_objects(labels: list[Any]) -> tuple[Array, Array]:
    classes = list(dict.fromkeys(labels))
    with contextlib.suppress(TypeError):  # mixed kinds have no order
        classes = sorted(classes)
    numbers = {label: number for number, label in enumerate(classes)}
    codes = np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
    return np.fromiter(classes, object, len(classes)), codes


def _encode_text(labels: Array) -> tuple[Array, Array]:
    """Sorting text is slow, so hash it, and sort only one label of each hash, and collisions."""
    unit = np.uint32 if labels.dtype.kind == "U" else np.uint8
    letters: Array = np.ascontiguousarray(labels).view(unit).reshape(len(labels), -1)
    factors = np.random.default_rng(0).integers(2**32, size=letters.shape[1], dtype=np.uint32)
    buckets = (np.einsum("ij,j->i", letters, factors) >> 16).astype(np.intp)
    rows, members = np.arange(len(labels)), np.empty(2**16, np.intp)
    members[buckets] = rows
    twins = members.take(buckets)
    collided = np.flatnonzero(letters != letters.take(twins, axis=0)) // letters.shape[1]
    twins[collided] = collided
    sorted_rows, codes = np.flatnonzero(twins == rows), np.empty(len(labels), np.int64)
    classes, codes[sorted_rows] = _encode_by_sorting(labels[sorted_rows])
    return classes, codes.take(twins)


def regular_offsets(rows: int, k: int) -> Array:
    return np.arange(rows + 1) * k


def row_numbers(offsets: Array) -> Array:
    """The query of each entry of a flat list."""
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def inverse_distances(distances: Array, offsets: Array) -> Array:
    """1 / distance; but where a query has neighbours at distance 0, they share all the weight."""
    with np.errstate(divide="ignore", over="ignore"):
        return finite_weights(1.0 / distances, offsets)


def finite_weights(weights: Array, offsets: Array) -> Array:
    """Where a query has infinite weights, they become 1 and its others 0."""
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
    workers: int = 1,
) -> Array:
    """The winning code of each query, or `NOBODY`. A neighbour with that code does not vote.

    A tie goes to the class that is listed first, or to the lowest. `leaders`, if given, is filled
    with the winner after each neighbour's vote. No weight may be negative.
    """
    winners = np.empty(len(offsets) - 1, np.int64)
    weights = _EQUAL_WEIGHTS if weights is None else np.require(weights, np.float64, ["C", "W"])
    offsets, codes = (np.require(array, np.int64, ["C", "W"]) for array in (offsets, codes))

    def step(row: int, stop: int) -> int:
        scratch = np.zeros(class_count), np.zeros(class_count, np.int64)
        runs, out = offsets[row : stop + 1], winners[row:stop]
        lists.vote(runs, codes, weights, ties_to_lowest, *scratch, out, leaders)
        return stop

    pieces = 1 + len(codes) // max(_VOTES_PER_CALL, class_count)
    threads.spread(step, 0, len(winners), 1 + len(winners) // pieces, workers)
    return winners


def shares(offsets: Array, codes: Array, class_count: int, weights: Array | None = None) -> Array:
    """Each class's part of the vote, as `[query, class]`; zeros for a query with no votes."""
    count, rows = len(offsets) - 1, row_numbers(offsets)
    cells, weights = rows * class_count + codes, np.ones(len(codes)) if weights is None else weights
    table = np.zeros(count * class_count)
    np.add.at(table, cells, weights)
    table[cells] /= np.bincount(rows, weights).take(rows)  # only the cells with votes
    return table.reshape(count, class_count)


def mean(offsets: Array, targets: Array, weights: Array | None = None) -> Array:
    """The mean of each query's targets, which may be rows; NaN if it has none."""
    counts, column = np.diff(offsets), (-1,) + (1,) * (targets.ndim - 1)
    has_any = counts > 0
    if not has_any.all():  # `reduceat` cannot sum an empty run
        means = np.full((len(counts), *targets.shape[1:]), np.nan)
        means[has_any] = mean(np.append(offsets[:-1][has_any], offsets[-1]), targets, weights)
        return means
    # Scaling by powers of two changes no digit, and keeps the sums from overflowing.
    starts, shrink = offsets[:-1], 2.0 ** -int(counts.max(initial=0)).bit_length()
    factors: Any = shrink
    totals = counts * shrink
    if weights is not None:
        _, exponents = np.frexp(np.maximum.reduceat(np.abs(weights), starts))
        weights = np.ldexp(weights, -exponents.repeat(counts)) * shrink
        factors, totals = weights.reshape(column), np.add.reduceat(weights, starts)
        targets = np.where(factors == 0, 0.0, targets)  # an ignored NaN stays ignored
    with np.errstate(invalid="ignore"):
        terms = np.multiply(targets, factors, dtype=np.float64)
        return np.add.reduceat(terms, starts) / totals.reshape(column)
