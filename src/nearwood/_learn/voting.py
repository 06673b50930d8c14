"""From neighbours to predictions: the one vote and the one mean that every interface uses.

Neighbours come as flat lists: those of query `q` are at `offsets[q]:offsets[q + 1]`.
"""

import contextlib
from typing import Any

import numpy as np

from .._base import threads
from .._base.types import Array
from .._kernels import votes

WEIGHTS = ("uniform", "distance")
NOBODY = -1

_FEW_LABELS = 1000
_VOTES_PER_CALL = 2**17
_TINY = 2.0**-40  # with less weight in all, products might underflow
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
    """Sorting text is slow, so sort only one label for each hash, and those that collide."""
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
        has_exact = np.zeros(len(offsets) - 1, np.bool_)
        has_exact[offsets.searchsorted(np.flatnonzero(is_exact), "right") - 1] = True
        weights = np.where(has_exact.repeat(np.diff(offsets)), is_exact, weights)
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
    """The winning code of each query, or `NOBODY` if it has no votes.

    A tie goes to the class of the earliest neighbour, unless `ties_to_lowest`. `leaders`, if given,
    is filled with the winner after each neighbour's vote. No weight may be negative.
    """
    winners = np.empty(len(offsets) - 1, np.int64)
    weights = _EQUAL_WEIGHTS if weights is None else np.require(weights, np.float64, ["C", "W"])
    offsets, codes = (np.require(array, np.int64, ["C", "W"]) for array in (offsets, codes))

    def step(row: int, stop: int) -> int:
        scratch = np.zeros(class_count), np.zeros(class_count, np.int64)
        runs, out = offsets[row : stop + 1], winners[row:stop]
        votes.vote(runs, codes, weights, ties_to_lowest, *scratch, out, leaders)
        return stop

    pieces = 1 + len(codes) // max(_VOTES_PER_CALL, class_count)
    threads.spread(step, 0, len(winners), 1 + len(winners) // pieces, workers)
    return winners


def fill_shares(table: Array, offsets: Array, codes: Array, weights: Array | None = None) -> None:
    """Write each class's part of the vote into a contiguous `table[query, class]` of zeros."""
    counts, flat = np.diff(offsets), table.reshape(-1)
    cells = np.arange(0, table.size, table.shape[1]).repeat(counts) + codes
    np.add.at(flat, cells, 1.0 if weights is None else weights)
    totals = counts if weights is None else _sums(offsets, weights)
    flat[cells] = flat.take(cells) / totals.repeat(counts)  # only the cells with votes


def mean(offsets: Array, targets: Array, weights: Array | None = None) -> Array:
    """The mean of each query's targets, which may be rows; NaN if it has none."""
    counts, column = np.diff(offsets), (-1,) + (1,) * (targets.ndim - 1)

    def divided(weights: Array | None, targets: Array) -> tuple[Array, Array]:
        totals = counts if weights is None else _sums(offsets, weights)
        terms = targets if weights is None else targets * weights.reshape(column)
        return _sums(offsets, terms) / totals.reshape(column), totals

    with np.errstate(all="ignore"):
        means, totals = divided(weights, targets := targets.astype(np.float64, copy=False))
        is_sound = np.isfinite(means) & ((totals > _TINY) & (totals < np.inf)).reshape(column)
        if is_sound.all() or is_sound[counts > 0].all():
            return means
        # Scaling by powers of two changes no digit, and keeps the sums from overflowing.
        weights, has_any = np.ones(len(targets)) if weights is None else weights, counts > 0
        _, exponents = np.frexp(np.maximum.reduceat(weights, offsets[:-1][has_any]))
        exponents += int(counts.max()).bit_length()
        weights = np.ldexp(weights, -exponents.repeat(counts[has_any]))
        targets = np.where(weights.reshape(column) == 0, 0.0, targets)  # 0 * inf would be NaN
        return np.where(is_sound, means, divided(weights, targets)[0])


def _sums(offsets: Array, terms: Array) -> Array:
    """The sum of each query's terms."""
    starts = offsets[:-1]
    if (has_any := offsets[1:] > starts).all():
        return np.add.reduceat(terms, starts)
    sums = np.zeros((len(starts), *terms.shape[1:]))  # `reduceat` cannot sum an empty run
    sums[has_any] = np.add.reduceat(terms, starts[has_any])
    return sums
