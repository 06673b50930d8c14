"""The points of two frames, with their axes in one order, and the metric that goes with them."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import metrics
from .._base import arrays, axes, frames
from .._base.errors import refuse_rows
from .._base.row_errors import renumbered
from .._base.types import Array
from . import names
from .kinds import Frame, is_geometry


class Side(NamedTuple):
    """`points` has NaN for a missing cell. `crs` is that of a column of shapes, if it has one."""

    points: Array
    names: list[Any]
    crs: Any = None


def of_both(
    left: Frame, on: list[Any], right: Frame, right_on: list[Any], metric: Any
) -> tuple[Array, Array, Any]:
    """The left and the right points, and their metric."""
    sides = [_side(left, on), _side(right, right_on)]
    _check_systems(*sides)
    # A column of lists that has nothing but nulls does not show its width.
    for at, (side, other) in enumerate([sides, sides[::-1]]):
        if len(side.names) == 1 < len(other.names) and np.isnan(side.points).all():
            sides[at] = other._replace(points=np.full((len(side.points), len(other.names)), np.nan))
    widths = [len(side.names) for side in sides]
    if widths[0] != widths[1]:
        raise ValueError(f"left has {widths[0]} coordinates in {on}, and right has {widths[1]}")

    said = {names.metric_of(side.names) for side in sides} - {None}
    if metric is None:
        if len(said) > 1:
            raise ValueError(f"{on} and {right_on} are places on the Earth and in the sky")
        for side in () if said else sides:
            metrics.refuse_angles(tuple(side.names))
        metric = next(iter(said), "euclidean")
    name = metrics.resolve(metric, None, widths[0], None).name
    if name in axes.ORDER:
        turns = _turns_for_angles(sides, name)
    else:  # any order will do, if both have the same
        orders = {names.is_backwards(side.names, kind) for kind in said if kind for side in sides}
        turns = [False, len(said) == 1 and orders == {False, True}]
    ours, theirs = (
        side.points[:, ::-1] if is_turned else side.points
        for side, is_turned in zip(sides, turns, strict=True)
    )
    return ours, theirs, metric


def _turns_for_angles(sides: list[Side], metric: str) -> list[bool | None]:
    """Whether each side's axes must be swapped. One whose names say nothing follows the other."""
    for side in sides:
        if side.crs and not side.crs.is_geographic:
            raise ValueError(
                f"the shapes are in {side.crs.name}, and {metric} points are degrees; "
                "convert them with .to_crs(4326)"
            )
    first, second = (names.is_backwards(side.names, metric) for side in sides)
    return [second if first is None else first, first if second is None else second]


def _check_systems(left: Side, right: Side) -> None:
    if left.crs and right.crs and not left.crs.equals(right.crs, ignore_axis_order=True):
        raise ValueError(
            f"left is in {left.crs.name} and right in {right.crs.name}; pass right.to_crs(left.crs)"
        )


def _side(frame: Frame, chosen: list[Any]) -> Side:
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"name each of {frame.side}'s coordinates once, not as {chosen}")
    parts = [_part(frame.column(name), name, f"{frame.side}[{name!r}]") for name in chosen]
    return Side(
        np.concatenate([part.points for part in parts], axis=1),
        [name for part in parts for name in part.names],
        next((part.crs for part in parts if part.crs), None),
    )


def _part(column: Any, name: Any, title: str) -> Side:
    """A column of numbers, of lists of them, or of points."""
    if is_geometry(column):
        return _of_shapes(column.array, title)
    series = frames.opened(column, title)
    is_present = ~series.is_null().to_numpy()
    if is_present.all() and len(series):
        cells = arrays.reals(column, title)
    elif is_present.any():
        with renumbered(lambda row: np.flatnonzero(is_present)[row]):
            present = arrays.reals(series.filter(~series.is_null()).to_native(), title)
        cells = np.full((len(series), *present.shape[1:]), np.nan)
        cells[is_present] = present
    else:
        cells = np.full(len(series), np.nan)
    width = math.prod(cells.shape[1:])
    points = cells.astype(np.float64, copy=False).reshape(len(cells), width)
    return Side(points, [name] if cells.ndim == 1 else list(range(width)))


def _of_shapes(shapes: Any, title: str) -> Side:
    import shapely

    crs, cells = shapes.crs, np.asarray(shapes)
    is_present = ~(shapely.is_missing(cells) | shapely.is_empty(cells))
    is_other = is_present & (shapely.get_type_id(cells) != shapely.GeometryType.POINT)
    refuse_rows(is_other, title, "is not a point; join on the shapes' .centroid, if that will do")
    points = np.full((len(cells), 2), np.nan)
    points[is_present] = shapely.get_coordinates(cells)
    if not (crs and crs.is_geographic):
        return Side(points, ["x", "y"], crs)
    to_degrees = math.degrees(crs.axis_info[0].unit_conversion_factor)
    points *= round(to_degrees, 12)
    return Side(points, ["longitude", "latitude"], crs)
