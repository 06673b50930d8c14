"""The names of columns and the labels of rows. Cells go by position, so labels must agree."""

from collections import deque
from typing import Any

import numpy as np

from . import frames
from .errors import refuse_rows
from .types import Columns

_UNLABELLED = {float, int, list, tuple, np.ndarray, np.float64}


def names_of(data: Any, name: str, known: Columns = None, owner: str = "the tree") -> Columns:
    """The column names of a frame, of one of its rows or of a list of rows, if there are any.

    They are refused if they differ from the `known` ones, which `owner` was built from.
    """
    if isinstance(data, np.ndarray):
        return None
    if type(data) in (list, tuple) and _UNLABELLED.issuperset(map(type, data)):
        return None
    columns = frames.columns_of(data)
    if columns is not None:
        if known is not None and columns != known:
            raise _mismatch(name, columns, known, owner)
        return columns
    rows = _labels_of_rows(data)
    if not rows:
        return None
    for labels in rows:
        # Any series has labels, if only 0, 1, 2. They count where they share a name with the rest.
        for others, whose in ((known, owner), (rows[0], "its first row")):
            if others is not None and labels != others and not set(labels).isdisjoint(others):
                raise _mismatch(name, labels, others, whose)
    return rows[0] if all(isinstance(label, str | tuple) for label in rows[0]) else None


def _labels_of_rows(data: Any) -> list[tuple[Any, ...]]:
    """The distinct labels of the pandas series in `data`, which is one row or a list of them."""
    rows = data if isinstance(data, list | tuple | deque) else [data]
    return [labels for labels in dict.fromkeys(map(frames.labels_of, rows)) if labels]


def _mismatch(name: str, given: tuple[Any, ...], known: tuple[Any, ...], owner: str) -> ValueError:
    return ValueError(
        f"{name} has the columns {list(given)}, but {owner} was built from {list(known)}"
    )


def check_aligned(first: Any, first_name: str, second: Any, second_name: str) -> None:
    """Refuse two arguments that are paired by row, if their own labels pair them otherwise."""
    theirs = frames.index_of(second)
    if theirs is None:
        if frames.is_dask(second) and frames.is_dask(first):
            raise TypeError(
                f"{first_name} and {second_name} are Dask objects, whose rows may come in a new "
                "order each time; compute their frame once, and take both from the result"
            )
        return
    ours = frames.index_of(first)
    if ours is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    our_codes, their_codes = np.split(ours.append(theirs).factorize()[0], 2)
    if np.array_equal(np.sort(our_codes), np.sort(their_codes)):
        problem = (
            f"has another label than that row of {first_name}: the two have the same index in "
            "different orders. Take both from one frame, or pass .to_numpy() to pair by position"
        )
        refuse_rows(our_codes != their_codes, second_name, problem)


def check_paired(first: Any, first_name: str, second: Any, second_name: str) -> None:
    """Refuse two sets of points that go together, if their columns or their rows do not."""
    names_of(second, second_name, names_of(first, first_name), first_name)
    if getattr(first, "ndim", None) == getattr(second, "ndim", None):  # not a row and a frame
        check_aligned(first, first_name, second, second_name)
