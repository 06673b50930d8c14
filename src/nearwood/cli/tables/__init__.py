"""Reading every kind of file as a `Table`: a header, then rows in pieces."""

import importlib
from pathlib import Path

from ..options import STANDARD_INPUT, Dialect
from .table import RowBlock, Table

__all__ = ["ENDINGS", "RowBlock", "Table", "check_file", "is_parquet", "is_table", "open_table"]

# Each is imported when it is needed, since its library may take longer to load than a small job.
_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"), "text.Delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook.Workbook"),
    **dict.fromkeys((".parquet", ".pq", ".geoparquet"), "parquet.Parquet"),
    **dict.fromkeys((".geojson", ".json", ".geojsonl"), "geojson.GeoJson"),
    ".npy": "npy.Npy",
    **dict.fromkeys((".las", ".laz"), "las.Las"),
    ".ply": "ply.Ply",
    ".pcd": "pcd.Pcd",
    ".pts": "text.Pts",
    **dict.fromkeys((".xyz", ".xyz.gz"), "text.Xyz"),
}
ENDINGS = f"a table's name ends in one of {', '.join(_READERS)}"


def is_table(path: Path) -> bool:
    return _reader(path) is not None


def is_parquet(path: Path) -> bool:
    return _reader(path) == "parquet.Parquet"


def open_table(path: Path, dialect: Dialect, flag: str = "--") -> Table:
    """`flag` is how the options that read this file begin, for messages."""
    reader = _reader(path)
    if reader != "text.Piped" and not path.is_dir():
        check_file(path)
    if reader is None:
        raise ValueError(f"{path} is of no known kind: {ENDINGS}")
    if dialect.sheet is not None and reader != "workbook.Workbook":
        raise ValueError(f"{path} is not a workbook; drop {flag}sheet")
    module, name = reader.split(".")
    return getattr(importlib.import_module(f".{module}", __name__), name)(path, dialect, flag)


def check_file(path: Path) -> None:
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty")
    path.open("rb").close()


def _reader(path: Path) -> str | None:
    if path == STANDARD_INPUT or path.is_fifo():
        return "text.Piped"
    if path.is_dir():
        return "parquet.Parquet"
    return next((_READERS[end] for end in _READERS if path.name.lower().endswith(end)), None)
