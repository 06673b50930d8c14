"""Turning a column's cells into coordinates or labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.types import Array

_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "none"])
# Wider than what `numbers` reads, so that a column of 1,5 or $3 is refused and not passed over.
_ROUGH_NUMBER = r"^[\pZ\s]*[-+−(]?\p{Sc}?[-.,]?\d[\d.,;'’\pZ]*([eE][-+]?\d+)?[%)\p{Sc}]?[\pZ\s]*$"


class BadCellError(ValueError):
    def __init__(self, row: int, cell: object) -> None:
        super().__init__(row, cell)
        self.row, self.cell = row, cell


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_mostly_numbers(column: pa.Array) -> bool | None:
    """Whether text, if there is any, is meant as numbers. One slip must not lose a coordinate."""
    present = _without_missing(column).drop_null()
    if not len(present):
        return None
    return 2 * pc.match_substring_regex(present, _ROUGH_NUMBER).true_count > len(present)


def numbers(column: pa.Array, decimal: str | None = None) -> Array:
    """A column as float64, with NaN for an empty or NA cell."""
    readable = column
    if pa.types.is_decimal(column.type):
        readable = column.cast(pa.string())  # Arrow's direct cast is not correctly rounded
    elif is_text(column.type) and decimal == ",":
        # A point is then a thousands mark or a mistake: see that it fails.
        readable = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
    floats = _cast(readable)
    if floats is None and is_text(readable.type):
        readable = pc.replace_substring(_without_missing(readable), "−", "-")
        floats = _cast(readable)
    if floats is None:
        row = _first_failure(readable)
        raise BadCellError(row, column[row].as_py())
    return floats


def labels(column: pa.Array) -> tuple[Array, Array]:
    """Labels as typed, less the spaces around them, and which are missing. NA is a label."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        is_missing = column.is_null(nan_is_null=True)
        return column.fill_null(0).to_numpy(), is_missing.to_numpy(zero_copy_only=False)
    encoded = pc.utf8_trim_whitespace(text(column).fill_null("")).dictionary_encode()
    classes, codes = encoded.dictionary.to_numpy(zero_copy_only=False), encoded.indices.to_numpy()
    return classes[codes], np.equal(classes, "")[codes]


def text(column: pa.Array) -> pa.Array:
    if is_text(column.type):
        return column
    if pa.types.is_boolean(column.type) or pa.types.is_temporal(column.type):
        return column.cast(pa.string())
    spelled = [None if cell is None else str(cell) for cell in column.to_pylist()]
    return pa.array(spelled, pa.string())


def _without_missing(column: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), _MISSING), None, trimmed)


def _cast(column: pa.Array) -> Array | None:
    try:
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _first_failure(column: pa.Array) -> int:
    """By bisection, since Arrow names the cell but not its row."""
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _cast(column[low:middle]) is None else (middle, high)
    return low
