"""Conditions for `where`: which points count for a query, by the keys of both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ._base import keys, labels
from ._base.pickles import exported_by
from ._base.types import Array
from ._kernels.search.keyed import BEFORE, DIFFERENT, SAME

__all__ = ["Before", "Different", "Same"]

_SPREADER = np.int64(0x9E3779B97F4A7C15 - 2**64)  # odd, so distinct keys stay distinct


@dataclass(frozen=True, eq=False, repr=False)
class KeyCondition:
    point_keys: Any
    query_keys: Any = None

    _test: ClassVar[int]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(point_keys{', query_keys' * (self.query_keys is not None)})"


@exported_by("nearwood")
class Same(KeyCondition):
    """A point counts only if its key equals the query's.

    Parameters
    ----------
    point_keys : array-like of shape (next_index,)
        Numbers, text or times, looked up by index. No stored point's key may be missing.
    query_keys : one key, or one for each query
        Of the same kind. `query_self` takes none, since its queries are the points.

    Examples
    --------
    >>> import nearwood
    >>> shops = nearwood.KDTree([[0], [1], [5]])
    >>> shops.nearest([[0], [4]], where=nearwood.Same(["a", "a", "b"], ["b", "a"])).indices
    array([2, 1])
    """

    _test = SAME


@exported_by("nearwood")
class Different(KeyCondition):
    """A point counts only if its key differs from the query's.

    Parameters
    ----------
    point_keys, query_keys
        As in `Same`.

    Examples
    --------
    >>> import nearwood
    >>> samples = nearwood.KDTree([[0], [1], [5]])
    >>> samples.query_self(where=nearwood.Different(["cat", "cat", "dog"])).indices[:, 0]
    array([2, 2, 1])
    """

    _test = DIFFERENT


@exported_by("nearwood")
class Before(KeyCondition):
    """A point counts only if its key is less than the query's.

    Parameters
    ----------
    point_keys, query_keys
        As in `Same`, but numbers or times only.

    Examples
    --------
    >>> import nearwood
    >>> events = nearwood.KDTree([[0], [1], [5]])
    >>> events.nearest([0], where=nearwood.Before([2021, 2020, 2019], 2021)).indices
    np.int64(1)
    """

    _test = BEFORE


Where: TypeAlias = KeyCondition | Sequence[KeyCondition]


class Clause(NamedTuple):
    """A checked condition, with int64 keys that compare as the caller's do."""

    test: int
    point_keys: Array  # by index
    query_keys: Array  # by row


def listed(where: Any) -> list[KeyCondition]:
    given = list(where) if isinstance(where, list | tuple) else [where]
    for condition in given:
        if not isinstance(condition, KeyCondition):
            raise TypeError(
                "where must be a nearwood.Same, Different or Before, or a list of them, not "
                f"{type(condition).__name__}; a mask of points goes in allowed"
            )
    return given


def clauses(
    where: Any, x: Any, shape: tuple[int, ...], next_index: int, stored: Callable[[], Array]
) -> tuple[Clause, ...]:
    """For a batch of this shape, which the caller passed as `x`. Without `x`, the points ask.

    `stored()` gives the indices of the points. All the conditions of `Same` become one clause.
    """
    checked = [_clause(condition, x, shape, next_index, stored) for condition in listed(where)]
    others = [clause for clause in checked if clause.test != SAME]
    if len(others) == len(checked):
        return tuple(others)
    joint = keys.joint([np.concatenate(clause[1:]) for clause in checked if clause.test == SAME])
    joint *= _SPREADER  # see `_search.by_key`
    return (Clause(SAME, joint[:next_index], joint[next_index:]), *others)


def name_of(condition: KeyCondition, side: str) -> str:
    return f"{type(condition).__name__}'s {side}"


def check_sides(condition: KeyCondition, has_queries: bool) -> None:
    kind = type(condition).__name__
    if not has_queries and condition.query_keys is not None:
        raise ValueError(f"where: query_self takes the points' keys alone, as {kind}(point_keys)")
    if has_queries and condition.query_keys is None:
        raise ValueError(
            f"where: {kind} has no query keys, which only query_self does without; "
            f"pass {kind}(point_keys, query_keys)"
        )


def check_by_index(next_index: int, ours: keys.Keys) -> None:
    if ours.cells.shape != (next_index,):
        raise ValueError(
            f"{ours.name} must have the shape ({next_index},), by index, not {ours.cells.shape}"
        )


def check_by_query(shape: tuple[int, ...], theirs: keys.Keys) -> None:
    if theirs.cells.shape not in ((), shape) and (shape or theirs.cells.shape != (1,)):
        each = f" or one for each query, {shape}" if shape else ""
        raise ValueError(f"{theirs.name} must be one key{each}, not {theirs.cells.shape}")


def _clause(
    condition: KeyCondition,
    x: Any,
    shape: tuple[int, ...],
    next_index: int,
    stored: Callable[[], Array],
) -> Clause:
    test = condition._test  # noqa: SLF001
    is_ordered = test == BEFORE
    check_sides(condition, has_queries=x is not None)
    ours = keys.of(condition.point_keys, name_of(condition, "point_keys"), is_ordered)
    check_by_index(next_index, ours)
    ours.refuse_missing(stored)
    if x is None:
        (codes,) = keys.as_integers([ours], is_ordered)
        return Clause(test, codes, codes if shape == codes.shape else codes[stored()])
    theirs = keys.of(condition.query_keys, name_of(condition, "query_keys"), is_ordered)
    labels.check_aligned(x if shape else None, "x", condition.query_keys, theirs.name)
    check_by_query(shape, theirs)
    theirs.refuse_missing()
    codes, wanted = keys.as_integers([ours, theirs], is_ordered)
    return Clause(test, codes, np.broadcast_to(wanted, shape or 1).flatten())
