"""Parquet, which is GeoParquet if a column holds geometry."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import parquet

from .. import geometry, systems
from .files import Put


@contextlib.contextmanager
def writer(file: BinaryIO, schema: pa.Schema, path: Path) -> Iterator[Put]:
    columns = {field.name: facts for field in schema if (facts := geometry.facts(field))}
    plain = pa.schema(field.remove_metadata() for field in schema)
    if columns:
        primary = [name for name, facts in columns.items() if facts.pop("primary", True)]
        for facts in columns.values():
            if isinstance(facts.get("crs"), str):
                facts["crs"] = systems.as_json(facts["crs"])
        geo = {"version": "1.1.0", "primary_column": next(iter(primary or columns))}
        plain = plain.with_metadata({"geo": json.dumps(geo | {"columns": columns})})
    with parquet.ParquetWriter(file, plain) as opened:
        yield opened.write_table
