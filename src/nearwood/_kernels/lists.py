"""Putting finished lists of neighbours in order: merging two, or sorting one."""

from .._base.types import Array
from .collect.sorting import sort_first
from .compiler.jit import kernel
from .layout import Points


@kernel
def merge(distances: Array, indices: Array, more_distances: Array, more_indices: Array) -> None:
    """Keep in each row the first k, by (distance, index), of it and the same row of the others."""
    k = distances.shape[1]
    for row in range(len(distances)):
        # Drop the last of either until k are left, then fill the row from the back.
        ours = theirs = k
        for to in range(2 * k - 1, -1, -1):
            if theirs == 0:
                break
            distance, index = more_distances[row, theirs - 1], more_indices[row, theirs - 1]
            if ours and (distances[row, ours - 1], indices[row, ours - 1]) > (distance, index):
                ours -= 1
                distance, index = distances[row, ours], indices[row, ours]
            else:
                theirs -= 1
            if to < k:
                distances[row, to], indices[row, to] = distance, index


@kernel
def sort_rows(
    offsets: Array, distances: Array, ids: Array, keys: Array, spare: Array, row: int, stop: int
) -> None:
    """Sort rows of a flat result by (distance, id), or by id if `distances` is empty.

    `keys` and `spare` have room for a row and a block more. `keys` has two such rows.
    """
    scratch = Points(keys, spare)
    for at in range(row, stop):
        start, size = offsets[at], offsets[at + 1] - offsets[at]
        for i in range(size):
            scratch.ids[i] = ids[start + i]
            scratch.coords[0, i] = distances[start + i] if len(distances) else ids[start + i]
        sort_first(scratch, 0, size, size)
        for i in range(size):
            ids[start + i] = scratch.ids[i]
            if len(distances):
                distances[start + i] = scratch.coords[0, i]
