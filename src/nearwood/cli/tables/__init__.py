"""Reading every kind of file as a `Table`: a header, then rows in pieces."""

import importlib
from pathlib import Path

from ..options import Dialect
from .table import RowBlock, Table

__all__ = ["RowBlock", "Table", "is_table", "open_table"]

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"), "delimited.Delimited"),
    ".xyz": "xyz.Xyz",
    **dict.fromkeys((".parquet", ".pq"), "parquet.Parquet"),
    ".npy": "npy.Npy",
    **dict.fromkeys((".las", ".laz"), "las.Las"),
    ".ply": "ply.Ply",
}
ENDINGS = "a table's name ends in .csv, .tsv, .txt, .xyz, .parquet, .npy, .las, .laz or .ply"


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_READERS))


def open_table(path: Path, dialect: Dialect, flag: str = "--") -> Table:
    """`flag` is how the options that read this file begin, for messages."""
    check_file(path)
    for ending, reader in _READERS.items():
        if path.name.lower().endswith(ending):
            module, name = reader.split(".")
            return getattr(importlib.import_module(f".{module}", __name__), name)(
                path, dialect, flag
            )
    raise ValueError(f"{path} is of no known kind: {ENDINGS}")


def check_file(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():  # a pipe would give its first rows to the look at the header
        raise ValueError(f"{path} is a folder or a pipe, not a file")
    if not size:
        raise ValueError(f"{path} is empty")
    path.open("rb").close()
