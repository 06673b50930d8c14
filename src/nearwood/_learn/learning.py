"""Predicting from the values of a tree's neighbours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base import inputs, memory, payloads
from .._base.types import Array
from .._index.snapshot import Snapshot
from .._search import batches, knn
from ..results import MISSING, Neighbors, offsets_of
from . import voting


class _NoFill:
    def __repr__(self) -> str:
        return "<an error>"


NO_FILL: Any = _NoFill()

_NEIGHBORS_AT_ONCE = 2**23


class Ballots(NamedTuple):
    """The neighbours that were found, as flat lists."""

    offsets: Array
    indices: Array
    weights: Array | None

    @classmethod
    def of(cls, neighbors: Neighbors, weights: str) -> "Ballots":
        distances, indices = neighbors
        if indices[:, -1].max(initial=0) < MISSING:
            offsets = voting.regular_offsets(*indices.shape)
            distances, indices = distances.ravel(), indices.ravel()
        else:
            found = neighbors.found
            offsets = offsets_of(found.sum(axis=1))
            distances, indices = distances[found], indices[found]
        if weights == "uniform":
            return cls(offsets, indices, None)
        if distances.min(initial=0) < 0:
            raise ValueError('weights="distance" needs a metric that is never negative')
        return cls(offsets, indices, voting.inverse_distances(distances, offsets))


def check(snapshot: Snapshot, weights: Any, as_labels: bool) -> None:
    inputs.choice(weights, "weights", voting.WEIGHTS)
    if snapshot.no_values is None:
        raise ValueError("values: this tree has none to predict from; use KDTree(points, values)")
    if as_labels and snapshot.no_values.ndim > 1:
        raise ValueError(
            f"values must be one label for each point, not {snapshot.no_values.shape[1:]}"
        )
    if not as_labels and snapshot.no_values.dtype.kind not in "biufO":
        raise TypeError(f"values must be numbers to be averaged, not {snapshot.no_values.dtype}")


def predict(
    snapshot: Snapshot, x: Array, request: knn.Request, how: Callable[..., Array], *options: Any
) -> Array:
    """`classify` or `regress`, a slab at a time, since neighbours outweigh answers by far."""
    size, answers = max(_NEIGHBORS_AT_ONCE // request.k, 1), []
    for start in range(0, max(len(x), 1), size):
        rows = slice(start, start + size)
        part = request._replace(radii=batches.radii_of(request.radii, rows))
        try:
            neighbors = knn.nearest(snapshot, x[rows], part)
            answers.append(how(snapshot, neighbors, *options, request.workers))
        except inputs.BadRowError as error:
            row = error.row + start * (error.name == "x")
            raise inputs.BadRowError(error.name, row, error.problem) from None
    return answers[0] if len(answers) == 1 else _joined(answers)


def classify(
    snapshot: Snapshot, neighbors: Neighbors, weights: str, fill: Any, workers: int = 1
) -> Array:
    ballots = Ballots.of(neighbors, weights)
    classes, codes = _encode(snapshot, ballots.indices)
    winners = voting.vote(ballots.offsets, codes, len(classes), ballots.weights, workers=workers)
    is_lonely = winners == voting.NOBODY
    if is_lonely.any():
        classes = with_extra(classes, _fill(fill, is_lonely))
    return classes.take(winners)


def with_extra(classes: Array, extra: Array) -> Array:
    """The classes and one more label, in the place that `voting.NOBODY` picks."""
    return _joined([classes, extra])


def _joined(parts: list[Array]) -> Array:
    dtype = payloads.common_dtype(parts)
    return np.concatenate([payloads.converted(part, dtype) for part in parts])


def regress(
    snapshot: Snapshot, neighbors: Neighbors, weights: str, fill: Any, _workers: int
) -> Array:
    ballots = Ballots.of(neighbors, weights)
    if _are_few(ballots.indices, snapshot):
        targets = snapshot.values(ballots.indices)
    else:
        targets = snapshot.derived(_all_values).take(_ranks(snapshot, ballots.indices), axis=0)
    if targets.dtype.kind == "O":
        is_missing = np.frompyfunc(_is_missing, 1, 1)(targets).astype(bool)
        targets = inputs.reals(np.where(is_missing, np.nan, targets), "values of the neighbours")
    _refuse_missing(np.isnan(targets).any(axis=tuple(range(1, targets.ndim))), ballots.indices)
    means = voting.mean(ballots.offsets, targets, ballots.weights)
    is_lonely = np.diff(ballots.offsets) == 0
    if is_lonely.any():
        means[is_lonely] = inputs.reals(_fill(fill, is_lonely), "fill")
    return means


def leave_one_out(
    snapshot: Snapshot, neighbors: Neighbors, weights: str, workers: int
) -> tuple[Array, Array, Array]:
    """From each stored point's nearest others: the classes, its own, and its vote at each k."""
    ballots = Ballots.of(neighbors, weights)
    classes, own = _encode(snapshot, snapshot.indices())
    codes = own.take(_ranks(snapshot, ballots.indices))
    leaders = np.empty(len(codes), np.int64)
    voting.vote(
        ballots.offsets, codes, len(classes), ballots.weights, leaders=leaders, workers=workers
    )
    return classes, own, leaders.reshape(neighbors.indices.shape)


