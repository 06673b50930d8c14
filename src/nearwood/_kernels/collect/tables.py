"""Sorting `COLUMNS` lists at once, as the columns of a table, by Batcher's bitonic network.

Batcher, "Sorting networks and their applications" (1968). Heights are powers of two, from 8 up.
"""

from numba import int64

from ..._base.types import Array
from ..compiler.jit import inline, subroutine
from ..simd.networks import fold_eight, merge_eight, merge_fours, merge_twos, sort_eight


@inline
def height_for(rows: int) -> int:
    height = 8
    while height < rows:
        height *= 2
    return height


@subroutine
def sort_columns(table: Array, height: int) -> None:
    for row in range(0, height, 8):
        sort_eight(table, row, row + 4, 1)
    run = 16
    while run <= height:
        stride = run >> 3
        for start in range(0, height, run):
            for row in range(stride):
                fold_eight(table, start + row, start + 5 * stride - 1 - row, stride)
        merge_columns(table, height, stride)
        run *= 2


@inline
def merge_columns(table: Array, height: int, run: int) -> None:
    """Sort each `run` of rows, in which every column first rises and then falls, or the reverse."""
    run = int64(run)
    while run >= 8:
        stride = run >> 3
        for step in range(height >> 3):
            row = (step & -stride) * 8 + (step & (stride - 1))
            merge_eight(table, row, row + 4 * stride, stride)
        run = stride
    for row in range(0, height if run > 1 else 0, 8):
        if run == 4:
            merge_fours(table, row, row + 4, 1)
        else:
            merge_twos(table, row, row + 4, 1)
