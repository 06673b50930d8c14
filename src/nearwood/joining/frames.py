"""`nearwood.join`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .._base import frames, inputs, keys, memory
from .._base.row_errors import renumbered
from .._base.types import Array
from ..conditions import Before, Different, KeyCondition, Same
from ..tree import KDTree, MetricLike
from . import coordinates, kinds, names, rows, search
from .lines import Layout, Lines
from .terms import Terms

Left = TypeVar("Left")

_ADDED = ("rank", "distance")
_BYTES_A_LINE, _BYTES_A_CELL = 72, 8


def join(
    left: Left,
    right: Any,
    on: Any,
    *,
    right_on: Any = None,
    k: int | None = 1,
    max_distance: float = math.inf,
    metric: MetricLike | None = None,
    same: Any = None,
    different: Any = None,
    before: Any = None,
    one_to_one: bool = False,
    how: str = "left",
    workers: int | None = None,
) -> Left:
    """Join each row of `left` to the nearest rows of `right`.

    A right row that lacks a coordinate or a key is left out, and such a left row has no match.

    Parameters
    ----------
    left, right : pandas, Polars or Arrow frames
        They need not be of one kind.
    on : list of names, or one name
        The coordinates: columns of numbers, of lists of numbers, or of GeoPandas' points.
    right_on : list of names, optional
        Those of `right`, if it calls them otherwise.
    k : int or None
        The most matches of a left row. `None` takes all within `max_distance`.
    max_distance : float
        Only rows at most this far away match.
    metric : optional
        As for `KDTree`. By default columns named as latitude and longitude are "geographic", in
        metres, those named as RA and Dec are "sky", in degrees, and others are Euclidean. Two
        angles may come in either order.
    same, different, before : name or list of names, optional
        Columns of both frames. A right row matches only if its cell equals the left row's,
        differs from it, or is less than it.
    one_to_one : bool
        Use each right row once at most, nearest pairs first, as `KDTree.match` does.
    how : {"left", "inner"}
        Whether a left row with no match keeps its place, with nulls, or is dropped.
    workers : int, optional
        As for `KDTree`.

    Returns
    -------
    a frame of the kind of `left`
        Its columns, those of `right`, `rank` (1 for the nearest) and `distance`, in order of left
        row and rank. A right column whose name is taken gets `match_` before it, and a left one
        called `rank` or `distance` gets `query_`. A pandas frame keeps the left rows' labels.

    Examples
    --------
    >>> import nearwood
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"x": [0, 9], "y": [0, 9]})
    >>> shops = pd.DataFrame({"x": [3, 9], "y": [4, 8], "shop": ["Ash", "Elm"]})
    >>> nearwood.join(homes, shops, ["x", "y"])
       x  y  match_x  match_y shop  rank  distance
    0  0  0        3        4  Ash     1       5.0
    1  9  9        9        8  Elm     1       1.0
    """
    keeps_all = inputs.choice(how, "how", ("left", "inner")) == "left"
    terms = _terms(k, max_distance, one_to_one)
    ours, theirs = kinds.opened(left, "left"), kinds.opened(right, "right")
    on = _listed(on, "on")
    right_on = on if right_on is None else _listed(right_on, "right_on")
    x, points, metric = coordinates.of_both(ours, on, theirs, right_on, metric)
    is_asked, is_stored = ~rows.has_gap(x), ~rows.has_gap(points)
    keyed = []
    for test, chosen in ((Same, same), (Different, different), (Before, before)):
        for name in _listed(chosen, test.__name__.lower()):
            sides = [_keys(frame, name, is_ordered=test is Before) for frame in (theirs, ours)]
            is_stored &= ~sides[0].is_missing
            is_asked &= ~sides[1].is_missing
            stored, asked = keys.as_integers(sides, is_ordered=test is Before)
            keyed.append((test, stored, asked))
    where = [test(stored, rows.complete(asked, is_asked)) for test, stored, asked in keyed]

    with renumbered(name="right"):
        tree = rows.tree_of(
            rows.complete(points, is_stored), is_stored, metric=metric, workers=workers
        )
    x, layout = rows.complete(x, is_asked), Layout(is_asked, keeps_all, keeps_all)
    titles = _titles(ours.names, theirs.names)
    with renumbered(lambda row: np.flatnonzero(is_asked)[row], name="left"):
        _require_memory(tree, x, terms, where, len(titles))
        parts = [layout.lines(matches) for matches in search.runs(tree, x, terms, where)]
    lines = Lines(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
    del parts
    return ours.joined(theirs, lines, titles)


def _terms(k: Any, max_distance: Any, one_to_one: Any) -> Terms:
    k = None if k is None else inputs.positive_integer(k, "k")
    if one_to_one and k != 1:
        raise ValueError(f"one_to_one gives each row one match, so k must be 1, not {k}")
    limit = inputs.radii(math.inf if max_distance is None else max_distance, "max_distance", ())
    return Terms(k, limit.item(), bool(one_to_one))


def _listed(chosen: Any, argument: str) -> list[Any]:
    """The names of columns that an argument gives."""
    if chosen is None:
        return []
    if isinstance(chosen, set | frozenset):
        raise TypeError(f"columns must be named in a list, and a set has no order: {chosen}")
    if isinstance(chosen, Mapping):
        remedy = "name right's in right_on" if argument == "on" else "rename one frame's columns"
        raise TypeError(f"{argument} takes names of columns, not a mapping; {remedy}")
    is_several = np.iterable(chosen) and not isinstance(chosen, str)
    is_data = frames.index_of(chosen) is not None or frames.columns_of(chosen) is not None
    listed = list(chosen) if is_several and not is_data else [chosen]
    for name in listed:
        try:
            hash(name)
        except TypeError:
            raise TypeError(
                f"{argument} takes names of columns, not {type(name).__name__}"
            ) from None
    return listed


def _keys(frame: kinds.Frame, name: Any, is_ordered: bool) -> keys.Keys:
    found = keys.of(frame.column(name), f"{frame.side}[{name!r}]", is_ordered)
    if found.cells.ndim != 1:
        raise TypeError(f"{found.name} must be numbers, text or times, not lists")
    return found


def _titles(ours: list[Any], theirs: list[Any]) -> list[Any]:
    first = names.renamed(ours, _ADDED, names.LEFT_PREFIX)
    second = names.renamed(theirs, [*first, *_ADDED], names.RIGHT_PREFIX, distinct=True)
    return [*first, *second, *_ADDED]


def _require_memory(
    tree: KDTree, x: Array, terms: Terms, where: Sequence[KeyCondition], columns: int
) -> None:
    """The matches are counted only if the most that there could be would not fit."""
    most = min(terms.k or len(tree), len(tree))

    def require(count: int) -> None:
        size = count * (_BYTES_A_LINE + _BYTES_A_CELL * columns)
        memory.require(size, f"the join's {count:,} rows", "lower k or max_distance")

    try:
        require(len(x) * most)
    except MemoryError:
        counts = tree.count_radius(x, terms.max_distance, where=where or None)
        require(int(np.minimum(counts, most).sum()))
