"""Coordinate systems: measuring in one unit, and bringing queries into the data's system.

`axes` gives the meaning of each column of some points: 0 for x or longitude, 1 for y or latitude,
2 for height, and None for anything else. pyproj loads slowly, and plain degrees do without it.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.errors import refuse_rows
from .._base.types import Array

Axes = Sequence[int | None]

DEGREES = "OGC:CRS84"
_WKT_OF_LAS = "WKT1_GDAL"
_DEGREE = math.pi / 180
_UNIT_NAMES = {1.0: "metres", 0.3048: "feet", 0.3048006: "US survey feet"}


@dataclass(frozen=True)
class System:
    """`unit` is that of x and y, in metres or radians. `height_unit` is in metres.

    `definition` is for pyproj, unless the system `is_private`: it then only tells two apart.
    """

    name: str
    definition: str
    is_geographic: bool
    unit: float
    height_unit: float
    height_datum: str | None = None
    is_private: bool = False

    def has_mixed_units(self, axes: Axes) -> bool:
        is_alike = not self.is_geographic and math.isclose(self.unit, self.height_unit)
        return {0, 1, 2} <= set(axes) and not is_alike

    @property
    def is_in_degrees(self) -> bool:
        return self.is_geographic and math.isclose(self.unit, _DEGREE)

    @property
    def unit_name(self) -> str:
        if self.is_geographic:
            return "degrees"
        return _UNIT_NAMES.get(round(self.unit, 7), f"units of {self.unit:.6g} m")

    def in_metres(self, points: Array, axes: Axes) -> Array:
        """Points that have all three axes. Angles become metres from the centre of the Earth."""
        places = [axes.index(axis) for axis in range(3)]
        scaled = points[:, places] * [self.unit, self.unit, self.height_unit]
        if self.is_geographic:
            is_beyond = np.abs(scaled[:, 1]) > math.pi / 2 + 1e-12
            refuse_rows(is_beyond, "points", f"has a y that is no latitude, as {self.name} needs")
            scaled = np.column_stack(_centred(self.definition).transform(*scaled.T, radians=True))
        result = points.copy()
        result[:, places] = scaled
        return result


WGS84 = System("WGS 84", DEGREES, True, _DEGREE, 1.0)


@functools.cache
def parse(definition: str) -> System | None:
    """None for a system that says nothing of place or units."""
    if definition.upper() in (DEGREES, "EPSG:4326", "URN:OGC:DEF:CRS:OGC:1.3:CRS84"):
        return WGS84
    import pyproj

    try:
        whole = _crs(definition)
    except pyproj.exceptions.CRSError:
        raise ValueError(f"{definition!r:.60} is no known coordinate system") from None
    parts = [part.source_crs if part.is_bound else part for part in whole.sub_crs_list or [whole]]
    flat = parts[0]
    units = [axis.unit_conversion_factor for part in parts for axis in part.axis_info]
    if len(units) < 2 or not all(units):
        return None
    height_unit = units[2] if len(units) > 2 else 1.0 if flat.is_geographic else units[0]
    datum = parts[1].datum.name if len(parts) > 1 and parts[1].datum else None
    if len(flat.axis_info) == 3 and not flat.is_engineering:
        datum = "the ellipsoid"
    if datum and datum.lower().startswith(("unknown", "unnamed")):
        datum = None
    flat = flat if flat.is_geocentric else flat.to_2d()
    return System(
        whole.name,
        flat.to_wkt(),
        flat.is_geographic,
        units[0],
        height_unit,
        datum,
        flat.is_engineering,
    )


def from_option(text: str, flag: str) -> System | None:
    try:
        return None if text.lower() == "none" else parse(text)
    except ValueError as error:
        raise ValueError(f"{flag}crs: {error}; give one such as EPSG:25832, or none") from None


def as_json(definition: str) -> dict[str, Any]:
    return _crs(definition).to_json_dict()


def conversion(source: System, target: System, axes: Axes) -> tuple[Callable[[Array], Array], str]:
    """A function that takes points from one system to the other, and words for what it does."""
    datums = {source.height_datum, target.height_datum} - {None}
    if 2 in axes and len(datums) > 1:
        raise ValueError(
            f"its heights are above {source.height_datum}, and the data's above "
            f"{target.height_datum}; convert one file, or leave out z with --columns x,y"
        )
    transformer, stretch = _transformer(source, target), source.height_unit / target.height_unit
    if transformer and not {0, 1} <= set(axes):
        raise ValueError(f"it is in {source.name}, and cannot be converted without both x and y")
    is_stretched = 2 in axes and not math.isclose(stretch, 1, rel_tol=1e-12)
    if not transformer and not is_stretched:
        return (lambda points: points), ""

    def convert(points: Array) -> Array:
        moved = points.copy()
        if is_stretched:
            moved[:, axes.index(2)] *= stretch
        if transformer:
            x, y = axes.index(0), axes.index(1)
            heights = [moved[:, axes.index(2)]] if is_geocentric else []
            found = transformer.transform(moved[:, x], moved[:, y], *heights)
            for axis, column in enumerate(found):
                moved[:, axes.index(axis)] = column
            refuse_rows(np.isinf(moved), "points", f"has no place in {target.name}")
        return moved

    is_geocentric = transformer and any(
        _crs(system.definition).is_geocentric for system in (source, target)
    )
    if is_geocentric and (2 not in axes or (source.height_unit, target.height_unit) != (1, 1)):
        raise ValueError(f"it is in {source.name}, and needs heights in metres to be converted")
    error = transformer.accuracy if transformer else 0
    doubt = f", to within {error:g} m" if error > 0 else ", across datums" * (error < 0)
    return convert, f"; converted from {source.name} to {target.name}{doubt}"


def _transformer(source: System, target: System) -> Any:
    """None if x and y stay as they are."""
    if source.definition == target.definition:
        return None
    import pyproj

    refusal = ValueError(
        f"it is in {source.name} and the data in {target.name}, and no conversion between them is "
        "known; convert one file, or pass --query-crs none if they are the same"
    )
    if source.is_private or target.is_private:
        raise refusal
    ends = _crs(source.definition), _crs(target.definition)
    if ends[0].equals(ends[1], ignore_axis_order=True):
        return None
    try:
        return pyproj.Transformer.from_crs(*ends, always_xy=True, allow_ballpark=False)
    except pyproj.exceptions.ProjError:
        raise refusal from None


def _crs(definition: str) -> Any:
    import pyproj

    return pyproj.CRS.from_user_input(definition)


@functools.cache
def _centred(definition: str) -> Any:
    import pyproj

    shape = _crs(definition).ellipsoid
    radii = f"+a={shape.semi_major_metre!r} +b={shape.semi_minor_metre!r}"
    return pyproj.Transformer.from_pipeline(f"+proj=cart {radii}")


def as_wkt(system: System) -> str | None:
    """The system with its heights, for a file's header. None if it cannot be written so."""
    import pyproj

    if system.is_private:
        return None
    flat = _crs("EPSG:4326" if system.definition == DEGREES else system.definition)
    wkt = flat.to_wkt(_WKT_OF_LAS)
    usual = 1.0 if system.is_geographic else system.unit
    if flat.is_geocentric or (system.height_unit == usual and not system.height_datum):
        return wkt
    datum = (system.height_datum or "unknown").replace('"', "")
    heights = pyproj.CRS(
        f'VERT_CS["{datum}",VERT_DATUM["{datum}",2005],'
        f'UNIT["{_UNIT_NAMES.get(round(system.height_unit, 7), "unit")}",{system.height_unit!r}],'
        'AXIS["Up",UP]]'
    )
    return pyproj.crs.CompoundCRS(system.name, [flat, heights]).to_wkt(_WKT_OF_LAS)
