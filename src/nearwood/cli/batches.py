"""A table's rows as what a search takes. It is the same on this machine and on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._base.types import Array
from ..joining.rows import complete, has_gap
from . import cells
from .keys import KeyColumn, Keys
from .space import Space, blaming
from .tables import RowBlock, Table

# In a batch of this size, queries lie close enough together to be half again as quick.
USUAL_ROWS, _USUAL_BYTES = 2**18, 2**24


class Batch(NamedTuple):
    """Some rows of a file. The fields from `given` on are for the complete rows alone."""

    rows: Array  # their numbers in the file
    is_complete: Array
    cells: list[pa.Array]  # of the columns that are carried to the output
    given: Array  # the coordinates as the file has them
    points: Array  # and as the tree takes them
    keys: Sequence[Keys] = ()
    labels: Array | None = None

    @property
    def complete_rows(self) -> Array:
        return complete(self.rows, self.is_complete)

    def placed(self, path: Path, place: Callable[[Array], Array]) -> "Batch":
        with blaming(path, self.complete_rows):
            return self._replace(points=place(self.points))


class Reader(NamedTuple):
    """Which columns to read. `convert` brings their coordinates into the data's system."""

    coordinates: list[int]
    carried: Sequence[int] = ()
    keys: Sequence[KeyColumn] = ()
    label: int | None = None
    convert: Callable[[Array], Array] = np.asarray

    @property
    def extras(self) -> list[int]:
        label = [] if self.label is None else [self.label]
        return [*self.carried, *(key.at for key in self.keys), *label]

    def gap(self, table: Table) -> str:
        """Why a row may be incomplete."""
        is_labelled = self.label is not None
        return table.gap + ", or no key" * bool(self.keys) + ", or no label" * is_labelled

    def batch(self, table: Table, block: RowBlock, space: Space | None) -> Batch:
        """`block` has the `coordinates` and the `extras`. Without a `space`, they stay as given."""
        count, is_complete, labels = len(self.carried), ~has_gap(block.points), None
        for key in self.keys:
            if key.is_parsed:
                table.check_mark(key.at)
        keyed = zip(self.keys, block.extras[count:], strict=False)
        keys = [key.read(column, table.name, block.start) for key, column in keyed]
        for own in keys:
            is_complete &= own.cells.is_valid().to_numpy(zero_copy_only=False)
        if self.label is not None:
            labels, is_unlabelled = cells.labels(block.extras[-1])
            is_complete &= ~is_unlabelled
            labels = complete(labels, is_complete)
        keys = [own._replace(cells=own.cells.filter(is_complete)) for own in keys]
        rows, given = block.start + np.arange(len(is_complete)), complete(block.points, is_complete)
        batch = Batch(rows, is_complete, block.extras[:count], given, given, keys, labels)
        if space is None:
            return batch
        return batch.placed(table.path, lambda points: space.scaled(self.convert(points)))


def merged(blocks: Iterable[RowBlock], least: float) -> Iterator[RowBlock]:
    """Blocks of the usual size, but of at `least` so many rows. The last may have fewer."""
    held: list[RowBlock] = []
    rows = size = 0
    for block in blocks:
        held.append(block)
        rows += len(block.points)
        size += block.points.nbytes + sum(column.nbytes for column in block.extras)
        if rows >= least and (rows >= USUAL_ROWS or size >= _USUAL_BYTES):
            yield _drained(held)
            rows = size = 0
    if held:
        yield _drained(held)


def _drained(held: list[RowBlock]) -> RowBlock:
    """The blocks as one. The list is emptied, so that their memory is freed."""
    blocks, held[:] = held[:], []
    if len(blocks) == 1:
        return blocks[0]
    points = np.concatenate([block.points for block in blocks])
    columns = zip(*(block.extras for block in blocks), strict=True)
    extras = [pa.concat_arrays([own.cast(wide(own.type)) for own in parts]) for parts in columns]
    return RowBlock(blocks[0].start, points, extras)


def wide(kind: pa.DataType) -> pa.DataType:
    """The type for many cells. Plain strings would overflow at 2 GiB."""
    return pa.large_string() if cells.is_text(kind) else kind
