"""The keys of conditions: from numbers, text or times to int64 that compare in the same way."""

import datetime
import itertools
import numbers
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from . import frames, payloads
from .errors import BadRowError, refuse_rows
from .types import MISSING, Array, objects

_NUMBERS, _TIMES, _ZONED, _DURATIONS = "numbers", "times", "times with a zone", "durations"
_PERIODS = "periods of"  # and then their length
_BY_DTYPE = {**dict.fromkeys("biuf", _NUMBERS), "M": _TIMES, "m": _DURATIONS}
_BY_TYPE: tuple[tuple[Any, str], ...] = (
    (str, "text"),
    (bytes, "bytes"),
    (datetime.timedelta | np.timedelta64, _DURATIONS),
    (datetime.date | np.datetime64, _TIMES),
    (complex | np.complexfloating, "complex numbers"),
    (numbers.Number | np.bool_, _NUMBERS),
)
_TIME_DTYPES = {_TIMES: "M8", _ZONED: "M8", _DURATIONS: "m8"}
_ATTOSECONDS = {
    **{unit: 1000**power for power, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])},
    **{unit: n * 10**18 for unit, n in {"m": 60, "h": 3600, "D": 86_400, "W": 604_800}.items()},
}


class Keys(NamedTuple):
    """The caller's keys are `distinct[cells]`, or the cells themselves if those have a dtype."""

    name: str
    kind: str | None  # what they can be compared with; `None` if there is no key
    cells: Array
    distinct: Array | None
    is_missing: Array  # a missing key has some other key in its place

    def refuse_missing(self, among: Callable[[], Array] | None = None) -> None:
        """`among()` gives the only rows that matter."""
        is_missing = self.is_missing.ravel()
        if among and is_missing.any():
            is_missing = is_missing & np.isin(np.arange(len(is_missing)), among())
        refuse_rows(is_missing, self.name, "is missing")

    def plain(self) -> Array:
        """The keys as one array, if none is missing. Times with a zone have become UTC."""
        return self.cells if self.distinct is None else self.distinct[self.cells, ...]


def of(data: Any, name: str, is_ordered: bool = False) -> Keys:
    """One key, or any array, list or series of them. `is_ordered` if they are to be ranked."""
    if hasattr(data, "as_py"):  # one of Arrow's scalars
        data = data.as_py()
    series = frames.opened(data, name)
    if series is not None and not frames.is_series(series):
        raise TypeError(f"{name} must be one column; for more, give where a list of conditions")
    if series is not None and is_ordered:
        _refuse_own_order(series, name)
    if series is not None and frames.has_zone(series):
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _of_array(utc.to_numpy(), name)._replace(kind=_ZONED)
    is_single = isinstance(data, str | bytes) or not np.iterable(data)
    if type(data) is np.ndarray:
        return _of_array(data, name)
    if type(data) is np.ma.MaskedArray:
        found = _of_array(data.data, name)
        return found._replace(is_missing=found.is_missing | np.ma.getmaskarray(data))
    if isinstance(data, list) and data and isinstance(data[0], list):
        return _of_array(np.array(data, object), name)
    try:
        items = [data] if is_single else data
        cells = payloads.as_values(items, operator.length_hint(items))
    except BadRowError as error:
        raise BadRowError(name, error.row, error.problem) from None
    except TypeError as error:
        raise TypeError(str(error).replace("values", name, 1)) from None
    return _of_array(cells.reshape(()) if is_single and cells.size == 1 else cells, name)


def _refuse_own_order(series: Any, name: str) -> None:
    """Keys rank by their values, and ordered categories may rank otherwise."""
    if (categories := frames.ordered_categories(series)) is not None:
        found = of(categories, name)
        if _has_order(found.kind):
            (codes,) = as_integers([found], is_ordered=True)
            if (codes[:-1] < codes[1:]).all():
                return
        raise TypeError(
            f"{name} are ordered categories, but not ascending numbers or times; to rank by that "
            "order, pass their codes"
        )


def _of_array(cells: Array, name: str) -> Keys:
    if cells.dtype.kind in _BY_DTYPE and cells.itemsize <= 8:
        is_missing = cells != cells
        kind = None if is_missing.all() else _BY_DTYPE[cells.dtype.kind]
        return Keys(name, kind, cells, None, is_missing)
    items = cells.ravel().tolist()
    try:
        numbering = dict(zip(dict.fromkeys(items), itertools.count()))
    except TypeError as error:
        raise TypeError(f"{name} must be numbers, text or times ({error})") from None
    codes = np.fromiter(map(numbering.__getitem__, items), np.int64, len(items))
    distinct = objects(numbering)
    is_present = ~payloads.find_missing(distinct)
    distinct, places = distinct[is_present], np.maximum(is_present.cumsum() - 1, 0)
    kinds = sorted(set(map(_kind_of, distinct.tolist())))
    if len(kinds) > 1:
        raise TypeError(f"{name} mixes {' and '.join(kinds)}, which cannot be compared")
    kind = kinds[0] if kinds else None
    if kind == _ZONED:
        # Start again: Python takes the two times of an hour that the clocks repeat for equal.
        has_key = is_present[codes].tolist()
        utc = objects(
            [_in_utc(key) if has else None for key, has in zip(items, has_key, strict=True)]
        )
        return _of_array(utc.reshape(cells.shape), name)._replace(kind=_ZONED)
    if kind in _TIME_DTYPES:
        distinct = payloads.as_times(distinct, np.dtype(_TIME_DTYPES[kind]))
    elif kind == _NUMBERS:
        distinct = objects(list(map(_as_python_number, distinct)))
    codes = codes.reshape(cells.shape)
    return Keys(name, kind, places[codes], distinct, ~is_present[codes])


