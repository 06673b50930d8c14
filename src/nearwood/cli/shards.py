"""Parquet files as blocks of rows that a cluster's workers read for themselves."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..distributed.blocks import BLOCK_BYTES
from . import tables
from .tables.parquet import Parquet, Part


class Shard(NamedTuple):
    """Some row groups of one file. `start` counts rows from the beginning of the first file."""

    table: Parquet
    part: Part
    groups: list[int]
    start: int
    length: int

    def read(self, coordinates: Sequence[int], extras: Sequence[int]) -> tables.RowBlock:
        sources = self.table.sources([*coordinates, *extras])
        read = zip(sources, self.table.read_groups(self.part, self.groups, sources), strict=True)
        return self.table.block(dict(read), coordinates, extras, self.start)


def check(path: Path) -> None:
    if not tables.is_parquet(path):
        raise ValueError(f"--scheduler reads a Parquet file or a folder of them, and not {path}")


def of(table: tables.Table) -> list[Shard]:
    assert isinstance(table, Parquet)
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
    return shards
