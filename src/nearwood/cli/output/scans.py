"""What LAS and PLY share: they hold x, y and z, and beside them nothing but numbers."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from ..._base.types import Array
from .. import cells, columns, systems
from ..header import is_angle
from ..messages import listed, remark
from ..systems import System
from ..tables import Table
from .files import Put, Writer

_LONGEST_NAME = 32  # bytes, in LAS
_FLOAT = np.dtype(np.float64)


class Field(NamedTuple):
    """A column of single numbers. For LAS, coordinates and whole numbers have their `bounds`."""

    name: str
    dtype: np.dtype[Any]
    is_nullable: bool
    bounds: tuple[float, float] | None = None


class Cloud(NamedTuple):
    """The first three `fields` are x, y and z. Each piece has a masked array for each field."""

    path: Path
    table: Table
    fields: list[Field]
    system: System | None


PutFields = Callable[[list[Array]], None]


def plan(
    path: Path,
    table: Table,
    coordinates: Sequence[int],
    names: list[str],
    added: Sequence[pa.Field],
) -> tuple[list[int], pa.Schema, Writer]:
    """The table's columns to carry, the schema of those and the `added`, and a writer for it."""
    for field in added:
        if not (_holds_numbers(field.type) or cells.is_text(field.type)):
            raise ValueError(f'{path} can hold only numbers, and "{field.name}" is {field.type}')
    is_las = path.suffix.lower() != ".ply"
    if is_las:
        from ..tables.las import RECORD, Las
        from . import las

        if isinstance(table, Las):
            record = pa.field("record", pa.binary(table.las_header.point_format.size))
            new = _fields(added, [*names, "X", "Y", "Z"])
            copier = las.Copier(path, table, names, new)
            return [RECORD], pa.schema([record, *added]), _writer(copier.open, new, path, 1)

    axes = _axes(table, coordinates, path)
    carried = [*axes, *_others(table, axes, path)]
    for at in carried:
        table.check_mark(at)
    old = [table.schema.field(at) for at in carried]
    for place, at in enumerate(carried):
        if at not in axes and at < len(names):  # a part of a list keeps its name
            old[place] = old[place].with_name(names[at])
    places = [field.with_name(name) for field, name in zip(old, "xyz"[: len(axes)], strict=False)]
    fields = _fields([*places, *old[len(axes) :], *added], ["z"] * (len(axes) < 3))
    if is_las:
        fields[: len(carried)] = _with_bounds(fields, table, coordinates, carried, path)
    in_degrees = is_angle(table.schema.names[axes[0]])
    system = table.system_of(axes) or (systems.WGS84 if in_degrees else None)
    if system and system.is_private:
        remark(f"{path}: left out the coordinate system ({system.name}), which has no WKT")
    flat = [Field("z", fields[0].dtype, False, (0, 0))] * (len(axes) < 3)
    cloud = Cloud(path, table, [*fields[:2], *flat, *fields[2:]], system)

    @contextlib.contextmanager
    def opened(file: BinaryIO) -> Iterator[PutFields]:
        from . import ply

        with (las.writer if is_las else ply.writer)(file, cloud) as put:
            yield lambda own: put([*own[:2], *(np.ma.zeros(len(own[0])) for _ in flat), *own[2:]])

    return carried, pa.schema([*old, *added]), _writer(opened, fields, path, 0)


def _writer(opened: Callable[[BinaryIO], Any], fields: list[Field], path: Path, raw: int) -> Writer:
    """The first `raw` columns pass as they are, and the others as masked arrays."""

    @contextlib.contextmanager
    def writer(file: BinaryIO) -> Iterator[Put]:
        with opened(file) as put:

            def put_rows(rows: pa.Table) -> None:
                whole = [column.combine_chunks() for column in rows.columns]
                pairs = zip(whole[raw:], fields, strict=True)
                if len(rows):
                    put([*whole[:raw], *(_masked(*pair, path) for pair in pairs)])

            yield put_rows

    return writer


