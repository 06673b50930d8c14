"""The first file of a command, a table or a saved tree, as a tree whose indices are its rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import nearwood

from .._base import memory
from .._base.inputs import check_coordinates
from .._base.types import Array
from ..joining import rows
from . import batches, columns, keys, meanwhile, progress, saved, tables
from .batches import Reader
from .header import axis_of
from .keys import Keys
from .messages import counted, listed, remark
from .options import Condition, Source
from .space import Space, blaming

_COPIES = 2  # of the points: as they are read, and in the tree


class Wanted(NamedTuple):
    """Columns beside the coordinates. A key is true if the queries hold it as numbers or times."""

    label: str | None = None
    keep: Sequence[str] = ()
    keys: Mapping[Condition, bool] = MappingProxyType({})


class Data(NamedTuple):
    """`kept` has a row for each index of the tree, and `keys` a cell for each stored point.

    `table` is the open file, with the `reader` of its rows. A saved tree has none.
    """

    tree: "nearwood.KDTree"
    space: Space
    kept: list[pa.Array]
    kept_fields: list[pa.Field]
    keys: Sequence[Keys]
    table: tables.Table | None = None
    reader: Reader = Reader([])


def load(path: Path, source: Source, wanted: Wanted, split: str | None = None) -> Data:
    if source.workers and source.workers > 0:
        pa.set_cpu_count(min(source.workers, pa.cpu_count()))  # reading and writing follow it
    if tables.is_table(path):
        return _build(path, source, wanted, split or "midpoint")
    tree, space = saved.read(path, source.workers)
    saved.check_options(path, tree, space, source, wanted.label, split)
    if not len(tree):
        raise ValueError(f"{path} holds no points")
    remark(f"{path}: {counted(len(tree), 'point')}; {space}")
    kept, fields = saved.kept(path, tree, space, wanted.keep)
    return Data(tree, space, kept, fields, _saved_keys(path, tree, space, wanted))


def _saved_keys(path: Path, tree: "nearwood.KDTree", space: Space, wanted: Wanted) -> list[Keys]:
    """The keys of the stored points. Points that lack one are removed from the tree."""
    found = []
    for condition, is_typed in wanted.keys.items():
        [column], _ = saved.kept(path, tree, space, [condition.name])
        found.append(keys.column_for(condition, 0, is_typed).read(column, str(path), 0))
        is_missing = found[-1].cells.is_null().to_numpy(zero_copy_only=False)
        if len(gaps := tree.indices[is_missing[tree.indices]]):
            remark(f"{path}: left out {counted(len(gaps), 'row')} with no key (first: {gaps[0]})")
            tree.remove(gaps)
    if not len(tree):
        raise ValueError(f"{path} has no point with every key")
    return [own._replace(cells=own.cells.take(tree.indices)) for own in found]


def _build(path: Path, source: Source, wanted: Wanted, split: str) -> Data:
    table = tables.open_table(path, source.dialect)
    space, reader = select(table, source, wanted)
    block = next(batches.merged(_blocks(table, reader), math.inf), None)
    if block is None:
        raise ValueError(f"{table.name} has no rows of data")
    batch = reader.batch(table, block, None)
    if not len(batch.points):
        empty = [space.columns[at] for at in np.flatnonzero(np.isnan(block.points).all(axis=0))]
        raise no_complete_row(table, reader, empty)
    del block
    with progress.bar("Building the tree"):
        if source.scale:
            with blaming(path, batch.complete_rows):
                check_coordinates(batch.points, "points")
            space = space.standardised(*moments(batch.points, batch.points[0]))
        batch = batch.placed(path, space.scaled)
        options = {"metric": space.metric, "split": split, "workers": source.workers}
        with blaming(path, batch.rows):
            tree = rows.tree_of(batch.points, batch.is_complete, batch.labels, **options)
    gaps = np.flatnonzero(~batch.is_complete)
    remark_on_points(table, reader, space, len(tree), len(gaps), gaps)
    return Data(tree, space, batch.cells, kept_fields(table, reader), batch.keys, table, reader)


def select(table: tables.Table, source: Source, wanted: Wanted) -> tuple[Space, Reader]:
    header, label = table.header, wanted.label
    label_at = None if label is None else header.find(label)
    choice = columns.choose(header, source.columns, source.metric, label_at)
    system = table.system_of(choice.positions)
    if system and system.is_geographic and not source.metric:
        by_axis = {axis_of(header.names[at]): at for at in choice.positions}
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
    keyed = [
        keys.column_for(condition, header.find(condition.name), is_typed)
        for condition, is_typed in wanted.keys.items()
    ]
    return space, Reader(choice.positions, header.find_all(wanted.keep, table.own), keyed, label_at)


def kept_fields(table: tables.Table, reader: Reader) -> list[pa.Field]:
    fields = map(table.schema.field, reader.carried)
    return [field.with_type(batches.wide(field.type)) for field in fields]


def no_complete_row(table: tables.Table, reader: Reader, empty: Sequence[str] = ()) -> ValueError:
    """`empty` names the coordinates that no row has, if that is known."""
    more = " and key" * bool(reader.keys) + " and a label" * (reader.label is not None)
    cause = f": there is nothing in {listed(empty)}" if empty else more
    return ValueError(f"{table.name} has no row with every coordinate{cause}")


def remark_on_points(
    table: tables.Table, reader: Reader, space: Space, count: int, left_out: int, gaps: Array
) -> None:
    """Say what was read. `gaps` begins with the first row that was left out."""
    remark(f"{table.name}: {counted(count, 'point')}; {space}{table.reading}")
    if left_out:
        what = f"{counted(left_out, 'row')} with {reader.gap(table)}"
        remark(f"{table.name}: left out {what} (first: {gaps[0]})")


def moments(points: Any, first: Array) -> tuple[Any, Any]:
    """The means and the deviations of a NumPy or Dask array, whose first row is given."""
    shifted = points - first  # so that a constant column has a deviation of exactly 0
    return first + shifted.mean(axis=0), shifted.std(axis=0)


def _blocks(table: tables.Table, reader: Reader) -> Iterator[tables.RowBlock]:
    if table.is_counted and (count := table.count()):
        size = _COPIES * 8 * count * len(reader.coordinates)
        memory.require(size, f"the {count:,} rows of {table.name}", "search them with --scheduler")
    with (
        meanwhile.doing(lambda: nearwood.KDTree),  # whose first use loads Numba
        progress.bar(f"Reading {Path(table.name).name}", table.expected_rows) as advance,
    ):
        for block in table.pieces(reader.coordinates, reader.extras):
            if not table.is_counted:  # then stop once another copy would no longer fit
                count = block.start + len(block.points)
                what = f"a tree of the first {count:,} rows of {table.name}"
                size = 8 * count * len(reader.coordinates)
                memory.require(size, what, "save them as Parquet, and search with --scheduler")
            yield block
            advance(len(block.points))
