"""What a classifier's `class_weight` multiplies each vote by."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import inputs
from .._base.types import Array
from .._learn import voting
from .._learn.ballots import Ballots


def of(given: Any, outputs: list[tuple[Array, Array]], copies: Array | None) -> list[Array] | None:
    """The weights of each output's classes. An output is a pair: classes, and each row's code."""
    if given is None:
        return None
    if isinstance(given, str) and given == "balanced":
        return [_balanced(np.bincount(codes, copies)) for _, codes in outputs]
    tables = given if isinstance(given, list) else [given] * len(outputs)
    if len(tables) != len(outputs) or not all(isinstance(table, Mapping) for table in tables):
        raise ValueError(
            'class_weight must be "balanced", a dict, a list with a dict for each output, or None, '
            f"not {given!r:.60}"
        )
    return [_looked_up(table, classes) for table, (classes, _) in zip(tables, outputs, strict=True)]


def applied(factors: Array, ballots: Ballots) -> Array:
    """The weight of each vote. A query whose factors are all 0 ignores them."""
    weights = 1.0 if ballots.weights is None else ballots.weights
    products = factors * weights
    if factors.all():
        return products
    rows = voting.row_numbers(ballots.offsets)
    return np.where(np.bincount(rows, products).take(rows) > 0, products, weights)


def _balanced(counts: Array) -> Array:
    is_present = counts > 0  # sample weights may leave a class with no rows
    return np.divide(counts[is_present].mean(), counts, np.zeros(len(counts)), where=is_present)


def _looked_up(table: Mapping[Any, Any], classes: Array) -> Array:
    labels = classes.tolist()
    # A fold of a cross-validation may lack a class. So, as in scikit-learn, an unknown key is an
    # error only if some class has no key.
    if (spare := table.keys() - set(labels)) and not table.keys() >= set(labels):
        raise ValueError(f"class_weight has {list(spare)!r:.60}, but y has {labels!r:.200}")
    weights = inputs.reals([table.get(label, 1) for label in labels], "class_weight")
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must hold finite numbers of 0 or more, not {table!r:.200}")
    return weights.astype(np.float64)
