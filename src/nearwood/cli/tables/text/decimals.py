"""Telling each column's decimal mark. 1,234 or 1.234 alone proves nothing: it may be a thousand."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ...._base import axes
from ... import cells

DOUBT = "?"  # in the place of a mark: the column's points may as well mark thousands

_EITHER = r"^\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*$"
_GROUPED = r"^\s*[-+−]?[1-9]\d{0,2}(\.\d{3})+\s*$"
_PADDED = r"^\s*[-+−]?[1-9]\d{0,2}\.\d\d0\s*$"
_WHOLE = r"^\s*[-+−]?\d+\s*$"
_WITH_COMMA = r"^\s*[-+−]?(\d*|\d{1,3}([.'’\pZ]\d{3})+),\d+([eE][-+]?\d+)?\s*$"
_WITH_POINT = r"^\s*[-+−]?(\d*|\d{1,3}([,'’\pZ]\d{3})+)\.\d+([eE][-+]?\d+)?\s*$"


def marks(
    sample: Sequence[pa.Array], names: Sequence[str], delimiter: str, is_hinted: bool
) -> list[str | None]:
    """Each column's own mark, if its cells show one. `is_hinted` favours decimal commas."""
    has_semicolons = delimiter == ";"
    has_commas = any(pc.match_substring(column, ",").true_count for column in sample)
    if not sample or not (has_commas or delimiter in ";\t|"):
        return ["."] * len(names)
    angles = [role is not None for role in axes.roles(names)]
    is_pair = sum(angles) > 1  # "Dec" alone is a month
    found = [_proven(own, is_pair and angles[at]) for at, own in enumerate(sample)]
    if "." in found:
        return found
    favours_commas = has_semicolons or "," in found
    for at, column in enumerate(sample):
        if found[at] or not cells.is_mostly_numbers(column):
            continue
        has_wholes = _count(column, _WHOLE)
        # Semicolons go with decimal commas, unless whole numbers suggest that they mark thousands.
        if _count(column, _WITH_COMMA) and (is_hinted or (has_semicolons and not has_wholes)):
            found[at] = ","
        # A program that writes 1.200 for a fraction does not write 950 beside it.
        elif _count(column, _GROUPED if favours_commas else _PADDED):
            found[at] = DOUBT if favours_commas or has_wholes else None
    return found


def _proven(column: pa.Array, is_angle: bool) -> str | None:
    if not cells.is_mostly_numbers(column):
        return None
    if not is_angle:  # an angle is never in the thousands
        column = column.filter(pc.invert(pc.match_substring_regex(column, _EITHER)))
    commas, points = _count(column, _WITH_COMMA), _count(column, _WITH_POINT)
    return "," if commas > points else "." if points else None


def _count(column: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(column, pattern).true_count