def _axes(table: Table, coordinates: Sequence[int], path: Path) -> list[int]:
    """The columns for x, y and perhaps z. They need not be the ones that were searched."""
    names = table.schema.names
    found = columns.spatial(table.header, coordinates)
    if found is None and len(coordinates) not in (2, 3):
        raise ValueError(
            f"{path} needs the columns x and y, or two or three coordinates, "
            f"not {listed(names[at] for at in coordinates)}"
        )
    return found or list(coordinates)


def _others(table: Table, axes: list[int], path: Path) -> list[int]:
    """The other columns that hold numbers, with lists taken apart."""
    groups, numeric = table.header.groups, set(table.header.numeric())
    kept, lost = [], list(table.unread)
    for at in table.own:
        if at in numeric or _holds_numbers(table.schema.types[at]) or at in groups:
            kept += groups.get(at, [at])
        elif at not in axes:
            lost.append(table.schema.names[at])
    if any(lost):
        remark(f"{path}: left out {listed(lost)}, since a scan holds only points and their numbers")
    return [at for at in kept if at not in axes]


def _holds_numbers(kind: pa.DataType) -> bool:
    return cells.is_number(kind) or pa.types.is_boolean(kind)


def _fields(given: Sequence[pa.Field], taken: Sequence[str]) -> list[Field]:
    """With names that differ, and that both LAS and PLY allow."""
    fields, used = [], set(taken)
    for field in given:
        stem = re.sub(r"[^!-~]", "_", field.name) or "_"
        name, number = stem[:_LONGEST_NAME], 1
        while name in used:
            number += 1
            name = f"{stem[: _LONGEST_NAME - 1 - len(str(number))]}_{number}"
        used.add(name)
        fields.append(Field(name, _dtype(field.type), field.nullable))
    return fields


def _dtype(kind: pa.DataType) -> np.dtype[Any]:
    if pa.types.is_boolean(kind):
        return np.dtype(np.uint8)
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return pa.array([], kind).to_numpy().dtype if is_plain else _FLOAT


def _masked(column: pa.Array, field: Field, path: Path) -> np.ma.MaskedArray[Any, Any]:
    if cells.label_type(column.type) == pa.string():
        try:
            return np.ma.masked_invalid(cells.numbers(column))
        except cells.BadCellError as error:
            raise ValueError(
                f'{path} can hold only numbers, and "{field.name}" has {error.cell!r:.60}; '
                "write .csv or .parquet instead"
            ) from None
    numbers, is_missing = cells.labels(column)
    return np.ma.array(numbers.astype(field.dtype, copy=False), mask=is_missing)


def _with_bounds(
    fields: list[Field], table: Table, coordinates: Sequence[int], carried: list[int], path: Path
) -> list[Field]:
    """A pass over the table, since a LAS header must fix the scale before the first point.

    A column that proves to have whole numbers and no gaps may then go into a standard field.
    """
    fields = fields[: len(carried)]
    lows, highs = np.full(len(fields), np.inf), np.full(len(fields), -np.inf)
    has_gaps, has_fractions = np.zeros((2, len(fields)), bool)
    for piece in table.pieces(coordinates, carried):
        for at, (column, field) in enumerate(zip(piece.extras, fields, strict=True)):
            present = _masked(column, field, path).compressed()
            has_gaps[at] |= len(present) < len(column)
            if len(present):
                lows[at], highs[at] = min(lows[at], present.min()), max(highs[at], present.max())
                has_fractions[at] |= field.dtype.kind == "f" and (present % 1).any()
    for at, field in enumerate(fields):
        is_coordinate = at < 3 and field.name in ("x", "y", "z")
        bounds = (lows[at], highs[at]) if is_coordinate or not has_fractions[at] else None
        fields[at] = field._replace(is_nullable=bool(has_gaps[at]), bounds=bounds)
    return fields
