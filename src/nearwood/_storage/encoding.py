"""Values, column names and metadata as plain arrays, and back again. Nothing is pickled."""

import json
import re
import sys
from collections import Counter
from typing import Any

import numpy as np

from .._base.types import Array, objects
from . import items
from .container import DTYPES, require

_SCALARS = (str, int, float, bool, type(None))
_AS_BYTES = re.compile(r"\|S\d+|<U\d+|<c8|<c16|<[mM]8(\[\w+\])?")


def unsavable(what: str) -> TypeError:
    return TypeError(f"{what} cannot be saved in a tree file; use pickle for this tree")


def to_json(item: Any) -> Array:
    return np.frombuffer(json.dumps(item, default=_plain).encode(), np.uint8)


def pack_metadata(metadata: dict[Any, Any]) -> Array:
    packed = to_json(metadata)
    json.loads(packed.tobytes(), object_pairs_hook=_refuse_repeats)
    return packed


def _refuse_repeats(entries: list[tuple[str, Any]]) -> None:
    """JSON makes text of every key, so 1 and "1" would come back as one entry."""
    for key, count in Counter(key for key, _ in entries).items():
        if count > 1:
            raise unsavable(f"metadata with two keys that both read {key!r:.60}")


def from_json(array: Array) -> Any:
    return json.loads(array.tobytes().decode())


def _plain(item: Any) -> Any:
    """A number, a string or `None` as the built-in type that JSON gives back."""
    plain = item.item() if isinstance(item, np.generic) and item.dtype.kind in "biufU" else item
    if type(plain) not in _SCALARS:
        raise unsavable(f"{item!r:.60}, of type {type(item).__name__},")
    return plain


def pack_name(name: Any) -> Any:
    """A column name, which is a tuple in a frame with several levels of them."""
    if isinstance(name, tuple):
        return [pack_name(part) for part in name]
    return items.describe(name) or _plain(name)


def unpack_name(name: Any) -> Any:
    return tuple(map(unpack_name, name)) if isinstance(name, list) else _unpack_item(name)


def pack_values(values: Array) -> tuple[str, dict[str, Array]]:
    """The name of the values' dtype, and the arrays that hold them."""
    if values.dtype.kind in "OT":
        is_text = values.dtype == np.dtypes.StringDType()
        return "text" if is_text else "object", _pack_objects(values)
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    if values.dtype in DTYPES.values():
        return values.dtype.str, {"values": values}
    if not _AS_BYTES.fullmatch(values.dtype.str):
        raise unsavable(f"values of dtype {values.dtype}")
    return values.dtype.str, {"values": values[..., None].view(np.uint8)}


def _pack_objects(values: Array) -> dict[str, Array]:
    """Each distinct item once, and a code for each value: labels repeat."""
    cells = values.ravel().tolist()
    # Other items go by identity, because 1, 1.0 and True are equal and NaN is not.
    keys = [item if type(item) is str else id(item) for item in cells]
    distinct = dict(zip(keys, cells, strict=True))
    code_of = {key: code for code, key in enumerate(distinct)}
    codes = np.array([code_of[key] for key in keys], np.min_scalar_type(len(distinct)))
    table = [items.describe(item) or _plain(item) for item in distinct.values()]
    return {"values": codes.reshape(values.shape), "items": to_json(table)}


def unpack_values(dtype: str, arrays: dict[str, Array]) -> Array:
    stored = arrays["values"]
    if dtype in ("object", "text"):
        table = [_unpack_item(item) for item in from_json(arrays["items"])]
        require(stored.dtype.kind == "u", "its values are not codes")
        return (objects(table) if dtype == "object" else np.array(table, "T"))[stored]
    if dtype == stored.dtype.str:
        return stored
    require(_AS_BYTES.fullmatch(dtype), "its values have an unknown type")
    if dtype.startswith("<U"):
        require(stored.view("<u4").max(initial=0) <= sys.maxunicode, "its values are not text")
    return stored.view(dtype).squeeze(-1)


def _unpack_item(item: Any) -> Any:
    return item if type(item) in _SCALARS else items.restore(item)
