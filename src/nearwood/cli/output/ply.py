"""Binary PLY, with vertices alone."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from ..._base.types import Array
from .. import systems
from ..tables.ply import SYSTEM_COMMENT, TYPES, Ply
from .scans import Cloud, Field, PutFields

_NAMES = {np.dtype(code): name for name, code in TYPES.items()}
_COUNT_DIGITS = 20


@contextlib.contextmanager
def writer(file: BinaryIO, cloud: Cloud) -> Iterator[PutFields]:
    kinds = {field.name: _dtype(field) for field in cloud.fields}
    dtype = np.dtype([(name, kind.newbyteorder("<")) for name, kind in kinds.items()])
    comments = list(cloud.table.comments) if isinstance(cloud.table, Ply) else []
    if wkt := cloud.system and systems.as_wkt(cloud.system):
        # In parts, because the reader in most viewers stops at a line of over 1,024 bytes.
        parts = re.split(r"(?<=\],)(?=[A-Z])", " ".join(wkt.split()))
        comments += [f"comment {SYSTEM_COMMENT} {part}" for part in parts]
    count = 0

    def write_header() -> None:
        lines = [
            "ply",
            "format binary_little_endian 1.0",
            *comments,
            # The count is known last, so a comment makes up for its length.
            "comment nearwood" + " " * (_COUNT_DIGITS - len(str(count))),
            f"element vertex {count}",
            *(f"property {_NAMES[kind]} {name}" for name, kind in kinds.items()),
            "end_header\n",
        ]
        file.seek(0)
        file.write("\n".join(lines).encode())

    def put(columns: list[Array]) -> None:
        nonlocal count
        records = np.empty(len(columns[0]), dtype)
        for name, column in zip(kinds, columns, strict=True):
            numbers = np.ma.getdata(column)
            if numbers.dtype not in _NAMES and max(-int(numbers.min()), numbers.max()) > 2**53:
                raise ValueError(f'{cloud.path} has no type for the large integers in "{name}"')
            records[name] = numbers
            if np.ma.is_masked(column):
                records[name][np.ma.getmaskarray(column)] = np.nan
        file.write(records.tobytes())
        count += len(records)

    comments = [comment for comment in comments if comment != "comment nearwood"]
    write_header()
    yield put
    write_header()


def _dtype(field: Field) -> np.dtype[Any]:
    """PLY has no 64-bit integers, and only NaN can stand for a missing number."""
    fits = field.dtype in _NAMES and (field.dtype.kind == "f" or not field.is_nullable)
    return field.dtype if fits else np.dtype(np.float64)