def _in_utc(time: datetime.datetime) -> datetime.datetime:
    return time.astimezone(datetime.UTC).replace(tzinfo=None)


def _as_python_number(key: Any) -> Any:
    """Python compares its own numbers exactly, and NumPy's after rounding."""
    if isinstance(key, np.longdouble):
        return Fraction(*key.as_integer_ratio()) if np.isfinite(key) else float(key)
    return key.item() if isinstance(key, np.generic) else key


def _kind_of(key: Any) -> str:
    if type(key) is str:
        return "text"
    if isinstance(key, datetime.datetime) and key.tzinfo:
        return _ZONED
    if frames.is_period(key):
        return f"{_PERIODS} {key.freqstr}"
    known = (kind for types, kind in _BY_TYPE if isinstance(key, types))
    return next(known, f"{type(key).__name__} objects")


def _has_order(kind: str | None) -> bool:
    return kind in (_NUMBERS, *_TIME_DTYPES) or str(kind).startswith(_PERIODS)


def check_comparable(kinds: Sequence[tuple[str, str | None]], is_ordered: bool) -> None:
    """For the names of some sets of keys, each with its kind."""
    for name, kind in kinds:
        if kind != kinds[0][1]:
            raise TypeError(
                f"{kinds[0][0]} are {kinds[0][1]} and {name} are {kind}, which cannot be compared"
            )
        if is_ordered and not _has_order(kind):
            raise TypeError(f"{name} must be numbers or times, not {kind}")


def as_integers(sides: Sequence[Keys], is_ordered: bool) -> list[Array]:
    """Each side's keys as int64 that are equal as they are, and if asked, ordered as they are."""
    present = [side for side in sides if side.kind]
    check_comparable([(side.name, side.kind) for side in present], is_ordered)
    parts = [side.cells.ravel() if side.distinct is None else side.distinct for side in present]
    converted = iter(_as_integers(parts, present, is_ordered))

    def of_side(side: Keys) -> Array:
        if not side.kind:
            return np.zeros(side.cells.shape, np.int64)
        flat = next(converted)
        return flat.reshape(side.cells.shape) if side.distinct is None else flat[side.cells]

    return list(map(of_side, sides))


def _as_integers(parts: list[Array], sides: list[Keys], is_ordered: bool) -> list[Array]:
    parts = [part.view(np.uint8) if part.dtype == np.bool_ else part for part in parts]
    dtype = payloads.common_dtype(parts) if parts else np.dtype(object)
    if dtype.kind != "O":
        return [_in_order(part.astype(dtype, copy=False)) for part in parts]
    if sides and (kind := sides[0].kind) in _TIME_DTYPES:
        names = " and ".join(side.name for side in sides)
        items = [_attoseconds(part, np.dtype(_TIME_DTYPES[kind]), names) for part in parts]
    else:
        items = [part.tolist() for part in parts]
    distinct = [key for key in dict.fromkeys(itertools.chain(*items)) if key == key]
    numbering = dict(zip(sorted(distinct) if is_ordered else distinct, itertools.count()))
    zeros = itertools.repeat(0)
    return [np.fromiter(map(numbering.get, own, zeros), np.int64, len(own)) for own in items]


def _attoseconds(times: Array, like: np.dtype[Any], names: str) -> list[int]:
    """As Python's integers, for times that no one unit holds, such as year 9999 and nanoseconds."""
    if times.dtype.kind == "O":
        each = (payloads.as_times(one, like) for one in times[:, None])
        return [_exactly(one, names)[0] for one in each]
    return _exactly(times, names)


def _exactly(times: Array, names: str) -> list[int]:
    if times.dtype.kind == "M" and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        times = times.astype("M8[D]")
    unit, count = ("", 0) if times.dtype.kind == "O" else np.datetime_data(times.dtype)
    if unit not in _ATTOSECONDS:  # such as a duration in months
        raise ValueError(f"{names}: no one unit of time holds them all; round them to one")
    size = count * _ATTOSECONDS[unit]
    return [size * ticks for ticks in times.astype(np.int64).tolist()]


def _in_order(cells: Array) -> Array:
    if cells.dtype.kind == "f":  # floats sort as their bits do, but backwards if negative
        pattern = np.add(cells, 0.0, dtype=np.float64).view(np.int64)  # -0.0 becomes 0.0
        return pattern ^ (pattern >> 63 & MISSING)
    integers = cells.astype(np.int64)
    return integers ^ ~MISSING if cells.dtype == np.uint64 else integers


def joint(columns: Sequence[Array]) -> Array:
    """One int64 key for each row, equal where all the columns are. It may be the first column."""
    combined, *others = columns
    for column in others:
        first, second = (np.unique(part, return_inverse=True)[1] for part in (combined, column))
        combined = first * len(column) + second
    return combined


def common(ordered: Array, count: int) -> Array:
    """The distinct entries of a sorted array that come more than `count` times."""
    later = ordered[count:]
    return np.unique(later[later == ordered[: len(later)]])
