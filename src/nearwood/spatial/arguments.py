"""SciPy's conventions for arguments, turned into the engine's.

Errors keep the phrases by which programs that were written for SciPy recognise them.
"""

import math
import os
from typing import Any

import numpy as np

from .._base import inputs
from .._base.types import EXACT_INTEGERS, Array


def coordinates(data: Any, name: str) -> Array:
    """Real numbers with no column names: SciPy goes by position."""
    try:
        return inputs.reals(data, name)
    except TypeError:
        if np.iscomplexobj(data):
            raise TypeError(f"{name} holds complex data, and must hold real numbers") from None
        raise


def queries(x: Any, dimensions: int) -> Array:
    """One point or a batch. On a line, a bare number is a point."""
    array = coordinates(x, "x")
    if array.ndim < 2 and not array.size:  # the engine would take it for a batch of none
        raise ValueError(
            f"x is empty; a batch with no points must have the shape (0, {dimensions})"
        )
    return array.reshape(1) if dimensions == 1 and not array.ndim else array


def not_finite(error: inputs.BadRowError) -> ValueError:
    """The engine's complaint about a row, under SciPy's name for the argument."""
    name = {"points": "data", "x": "x"}.get(error.name)
    if name is None:
        return error
    return ValueError(f"{name} must be finite and in range: row {error.row} {error.problem}")


def box(boxsize: Any, data: Array) -> Array:
    """A length for each axis of a box that holds `data`; 0 or `inf` if it does not wrap round."""
    lengths, dimensions = inputs.reals(boxsize, "boxsize"), data.shape[1]
    if lengths.shape not in ((), (1,), (dimensions,)):
        raise ValueError(f"boxsize must be one number or {dimensions}, not {lengths.shape}")
    if not (lengths >= 0).all():
        raise ValueError(f"boxsize must be positive, or 0 for an open axis, not {lengths}")
    lengths = np.broadcast_to(lengths, dimensions).astype(np.float64)
    inputs.refuse_rows(
        ((data < 0) | (data > lengths)) & np.isfinite(period(lengths)),
        "data",
        "lies outside the periodic box; wrap it with np.mod(data, boxsize)",
    )
    return lengths


def period(lengths: Array) -> Array:
    return np.where(lengths == 0, np.inf, lengths)


def whole_number(number: Any, name: str) -> int:
    """A positive integer, which may come as a float."""
    if type(number) is not int and (real := scalar(number, name)).is_integer():
        number = int(real)
    return inputs.positive_integer(number, name)


def leaf_size(number: Any) -> int:
    """SciPy drops a fraction, as in `leafsize=np.sqrt(n)`."""
    size = number if type(number) is int else np.floor(scalar(number, "leafsize"))
    return whole_number(size, "leafsize")


def scalar(number: Any, name: str) -> float:
    """One real number of any type, such as an array with no axes."""
    if isinstance(number, float) or (type(number) is int and abs(number) < EXACT_INTEGERS):
        return float(number)
    array = inputs.limits(number, name)
    if array.ndim:
        raise ValueError(f"{name} must be one number, not of shape {array.shape}")
    return float(array)


def ranks(k: Any, stored: int) -> Array:
    """The columns that a list `k` picks. All ranks beyond the stored points share one."""
    inputs.refuse_units(k, "k")
    wanted = np.asarray(k)
    if wanted.ndim != 1 or not wanted.size:
        raise ValueError(f"k must be an integer or a list of integers, not {k!r:.60}")
    return np.array([min(whole_number(rank, "k") - 1, stored) for rank in wanted.tolist()])


def distance(number: Any, name: str) -> float:
    real = scalar(number, name)
    return real if real >= 0 else inputs.radii(real, name, ()).item()  # which refuses it


def radius_of_one(r: Any) -> float:
    """The radius of a single point, which may come as an array of one."""
    if not isinstance(r, float | int) and (array := inputs.limits(r, "r")).shape == (1,):
        r = array[0]
    return distance(r, "r")


def below(bound: Any) -> float:
    """The greatest distance that is less than a bound; 0 and infinity stay as they are."""
    limit = distance(bound, "distance_upper_bound")
    return limit if limit == math.inf else math.nextafter(limit, 0)


def workers(number: Any) -> int | None:
    if number is None or number == 1:
        return 1
    if number == -1 and os.cpu_count() is None:
        raise NotImplementedError("Cannot determine the number of cores: give workers a number")
    return inputs.workers(-1 if number == -1 else number)


def weights(given: Any, sizes: tuple[int, int], is_one_tree: bool) -> tuple[Array, Array] | None:
    """An array for each tree, or `None` if neither has weights."""
    if given is None:
        return None
    if not isinstance(given, tuple):
        if not is_one_tree:
            raise ValueError("weights must be a tuple of two arrays when the trees are different")
        given = (given, given)
    if len(given) != 2:
        raise ValueError(f"weights must have an entry for each of two trees, not {len(given)}")
    if given[0] is None and given[1] is None:
        return None
    ours, theirs = (
        np.ones(size) if side is None else inputs.weights(side, size)
        for side, size in zip(given, sizes, strict=True)
    )
    return ours, theirs
