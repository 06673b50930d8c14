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


def tree_of(
    points: Array, is_complete: Array, values: Array | None = None, **options: Any
) -> "nearwood.KDTree":
    """A tree of the complete rows, whose indices are row numbers. It overwrites the other rows."""
    gaps = np.flatnonzero(~is_complete)
    if len(gaps) == len(points):
        return nearwood.KDTree(points[:0], **options)
    # The others go in as copies of a complete row, and then out.
    model = int(is_complete.argmax())
    points[gaps] = points[model]
    with renumbered(lambda row: row if is_complete[row] else model):
        tree = nearwood.KDTree(points, values, **options)
    if len(gaps):
        tree.remove(gaps)
    return tree
