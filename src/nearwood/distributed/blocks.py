"""Blocks of whole rows: making them from any input, and cutting them finer."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da

from .._base.types import Array
from .graph import Graph, Key

BLOCK_BYTES = 48 * 2**20

Lengths = tuple[int, ...]


class Sample(NamedTuple):
    """Some rows of an input, in order."""

    points: Array
    rows: Array
    weight: float  # how many rows each stands for

    def emptied(self) -> "Sample":
        return Sample(self.points[:0], self.rows[:0], self.weight)


def starts_of(lengths: Sequence[int]) -> list[int]:
    """The first row of each block."""
    return list(itertools.accumulate(lengths[:-1], initial=0))


def is_frame(data: Any) -> bool:
    """Whether this is a Dask data frame or series."""
    return dask.is_dask_collection(data) and hasattr(data, "map_partitions")


def shape(data: Any) -> tuple[Any, ...]:
    """The shape, with NaN for a length that is not known without computing."""
    return (math.nan, *data._meta.shape[1:]) if is_frame(data) else data.shape


def lazy(array: Any) -> Any:
    """A Dask data frame as it is, and any array as a Dask array in blocks of whole rows."""
    if is_frame(array):
        return array
    whole_rows = dict.fromkeys(range(1, array.ndim), -1)
    if isinstance(array, da.Array):
        return array.rechunk(whole_rows)
    rows = max(1, BLOCK_BYTES // max(array[:1].nbytes, 1))
    return da.from_array(array, {0: rows, **whole_rows}, name=False)


def refined(lengths: Lengths, most: int) -> Lengths:
    """The lengths when each block is cut into equal parts of at most `most` rows."""
    counts = [max(-(-length // most), 1) for length in lengths]
    return tuple(
        (length + at) // count
        for length, count in zip(lengths, counts, strict=True)
        for at in range(count)
    )


def cut(graph: Graph, keys: list[Key], lengths: Lengths, finer: Lengths) -> list[Key]:
    """Cut blocks to lengths that `refined` gave."""
    if finer == lengths:
        return keys
    calls, block, start = [], 0, 0
    for length in finer:
        calls.append((operator.itemgetter(slice(start, start + length)), keys[block]))
        start += length
        if start == lengths[block]:
            block, start = block + 1, 0
    return graph.step(Graph.INSTANT, calls)
