"""Parquet files as blocks of rows that a cluster's workers read for themselves."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from dask.utils import natural_sort_key

from .._base.types import Array
from ..distributed.blocks import BLOCK_BYTES
from . import tables
from .options import Dialect
from .tables.parquet import Parquet

_ENDINGS = (".parquet", ".pq")


class Shard(NamedTuple):
    """Some row groups of one file. `start` counts rows from the beginning of the first file."""

    path: Path
    dialect: Dialect
    groups: list[int]
    start: int
    length: int

    def read(self, coordinates: Sequence[int], extras: Sequence[int]) -> tuple[Array, pa.Table]:
        """The points, with NaN where a cell is empty; and the row numbers, then the `extras`."""
        rows = np.arange(self.start, self.start + self.length)
        points, columns = _File(self.path, self.dialect, "--").read(self, coordinates, extras)
        return points, pa.table([rows, *columns], names=list(map(str, range(len(extras) + 1))))


class _File(Parquet):
    def shards(self, start: int) -> list[Shard]:
        with self._reporting(), self._file() as file:
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
        shards = [Shard(self.path.absolute(), self.dialect, [], start, 0)]
        for at, size in enumerate(sizes):
            last = shards[-1]
            if last.length and 8 * len(self.schema) * (last.length + size) > BLOCK_BYTES:
                last = last._replace(groups=[], start=last.start + last.length, length=0)
                shards.append(last)
            shards[-1] = last._replace(groups=[*last.groups, at], length=last.length + size)
        return shards

    def read(
        self, shard: Shard, coordinates: Sequence[int], extras: Sequence[int]
    ) -> tuple[Array, list[pa.Array]]:
        fields = {at: self.schema.field(at) for at in {*coordinates, *extras}}
        with self._reporting(), self._file() as file:
            table = file.read_row_groups(shard.groups, [field.name for field in fields.values()])
            columns = {
                at: table[field.name].cast(field.type).combine_chunks()
                for at, field in fields.items()
            }
        axes = [self._numbers(columns[at], at, shard.start) for at in coordinates]
        return np.column_stack(axes), [columns[at] for at in extras]


def files_of(path: Path) -> list[Path]:
    """A Parquet file, or those in a folder in the order of their names: part.2 before part.10."""
    found = path.iterdir() if path.is_dir() else [path]
    files = [file for file in found if file.suffix.lower() in _ENDINGS]
    if not files:
        raise ValueError(f"--scheduler reads a Parquet file or a folder of them, and not {path}")
    return sorted(files, key=lambda file: natural_sort_key(file.name))


def open_all(path: Path, dialect: Dialect, flag: str) -> tuple[tables.Table, list[Shard]]:
    """The first file, whose columns every other must share, and the shards of all."""
    opened: list[_File] = []
    shards: list[Shard] = []
    for file in files_of(path):
        tables.check_file(file)
        opened.append(_File(file, dialect, flag))
        if opened[-1].schema != opened[0].schema:
            raise ValueError(f"{file} differs from {opened[0].path} in its columns or their types")
        shards += opened[-1].shards(shards[-1].start + shards[-1].length if shards else 0)
    return opened[0], shards
