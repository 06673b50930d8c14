"""Values that JSON has no type for, as JSON objects: times, exact numbers, bytes, nulls."""

import datetime
import decimal
import fractions
import importlib
import sys
import zoneinfo
from typing import Any

import numpy as np

from .._base.errors import FormatError


def describe(item: Any) -> dict[str, Any] | None:
    """What `restore` turns back into the item, or `None` if it is of no type that is known here."""
    kind, pandas = type(item), sys.modules.get("pandas")
    if kind in (np.datetime64, np.timedelta64):
        unit, step = np.datetime_data(item.dtype)
        return {kind.__name__: [int(item.view(np.int64)), unit, step]}
    if kind is datetime.datetime:
        return {"datetime": [item.isoformat(), _zone_name(item)]}
    if kind is datetime.date or (kind is datetime.time and item.tzinfo is None):
        return {kind.__name__: item.isoformat()}
    if kind is datetime.timedelta:
        return {"timedelta": [item.days, item.seconds, item.microseconds]}
    if kind is decimal.Decimal:
        return {"decimal": str(item)}
    if kind is fractions.Fraction:
        return {"fraction": [item.numerator, item.denominator]}
    if kind in (bytes, np.bytes_):
        return {"bytes": item.hex()}
    if pandas is None:
        return None
    if item is pandas.NA or item is pandas.NaT:
        return {"missing": "pandas.NA" if item is pandas.NA else "pandas.NaT"}
    if kind is pandas.Timestamp:
        return {"pandas.Timestamp": [item.isoformat(), _zone_name(item), item.unit]}
    if kind is pandas.Timedelta:
        return {"pandas.Timedelta": describe(item.to_numpy())}
    return None


def _zone_name(time: Any) -> str | None:
    """The name that zoneinfo or pytz has for a time's zone. Any other is kept as its offset."""
    return getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)


def restore(description: Any) -> Any:
    match description:
        case {"datetime64": [int(count), str(unit), int(step)]}:
            return np.int64(count).view(np.dtype(f"M8[{step}{unit}]"))
        case {"timedelta64": [int(count), str(unit), int(step)]}:
            return np.int64(count).view(np.dtype(f"m8[{step}{unit}]"))
        case {"datetime": [str(text), zone]}:
            return _in_zone(datetime.datetime.fromisoformat(text), zone)
        case {"date": str(text)}:
            return datetime.date.fromisoformat(text)
        case {"time": str(text)}:
            return datetime.time.fromisoformat(text)
        case {"timedelta": [int(days), int(seconds), int(microseconds)]}:
            return datetime.timedelta(days, seconds, microseconds)
        case {"decimal": str(text)}:
            return decimal.Decimal(text)
        case {"fraction": [int(numerator), int(denominator)]}:
            return fractions.Fraction(numerator, denominator)
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"missing": "pandas.NA"}:
            return _pandas().NA
        case {"missing": "pandas.NaT"}:
            return _pandas().NaT
        case {"pandas.Timestamp": [str(text), zone, str(unit)]}:
            return _in_zone(_pandas().Timestamp(text).as_unit(unit), zone)
        case {"pandas.Timedelta": length}:
            return _pandas().Timedelta(restore(length))
    raise FormatError("it is damaged: a value is of no known type")


def _in_zone(time: Any, zone: str | None) -> Any:
    return time if zone is None else time.astimezone(zoneinfo.ZoneInfo(zone))


def _pandas() -> Any:
    return importlib.import_module("pandas")
