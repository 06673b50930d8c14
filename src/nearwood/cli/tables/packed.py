"""Columns that pack several coordinates into each cell: lists, records and points."""

import functools
import json
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Array
from .. import cells, geometry, systems
from ..systems import System

_WKT = re.compile(
    r"\s*(SRID=(?P<srid>\d+);)?\s*(MULTI)?(POINT|LINESTRING|POLYGON)\b[ ZM]*[(E]", re.I
)
_LIST = re.compile(r"\s*\[\s*[-+.\d]")


class Packing(NamedTuple):
    """`split` turns cells into `width` numbers each. `endings` follow the column's name."""

    width: int
    split: Callable[[pa.Array, int], Array]
    endings: list[str] | None = None  # for geometry they depend on the system
    system: System | None = None
    is_main_geometry: bool = False

    def names(self, column: str) -> list[str]:
        in_degrees = self.system and self.system.is_geographic
        axes = [".longitude", ".latitude", ".z"] if in_degrees else [".x", ".y", ".z"]
        return [column + ending for ending in self.endings or axes[: self.width]]


def may_be_packed(field: pa.Field) -> bool:
    kind = field.type
    return pa.types.is_nested(kind) or cells.is_text(kind) or geometry.facts(field) is not None


def examine(field: pa.Field, sample: pa.Array) -> Packing | None:
    """How a column is packed, if it is, going by its type and its first cells."""
    kind, present = field.type, sample.drop_null()
    if (facts := geometry.facts(field)) is not None:
        crs = facts.get("crs", systems.DEGREES)  # left out it is degrees, but null is unknown
        system = systems.parse(crs if isinstance(crs, str) else json.dumps(crs)) if crs else None
        is_main = facts.get("primary", True)
        if pa.types.is_struct(kind):
            return Packing(2 + ("z" in kind.names), _from_records, None, system, is_main)
        return _of_points(present, system, is_main)
    if pa.types.is_struct(kind) and len(kind) and all(cells.is_number(f.type) for f in kind):
        return Packing(len(kind), _from_records, [f".{name}" for name in kind.names])
    if cells.is_text(kind) and len(present):
        if wkt := _WKT.match(first := present[0].as_py()):
            system = systems.parse(f"EPSG:{wkt['srid']}") if int(wkt["srid"] or 0) else None
            return _of_points(present, system, True, wkt["srid"] or "0")
        if not _LIST.match(first):
            return None
    elif not (cells.is_list(kind) and cells.is_number(kind.value_type)):
        return None
    lengths = pc.list_value_length(_as_lists(present)).drop_null().to_numpy()
    width = int(lengths[lengths.astype(bool).argmax()]) if len(lengths) else 0
    if not 0 < width <= cells.MOST_IN_A_ROW:
        return None
    return Packing(width, _from_lists, [f"[{place}]" for place in range(width)])


def _of_points(sample: pa.Array, system: System | None, is_main: bool, srid: str = "") -> Packing:
    split = functools.partial(_from_points, srid, bool(system and system.is_geographic))
    return Packing(geometry.dimensions(sample), split, None, system, is_main)


def _from_points(srid: str, in_degrees: bool, column: pa.Array, width: int) -> Array:
    """In WKT, each row may name a system. `srid` is the first row's."""
    if srid:
        named = pc.extract_regex(column, r"(?i)^\s*SRID=(?P<srid>\d+);").flatten()[0]
        if (row := pc.index(pc.not_equal(named, srid), True).as_py()) >= 0:
            problem = "is in another coordinate system than the first row"
            raise cells.BadCellError(row, column[row].as_py(), problem)
    return geometry.points(column, width, in_degrees)


def _from_records(column: pa.StructArray, width: int) -> Array:
    return np.column_stack([cells.numbers(part) for part in column.flatten()[:width]])


def _from_lists(column: pa.Array, width: int) -> Array:
    lists = _as_lists(column)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    is_whole = lengths == width
    if (odd := np.flatnonzero(~is_whole & (lengths > 0))).size:
        row = int(odd[0])
        problem = f"holds {lengths[row]} numbers, where the first row's holds {width}"
        raise cells.BadCellError(row, column[row].as_py(), problem)
    points = np.full((len(column), width), np.nan)
    try:
        points[is_whole] = cells.numbers(lists.flatten()).reshape(-1, width)
    except cells.BadCellError as error:
        row = int(np.flatnonzero(is_whole)[error.row // width])
        raise cells.BadCellError(row, error.cell, error.problem) from None
    return points


def _as_lists(column: pa.Array) -> pa.Array:
    """Text may hold a list as JSON or NumPy writes it."""
    if not cells.is_text(column.type):
        return column
    inner = cells.without_missing(pc.utf8_trim(column, "[] \t\r\n"))
    return pc.split_pattern_regex(inner, r"\s*,\s*|\s+")
