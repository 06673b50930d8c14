"""Choosing a writer by the file's ending, and feeding it."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from ..._base.files import replacing
from ..tables import Table

Write = Callable[[Sequence[Any]], None]
Put = Callable[[pa.Table], None]
Writer = Callable[[BinaryIO], AbstractContextManager[Put]]

_MODULES = {".csv": "text", ".tsv": "text", ".parquet": "parquet", ".xlsx": "workbook"}
TABLES = tuple(_MODULES)
SCANS = (".las", ".laz", ".ply")


def is_scan(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in SCANS


def check(path: Path | None, endings: Sequence[str], *inputs: Path | None) -> None:
    """Refuse, before any work, a file that could not or must not be written."""
    if path is None:
        return
    for given in filter(None, inputs):
        if path.exists() and given.exists() and path.samefile(given):
            raise ValueError(f"{path} is an input; write to another file")
        if path.suffix.lower() == ".parquet" and given.resolve() in path.resolve().parents:
            raise ValueError(f"{path} would become part of an input; write to another folder")
    if endings and path.suffix.lower() not in endings:
        raise ValueError(f"{path} must end in {', '.join(endings[:-1])} or {endings[-1]}")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device, not a file")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")


def check_size(path: Path | None, rows: int | Table, lines_each: int = 1) -> None:
    """Refuse a workbook that cannot hold `lines_each` for so many rows, or for those of a table."""
    if path is not None and path.suffix.lower() == ".xlsx":
        from . import workbook

        workbook.check_rows(path, lines_each * (rows if isinstance(rows, int) else rows.count()))


@contextlib.contextmanager
def table(path: Path | None, schema: pa.Schema) -> Iterator[Write]:
    """Gives a function that takes some rows, as a column for each field of `schema`."""
    module = importlib.import_module(
        f".{_MODULES[path.suffix.lower()] if path else 'text'}", __package__
    )
    schema = pa.schema(field.with_nullable(True) for field in schema)
    with writing(path, schema, lambda file: module.writer(file, schema, path)) as write:
        yield write


@contextlib.contextmanager
def writing(path: Path | None, schema: pa.Schema, writer: Writer) -> Iterator[Write]:
    with contextlib.ExitStack() as stack:
        file = sys.stdout.buffer
        if path:
            file = stack.enter_context(stack.enter_context(replacing(path)).open("w+b"))
        put = stack.enter_context(writer(file))
        if pa.cpu_count() > 1:
            put = stack.enter_context(_in_background(put))
        yield lambda columns: put(pa.table(list(columns), schema=schema))


@contextlib.contextmanager
def _in_background(put: Put) -> Iterator[Put]:
    """Write one piece while the next is searched."""
    with ThreadPoolExecutor(1) as writer:
        pending = writer.submit(lambda: None)

        def hand_over(rows: pa.Table) -> None:
            nonlocal pending
            pending.result()
            pending = writer.submit(put, rows)

        yield hand_over
        pending.result()
