"""Points as WKT or WKB. A column of WKB carries GeoParquet's facts about it in its field."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.types import Array
from . import cells

_KEY = b"geo"


def described(field: pa.Field, facts: dict[str, Any]) -> pa.Field:
    return field.with_metadata({_KEY: json.dumps(facts)})


def facts(field: pa.Field) -> dict[str, Any] | None:
    """GeoParquet's description of a column of geometry, and whether it is the `primary` one."""
    return json.loads(field.metadata[_KEY]) if _KEY in (field.metadata or {}) else None


def dimensions(sample: pa.Array) -> int:
    import shapely

    return 2 + bool(shapely.has_z(_shapes(sample)).any())


def points(column: pa.Array, width: int, in_degrees: bool) -> Array:
    """The coordinates, with NaN for an empty cell or an empty point. Degrees need no height."""
    import shapely

    present = cells.without_missing(column) if cells.is_text(column.type) else column
    shapes = _shapes(present)
    counts = shapely.get_num_coordinates(shapes)
    is_broken = shapely.is_missing(shapes) & present.is_valid().to_numpy(zero_copy_only=False)
    if (odd := np.flatnonzero(is_broken | (counts > 1))).size:
        row = int(odd[0])
        if is_broken[row]:
            raise cells.BadCellError(row, column[row].as_py(), "is not a point in WKT or WKB")
        problem = "is not a single point; take a point of each shape, such as its centroid"
        raise cells.BadCellError(row, shapes[row].geom_type, problem)
    if width == 2 and not in_degrees and (odd := np.flatnonzero(shapely.has_z(shapes))).size:
        problem = "has a height, where the first rows have none"
        raise cells.BadCellError(int(odd[0]), shapes[odd[0]].wkt, problem)
    found = np.full((len(shapes), width), np.nan)
    found[counts == 1] = shapely.get_coordinates(shapes, include_z=width == 3)
    return found


def with_wkt(rows: pa.Table) -> pa.Table:
    """The rows with WKT, in all its digits, in the place of WKB."""
    for at, field in enumerate(rows.schema):
        if facts(field) is not None and cells.is_bytes(field.type):
            import shapely

            texts = shapely.to_wkt(_shapes(rows[at].combine_chunks()), rounding_precision=-1)
            rows = rows.set_column(at, field.name, pa.array(texts, pa.string()))
    return rows


@np.errstate(invalid="ignore")  # NaN among the coordinates
def _shapes(column: pa.Array) -> Array:
    """None for a cell that is empty, or cannot be read."""
    import shapely

    if not cells.is_text(column.type):
        return shapely.from_wkb(column.to_numpy(zero_copy_only=False), on_invalid="ignore")
    bare = pc.replace_substring_regex(column, r"(?i)^\s*SRID=\d+;", "")
    return shapely.from_wkt(bare.to_numpy(zero_copy_only=False), on_invalid="ignore")
