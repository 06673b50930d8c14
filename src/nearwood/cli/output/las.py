"""LAS and LAZ. What the point format has no field for goes into extra bytes."""

import contextlib
import copy
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from ..._base.types import Array
from .. import systems
from ..messages import remark
from ..tables.las import Las
from .scans import Cloud, Field, PutFields

_MOST_EXTRAS = 341  # whose descriptions fit in one record of the header
_FINEST_SCALE = 1e-9


class Copier:
    """From LAS to LAS: each point keeps its bytes, and the header all that still holds true."""

    def __init__(self, path: Path, table: Las, names: list[str], added: list[Field]) -> None:
        header = copy.deepcopy(table.las_header)
        self._path, self._header = path, header
        if header.version.minor == 0:  # laspy reads this version, but cannot write it
            header.version = laspy.header.Version(1, 1)
        # A cloud-optimised file's index points into the old order of the bytes.
        header.vlrs[:] = [record for record in header.vlrs if record.user_id != "copc"]
        header.evlrs = VLRList(record for record in header.evlrs or () if record.user_id != "copc")
        dimensions = header.point_format.dimensions
        for at, dimension in enumerate(dimensions):
            if not dimension.is_standard:
                no_data = table.no_data.get(dimension.name)
                dimensions[at] = dimension._replace(name=names[at][:32], no_data=no_data)
        # A standard field cannot give up its name.
        taken = set(header.point_format.dimension_names)
        self._added = [
            own._replace(name=f"new_{own.name}"[:32]) if own.name in taken else own for own in added
        ]
        if added:
            _add_extras(header, self._added, path)

    @contextlib.contextmanager
    def open(self, file: BinaryIO) -> Iterator[PutFields]:
        with _opened(file, self._header, self._path) as writer:

            def put(columns: list[Any]) -> None:
                old, *new = columns
                width = old.type.byte_width
                content = np.ndarray((len(old), width), "u1", old.buffers()[1], old.offset * width)
                points = laspy.PackedPointRecord.zeros(len(old), self._header.point_format)
                points.array.view(np.uint8).reshape(len(old), -1)[:, :width] = content
                for field, column in zip(self._added, new, strict=True):
                    points.array[field.name] = _filled(column, field)
                writer.write_points(points)

            yield put


@contextlib.contextmanager
def writer(file: BinaryIO, cloud: Cloud) -> Iterator[PutFields]:
    """A scan from any other table. A row that lacks a coordinate becomes a withheld point."""
    axes, others = cloud.fields[:3], cloud.fields[3:]
    has_color = {"red", "green", "blue"} <= {field.name.lower() for field in others}
    header = laspy.LasHeader(version="1.4", point_format=7 if has_color else 6)
    header.generating_software = "nearwood"
    header.offsets, header.scales = np.transpose([_grid(field, cloud.path) for field in axes])
    remark(f"{cloud.path}: x, y and z are rounded to {', '.join(f'{s:g}' for s in header.scales)}")
    header.global_encoding.wkt = True
    if wkt := cloud.system and systems.as_wkt(cloud.system):
        header.vlrs.append(WktCoordinateSystemVlr(wkt))
    standard = {own.name.lower(): own for own in header.point_format.dimensions}
    homes: list[Field] = []  # each of the others, by its name in the file
    extras = []
    for field in others:
        namesake = standard.get(field.name.lower())
        if namesake and _fits(field, namesake, homes):
            homes.append(field._replace(name=namesake.name))
        else:
            extras.append(field._replace(name=f"extra_{field.name}") if namesake else field)
            homes.append(extras[-1])
    _add_extras(header, extras, cloud.path)

    with _opened(file, header, cloud.path) as opened:

        def put(columns: list[Array]) -> None:
            points = laspy.PackedPointRecord.zeros(len(columns[0]), header.point_format)
            points["return_number"][:] = points["number_of_returns"][:] = 1
            for field, column in zip(homes, columns[3:], strict=True):
                kind = header.point_format.dimension_by_name(field.name).dtype or np.uint8
                points[field.name] = _filled(column, field).astype(kind)
            for name, column, offset, scale in zip(
                "XYZ", columns, header.offsets, header.scales, strict=False
            ):
                points[name] = np.ma.filled(np.round((column.astype(float) - offset) / scale), 0)
                if np.ma.is_masked(column):
                    points["withheld"] = np.array(points["withheld"]) | np.ma.getmaskarray(column)
            opened.write_points(points)

        yield put


@contextlib.contextmanager
def _opened(file: BinaryIO, header: laspy.LasHeader, path: Path) -> Iterator[laspy.LasWriter]:
    for record in header.vlrs.get("ExtraBytesVlr"):
        for extra in record.extra_bytes_structs:
            if extra.data_type:  # laspy takes these optional bounds from a single point
                extra.options &= ~(extra.MIN_BIT_MASK | extra.MAX_BIT_MASK)
    is_compressed = path.suffix.lower() == ".laz"
    options = {"do_compress": is_compressed, "closefd": False, "encoding_errors": "replace"}
    try:
        with laspy.LasWriter(file, header, **options) as writer:
            yield writer
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
    except laspy.LaspyException as error:
        raise ValueError(f"{path} cannot be written: {error}") from None


def _grid(field: Field, path: Path) -> tuple[float, float]:
    """The offset, and the finest power of ten at which 32 bits reach every point."""
    assert field.bounds
    low, high = field.bounds if field.bounds[0] <= field.bounds[1] else (0, 0)
    if not math.isfinite(high - low):
        raise ValueError(f"{path} cannot hold an infinite {field.name}")
    digits = math.ceil(math.log10(max((high - low) / 2**31, _FINEST_SCALE)))
    return round(float(low + high) / 2, -digits - 8), 10.0**digits


def _fits(field: Field, dimension: Any, placed: list[Field]) -> bool:
    if dimension.name in ("X", "Y", "Z", *(own.name for own in placed)) or field.is_nullable:
        return False
    if dimension.name == "gps_time":
        return field.dtype.kind == "f"
    return (
        field.bounds is not None
        and dimension.min <= field.bounds[0] <= field.bounds[1] <= dimension.max
    )


def _add_extras(header: laspy.LasHeader, fields: list[Field], path: Path) -> None:
    if len(fields) + len(list(header.point_format.extra_dimensions)) > _MOST_EXTRAS:
        raise ValueError(f"{path} cannot hold more than {_MOST_EXTRAS} extra fields")
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams(
                field.name, _dtype(field), no_data=[_no_data(field)] if _is_marked(field) else None
            )
            for field in fields
        ]
    )


def _is_marked(field: Field) -> bool:
    """Whether a value must be set aside for a missing cell. Floats have NaN."""
    return field.is_nullable and field.dtype.kind != "f"


def _dtype(field: Field) -> np.dtype[Any]:
    """Twice as wide where a value is set aside, so that no real one is taken for it."""
    if _is_marked(field) and field.dtype.itemsize < 8:
        return np.dtype(f"i{2 * field.dtype.itemsize}")
    return field.dtype


def _no_data(field: Field) -> int:
    limits = np.iinfo(_dtype(field))
    return limits.min or limits.max


def _filled(column: Array, field: Field) -> Array:
    missing = np.nan if field.dtype.kind == "f" else _no_data(field)
    return np.ma.filled(column.astype(_dtype(field)), missing)
