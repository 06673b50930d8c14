"""From neighbours and their labels to each query's label. It needs no tree."""

from typing import Any, NamedTuple

import numpy as np

from .._base import inputs, payloads
from .._base.types import Array
from ..results import MISSING, Neighbors, offsets_of
from . import voting


class _NoFill:
    def __repr__(self) -> str:
        return "<an error>"


NO_FILL: Any = _NoFill()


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


class EncodedLabels(NamedTuple):
    """Labels as `classes[codes]`."""

    classes: Array
    codes: Array
    is_missing: Array  # for each class, whether it is None or NaN

    def refuse_missing(self, indices: Array) -> None:
        """Raise if a code stands for a missing label. `indices` has the point of each code."""
        if self.is_missing.any():
            refuse_missing(self.is_missing[self.codes], indices)


def encoded(labels: Array) -> EncodedLabels:
    try:
        classes, codes = voting.encode(labels)
    except TypeError as error:
        raise TypeError(f"values must be hashable to serve as labels ({error})") from None
    return EncodedLabels(classes, codes, payloads.find_missing(classes))


def winners(ballots: Ballots, labels: EncodedLabels, fill: Any, workers: int = 1) -> Array:
    """Each query's label. `labels` are those of `ballots.indices`."""
    labels.refuse_missing(ballots.indices)
    classes, codes, _ = labels
    chosen = voting.vote(ballots.offsets, codes, len(classes), ballots.weights, workers=workers)
    is_lonely = chosen == voting.NOBODY
    if is_lonely.any():
        classes = with_extra(classes, checked_fill(fill, is_lonely))
    return classes.take(chosen)


def with_extra(classes: Array, extra: Array) -> Array:
    """The classes with one more label at the end, where `voting.NOBODY`, which is -1, finds it."""
    return joined([classes, extra])


def joined(parts: list[Array]) -> Array:
    dtype = payloads.common_dtype(parts)
    return np.concatenate([payloads.converted(part, dtype) for part in parts])


def checked_fill(fill: Any, is_lonely: Array) -> Array:
    """The answer for the queries that have no neighbour, as an array of one."""
    if fill is NO_FILL:
        inputs.refuse_rows(
            is_lonely, "x", "has no neighbour to predict from; pass fill= for such rows"
        )
    return payloads.as_values([fill], 1)


def refuse_missing(is_missing: Any, indices: Array) -> None:
    if is_missing.any():
        raise inputs.BadRowError(
            "values", int(indices[is_missing].min()), "is missing (None or NaN)"
        )
