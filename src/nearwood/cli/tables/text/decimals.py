"""Telling which columns have decimal commas. 1,234 alone proves nothing: it may be a thousand."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ... import cells

_EITHER = r"^\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_PADDED = r"^\s*[-+−]?[1-9]\d{0,2}\.\d\d0\s*$"
_WHOLE = r"^\s*[-+−]?\d+\s*$"
_WITH_COMMA = r"^\s*[-+−]?(\d*|\d{1,3}([.'’\pZ]\d{3})+),\d+([eE][-+]?\d+)?\s*$"
_WITH_POINT = r"^\s*[-+−]?(\d*|\d{1,3}([,'’\pZ]\d{3})+)\.\d+([eE][-+]?\d+)?\s*$"


def marks(sample: Sequence[pa.Array], has_semicolons: bool, is_hinted: bool) -> list[str | None]:
    """Each column's own mark, where its cells prove one."""
    if not has_semicolons and not any(pc.match_substring(own, ",").true_count for own in sample):
        return ["."] * len(sample)
    found = [_proven(column) for column in sample]
    if (has_semicolons or is_hinted) and "." not in found:
        # Semicolons go with decimal commas, unless whole numbers suggest that they mark thousands.
        for at, column in enumerate(sample):
            has_wholes = _count(column, _WHOLE)
            has_commas = _count(column, _WITH_COMMA) and (is_hinted or not has_wholes)
            # A program that writes 1.200 for a fraction does not write 950 beside it.
            if has_commas or (has_semicolons and has_wholes and _count(column, _PADDED)):
                found[at] = "," if cells.is_mostly_numbers(column) else None
    return found


def _proven(column: pa.Array) -> str | None:
    if not cells.is_mostly_numbers(column):
        return None
    telling = column.filter(pc.invert(pc.match_substring_regex(column, _EITHER)))
    commas, points = _count(telling, _WITH_COMMA), _count(telling, _WITH_POINT)
    return "," if commas > points else "." if points else None


def _count(column: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(column, pattern).true_count
