"""Parquet and GeoParquet: one file, or a folder of them, with or without Hive's partitions."""

import copy
import dataclasses
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import parquet

from .. import geometry
from ..messages import counted
from .table import Table, UnreadableError

_ENDINGS = (".parquet", ".pq", ".geoparquet", ".parq")
_HIDDEN = (".", "_")  # how the names of unfinished files and of metadata begin


class Part(NamedTuple):
    """One file. `keys` are the cells that its folders' names give to all its rows."""

    path: Path
    keys: dict[str, Any]
    group_rows: list[int]

    def open(self) -> parquet.ParquetFile:
        # Otherwise a whole row group is fetched at once, and a file may be a single one.
        return parquet.ParquetFile(pa.OSFile(str(self.path)), buffer_size=2**20, pre_buffer=False)

    def columns(
        self, read: pa.RecordBatch | pa.Table, fields: Sequence[pa.Field]
    ) -> list[pa.Array]:
        return [
            pa.repeat(pa.scalar(self.keys[field.name], field.type), len(read))
            if field.name in self.keys
            else read[field.name].cast(field.type)
            for field in fields
        ]

    def stored(self, fields: Sequence[pa.Field]) -> list[str]:
        return [field.name for field in fields if field.name not in self.keys]


class Parquet(Table):
    kind = "a Parquet file"

    def _open(self) -> pa.Schema:
        files = files_of(self.path)
        if not files:
            raise UnreadableError("is a folder without Parquet files")
        keys, partitions = _partitions(files, self.path)
        self.parts, schemas = [], []
        for file, own in zip(files, keys, strict=True):
            with Part(file, {}, []).open() as opened:
                groups = map(opened.metadata.row_group, range(opened.num_row_groups))
                rows, schema = [group.num_rows for group in groups], _schema(opened)
            own = {name: own.get(name) for name in partitions.names if name not in schema.names}
            self.parts.append(Part(file.absolute(), own, rows))
            schemas.append(schema)
            if _outline(schema) != _outline(schemas[0]):
                raise UnreadableError(f"has files with different columns: {files[0]} and {file}")
        self.expected_rows = sum(sum(part.group_rows) for part in self.parts)
        if not self.path.is_dir():
            return schemas[0]
        self.notes.append(counted(len(files), "Parquet file"))
        common = pa.unify_schemas(schemas, promote_options="permissive")
        return pa.schema([*common, *(key for key in partitions if key.name not in common.names)])

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        fields = [self.schema.field(at) for at in positions]
        for part in self.parts:
            with part.open() as file:
                count = 0
                for batch in file.iter_batches(rows, columns=part.stored(fields)):
                    count += len(batch)
                    yield part.columns(batch, fields)
            if count != sum(part.group_rows):
                raise UnreadableError(f"is damaged: {part.path.name} lacks rows that it declares")

    def without_parts(self) -> "Parquet":
        """A copy to send along with one part, as small for a thousand files as for one."""
        light = copy.copy(self)
        light.parts, light.header = [], dataclasses.replace(self.header, numeric=list)
        return light

    def read_groups(self, part: Part, groups: list[int], positions: list[int]) -> list[pa.Array]:
        fields = [self.schema.field(at) for at in positions]
        with self._reporting(), part.open() as file:
            columns = part.columns(file.read_row_groups(groups, part.stored(fields)), fields)
            return [
                column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
                for column in columns
            ]


def files_of(path: Path) -> list[Path]:
    """A file, or the Parquet files below a folder in the order of their names: 2 before 10."""
    if not path.is_dir():
        return [path]
    found = []
    for folder, folders, names in os.walk(path, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        found += [Path(folder, name) for name in names if not name.startswith(_HIDDEN)]
    return sorted(filter(_is_parquet, found), key=lambda file: list(map(_natural, file.parts)))


def _raise(error: OSError) -> None:
    raise error


def _is_parquet(path: Path) -> bool:
    """Hive gives its files no ending."""
    if path.suffix.lower() in _ENDINGS or not path.is_file():
        return path.is_file()
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _natural(name: str) -> list[str | int]:
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]


def _partitions(files: list[Path], root: Path) -> tuple[list[dict[str, Any]], pa.Schema]:
    """What folders such as year=2020 say of each file, and the columns that they make."""
    if not root.is_dir() or not any("=" in str(file.relative_to(root).parent) for file in files):
        return [{}] * len(files), pa.schema([])
    from pyarrow import dataset

    paths = [file.absolute().as_posix() for file in files]
    whole = dataset.dataset(
        paths, partitioning="hive", partition_base_dir=root.absolute().as_posix()
    )
    keys = {
        own.path: dataset.get_partition_keys(own.partition_expression)
        for own in whole.get_fragments()
    }
    return [keys[path] for path in paths], whole.partitioning.schema


def _schema(file: parquet.ParquetFile) -> pa.Schema:
    geo = json.loads((file.metadata.metadata or {}).get(b"geo", "{}"))
    fields = []
    for field in file.schema_arrow:
        plain = pa.field(field.name, _plain(field.type))
        facts = geo.get("columns", {}).get(field.name)
        if facts is not None:
            facts = {name: facts[name] for name in facts if name not in ("bbox", "covering")}
            facts["primary"] = field.name == geo.get("primary_column", field.name)
        elif plain.type in (pa.binary(), pa.large_binary()):
            facts = _own_geometry(file, field.name)
        fields.append(plain if facts is None else geometry.described(plain, facts))
    return pa.schema(fields)


def _own_geometry(file: parquet.ParquetFile, name: str) -> dict[str, Any] | None:
    """GeoParquet's facts for a column that has Parquet's own type for geometry."""
    kinds = (json.loads(own.logical_type.to_json()) for own in file.schema if own.path == name)
    kind: dict[str, Any] = next(kinds, {})
    if kind.get("Type") not in ("Geometry", "Geography"):
        return None
    facts: dict[str, Any] = {"encoding": "WKB", "geometry_types": []}
    if crs := kind.get("crs"):
        scheme, _, rest = crs.partition(":") if isinstance(crs, str) else ("", "", "")
        if scheme == "projjson":
            crs = json.loads(file.metadata.metadata[rest.encode()])
        facts["crs"] = (None if rest == "0" else f"EPSG:{rest}") if scheme == "srid" else crs
    return facts


def _outline(schema: pa.Schema) -> dict[str, Any]:
    """What the files of a folder must share."""
    return {field.name: (geometry.facts(field) or {}).get("crs") for field in schema}


def _plain(kind: pa.DataType) -> pa.DataType:
    """The ordinary type for the same values, which every operation takes."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_plain(field.type)) for field in kind)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = kind.value_field.with_type(_plain(kind.value_type))
        return pa.list_(item) if pa.types.is_list(kind) else pa.large_list(item)
    views = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    if isinstance(kind, pa.BaseExtensionType):
        return kind if kind.extension_name == "arrow.uuid" else _plain(kind.storage_type)
    return pa.float32() if kind == pa.float16() else views.get(kind, kind)
