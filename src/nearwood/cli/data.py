"""The first file of a command, a table or a saved tree, as a tree whose indices are its rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import nearwood

from .._base import memory
from .._base.inputs import check_coordinates
from .._base.types import Array
from . import cells, columns, progress, saved, tables
from .messages import counted, listed, remark
from .options import Source
from .space import Space, blaming

_COPIES = 2  # of the points: as they are read, and in the tree


class Data(NamedTuple):
    """`kept` has the columns that were asked for, with a row for each index of the tree.

    `table` is the open file, with the positions of its `coordinates`. A saved tree has none.
    """

    tree: "nearwood.KDTree"
    space: Space
    kept: pa.Table
    table: tables.Table | None = None
    coordinates: Sequence[int] = ()


def load(
    path: Path,
    source: Source,
    *,
    label: str | None = None,
    keep: Sequence[str] = (),
    split: str | None = None,
) -> Data:
    if source.workers and source.workers > 0:
        pa.set_cpu_count(min(source.workers, pa.cpu_count()))  # reading and writing follow it
    if tables.is_table(path):
        return _build(path, source, label, keep, split or "midpoint")
    tree, space = saved.read(path, source.workers)
    saved.check_options(path, tree, space, source, label, split)
    if not len(tree):
        raise ValueError(f"{path} holds no points")
    remark(f"{path}: {counted(len(tree), 'point')}; {space}")
    return Data(tree, space, saved.kept(path, tree, space, keep))


def _build(path: Path, source: Source, label: str | None, keep: Sequence[str], split: str) -> Data:
    table = tables.open_table(path, source.dialect)
    space, coordinates, wanted = select(table, source, label, keep)
    points, extras = _read(table, coordinates, wanted)
    is_missing, values = has_gap(points), None
    if label is not None:
        values, is_unlabelled = cells.labels(extras.pop())
        is_missing |= is_unlabelled
    missing = np.flatnonzero(is_missing)
    if len(missing) == len(points):
        empty = [space.columns[axis] for axis in np.flatnonzero(np.isnan(points).all(axis=0))]
        raise no_complete_row(table, space, empty)
    # So that indices stay row numbers, incomplete rows go in as copies of a good one, and then out.
    stand_ins = np.arange(len(points))
    stand_ins[missing] = is_missing.argmin()
    points[missing] = points[is_missing.argmin()]
    with blaming(path, stand_ins), progress.bar("Building the tree"):
        if source.scale:
            check_coordinates(points, "points")
            space = space.standardised(*_moments(points[~is_missing]))
        tree = nearwood.KDTree(
            space.scaled(points), values, metric=space.metric, split=split, workers=source.workers
        )
        if len(missing):
            tree.remove(missing)
    remark_on_points(table, space, len(tree), len(missing), missing)
    fields = [
        table.schema.field(at).with_type(own.type) for at, own in zip(wanted, extras, strict=False)
    ]
    return Data(tree, space, pa.table(extras, schema=pa.schema(fields)), table, coordinates)


def select(
    table: tables.Table, source: Source, label: str | None, keep: Sequence[str]
) -> tuple[Space, list[int], list[int]]:
    """The space, its columns' positions, and those of the kept columns and then of any label."""
    header = table.header
    label_at = None if label is None else header.find(label)
    choice = columns.choose(header, source.columns, source.metric, label_at)
    system = table.system_of(choice.positions)
    if system and system.is_geographic and not source.metric:
        by_axis = {columns.axis_of(header.names[at]): at for at in choice.positions}
        if len(choice.positions) == 2 and set(by_axis) == {0, 1}:
            choice = columns.Choice([by_axis[1], by_axis[0]], "geographic")
    if system and choice.metric == "geographic" and not system.is_in_degrees:
        raise ValueError(
            f"{table.name} is in {system.name}, not in degrees; drop --metric, "
            "or pass --crs none if the file is wrong"
        )
    space = Space(
        [header.names[at] for at in choice.positions],
        choice.metric,
        header.is_named or len(choice.positions) + (label is not None) < len(header.names),
        None if label_at is None else header.names[label_at],
        system=system,
    )
    kept_at = [header.find(name) for name in keep]
    return space, choice.positions, kept_at if label_at is None else [*kept_at, label_at]


def no_complete_row(table: tables.Table, space: Space, empty: Sequence[str] = ()) -> ValueError:
    """`empty` names the coordinates that no row has, if that is known."""
    cause = (
        f": there is nothing in {listed(empty)}" if empty else " and a label" * bool(space.label)
    )
    return ValueError(f"{table.name} has no row with every coordinate{cause}")


def remark_on_points(
    table: tables.Table, space: Space, count: int, left_out: int = 0, gaps: Any = ()
) -> None:
    """Say what was read. `gaps` begins with the first row that was left out."""
    remark(f"{table.name}: {counted(count, 'point')}; {space}{table.reading}")
    if left_out:
        what = table.gap + (", or no label" if space.label else "")
        remark(f"{table.name}: left out {counted(left_out, 'row')} with {what} (first: {gaps[0]})")


def has_gap(points: Array) -> Array:
    gaps = np.isnan(points)
    return np.any(gaps, axis=1) if gaps.any() else np.zeros(len(points), bool)


def _read(
    table: tables.Table, coordinates: list[int], extras: list[int]
) -> tuple[Array, list[pa.Array]]:
    pieces = []
    if table.is_counted and (count := table.count()):
        size = _COPIES * 8 * count * len(coordinates)
        memory.require(size, f"the {count:,} rows of {table.name}", "search them with --scheduler")
    with progress.bar(f"Reading {Path(table.name).name}", table.expected_rows) as advance:
        for piece in table.pieces(coordinates, extras):
            pieces.append(piece)
            advance(len(piece.points))
    if not pieces:
        raise ValueError(f"{table.name} has no rows of data")
    parts = zip(*(piece.extras for piece in pieces), strict=True)
    return np.concatenate([piece.points for piece in pieces]), [_joined(part) for part in parts]


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    """One array, from which rows are quick to take. Plain strings would overflow at 2 GiB."""
    is_text = cells.is_text(parts[0].type)
    return pa.concat_arrays([part.cast(pa.large_string()) if is_text else part for part in parts])


def _moments(points: Array) -> tuple[Array, Array]:
    shifted = points - points[0]  # so that a constant column has a deviation of exactly 0
    return points[0] + shifted.mean(axis=0), shifted.std(axis=0)
