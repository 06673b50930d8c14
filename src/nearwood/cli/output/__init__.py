"""Writing results, piece by piece, to a file that appears whole or not at all.

`table` writes new rows. `extended` writes an input's rows again, with new columns.
"""

from .files import SCANS, TABLES, Write, check, check_size, is_scan, table
from .rows import extended, renamed_fields

__all__ = [
    "SCANS",
    "TABLES",
    "Write",
    "check",
    "check_size",
    "extended",
    "is_scan",
    "renamed_fields",
    "table",
]