def _fill(fill: Any, is_lonely: Array) -> Array:
    if fill is NO_FILL:
        inputs.refuse_rows(
            is_lonely, "x", "has no neighbour to predict from; pass fill= for such rows"
        )
    return payloads.as_values([fill], 1)


def _are_few(indices: Array, snapshot: Snapshot) -> bool:
    """Whether looking these up beats a table of all values, which each change would throw away."""
    return 8 * len(indices) < snapshot.size


def _ranks(snapshot: Snapshot, indices: Array) -> Array:
    """The places of stored indices in `snapshot.indices()`."""
    if snapshot.size == snapshot.next_index:
        return indices
    if snapshot.next_index > 8 * len(indices):
        return snapshot.indices().searchsorted(indices)
    ranks = np.empty(snapshot.next_index, np.int64)
    ranks[snapshot.indices()] = np.arange(snapshot.size)
    return ranks.take(indices)


def _all_values(snapshot: Snapshot) -> Array:
    return snapshot.values(snapshot.indices())


def _encode(snapshot: Snapshot, indices: Array) -> tuple[Array, Array]:
    """Classes, and the code of each index. A missing label is an error only if it is among them."""
    if _are_few(indices, snapshot):
        classes, codes, is_missing = _encode_labels(snapshot.values(indices))
    else:
        classes, codes, is_missing = snapshot.derived(_encode_all)
        codes = codes.take(_ranks(snapshot, indices))
    if is_missing.any():
        _refuse_missing(is_missing[codes], indices)
    return classes, codes


def _encode_all(snapshot: Snapshot) -> tuple[Array, Array, Array]:
    return _encode_labels(_all_values(snapshot))


def _encode_labels(labels: Array) -> tuple[Array, Array, Array]:
    """Classes, codes, and which classes stand for a missing label."""
    try:
        classes, codes = voting.encode(labels)
    except TypeError as error:
        raise TypeError(f"values must be hashable to serve as labels ({error})") from None
    if classes.dtype.kind == "O":
        return classes, codes, np.array([_is_missing(label) for label in classes], bool)
    return classes, codes, classes != classes


def _is_missing(label: Any) -> bool:
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _refuse_missing(is_missing: Any, indices: Array) -> None:
    if is_missing.any():
        raise inputs.BadRowError(
            "values", int(indices[is_missing].min()), "is missing (None or NaN)"
        )


def confusion(own: Array, votes: Array, class_count: int) -> Array:
    what = f"a confusion matrix of {class_count:,} classes"
    memory.require(8 * class_count**2, what, "are the values really labels?")
    counts = np.bincount(own * class_count + votes, minlength=class_count**2)
    return counts.reshape(class_count, class_count)
