"""The coordinate system in a LAS header: WKT, or GeoTIFF keys, of which laspy reads only some."""

import hashlib
from dataclasses import replace

import laspy

from .. import systems
from ..systems import System

_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT = 1024, 2048, 3072, 3076
_VERTICAL, _VERTICAL_UNIT = 4096, 4099
_IN_DEGREES, _GEOCENTRIC = 2, 3  # values of _MODEL
_CITATIONS = (1026, 2049, 3073, 4097)
_EPSG_CODES = range(1024, 32767)
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}


def declared(header: laspy.LasHeader) -> System | None:
    records = {type(record).__name__: record for record in [*header.vlrs, *(header.evlrs or ())]}
    wkt = getattr(records.get("WktCoordinateSystemVlr"), "string", "").strip("\0 '\"\r\n")
    directory = records.get("GeoKeyDirectoryVlr")
    if directory is None or (wkt and header.global_encoding.wkt):
        return systems.parse(wkt) if wkt else None
    keys = {key.id: key.value_offset for key in directory.geo_keys if not key.tiff_tag_location}
    flat = _horizontal(keys) or (systems.parse(wkt) if wkt else None)
    if flat is None and (unit := _METRES.get(keys.get(_UNIT, 0))):
        doubles = records.get("GeoDoubleParamsVlr")
        told = [item for item in sorted(keys.items()) if item[0] not in _CITATIONS]
        identity = repr([item for item in told if item[0] < _VERTICAL]).encode()
        digest = hashlib.sha256(identity + (doubles.record_data_bytes() if doubles else b""))
        flat = System("a projection of its own", digest.hexdigest(), False, unit, unit, None, True)
    return flat and _with_heights(flat, keys)


def _horizontal(keys: dict[int, int]) -> System | None:
    if keys.get(_MODEL) == _IN_DEGREES and keys.get(_PROJECTED, 0) not in _EPSG_CODES:
        code = keys.get(_GEOGRAPHIC, 0)
        return systems.parse(f"EPSG:{code}") if code in _EPSG_CODES else systems.WGS84
    # Beside a projection, the geographic key gives only the datum, and not the coordinates.
    is_unprojected = keys.get(_MODEL, _GEOCENTRIC) == _GEOCENTRIC and _PROJECTED not in keys
    code = keys.get(_GEOGRAPHIC if is_unprojected else _PROJECTED, 0)
    found = systems.parse(f"EPSG:{code}") if code in _EPSG_CODES else None
    unit = _METRES.get(keys.get(_UNIT, 0))
    if found and unit and not found.is_geographic and abs(unit / found.unit - 1) > 1e-5:
        name = f"{found.name}, in other units"
        return System(name, f"EPSG:{code} {unit}", False, unit, unit, None, True)
    return found


def _with_heights(flat: System, keys: dict[int, int]) -> System:
    heights = flat
    if keys.get(_VERTICAL, 0) in _EPSG_CODES:
        import pyproj

        try:
            vertical = pyproj.CRS.from_epsg(keys[_VERTICAL])
        except pyproj.exceptions.CRSError:  # GeoTIFF 1.0 had codes of its own, for datums
            vertical = None
        if vertical and vertical.is_vertical and vertical.datum:
            unit = vertical.axis_info[0].unit_conversion_factor
            heights = replace(flat, height_unit=unit, height_datum=vertical.datum.name)
    return replace(
        heights, height_unit=_METRES.get(keys.get(_VERTICAL_UNIT, 0), heights.height_unit)
    )
