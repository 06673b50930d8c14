"""Parquet files as blocks of rows that a cluster's workers read for themselves."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.types import Array
from ..distributed.blocks import BLOCK_BYTES
from . import tables
from .options import Dialect
from .tables.parquet import Parquet, Part


class Shard(NamedTuple):
    """Some row groups of one file. `start` counts rows from the beginning of the first file."""

    table: Parquet
    part: Part
    groups: list[int]
    start: int
    length: int

    def read(self, coordinates: Sequence[int], extras: Sequence[int]) -> tuple[Array, pa.Table]:
        """The points, with NaN where a cell is empty; and the row numbers, then the `extras`."""
        sources = self.table.sources([*coordinates, *extras])
        read = zip(sources, self.table.read_groups(self.part, self.groups, sources), strict=True)
        _, points, columns = self.table.block(dict(read), coordinates, extras, self.start)
        rows = np.arange(self.start, self.start + self.length)
        return points, pa.table([rows, *columns], names=list(map(str, range(len(extras) + 1))))


def open_all(path: Path, dialect: Dialect, flag: str) -> tuple[tables.Table, list[Shard]]:
    table = tables.open_table(path, dialect, flag) if tables.is_parquet(path) else None
    if not isinstance(table, Parquet):
        raise ValueError(f"--scheduler reads a Parquet file or a folder of them, and not {path}")
    shards: list[Shard] = []
    start, columns = 0, table.without_parts()
    for part in table.parts:
        shards.append(Shard(columns, part, [], start, 0))
        for at, size in enumerate(part.group_rows):
            last = shards[-1]
            if last.length and 8 * len(table.schema) * (last.length + size) > BLOCK_BYTES:
                shards.append(last := Shard(columns, part, [], start, 0))
            shards[-1] = last._replace(groups=[*last.groups, at], length=last.length + size)
            start += size
    return table, shards
