"""Writing results, piece by piece, to a file that appears whole or not at all.

`table` writes new rows. `extended` and `copy_rows` write an input's rows again, with new columns.
"""

from .files import SCANS, TABLES, Write, check, check_size, is_scan, table
from .rows import copy_rows, extended, own_fields

__all__ = [
    "SCANS",
    "TABLES",
    "Write",
    "check",
    "check_size",
    "copy_rows",
    "extended",
    "is_scan",
    "own_fields",
    "table",
]
