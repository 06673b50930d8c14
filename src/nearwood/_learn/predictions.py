"""Predicting from the values of a tree's neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import inputs, memory, payloads
from .._base.row_errors import renumbered
from .._base.types import Array
from .._index.snapshot import Snapshot
from .._kernels.few_queries import NEAREST
from .._search import knn, small
from .._search.routes import route
from ..results import Neighbors
from . import ballots, voting
from .ballots import Ballots, EncodedLabels

_NEIGHBORS_AT_ONCE = 2**23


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
    snapshot: Snapshot,
    x: Array,
    request: knn.Request,
    how: Callable[..., Array],
    weights: str,
    power: float,
    fill: Any,
) -> Array:
    """`classify` or `regress`, a run of queries at a time, to bound the neighbours in memory."""
    size, answers = max(_NEIGHBORS_AT_ONCE // request.k, 1), []
    for start in range(0, max(len(x), 1), size):
        rows = slice(start, start + size)
        with renumbered(start, only="x"):
            neighbors = _neighbors(snapshot, x[rows], request.of_rows(rows))
            if weights == "distance":
                neighbors = raised(neighbors, power)
            answers.append(how(snapshot, neighbors, weights, fill, request.workers))
    return answers[0] if len(answers) == 1 else ballots.joined(answers)


def _neighbors(snapshot: Snapshot, x: Array, request: knn.Request) -> Neighbors:
    k, radii, _, only, _ = request
    mask = only.allowed if len(only.allowed) else None
    found = not only.is_by_query and small.answer(snapshot, NEAREST, k, x, radii, mask, True)
    return Neighbors(*found) if found else route(snapshot).nearest(snapshot, x, request)


def raised(neighbors: Neighbors, power: float) -> Neighbors:
    """The distances to a power, in units of each query's least, so that no weight overflows."""
    distances, least = neighbors.distances, neighbors.distances[:, :1]
    if power == 1 or least.min(initial=0) < 0:  # negative ones are refused later
        return neighbors
    with np.errstate(all="ignore"):
        ratios = np.where(least > 0, distances / least, distances > 0)
        return neighbors._replace(distances=ratios**power)


def classify(
    snapshot: Snapshot, neighbors: Neighbors, weights: str, fill: Any, workers: int = 1
) -> Array:
    voters = Ballots.of(neighbors, weights)
    return ballots.winners(voters, _labels(snapshot, voters.indices), fill, workers)


def regress(
    snapshot: Snapshot, neighbors: Neighbors, weights: str, fill: Any, _workers: int
) -> Array:
    voters = Ballots.of(neighbors, weights)
    if _are_few(voters.indices, snapshot):
        targets = snapshot.values(voters.indices)
    else:
        targets = snapshot.derived(_all_values).take(_ranks(snapshot, voters.indices), axis=0)
    if targets.dtype.kind == "O":
        is_missing = payloads.find_missing(targets)
        targets = inputs.reals(np.where(is_missing, np.nan, targets), "values of the neighbours")
    ballots.refuse_missing(
        np.isnan(targets).any(axis=tuple(range(1, targets.ndim))), voters.indices
    )
    means = voting.mean(voters.offsets, targets, voters.weights)
    is_lonely = np.diff(voters.offsets) == 0
    if is_lonely.any():
        means[is_lonely] = inputs.reals(ballots.checked_fill(fill, is_lonely), "fill")
    return means


def leave_one_out(
    snapshot: Snapshot, neighbors: Neighbors, weights: str, workers: int
) -> tuple[Array, Array, Array]:
    """The classes, each stored point's code, and the code that its neighbours elect at each k."""
    voters = Ballots.of(neighbors, weights)
    stored = snapshot.indices()
    classes, own, _ = labels = _labels(snapshot, stored)
    labels.refuse_missing(stored)
    codes = own.take(_ranks(snapshot, voters.indices))
    leaders = np.empty(len(codes), np.int64)
    voting.vote(
        voters.offsets, codes, len(classes), voters.weights, leaders=leaders, workers=workers
    )
    return classes, own, leaders.reshape(neighbors.indices.shape)


def _are_few(indices: Array, snapshot: Snapshot) -> bool:
    """Whether to look these values up one by one, and not build the cached table of all."""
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


def _labels(snapshot: Snapshot, indices: Array) -> EncodedLabels:
    if _are_few(indices, snapshot):
        return ballots.encoded(snapshot.values(indices))
    labels = snapshot.derived(_all_labels)
    return labels._replace(codes=labels.codes.take(_ranks(snapshot, indices)))


def _all_labels(snapshot: Snapshot) -> EncodedLabels:
    return ballots.encoded(_all_values(snapshot))


def confusion(own: Array, votes: Array, class_count: int) -> Array:
    what = f"a confusion matrix of {class_count:,} classes"
    memory.require(8 * class_count**2, what, "are the values really labels?")
    counts = np.bincount(own * class_count + votes, minlength=class_count**2)
    return counts.reshape(class_count, class_count)
