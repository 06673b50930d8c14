"""The first file of a command, a table or a saved tree, as a tree whose indices are its rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import nearwood

from .._base.inputs import check_coordinates
from .._base.types import Array
from . import cells, columns, progress, saved, tables
from .messages import counted, listed, remark
from .options import Source
from .space import Space, blaming


class Data(NamedTuple):
    """`kept` has the columns that were asked for, with a row for each index of the tree."""

    tree: nearwood.KDTree
    space: Space
    kept: pa.Table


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
    header = table.header
    label_at = None if label is None else header.find(label)
    choice = columns.choose(header, source.columns, source.metric, label_at)
    kept_at = [header.find(name) for name in keep]
    space = Space(
        [header.names[at] for at in choice.positions],
        choice.metric,
        header.is_named or len(choice.positions) + (label is not None) < len(header.names),
        None if label_at is None else header.names[label_at],
    )
    points, extras = _read(
        table, choice.positions, kept_at if label_at is None else [*kept_at, label_at]
    )
    is_missing, values = has_gap(points), None
    if label_at is not None:
        values, is_unlabelled = cells.labels(extras.pop())
        is_missing |= is_unlabelled
    missing = np.flatnonzero(is_missing)
    if len(missing) == len(points):
        empty = [space.columns[axis] for axis in np.flatnonzero(np.isnan(points).all(axis=0))]
        cause = f": there is nothing in {listed(empty)}" if empty else " and a label" * bool(label)
        raise ValueError(f"{path} has no row with every coordinate{cause}")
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
    remark(f"{path}: {counted(len(tree), 'point')}; {space}")
    if len(missing):
        what = "an empty or NA coordinate" + (", or no label" if label else "")
        remark(f"{path}: left out {counted(len(missing), 'row')} with {what} (first: {missing[0]})")
    return Data(tree, space, pa.table(extras, names=[header.names[at] for at in kept_at]))


def has_gap(points: Array) -> Array:
    gaps = np.isnan(points)
    return np.any(gaps, axis=1) if gaps.any() else np.zeros(len(points), bool)


def _read(
    table: tables.Table, coordinates: list[int], extras: list[int]
) -> tuple[Array, list[pa.Array]]:
    pieces = []
    with progress.bar(f"Reading {table.path.name}", table.expected_rows) as advance:
        for piece in table.pieces(coordinates, extras):
            pieces.append(piece)
            advance(len(piece.points))
    if not pieces:
        raise ValueError(f"{table.path} has no rows of data")
    parts = zip(*(piece.extras for piece in pieces), strict=True)
    return np.concatenate([piece.points for piece in pieces]), [_joined(part) for part in parts]


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    """One array, from which rows are quick to take. Plain strings would overflow at 2 GiB."""
    is_text = cells.is_text(parts[0].type)
    return pa.concat_arrays([part.cast(pa.large_string()) if is_text else part for part in parts])


def _moments(points: Array) -> tuple[Array, Array]:
    shifted = points - points[0]  # so that a constant column has a deviation of exactly 0
    return points[0] + shifted.mean(axis=0), shifted.std(axis=0)
