"""`KDTree`'s arguments, checked against each other and against what the tree holds."""

import math
from typing import Any

import numpy as np

from . import conditions, metrics
from ._base import inputs, labels, payloads
from ._base.types import EXACT_INTEGERS, Array
from ._index import static
from ._index.snapshot import Snapshot
from ._index.static import Plan
from ._search import knn
from ._search.filters import EVERYONE, Filter

_FLOAT64 = np.dtype(np.float64)
_PLAIN_NUMBERS = float, int, np.float64


def plan(
    points: Any, dimensions: int, metric: Any, period: Any, split: Any, leaf_size: Any
) -> Plan:
    split = inputs.choice(split, "split", static.SPLITS)
    if leaf_size is None:
        leaf_size = static.BUCKET if split == "midpoint" else 1
    leaf_size = inputs.positive_integer(leaf_size, "leaf_size")
    columns = labels.names_of(points, "points")
    resolved = metrics.resolve(metric, period, dimensions, columns)
    return Plan(dimensions, columns, resolved, split, leaf_size, is_metric_assumed=metric is None)


def batch(plan: Plan, x: Any, name: str = "x") -> Array:
    """One point or any batch of them, as `(..., d)`."""
    if type(x) is np.ndarray:
        if x.dtype is _FLOAT64 and x.ndim and x.shape[-1] == plan.dimensions:
            return x
        return inputs.batch(x, name, plan.dimensions, None)
    names = labels.names_of(x, name, plan.columns)
    array = inputs.batch(x, name, plan.dimensions, None)
    if names is not None and array.size:
        plan.metric.check_axes(plan.dimensions, names)
        if plan.is_metric_assumed:
            metrics.refuse_angles(names)
    return array


def queries(plan: Plan, x: Any, name: str = "x") -> tuple[Array, tuple[int, ...]]:
    """Points as `(m, d)`, and the shape of their batch."""
    array = batch(plan, x, name)
    if array.ndim == 1:
        return array[None], ()
    if array.ndim == 2:
        return array, (len(array),)
    return array.reshape(-1, plan.dimensions), array.shape[:-1]


def radii(x: Any, shape: tuple[int, ...], r: Any, name: str = "r") -> Array:
    """One radius, or one for each query of a batch of this shape. The caller passed it as `x`."""
    if shape and type(r) is not float:
        labels.check_aligned(x, "x", r, name)
    return inputs.radii(r, name, shape)


def reach(x: Any, array: Array, r: Any, name: str = "r") -> float | Array:
    """`radii` for the `batch` of `x`, except that a plain number stays one."""
    if type(r) in _PLAIN_NUMBERS and 0 <= r <= EXACT_INTEGERS:
        return float(r)
    return radii(x, array.shape[:-1], r, name)


def request(
    shape: tuple[int, ...],
    k: int,
    workers: int,
    max_distance: Any = math.inf,
    eps: float = 0,
    only: Filter = EVERYONE,
    x: Any = None,
) -> knn.Request:
    """What to find for a batch of this shape, which the caller passed as `x`."""
    limits = radii(x, shape, max_distance, "max_distance")
    k, eps = inputs.positive_integer(k, "k"), inputs.not_negative(eps, "eps")
    return knn.Request(k, limits, eps, only, workers)


def filter_for(
    snapshot: Snapshot, x: Any, shape: tuple[int, ...], allowed: Any, beyond: Any, where: Any
) -> Filter:
    """Which points count for a batch of this shape, which the caller passed as `x`.

    Without `x`, the queries are the stored points.
    """
    only = EVERYONE
    if allowed is not None:
        only = only._replace(allowed=inputs.allowed(allowed, snapshot.next_index))
    if beyond is not None:
        labels.check_aligned(x if shape else None, "x", beyond, "beyond")
        only = only._replace(beyond=inputs.radii(beyond, "beyond", shape))
    if where is not None:
        clauses = conditions.clauses(where, x, shape, snapshot.next_index, snapshot.indices)
        only = only._replace(clauses=clauses)
    return only


def new_values(snapshot: Snapshot, points: Any, shape: tuple[int, ...], values: Any) -> Any:
    """The values of points to insert, whose batch has this shape, with an entry for each point."""
    if not shape:
        return payloads.of_one_point(values, snapshot.no_values)
    if len(shape) > 1:
        given = (*shape, snapshot.plan.dimensions)
        raise ValueError(f"points that come with values must be (d,) or (n, d), not {given}")
    labels.check_aligned(points, "points", values, "values")
    return values


def pair_weights(weights: Any, ours: Snapshot, theirs: Snapshot | None) -> Any:
    """An array for each side of a pair, or `None` if there are no weights."""
    if weights is None:
        return None
    if theirs is None:
        return (inputs.weights(weights, ours.size),) * 2
    if not isinstance(weights, tuple | list) or len(weights) != 2:
        raise TypeError("weights must be a pair of arrays, one for each tree")
    return inputs.weights(weights[0], ours.size), inputs.weights(weights[1], theirs.size)
