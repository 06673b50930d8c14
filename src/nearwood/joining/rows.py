"""Rows that lack a coordinate or a key. They are not searched, and the rest keep their numbers."""

from typing import Any

import numpy as np

import nearwood

from .._base.row_errors import renumbered
from .._base.types import Array


def has_gap(points: Array) -> Array:
    gaps = np.isnan(points)
    return np.any(gaps, axis=1) if gaps.any() else np.zeros(len(points), bool)


def complete(cells: Array, is_complete: Array) -> Array:
    """The cells of the complete rows, with no copy if all are."""
    return cells if is_complete.all() else cells[is_complete]


def by_row(cells: Array, is_complete: Array) -> Array:
    """The other way: each row that is not complete gets a copy of a cell."""
    return cells if is_complete.all() else cells[np.maximum(is_complete.cumsum() - 1, 0)]


def tree_of(
    points: Array, is_complete: Array, values: Array | None = None, **options: Any
) -> "nearwood.KDTree":
    """A tree of the complete rows' points and values, whose indices are the rows' numbers."""
    if not len(points):
        return nearwood.KDTree(points, **options)
    # The other rows go in as copies, and then out.
    values = None if values is None else by_row(values, is_complete)
    with renumbered(lambda row: by_row(np.flatnonzero(is_complete), is_complete)[row]):
        tree = nearwood.KDTree(by_row(points, is_complete), values, **options)
    if len(points) < len(is_complete):
        tree.remove(np.flatnonzero(~is_complete))
    return tree
