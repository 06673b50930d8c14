"""Turning a column's cells into coordinates, labels or text."""

import json
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.types import Array

MOST_IN_A_ROW = 2**16
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
# Wider than what `numbers` reads, so that a column of 3% or $3 is refused and not passed over.
_ROUGH_NUMBER = r"^[\pZ\s]*[-+−(]?\p{Sc}?[-.,]?\d[\d.,;'’\pZ]*([eE][-+]?\d+)?[-%)\p{Sc}]?[\pZ\s]*$"
_ONE_NUMBER = re.compile(r"\s*[-+−]?([.,]?\d+|\d[\d.,'’\xa0\u202f]*[\d.])([eE][-+]?\d+)?\s*")
_PACKED = re.compile(
    r"\s*((SRID=\d+;)?POINT[ ZM]*\([-+.\d\se]+\)|\[[-+.,\d\se]*\d[.\s]*\])\s*", re.I
)
_INEXACT = "float64 cannot hold exactly; subtract an offset"


class BadCellError(ValueError):
    """`problem` follows the word "which". Without one, the cell is not a number."""

    def __init__(self, row: int, cell: object, problem: str | None = None) -> None:
        super().__init__(row, cell, problem)
        self.row, self.cell, self.problem = row, cell, problem


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_like_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _ONE_NUMBER.fullmatch(cell) is not None


def is_like_coordinates(cell: str) -> bool:
    """Whether a cell is a number, a list of numbers, or a point in WKT."""
    return is_like_number(cell) or _PACKED.fullmatch(cell) is not None


def is_mostly_numbers(column: pa.Array) -> bool | None:
    """Whether text, if there is any, is meant as numbers. One slip must not lose a coordinate."""
    present = without_missing(column).drop_null()
    if not len(present):
        return None
    return 2 * pc.match_substring_regex(present, _ROUGH_NUMBER).true_count > len(present)


def numbers(column: pa.Array, decimal: str | None = None, is_sure: bool = False) -> Array:
    """A column as float64, with NaN for an empty or NA cell.

    If the `decimal` mark `is_sure`, the other one can only mark thousands.
    """
    if pa.types.is_decimal(column.type):
        column, decimal = column.cast(pa.string()), "."  # the direct cast is not correctly rounded
    if not is_text(column.type):
        floats = _cast(column)
        if floats is None:
            row = first_failure(column, _cast)
            raise BadCellError(row, column[row].as_py(), _INEXACT)
        return floats
    readable = _with_point(column, decimal)
    floats = _cast(readable)
    if floats is None:
        tidy = pc.replace_substring(without_missing(column), "−", "-")
        readable = _with_point(_ungrouped(tidy, decimal, is_sure), decimal)
        floats = _cast(readable)
    if floats is None:
        row = first_failure(readable, _cast)
        raise BadCellError(row, column[row].as_py())
    for row in np.flatnonzero(np.abs(floats) >= 2**53).tolist():
        written = readable[row].as_py()
        if "e" not in written.lower() and Decimal(written) != Decimal(floats[row]):
            raise BadCellError(row, column[row].as_py(), _INEXACT)
    return floats


def respelled(column: pa.Array, decimal: str | None, is_sure: bool) -> pa.Array:
    """Numbers in text with a decimal point and no thousands marks. Other cells stay."""
    bare = _ungrouped(pc.utf8_trim_whitespace(column), decimal, is_sure)
    is_number = pc.match_substring_regex(bare, rf"^[-+−]?\d*[{decimal}]?\d+([eE][-+]?\d+)?$")
    return pc.if_else(is_number, _with_point(bare, decimal), column)


def labels(column: pa.Array) -> tuple[Array, Array]:
    """Labels as typed, less the spaces around them, and which are missing. NA is a label."""
    if (kind := label_type(column.type)) != pa.string():
        is_missing = column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
        return column.fill_null(pa.scalar(0).cast(kind)).to_numpy(zero_copy_only=False), is_missing
    encoded = pc.utf8_trim_whitespace(text(column).fill_null("")).dictionary_encode()
    classes, codes = encoded.dictionary.to_numpy(zero_copy_only=False), encoded.indices.to_numpy()
    # macOS keeps an accent apart from its letter, and the label is the same.
    for at in pc.indices_nonzero(pc.invert(pc.string_is_ascii(encoded.dictionary))).to_pylist():
        classes[at] = unicodedata.normalize("NFC", classes[at])
    return classes[codes], np.equal(classes, "")[codes]


def label_type(kind: pa.DataType) -> pa.DataType:
    is_kept = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return kind if is_kept else pa.string()


def text(column: pa.Array) -> pa.Array:
    if is_text(column.type):
        return column
    if pa.types.is_boolean(column.type) or pa.types.is_temporal(column.type):
        return column.cast(pa.string())
    try:
        spelled = [None if cell is None else _spelled(cell) for cell in column.to_pylist()]
    except OverflowError as error:
        raise ValueError(f"a cell cannot be written as text ({error}); write .parquet") from None
    return pa.array(spelled, pa.string())


def without_missing(column: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(MISSING_WORDS)), None, trimmed)


def _spelled(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=_spelled)
    return str(cell)


def _with_point(column: pa.Array, decimal: str | None) -> pa.Array:
    if decimal != ",":
        return column
    # A point is then a thousands mark or a mistake: see that it fails.
    return pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")


def _ungrouped(column: pa.Array, decimal: str | None, is_sure: bool) -> pa.Array:
    """Without thousands marks. 1,234 alone may be a fraction, so it needs the proof of 1,234.5."""
    mark, other = (",", ".") if decimal == "," else (".", ",")
    proof = rf"\d[{other}]\d{{3}}[.,]\d"
    is_proven = is_sure or pc.any(pc.match_substring_regex(column, proof)).as_py()
    marks = rf"['’\pZ{other if is_proven else ''}]"
    grouped = rf"^[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{mark}]\d*)?$"
    bare = pc.replace_substring_regex(column, marks, "")
    return pc.if_else(pc.match_substring_regex(column, grouped), bare, column)


def _cast(column: pa.Array) -> Array | None:
    try:
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def first_failure(column: pa.Array, cast: Callable[[pa.Array], object]) -> int:
    """The first row for which `cast` gives None. Arrow names the cell but not its row."""
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if cast(column[low:middle]) is None else (middle, high)
    return low
