"""The columns of --same, --different and --before, as cells that compare between two files."""

import re
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

import nearwood

from .._base.types import Array
from . import cells
from .options import Condition

TEXT = "text"
Kinds = dict[Condition, str | None]

_UNREADABLE = (
    "needs numbers, or times that are all written as 2024-05-31 14:00, or all with a zone, as "
    "2024-05-31T14:00+02:00"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE = re.compile(r":.*[-+Z]")
_POINTLESS_ZEROS = r"^(-?\d+)\.0+$"  # as pandas writes whole numbers that stand beside a gap


class Keys(NamedTuple):
    """`cells` are null where a key is missing. Only keys of one `kind` can be compared."""

    condition: Condition
    cells: pa.Array
    kind: str | None  # None if all are missing

    def to_numpy(self) -> Array:
        return self.cells.to_numpy(zero_copy_only=False)


class KeyColumn(NamedTuple):
    """If the column is text and `is_parsed`, it spells numbers or times."""

    condition: Condition
    at: int
    is_parsed: bool

    def read(self, column: pa.Array, file: str, start: int) -> Keys:
        """The file's cells from row `start` on."""
        if not is_typed(column.type) and not self.is_parsed:
            text = pc.utf8_trim_whitespace(cells.text(column))
            if pc.any(pc.ends_with(text, "0")).as_py():
                text = pc.replace_substring_regex(text, _POINTLESS_ZEROS, r"\1")
            column = pc.if_else(pc.equal(text, ""), None, text)
        elif not is_typed(column.type) or pa.types.is_decimal(column.type):
            column = self._parsed(cells.without_missing(cells.text(column)), file, start)
        elif pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        elif pa.types.is_time(column.type):
            column = column.cast(pa.time64("ns")).view(pa.duration("ns"))
        is_empty = column.null_count == len(column)
        return Keys(self.condition, column, None if is_empty else _kind(column.type))

    def _parsed(self, text: pa.Array, file: str, start: int) -> pa.Array:
        first = text.drop_null()[:1].to_pylist()
        if first and _DATE.match(first[0]):
            zone = "UTC" if _ZONE.search(first[0]) else None
            kinds = [pa.timestamp("us", zone), pa.timestamp("ns", zone)]
            if (times := _cast(text, kinds)) is not None:
                return times
            row, problem = cells.first_failure(text, lambda part: _cast(part, kinds)), None
        elif (whole := _cast(text, [pa.int64(), pa.uint64()])) is not None:
            return whole
        else:
            try:
                return pa.array(cells.numbers(text), from_pandas=True)
            except cells.BadCellError as error:
                row, problem = error.row, error.problem
        raise ValueError(
            f"{file}: row {start + row} (from 0) has {text[row].as_py()!r:.60} for "
            f"{self.condition}, which {problem or _UNREADABLE}"
        )


def is_typed(kind: pa.DataType) -> bool:
    return cells.is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_temporal(kind)


def column_for(condition: Condition, at: int, is_other_typed: bool) -> KeyColumn:
    """Text stays text, unless it is to be ordered, or the other file has numbers or times."""
    return KeyColumn(condition, at, is_other_typed or condition.test == "before")


def check_kinds(condition: Condition, stored: str | None, asked: str | None) -> None:
    if stored and asked and stored != asked:
        raise ValueError(
            f"{condition}: the data have {stored} and the queries have {asked}, "
            "which cannot be compared"
        )


def where(condition: Condition, stored: Any, asked: Any) -> Any:
    return getattr(nearwood, condition.test.title())(stored, asked)


def _kind(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "times with a zone" if getattr(kind, "tz", None) else "times without a zone"
    return "durations" if pa.types.is_temporal(kind) else "numbers" if is_typed(kind) else TEXT


def _cast(text: pa.Array, kinds: list[pa.DataType]) -> pa.Array | None:
    """As the first of `kinds` that holds every cell."""
    for kind in kinds:
        try:
            return text.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
