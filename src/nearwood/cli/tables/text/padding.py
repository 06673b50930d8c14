"""The rows of empty cells that a spreadsheet saves below its table."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...._base.types import Array
from ...messages import counted


def without(
    batches: Iterator[list[pa.Array]], rows: int, tell: Callable[[str], None]
) -> Iterator[list[pa.Array]]:
    """Empty rows are held back. If a filled one follows, they come before it, `rows` at a time."""
    held = 0
    for batch in batches:
        end = size = len(batch[0])
        if not any(column[-1].is_valid for column in batch):
            end = int(filled_rows(batch).max(initial=-1)) + 1
        if end:
            for done in range(0, held, rows):
                yield [pa.nulls(min(rows, held - done), pa.string())] * len(batch)
            yield [column[:end] for column in batch]
            held = 0
        held += size - end
    if held:
        tell(f"left out {counted(held, 'empty row')} below the table")


def filled_rows(columns: Sequence[pa.Array]) -> Array:
    is_filled = [column.is_valid().to_numpy(zero_copy_only=False) for column in columns]
    return np.flatnonzero(np.any(is_filled, axis=0))
